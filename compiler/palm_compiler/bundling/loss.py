"""How much worse than the trained model a set of graphs does on labelled photos."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

from palm_compiler.bundling.paired import Difference, mean_and_noise
from palm_compiler.data.metrics import mask_scores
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
    """One engine's results on the validation photos."""

    records: list[Record]
    segmenter: list[float]  # accuracy on each photo


@dataclass(frozen=True)
class Loss:
    """The mean loss in each field of a Budget. Positive is worse; None, no photo could show it.

    Of the `views`, `hands` show four labelled valleys and `empty` no open hand. `noise` gives, for
    each figure, how far chance alone may have raised it.
    """

    views: int
    hands: int
    empty: int
    error: float | None = None
    located: float | None = None
    false_hands: float | None = None
    usable: float | None = None
    false_usable: float | None = None
    mask_accuracy: float | None = None
    segmenter_accuracy: float | None = None
    noise: dict[str, float] = field(default_factory=dict)

    def excess(self, budget: Budget) -> dict[str, float]:
        """By how much each figure that is over its budget exceeds it, noise included."""
        over = {name: lost - getattr(budget, name) for name, lost in self.figures().items()}
        return {name: amount for name, amount in over.items() if amount > 1e-9}

    def broken(self, budget: Budget) -> list[str]:
        """The figures that are over their budgets by more than noise can explain."""
        excess = self.excess(budget)
        return [name for name in excess if excess[name] > self.noise.get(name, 0) + 1e-9]

    def faults(self, budget: Budget) -> list[str]:
        """A sentence for each broken budget."""
        return [
            f"the loss in {name}, {getattr(self, name):.4f}, is {self.excess(budget)[name]:.4f} "
            f"over the budget of {getattr(budget, name):g}"
            for name in self.broken(budget)
        ]

    def doubts(self, budget: Budget) -> list[str]:
        """A sentence for each figure that is over its budget, but within the noise."""
        return [
            f"the loss in {name}, {getattr(self, name):.4f}, is over the budget of "
            f"{getattr(budget, name):g}, but {self.views} views cannot tell that from noise"
            for name in self.excess(budget)
            if name not in self.broken(budget)
        ]

    def figures(self) -> dict[str, float]:
        """The losses that were measured, by name."""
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
    """Run the whole pipeline on `engine` over views of `photos`."""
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
    good = [(a, b) for a, b in both if _deserves_use(a)]
    labelled = [(a, b) for a, b in pairs if a.scored or a.hand is None]
    segmented = zip(reference.segmenter, compiled.segmenter, strict=True)
    differences: dict[str, list[Difference]] = {
        "error": [(a.photo.path, b.error - a.error) for a, b in both],
        "located": [(a.photo.path, a.located - b.located) for a, b in hands],
        "false_hands": [(a.photo.path, b.found - a.found) for a, b in empty],
        "usable": [(a.photo.path, a.usable - b.usable) for a, b in good],
        "false_usable": [(a.photo.path, _misused(b) - _misused(a)) for a, b in labelled],
        "mask_accuracy": [
            (a.photo.path, a.mask[0] - b.mask[0]) for a, b in both if a.mask and b.mask
        ],
        "segmenter_accuracy": [(index, a - b) for index, (a, b) in enumerate(segmented)],
    }
    estimates = {name: mean_and_noise(each) for name, each in differences.items() if each}
    return Loss(
        len(pairs),
        len(hands),
        len(empty),
        **{name: round(mean, 6) for name, (mean, _) in estimates.items()},
        noise={name: round(noise, 6) for name, (_, noise) in estimates.items()},
    )


def _deserves_use(record: Record) -> bool:
    return record.located and record.hand is not None and record.hand.facing == "palm"


def _misused(record: Record) -> bool:
    return record.usable and not _deserves_use(record)
