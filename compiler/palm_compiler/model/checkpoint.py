"""A checkpoint on disk: a zip file of JSON, .npy arrays and skl2onnx's graphs. No pickle."""

import dataclasses
import io
import os
from pathlib import Path
from typing import Any, get_args

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from palm_compiler.model.archive import json_bytes, pack
from palm_compiler.model.fitted import Checkpoint, Fitted, LinearSvm, RbfSvm
from palm_compiler.model.reference import evaluate
from palm_runtime.archive import VersionError, read_capped, unpack
from palm_runtime.bundle.graph_check import FREE_LENGTHS
from palm_runtime.bundle.reader import BUILT_IN, read_table
from palm_runtime.bundle.spec import ModelSpec
from palm_runtime.bundle.versions import FEATURES, FORMAT, in_current_format
from palm_runtime.engine import Shape
from palm_runtime.errors import PalmError
from palm_runtime.files import write_atomically
from palm_runtime.schema import parse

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


def load_checkpoint(path: str | os.PathLike[str]) -> Checkpoint:
    """The checkpoint at `path`; "default" is the built-in one."""
    path = BUILT_IN.with_suffix(".ckpt") if str(path) == "default" else Path(path)
    try:
        files = unpack(read_capped(path, MAX_BYTES), MAX_BYTES)
        index: _Index = parse(_Index, in_current_format(read_table(files, _INDEX), "spec"))
        models = {name: _model(name, index.models[name], files) for name in index.spec.graphs()}
        for name, signature in index.spec.graphs().items():
            _check_model(name, models[name], signature)
    except VersionError as error:
        raise CheckpointError(f"{path}: {error}. Upgrade palmedge.") from error
    except (PalmError, ValueError, KeyError, TypeError, EOFError, MemoryError) as error:
        raise CheckpointError(
            f"{path}: not a usable checkpoint: {error}. Give the .ckpt file that "
            "palm-compile build wrote beside a bundle, or 'default'."
        ) from error
    return Checkpoint(index.spec, models, index.recipe, index.data_fingerprint, index.metadata)


def checkpoint_bytes(checkpoint: Checkpoint) -> bytes:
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
    return pack({_INDEX: json_bytes(dataclasses.asdict(index)), **files})


def _model(name: str, scalars: dict[str, Any], files: dict[str, bytes]) -> Fitted:
    kind = _KINDS[scalars["kind"]]
    values: dict[str, Any] = {}
    for field in dataclasses.fields(kind):
        if field.type is bytes:
            values[field.name] = files[f"{name}/{field.name}.onnx"]
        elif field.type is np.ndarray:
            values[field.name] = np.load(io.BytesIO(files[f"{name}/{field.name}.npy"]))
        else:
            values[field.name] = float(scalars[field.name])
    return kind(**values)


def _check_model(name: str, model: Fitted, signature: tuple[Shape, Shape]) -> None:
    """One trial of each use, so that damage shows here and not in the middle of a build."""
    if not all(np.isfinite(v).all() for v in vars(model).values() if not isinstance(v, bytes)):
        raise ValueError(f"the weights of {name} are not finite")
    takes, gives = signature
    try:
        if isinstance(model, LinearSvm | RbfSvm) and model.graph:
            onnx.checker.check_model(onnx.load_from_string(model.graph))
        output = evaluate(model, np.zeros([length or FREE_LENGTHS[0] for length in takes]))
    except (ValueError, LookupError, DecodeError, onnx.checker.ValidationError) as error:
        raise ValueError(f"{name} is damaged ({error})") from error
    if output.shape[1] != gives[1]:
        raise ValueError(f"{name} has {output.shape[1]} outputs, not {gives[1]}")
