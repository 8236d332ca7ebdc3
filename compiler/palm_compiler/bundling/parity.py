"""Compares engines with the reference, graph by graph and end to end."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from palm_compiler.bundling.golden import run_every_graph
from palm_compiler.data.metrics import as_complex, valley_errors
from palm_compiler.graphs.passes.quantise_search import LOWEST_MARGIN
from palm_compiler.model.fitted import Checkpoint, Fitted
from palm_compiler.model.reference import evaluate
from palm_runtime import Palm
from palm_runtime.engine import Engine
from palm_runtime.locate.search import CLOSE_UP

# These catch a broken pass, in the graph where it broke. Whether a small loss matters is for the
# budgets to say. An SVM with fewer centres keeps its decisions rather than its margins.
COMPRESSION_LIMIT, REFITTED_FLIPS = 0.2, 0.25
# The integer search saturates far below any threshold, which does no harm.
FLOORS = {("compression", f"search{suffix}"): LOWEST_MARGIN for suffix in ("", CLOSE_UP)}

# A measured figure and the most that it may be, by graph.
Figures = dict[str, tuple[float, float]]


@dataclass
class Gap:
    """How far one graph's outputs lie from the reference's, over many calls."""

    values: int = 0
    flips: int = 0  # values of the other sign: for an SVM, changed decisions
    _largest: float = 0.0
    _largest_gap: float = 0.0
    _squares: float = 0.0
    _squared_gaps: float = 0.0

    def add(self, output: np.ndarray, reference: np.ndarray) -> None:
        gaps = np.nan_to_num(np.abs(output - reference), nan=math.inf)
        self.values += gaps.size
        self.flips += int(np.count_nonzero((output > 0) != (reference > 0)))
        self._largest = max(self._largest, np.abs(reference).max(initial=0))
        self._largest_gap = max(self._largest_gap, gaps.max(initial=0))
        self._squares += np.square(reference).sum()
        self._squared_gaps += np.square(gaps).sum()

    @property
    def worst(self) -> float:
        """The largest difference over the largest output."""
        return float(self._largest_gap / (self._largest or 1))

    @property
    def typical(self) -> float:
        """The root mean square difference over that of the output."""
        return math.sqrt(self._squared_gaps / (self._squares or 1))


class ComparingEngine:
    """The reference engine, which also gives each call's features to `engines` and notes the gaps.

    All see the same features, so that a fault shows in its own graph and not in the later ones.
    `floors` gives, for an engine's label and a graph, a value below which outputs count as equal.
    """

    def __init__(
        self,
        models: Mapping[str, Fitted],
        engines: Mapping[str, Engine],
        floors: Mapping[tuple[str, str], float] | None = None,
    ) -> None:
        self.models, self.engines, self.floors = models, engines, floors or {}
        self.gaps: dict[str, dict[str, Gap]] = {label: defaultdict(Gap) for label in engines}

    def run(self, name: str, features: np.ndarray) -> np.ndarray:
        reference = evaluate(self.models[name], features)
        for label, engine in self.engines.items():
            pair = np.stack([engine.run(name, features), reference])
            if (label, name) in self.floors:
                pair = np.maximum(pair, self.floors[label, name])
            self.gaps[label][name].add(*pair)
        return reference.astype(np.float32)


def gaps_from_reference(checkpoint: Checkpoint, engine: Engine) -> dict[str, Gap]:
    """Each of `engine`'s graphs against the trained model, on the golden pictures."""
    comparing = ComparingEngine(checkpoint.models, {"compression": engine}, FLOORS)
    run_every_graph(checkpoint.spec, comparing)
    return comparing.gaps["compression"]


def compression_figures(gaps: Mapping[str, Gap], refitted: Sequence[str]) -> Figures:
    """How far each graph has moved, and how far the lossy passes may move it."""
    return {
        name: (gap.flips / gap.values, REFITTED_FLIPS)
        if name in refitted
        else (gap.typical, COMPRESSION_LIMIT)
        for name, gap in gaps.items()
        if gap.values
    }


def valley_gaps(pairs: Iterable[tuple[Palm, Palm]]) -> np.ndarray:
    """For each pair with a hand in either, the furthest valley's distance over the first's |AD|.

    It is infinite where only one found the hand.
    """
    return np.array([valley_gap(*pair) for pair in pairs if pair[0].found or pair[1].found])


def valley_gap(reference: Palm, other: Palm) -> float:
    if reference.valleys is None or other.valleys is None:
        return 0.0 if reference.found == other.found else math.inf
    return float(valley_errors(as_complex(other.valleys), as_complex(reference.valleys)).max())
