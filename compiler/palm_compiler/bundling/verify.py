"""The checks behind `palm-compile verify`, which every build passes before it is written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import onnx

from palm_compiler.bundling.history import history_of
from palm_compiler.bundling.loss import loss_between, measure, spread_over
from palm_compiler.bundling.parity import ComparingEngine, Gap, valley_gaps
from palm_compiler.data.photo import Photo
from palm_compiler.graphs.building import serialise
from palm_compiler.graphs.export import export
from palm_compiler.graphs.passes.quantise_search import LOWEST_MARGIN
from palm_compiler.graphs.target import Target, target_faults
from palm_compiler.model.fitted import Checkpoint
from palm_compiler.model.reference import ReferenceEngine
from palm_runtime import PalmFinder
from palm_runtime.bundle.reader import Bundle
from palm_runtime.device.golden import read_golden, run_golden, trace
from palm_runtime.engine import OnnxEngine
from palm_runtime.images.reading import as_frame

# Export may only round: graph by graph, and then for most hands' valleys, in |AD|.
EXPORT_LIMIT, VALLEY_LIMIT, VALLEY_SHARE = 1e-4, 0.01, 0.99
# These catch a broken pass, in the graph where it broke. Whether a small loss matters is for the
# budgets to say. An SVM with fewer centres keeps its decisions rather than its margins.
COMPRESSION_LIMIT, REDUCED_FLIPS = 0.2, 0.25
MAX_PHOTOS, MAX_MASKS = 1000, 10


@dataclass(frozen=True)
class Check:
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
    """`target` defaults to the one the bundle was built for. `photos` need the `checkpoint`."""
    history = history_of(bundle)
    target = target or history.target
    checks = [_structure(bundle)]
    if not checks[0].passed:
        return checks
    faults = target_faults(bundle, target) + (
        history.loss.faults(target.budget) if history.loss else []
    )
    checks.append(Check(f"target {target.name}", not faults, "; ".join(faults) or "within limits"))
    engine = OnnxEngine(bundle.graphs)
    checks += [Check("golden", case.passed, str(case)) for case in run_golden(bundle, engine)]
    if checkpoint is None:
        return checks
    if (checkpoint.spec, checkpoint.data_fingerprint) != (
        bundle.spec,
        bundle.manifest.data_fingerprint,
    ):
        return [*checks, Check("checkpoint", False, "the bundle was built from another one")]
    reduced = [
        name for step in history.passes if step.name == "reduce_centres" for name in step.graphs
    ]
    checks += _parity(bundle, engine, checkpoint, reduced, spread_over(photos, MAX_PHOTOS))
    if photos:
        reference = measure(bundle.spec, ReferenceEngine(checkpoint.models), photos)
        loss = loss_between(reference, measure(bundle.spec, engine, photos))
        faults = loss.faults(target.budget)
        detail = "; ".join(faults) or f"lost on {loss.views} views: {loss}"
        checks.append(Check("compression, end to end", not faults, detail))
    return checks


def _structure(bundle: Bundle) -> Check:
    """What onnx's own checker adds to the reader's."""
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


def _parity(
    bundle: Bundle,
    engine: OnnxEngine,
    checkpoint: Checkpoint,
    reduced: list[str],
    photos: Sequence[Photo],
) -> list[Check]:
    spec, exported = bundle.spec, OnnxEngine(serialise(export(checkpoint)))
    engines = {"export": exported, "compression": engine}
    comparing = ComparingEngine(
        checkpoint.models, engines, {("compression", "search"): LOWEST_MARGIN}
    )
    for case in read_golden(bundle).cases:
        trace(spec, comparing, as_frame(bundle.files[case.picture]), case.shape, case.mirrored)
    reference, floats = (PalmFinder.from_engine(spec, each) for each in (comparing, exported))
    pairs = []
    for index, photo in enumerate(photos):
        image, mask = photo.pixels(), index < MAX_MASKS and spec.gives_masks
        pairs.append((reference.find(image, mask), floats.find(image)))

    def compression(name: str, gap: Gap) -> tuple[float, float]:
        if name in reduced:
            return gap.flips / gap.values, REDUCED_FLIPS
        return gap.typical, COMPRESSION_LIMIT

    order = list(spec.graphs())
    checks = [
        _by_graph("export", comparing, order, lambda _, gap: (gap.worst, EXPORT_LIMIT)),
        _by_graph("compression", comparing, order, compression),
    ]
    if len(gaps := valley_gaps(pairs)):
        apart = int((gaps > VALLEY_LIMIT).sum())
        detail = f"{len(gaps) - apart} of {len(gaps)} hands within {VALLEY_LIMIT} of |AD|"
        checks.append(
            Check("export, end to end", apart <= max(1, (1 - VALLEY_SHARE) * len(gaps)), detail)
        )
    return checks


def _by_graph(
    label: str,
    comparing: ComparingEngine,
    order: list[str],
    judge: Callable[[str, Gap], tuple[float, float]],
) -> Check:
    """`judge` gives a graph's figure and its limit."""
    gaps, title = comparing.gaps[label], f"{label}, graph by graph"
    figures = {name: judge(name, gaps[name]) for name in order if gaps[name].values}
    for name, (figure, limit) in figures.items():
        if figure > limit:
            return Check(
                title, False, f"first differs at {name}, by {figure:.2g} (limit {limit:g})"
            )
    name = max(figures, key=lambda name: figures[name][0] / figures[name][1])
    figure, limit = figures[name]
    return Check(title, True, f"furthest is {name}, by {figure:.2g} (limit {limit:g})")
