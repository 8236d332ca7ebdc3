"""From a checkpoint to a bundle: export, passes, golden cases, checks."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from onnx import ModelProto

from palm_compiler import Say
from palm_compiler.bundling.golden import golden_files
from palm_compiler.bundling.history import History, PassReport
from palm_compiler.bundling.loss import loss_between, measure
from palm_compiler.bundling.verify import verify
from palm_compiler.data.photo import Photo
from palm_compiler.graphs.building import serialise
from palm_compiler.graphs.cost import cost_of
from palm_compiler.graphs.export import export
from palm_compiler.graphs.passes import passes_for
from palm_compiler.graphs.target import Target, load_target
from palm_compiler.model.archive import json_bytes, pack
from palm_compiler.model.fitted import Checkpoint
from palm_compiler.model.reference import ReferenceEngine
from palm_runtime.bundle.reader import (
    MANIFEST,
    SUMS,
    Bundle,
    Manifest,
    checksums,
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
            reasons = "; ".join(f"{check.name}: {check.detail}" for check in failed)
            raise BuildError(
                f"{out} was not written: {reasons}. Change the recipe or the profile; "
                "--target exact keeps the trained model as it is."
            )
    say(f"Wrote {out} for {target.name}: {bundle.size:,} bytes, verified.")
    return replace(bundle, path=Path(out))


def seal(files: dict[str, bytes]) -> bytes:
    """The bundle of these members, with their checksums."""
    return pack(files | {SUMS: checksums(files)})


def optimise(
    checkpoint: Checkpoint, target: Target, validation: Sequence[Photo], say: Say
) -> tuple[dict[str, ModelProto], History]:
    """The target's graphs, with a report on each pass that changed any of them."""
    models, spec = export(checkpoint), checkpoint.spec
    reference = (
        measure(spec, ReferenceEngine(checkpoint.models), validation) if validation else None
    )
    reports, loss = [], None
    for step in passes_for(target):
        before, models = models, {name: step.run(model) for name, model in models.items()}
        changed = tuple(name for name in models if models[name] is not before[name])
        if not changed:
            continue
        if step.lossy and reference:
            loss = loss_between(reference, measure(spec, OnnxEngine(serialise(models)), validation))
        old, new = ([cost_of(state[name]) for name in changed] for state in (before, models))
        sizes = sum(cost.bytes for cost in old), sum(cost.bytes for cost in new)
        work = sum(cost.multiply_adds for cost in old), sum(cost.multiply_adds for cost in new)
        reports.append(
            PassReport(step.name, changed, step.lossy, sizes, work, loss if step.lossy else None)
        )
        say(str(reports[-1]))
    if not reference and any(report.lossy for report in reports):
        say("The loss was not measured: give --data to check it against the target's budget.")
    for model in models.values():
        model.ir_version, model.opset_import[0].version = target.ir_version, target.opset
    return models, History(target, tuple(reports), loss)
