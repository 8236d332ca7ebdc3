"""The labelled hands that the judges' pictures are rendered from."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

import cv2
import numpy as np

from palm_compiler.data.photo import POINTS, Hand
from palm_compiler.geometry import apply, resized
from palm_compiler.progress import progress
from palm_compiler.training.augment import Cutout
from palm_compiler.training.shapes import Labelled
from palm_runtime.images.frame import Frame
from palm_runtime.locate.locator import Fit, Locator
from palm_runtime.palm.roi import RoiPlacer

_ENDS = [POINTS.index("wrist"), POINTS.index("middle_tip")]
_ALIASING = 0.7  # the least scale at which a bilinear warp still reads every pixel


class Subject:
    """One labelled hand. `shape` and the ROI's `corners` are complex, in its photo's pixels."""

    def __init__(self, labelled: Labelled, placer: RoiPlacer) -> None:
        assert labelled.photo.hand
        self.photo, self.shape, self.mirrored = labelled[:3]
        self.hand: Hand = labelled.photo.hand
        self.corners = placer.corners(self.shape, "default")
        self.side = float(abs(self.corners[1] - self.corners[0]))
        self.length = float(abs(np.diff(self.hand.points[_ENDS]).item()))
        self._cutouts: dict[int, tuple[Cutout, np.ndarray]] = {}

    @property
    def is_back(self) -> bool:
        return self.hand.facing == "back"

    @property
    def gaps(self) -> int:
        """How many of the valleys B and D show."""
        shown = int(np.isfinite(self.hand.points[[1, 3]]).sum())
        return 0 if self.hand.fingers == "together" else shown

    @cached_property
    def is_whole(self) -> bool:
        """The ROI lies inside the photo."""
        xy = np.stack((self.corners.real, self.corners.imag), axis=1)
        return bool(((xy >= 0) & (xy < self.photo.size)).all())

    def cutout(self, scale: float) -> tuple[Cutout, np.ndarray]:
        """A copy that warps well to `scale` of the photo's size, and the 3x3 matrix into it."""
        level = max(int(np.log(scale) / np.log(_ALIASING)), 0)
        if 0 not in self._cutouts:
            whole = Cutout(self.photo.pixels(), _filled(self.hand.mask()), *self.hand.points[_ENDS])
            self._cutouts[0] = whole, np.eye(3)
        if level not in self._cutouts:
            picture, mask = self._cutouts[0][0][:2]
            picture, into = resized(picture, _ALIASING**level)
            mask = None if mask is None else resized(mask, _ALIASING**level)[0]
            self._cutouts[level] = (
                Cutout(picture, mask, *apply(into, self.hand.points[_ENDS])),
                into,
            )
        return self._cutouts[level]

    def fit(self, locator: Locator, most: float = np.inf) -> tuple[np.ndarray, Fit]:
        """The BGR photo and the locator's fit to it, reduced if the ROI's side is over `most`."""
        cutout, into = self.cutout(min(most / self.side, 1))
        start = locator.start_from(apply(into, self.shape[:4]))
        return cutout.picture, locator.refine(Frame(cutout.picture), *start)

    def forget_pixels(self) -> None:
        self._cutouts.clear()


def _filled(mask: np.ndarray | None) -> np.ndarray | None:
    """The mask with its holes filled, since those would look like things on the palm."""
    if mask is not None:
        outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        cv2.drawContours(mask, outlines, -1, (255,), cv2.FILLED)
    return mask


def repeated(
    subjects: Sequence[Subject], worth: Sequence[float], total: int, what: str
) -> Iterator[Subject]:
    """`total` subjects, each as often as its worth says, and with its photo read only once.

    Many photos of one person are worth less each.
    """
    people = Counter(subject.photo.group for subject in subjects)
    people[None] = 1
    shares = np.array(worth) * [people[subject.photo.group] ** -0.25 for subject in subjects]
    counts = np.diff(np.round(np.cumsum(shares) / shares.sum() * total), prepend=0).astype(int)
    for index in progress(np.flatnonzero(counts).tolist(), what):
        yield from [subjects[index]] * counts[index]
        subjects[index].forget_pixels()
