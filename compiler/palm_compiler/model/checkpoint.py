"""A checkpoint on disk: a zip file of JSON, .npy arrays and skl2onnx's graphs. No pickle."""

import dataclasses
import io
import os
from pathlib import Path
from typing import Annotated, Any, get_args

import numpy as np
from numpy.lib.format import read_array

from palm_compiler.model.archive import json_bytes, seal
from palm_compiler.model.fitted import Checkpoint, Fitted
from palm_compiler.model.soundness import check_model
from palm_runtime.archive import VersionError, read_capped, unpack
from palm_runtime.bundle.reader import BUILT_IN, SUMS, check_sums, read_table
from palm_runtime.bundle.spec import ModelSpec
from palm_runtime.bundle.versions import FEATURES, FORMAT, in_current_format
from palm_runtime.errors import PalmError
from palm_runtime.files import write_atomically
from palm_runtime.schema import Range, parse

MAX_BYTES = 256 << 20
_INDEX = "checkpoint.json"
_KINDS = {kind.__name__: kind for kind in get_args(Fitted)}


class CheckpointError(PalmError):
    """A checkpoint that cannot be used."""


@dataclasses.dataclass(frozen=True)
class _Index:
    format: int
    features: int
    spec: ModelSpec
    models: dict[str, dict[str, Any]]  # each model's kind and scalar fields
    recipe: dict[str, Any]
    data_fingerprint: str
    metadata: dict[str, Any] = dataclasses.field(default_factory=dict)


def save_checkpoint(checkpoint: Checkpoint, path: str | os.PathLike[str]) -> None:
    """Arrays are kept as float32, the precision of the graphs."""
    write_atomically(Path(path), checkpoint_bytes(checkpoint))


def checkpoint_path(path: str | os.PathLike[str]) -> Path:
    """`path` itself, or for "default" that of the built-in checkpoint."""
    return BUILT_IN.with_suffix(".ckpt") if str(path) == "default" else Path(path)


def load_checkpoint(path: str | os.PathLike[str]) -> Checkpoint:
    """The checkpoint at `path`, checked and in the current format; "default" is built in."""
    path = checkpoint_path(path)
    try:
        files = unpack(read_capped(path, MAX_BYTES), MAX_BYTES)
        table = in_current_format(read_table(files, _INDEX), "spec")
        if SUMS in files:  # format 1 has none
            check_sums(files)
        index: _Index = parse(_Index, table)
        parse(Annotated[int, Range(0, 2**32 - 1)], index.recipe.get("seed", 0), "recipe.seed")
        models = {}
        for name, signature in index.spec.graphs().items():
            models[name] = _model(name, index.models[name], files)
            check_model(name, models[name], signature, index.spec)
    except VersionError as error:
        raise CheckpointError(f"{path}: {error}. Upgrade palmedge.") from error
    except (PalmError, ValueError, KeyError, TypeError, EOFError, MemoryError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise CheckpointError(
            f"{path}: not a usable checkpoint: {cause}. Give the .ckpt file that "
            "palm-compile build wrote beside a bundle, or 'default'."
        ) from error
    return Checkpoint(index.spec, models, index.recipe, index.data_fingerprint, index.metadata)


def checkpoint_bytes(checkpoint: Checkpoint) -> bytes:
    """The contents of its .ckpt file."""
    files: dict[str, bytes] = {}
    models: dict[str, dict[str, Any]] = {}
    for name, model in checkpoint.models.items():
        models[name] = {"kind": type(model).__name__}
        for field, value in vars(model).items():
            if isinstance(value, bytes):
                files[f"{name}/{field}.onnx"] = value
            elif isinstance(value, np.ndarray):
                buffer = io.BytesIO()
                np.save(buffer, np.ascontiguousarray(value, np.float32))
                files[f"{name}/{field}.npy"] = buffer.getvalue()
            else:
                models[name][field] = float(value)
    index = _Index(
        FORMAT,
        FEATURES,
        checkpoint.spec,
        models,
        checkpoint.recipe,
        checkpoint.data_fingerprint,
        checkpoint.metadata,
    )
    return seal({_INDEX: json_bytes(dataclasses.asdict(index)), **files})


def _model(name: str, scalars: dict[str, Any], files: dict[str, bytes]) -> Fitted:
    kind = _KINDS[scalars["kind"]]
    values: dict[str, Any] = {}
    for field in dataclasses.fields(kind):
        if field.type is bytes:
            values[field.name] = files[f"{name}/{field.name}.onnx"]
        elif field.type is np.ndarray:
            values[field.name] = read_array(io.BytesIO(files[f"{name}/{field.name}.npy"]))
        else:
            values[field.name] = parse(float, scalars[field.name], f"{name}.{field.name}")
    return kind(**values)
