"""Where a hand lies in a picture.

Points are complex numbers x + iy. The *hand frame* has its origin in the hand's middle and its
fingers towards -y, and one unit runs from the wrist to the middle fingertip. It always holds a left
palm: a mirrored hand, one that looks like a right palm, is first replaced by its complex conjugate.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

TYPICAL_RADIUS = 0.35  # of a hand's points from its middle, in hand lengths


class Pose(NamedTuple):
    """A point p of the hand frame lies at `axis * p + origin` pixels, conjugated if `mirrored`.

    So `abs(axis)` is the hand's length in pixels, and its angle is the hand's turn.
    """

    axis: complex
    origin: complex
    mirrored: bool

    def to_picture(self, points: Any) -> Any:
        """Complex points of any shape, from the hand frame to the picture's pixels."""
        placed = self.axis * points + self.origin
        return placed.conjugate() if self.mirrored else placed

    def to_hand(self, points: Any) -> Any:
        """Complex points of any shape, from the picture's pixels to the hand frame."""
        return ((points.conjugate() if self.mirrored else points) - self.origin) / self.axis

    def distance(self, axis: Any, origin: Any) -> Any:
        """About how many pixels a hand's points move between this pose and another, or many."""
        return abs(origin - self.origin) + TYPICAL_RADIUS * abs(axis - self.axis)


def pose_matrix(mean: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """complex64 [points, 2] that fits a pose: `shape @ matrix` is its (axis, origin).

    The fit takes `mean`, complex [points], to the shape by least squares with `weights` [points].
    """
    root = np.sqrt(weights)
    design = np.stack((mean * root, root), axis=1)
    return (np.linalg.pinv(design) * root).T.astype(np.complex64, order="C")


def other_hand(valleys: Sequence[complex]) -> list[complex]:
    """The valleys A to D if the same three gaps were the other hand's, with the thumb opposite."""
    a, b, c, d = valleys
    return [b + d - a + 2j * (d - b) * ((a - b) / (d - b or 1)).imag, d, c, b]


def looks_mirrored(valleys: Sequence[complex]) -> bool:
    """Whether the valleys A to D run as those of a right palm, or of a left hand's back, do."""
    a, b, _, d = valleys
    return ((d - b).conjugate() * (a - b)).imag < 0
