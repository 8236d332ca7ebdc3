"""Runs a finder over labelled photos, and sums up how it did."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from palm_compiler.data.metrics import (
    LOCATED,
    as_complex,
    hand_axis,
    mask_scores,
    valley_errors,
)
from palm_compiler.data.photo import Hand, Photo
from palm_compiler.evaluation.views import VIEWS, Change, load_scene, reduction, view
from palm_runtime.result import Palm, Problem


class Finder(Protocol):
    """Anything that finds a palm in a BGR picture, such as a PalmFinder or an exported model."""

    def find(self, image: np.ndarray, mask: bool = False) -> Palm: ...


@dataclass(frozen=True, eq=False)
class Record:
    """The label and the result on one view of a photo. Points are x + iy in the view's pixels."""

    photo: Photo
    view: int
    hand: Hand | None
    valleys: np.ndarray | None
    problems: tuple[Problem, ...]
    usable: bool
    side: str | None
    mask: tuple[float, float] | None  # accuracy and IoU

    @property
    def found(self) -> bool:
        return self.valleys is not None

    @property
    def scored(self) -> bool:
        """The label has all four valleys, so the view counts towards the located rate."""
        return self.hand is not None and self.hand.has_valleys

    @property
    def errors(self) -> np.ndarray:
        """[4] in |AD|: infinite for a miss, NaN if the view is not scored."""
        if self.hand is None or not self.scored:
            return np.full(4, np.nan)
        if self.valleys is None:
            return np.full(4, np.inf)
        return valley_errors(self.valleys, self.hand.points)

    @property
    def error(self) -> float:
        return float(self.errors.mean())

    @property
    def located(self) -> bool:
        return self.error < LOCATED

    @property
    def rotation(self) -> float:
        """Degrees clockwise from fingers up, -180 to 180."""
        return float(np.angle(1j * hand_axis(self.hand), deg=True)) if self.hand else np.nan

    @property
    def hand_size(self) -> float:
        """Hand length over the short side of the photo itself."""
        short_side = min(self.photo.size) / reduction(self.photo)
        return abs(hand_axis(self.hand)) / short_side if self.hand else np.nan


@dataclass(frozen=True)
class Summary:
    """Rates are shares from 0 to 1, and None where there was nothing to measure."""

    hands: int  # views of hands with four labelled valleys
    located: float | None
    mean_error: float | None  # over the located views, like the next four
    point_errors: tuple[float, ...] | None
    side_right: float | None
    usable: float | None
    refusals: dict[str, float]  # the share of located views with each problem that any has
    usable_but_wrong: float | None  # over `hands`
    empty: int  # views with no open hand
    false_hands: float | None
    false_usable: float | None
    masks: int
    mask_accuracy: float | None
    mask_iou: float | None


def score(
    finder: Finder,
    photos: Iterable[Photo],
    views: int = VIEWS,
    masks: bool = False,
    change: Change | None = None,
) -> list[Record]:
    """Find the palm in the first `views` views of each photo, after `change` if there is one."""
    records = []
    for photo in photos:
        scene = change(*load_scene(photo)) if change else load_scene(photo)
        for index in range(views):
            image, hand = view(photo, *scene, index)
            masked = masks and hand is not None and hand.outline is not None
            palm = finder.find(image, mask=masked)
            valleys = None if palm.valleys is None else as_complex(palm.valleys)
            mask = mask_scores(palm.mask, hand) if masked and hand else None
            verdict = palm.problems, palm.usable, palm.side
            records.append(Record(photo, index, hand, valleys, *verdict, mask))
    return records


def summarise(records: Sequence[Record]) -> Summary:
    hands = [record for record in records if record.scored]
    located = [record for record in hands if record.located]
    empty = [record for record in records if record.hand is None]
    masks = [record.mask for record in records if record.mask]
    errors = np.array([record.errors for record in located])
    problems = Counter(problem for record in located for problem in record.problems)
    return Summary(
        hands=len(hands),
        located=mean_of(record.located for record in hands),
        mean_error=float(errors.mean()) if located else None,
        point_errors=tuple(errors.mean(axis=0).tolist()) if located else None,
        side_right=mean_of(
            r.side == r.hand.side
            for r in located
            if r.hand and r.hand.side and r.hand.facing == "palm"
        ),
        usable=mean_of(record.usable for record in located),
        refusals={str(name): problems[name] / len(located) for name in Problem if problems[name]},
        usable_but_wrong=mean_of(record.usable and not record.located for record in hands),
        empty=len(empty),
        false_hands=mean_of(record.found for record in empty),
        false_usable=mean_of(record.usable for record in empty),
        masks=len(masks),
        mask_accuracy=mean_of(accuracy for accuracy, _ in masks),
        mask_iou=mean_of(iou for _, iou in masks),
    )


def mean_of(values: Iterable[float]) -> float | None:
    """The mean, or None if there are no values."""
    listed = list(values)
    return float(np.mean(listed)) if listed else None
