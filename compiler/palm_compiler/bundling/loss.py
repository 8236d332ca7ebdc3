"""How much worse than the trained model a set of graphs does on labelled photos."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from palm_compiler.data.metrics import LOCATED, mask_scores
from palm_compiler.data.photo import Photo
from palm_compiler.evaluation.scoring import Record, score
from palm_compiler.evaluation.views import VIEWS
from palm_compiler.graphs.target import Budget
from palm_runtime import PalmFinder
from palm_runtime.bundle.spec import ModelSpec
from palm_runtime.engine import Engine

# Enough to resolve a budget; more photos than this would only slow a build down.
MAX_VIEWS, MAX_SEGMENTED = 1000, 60


@dataclass(frozen=True)
class Scores:
    records: list[Record]
    segmenter: list[float]  # accuracy on each photo


@dataclass(frozen=True)
class Loss:
    """The fields of a Budget. Positive is worse, and None means that no photo could show it."""

    views: int
    error: float | None
    located: float | None
    false_hands: float | None
    mask_accuracy: float | None
    segmenter_accuracy: float | None
    # One borderline view can tip either way, however small the change to the weights.
    hands: int
    empty: int

    def faults(self, budget: Budget) -> list[str]:
        """Each budget that is broken, and by how much. Each forgives what one view adds."""
        slack = {"located": 1 / max(self.hands, 1), "false_hands": 1 / max(self.empty, 1)}
        slack["error"] = LOCATED * slack["located"]
        limits = asdict(budget)
        return [
            f"the loss in {name}, {lost:.4f}, is {lost - limits[name]:.4f} over the budget "
            f"of {limits[name]:g}"
            for name, lost in self.figures().items()
            if lost > limits[name] + slack.get(name, 0) + 1e-9
        ]

    def figures(self) -> dict[str, float]:
        measured = asdict(self).items()
        return {k: v for k, v in measured if k in Budget.__annotations__ and v is not None}

    def __str__(self) -> str:
        return ", ".join(f"{name} {lost:+z.4f}" for name, lost in self.figures().items())


def spread_over(photos: Sequence[Photo], count: int) -> list[Photo]:
    """At most `count` of `photos`, evenly spaced."""
    count = min(count, len(photos))
    return [photos[index * len(photos) // count] for index in range(count)]


def validation_records(
    finder: PalmFinder, photos: Sequence[Photo], spec: ModelSpec
) -> list[Record]:
    """Up to MAX_VIEWS views, of the kind that a model with `spec` is meant for."""
    photos = spread_over(photos, MAX_VIEWS)
    # A cascade with no search is for upright hands only.
    views = min(VIEWS, MAX_VIEWS // len(photos)) if spec.search else 1
    return score(finder, photos, views, masks=bool(spec.mask and finder.spec.mask))


def measure(spec: ModelSpec, engine: Engine, photos: Sequence[Photo]) -> Scores:
    finder = PalmFinder.from_engine(spec, engine)
    masked = [photo for photo in photos if spec.segmenter and photo.hand and photo.hand.outline]
    segmenter = [
        mask_scores(finder.segment(photo.pixels()), photo.hand)[0]
        for photo in spread_over(masked, MAX_SEGMENTED)
        if photo.hand
    ]
    return Scores(validation_records(finder, photos, spec), segmenter)


def loss_between(reference: Scores, compiled: Scores) -> Loss:
    """View by view, so that a hand which only one of them finds counts once, under `located`."""
    pairs = list(zip(reference.records, compiled.records, strict=True))
    hands = [(a, b) for a, b in pairs if a.scored]
    empty = [(a, b) for a, b in pairs if a.hand is None]
    both = [(a, b) for a, b in hands if a.located and b.located]
    return Loss(
        views=len(pairs),
        error=_mean([b.error - a.error for a, b in both]),
        located=_mean([int(a.located) - int(b.located) for a, b in hands]),
        false_hands=_mean([int(b.found) - int(a.found) for a, b in empty]),
        mask_accuracy=_mean([a.mask[0] - b.mask[0] for a, b in both if a.mask and b.mask]),
        segmenter_accuracy=_mean(np.subtract(reference.segmenter, compiled.segmenter).tolist()),
        hands=len(hands),
        empty=len(empty),
    )


def _mean(values: Sequence[float]) -> float | None:
    return round(float(np.mean(values)), 6) if values else None
