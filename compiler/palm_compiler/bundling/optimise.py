"""Runs a target's passes, and steps a lossy one back for the graphs that it harms."""

from collections.abc import Sequence
from typing import NamedTuple

from onnx import ModelProto

from palm_compiler import Say
from palm_compiler.bundling.history import History, PassReport
from palm_compiler.bundling.loss import Loss, loss_between, measure
from palm_compiler.bundling.parity import compression_figures, gaps_from_reference
from palm_compiler.data.photo import Photo
from palm_compiler.graphs.building import serialise
from palm_compiler.graphs.cost import cost_of
from palm_compiler.graphs.export import export
from palm_compiler.graphs.passes import Pass, passes_for
from palm_compiler.graphs.target import Target
from palm_compiler.model.fitted import Checkpoint
from palm_compiler.model.reference import ReferenceEngine
from palm_runtime.engine import OnnxEngine

Graphs = dict[str, ModelProto]


class _Harm(NamedTuple):
    graph: str
    reason: str


def optimise(
    checkpoint: Checkpoint, target: Target, validation: Sequence[Photo], say: Say
) -> tuple[Graphs, History]:
    """The target's graphs, with a report on each pass that changed any or was stepped back."""
    graphs, auditor = export(checkpoint), _Auditor(checkpoint, target, validation)
    reports: list[PassReport] = []
    for step in passes_for(target):
        before, graphs = graphs, {name: step.run(graph) for name, graph in graphs.items()}
        if not _changed(before, graphs):
            continue
        stepped_back: dict[str, str] = {}
        loss = None
        if step.lossy:
            graphs, stepped_back = _step_back(step, before, graphs, auditor, reports)
            loss = auditor.loss(graphs)
        changed = _changed(before, graphs)
        old, new = ([cost_of(state[name]) for name in changed] for state in (before, graphs))
        sizes = sum(cost.bytes for cost in old), sum(cost.bytes for cost in new)
        work = sum(cost.multiply_adds for cost in old), sum(cost.multiply_adds for cost in new)
        reports.append(PassReport(step.name, changed, step.lossy, sizes, work, loss, stepped_back))
        say(str(reports[-1]))
    history = History(target, tuple(reports), auditor.loss(graphs))
    for graph in graphs.values():
        graph.ir_version, graph.opset_import[0].version = target.ir_version, target.opset
    return graphs, history


def _step_back(
    step: Pass, before: Graphs, after: Graphs, auditor: "_Auditor", earlier: list[PassReport]
) -> tuple[Graphs, dict[str, str]]:
    """`after`, with each harmed graph in a milder form or as it was; and the reasons by graph."""
    graphs, reasons = dict(after), {}
    refitted = History(auditor.target, tuple(earlier), None).refitted
    refitted += _changed(before, after) if step.name == "reduce_centres" else ()
    while harms := auditor.harms(before, graphs, refitted):
        for name, reason in harms:
            milder = step.milder(before[name]) if step.milder else before[name]
            graphs[name] = before[name] if milder == graphs[name] else milder
            outcome = "left as it was" if graphs[name] is before[name] else "compressed less"
            reasons[name] = f"{outcome}, since {reason}"
    return graphs, reasons


def _changed(before: Graphs, after: Graphs) -> tuple[str, ...]:
    return tuple(name for name in after if after[name] is not before[name])


class _Auditor:
    """Compares sets of graphs with the trained model."""

    def __init__(self, checkpoint: Checkpoint, target: Target, photos: Sequence[Photo]) -> None:
        self.checkpoint, self.target, self.photos = checkpoint, target, photos
        reference = ReferenceEngine(checkpoint.models)
        self._reference = measure(checkpoint.spec, reference, photos) if photos else None
        self._losses: dict[tuple[bytes, ...], Loss] = {}

    def loss(self, graphs: Graphs) -> Loss | None:
        """The loss on the validation photos; None if there are none."""
        if self._reference is None:
            return None
        files = serialise(graphs)
        key = tuple(files.values())
        if key not in self._losses:
            scores = measure(self.checkpoint.spec, OnnxEngine(files), self.photos)
            self._losses[key] = loss_between(self._reference, scores)
        return self._losses[key]

    def harms(self, before: Graphs, after: Graphs, refitted: Sequence[str]) -> list[_Harm]:
        """The changed graphs to step back next; none once `after` is within every limit."""
        changed = _changed(before, after)
        gaps = gaps_from_reference(self.checkpoint, OnnxEngine(serialise(after)))
        far = [
            _Harm(name, f"its outputs differed by {figure:.2g} (limit {limit:g})")
            for name, (figure, limit) in compression_figures(gaps, refitted).items()
            if name in changed and not figure <= limit
        ]
        if far or not changed:
            return far
        loss, budget = self.loss(after), self.target.budget
        if loss is None or not (broken := loss.broken(budget)):
            return []

        def loss_alone(name: str) -> float:
            alone = self.loss(before | {name: after[name]})
            return getattr(alone, broken[0]) or 0.0

        return [_Harm(max(changed, key=loss_alone), loss.faults(budget)[0])]
