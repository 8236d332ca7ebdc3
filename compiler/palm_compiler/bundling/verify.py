"""The checks behind `palm-compile verify`, which every build passes before it is written."""

from collections.abc import Sequence
from dataclasses import dataclass

import onnx

from palm_compiler.bundling.golden import run_every_graph
from palm_compiler.bundling.history import history_of
from palm_compiler.bundling.loss import loss_between, measure, spread_over
from palm_compiler.bundling.parity import (
    FLOORS,
    ComparingEngine,
    Figures,
    compression_figures,
    valley_gaps,
)
from palm_compiler.data.photo import Photo
from palm_compiler.graphs.building import serialise
from palm_compiler.graphs.export import export
from palm_compiler.graphs.target import Target, target_faults
from palm_compiler.model.fitted import Checkpoint
from palm_compiler.model.reference import ReferenceEngine
from palm_runtime import PalmFinder
from palm_runtime.bundle.reader import Bundle
from palm_runtime.bundle.spec import ModelSpec
from palm_runtime.device.golden import run_golden
from palm_runtime.engine import OnnxEngine

# Export may only round: graph by graph, and then for most hands' valleys, in |AD|.
EXPORT_LIMIT, VALLEY_LIMIT, VALLEY_SHARE = 1e-4, 0.01, 0.99
MAX_PHOTOS, MAX_MASKS = 1000, 10


@dataclass(frozen=True)
class Check:
    """One line of `palm-compile verify`."""

    name: str
    passed: bool
    detail: str

    def __str__(self) -> str:
        return f"{'pass' if self.passed else 'FAIL'}  {self.name}: {self.detail}"


def verify(
    bundle: Bundle,
    target: Target | None = None,
    checkpoint: Checkpoint | None = None,
    photos: Sequence[Photo] = (),
) -> list[Check]:
    """Every check that the arguments allow, in the order in which they are printed.

    `target` defaults to the one that the bundle was built for. With `checkpoint`, the graphs are
    compared with the trained model; with `photos` too, so are the results.
    """
    target = target or history_of(bundle).target
    checks = [_structure(bundle)]
    if not checks[0].passed:
        return checks
    checks.append(_target(bundle, target))
    engine = OnnxEngine(bundle.graphs)
    checks += [Check("golden", case.passed, str(case)) for case in run_golden(bundle, engine)]
    if checkpoint is None:
        return checks
    if (checkpoint.spec, checkpoint.data_fingerprint) != (
        bundle.spec,
        bundle.manifest.data_fingerprint,
    ):
        return [*checks, Check("checkpoint", False, "the bundle was built from another one")]
    checks += _parity(bundle, engine, checkpoint, spread_over(photos, MAX_PHOTOS))
    if photos:
        reference = measure(bundle.spec, ReferenceEngine(checkpoint.models), photos)
        loss = loss_between(reference, measure(bundle.spec, engine, photos))
        faults = loss.faults(target.budget)
        within = [f"lost on {loss.views} views: {loss}", *loss.doubts(target.budget)]
        detail = "; ".join(faults or within)
        checks.append(Check("compression, end to end", not faults, detail))
    return checks


def _structure(bundle: Bundle) -> Check:
    """Run onnx's own checker, which knows more of each operator than the reader does."""
    for name, graph in bundle.graphs.items():
        try:
            onnx.checker.check_model(graph, full_check=True)
        except (
            onnx.checker.ValidationError,
            onnx.shape_inference.InferenceError,
            ValueError,
        ) as error:
            return Check("structure", False, f"{name}: {error}")
    return Check("structure", True, f"checksums, manifest and {len(bundle.graphs)} graphs")


def _target(bundle: Bundle, target: Target) -> Check:
    history, faults = history_of(bundle), target_faults(bundle, target)
    faults += history.loss.faults(target.budget) if history.loss else []
    within = "within limits" + ("" if history.measured else "; its loss was not measured")
    return Check(f"target {target.name}", not faults, "; ".join(faults) or within)


def _parity(
    bundle: Bundle, engine: OnnxEngine, checkpoint: Checkpoint, photos: Sequence[Photo]
) -> list[Check]:
    """The float graphs, and then the bundle's, against the trained model."""
    spec, exported = bundle.spec, OnnxEngine(serialise(export(checkpoint)))
    engines = {"export": exported, "compression": engine}
    comparing = ComparingEngine(checkpoint.models, engines, FLOORS)
    run_every_graph(spec, comparing)
    reference, floats = (PalmFinder.from_engine(spec, each) for each in (comparing, exported))
    pairs = []
    for index, photo in enumerate(photos):
        image, mask = photo.pixels(), index < MAX_MASKS and spec.gives_masks
        pairs.append((reference.find(image, mask), floats.find(image)))

    rounding = {name: (gap.worst, EXPORT_LIMIT) for name, gap in comparing.gaps["export"].items()}
    compression = compression_figures(comparing.gaps["compression"], history_of(bundle).refitted)
    checks = [_by_graph("export", rounding, spec), _by_graph("compression", compression, spec)]
    if len(gaps := valley_gaps(pairs)):
        apart = int((gaps > VALLEY_LIMIT).sum())
        detail = f"{len(gaps) - apart} of {len(gaps)} hands within {VALLEY_LIMIT} of |AD|"
        checks.append(
            Check("export, end to end", apart <= max(1, (1 - VALLEY_SHARE) * len(gaps)), detail)
        )
    return checks


def _by_graph(label: str, figures: Figures, spec: ModelSpec) -> Check:
    """Fails at the first graph, in running order, whose figure is over its limit."""
    title = f"{label}, graph by graph"
    figures = {name: figures[name] for name in spec.graphs() if name in figures}
    for name, (figure, limit) in figures.items():
        if not figure <= limit:
            return Check(
                title, False, f"first differs at {name}, by {figure:.2g} (limit {limit:g})"
            )
    name = max(figures, key=lambda name: figures[name][0] / figures[name][1])
    figure, limit = figures[name]
    return Check(title, True, f"furthest is {name}, by {figure:.2g} (limit {limit:g})")
