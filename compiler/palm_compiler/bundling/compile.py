"""From a checkpoint to a bundle: export, passes, golden cases, checks."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from palm_compiler import Say
from palm_compiler.bundling.golden import golden_files
from palm_compiler.bundling.history import History
from palm_compiler.bundling.optimise import optimise
from palm_compiler.bundling.verify import Check, verify
from palm_compiler.data.photo import Photo
from palm_compiler.graphs.building import serialise
from palm_compiler.graphs.target import Target, load_target
from palm_compiler.model.archive import json_bytes, seal
from palm_compiler.model.fitted import Checkpoint
from palm_runtime.bundle.reader import (
    MANIFEST,
    Bundle,
    Manifest,
    graph_file,
    read_bundle,
)
from palm_runtime.bundle.versions import FEATURES, FORMAT
from palm_runtime.engine import OnnxEngine
from palm_runtime.errors import PalmError
from palm_runtime.files import replacing


class BuildError(PalmError):
    """A bundle that broke a budget or failed a check, and was not written."""


def compile_checkpoint(
    checkpoint: Checkpoint,
    out: str | os.PathLike[str],
    target: Target | None = None,
    validation: Sequence[Photo] = (),
    say: Say = lambda line: None,
) -> Bundle:
    """Write the bundle `out`, or raise a BuildError and leave whatever was there.

    The lossy passes are measured on `validation`, if there are any photos in it.
    """
    target = target or load_target()
    models, history = optimise(checkpoint, target, validation, say)
    graphs = serialise(models)
    manifest = Manifest(
        FORMAT,
        FEATURES,
        checkpoint.spec,
        checkpoint.recipe,
        checkpoint.data_fingerprint,
        metadata=checkpoint.metadata,
        **asdict(history),
    )
    files = {MANIFEST: json_bytes(asdict(manifest))}
    files |= {graph_file(name): graph for name, graph in graphs.items()}
    files |= golden_files(checkpoint, OnnxEngine(graphs))
    with replacing(out) as draft:
        draft.write_bytes(seal(files))
        bundle = read_bundle(draft)
        failed = [check for check in verify(bundle, target, checkpoint) if not check.passed]
        if failed:
            raise BuildError(_failure(out, failed, history))
    say(f"Wrote {out} for {target.name}: {bundle.size:,} bytes. {_verdict(history)}")
    return replace(bundle, path=Path(out))


def _verdict(history: History) -> str:
    """How far the build could vouch for the bundle."""
    if not (history.loss and history.measured):
        return "The loss was not measured: give --data, with photos of hands, to check it."
    doubts = history.loss.doubts(history.target.budget)
    notes = "".join(f"\nNote: {doubt}. More photos would settle it." for doubt in doubts)
    return f"It was verified on {history.loss.views} views.{notes}"


def _failure(out: str | os.PathLike[str], failed: list[Check], history: History) -> str:
    reasons = "; ".join(f"{check.name}: {check.detail}" for check in failed)
    if stepped_back := [report.name for report in history.passes if report.stepped_back]:
        reasons += f" (after stepping back {', '.join(stepped_back)})"
    return (
        f"{out} was not written: {reasons}. Change the recipe or the profile; "
        "--target exact keeps the trained model as it is."
    )
