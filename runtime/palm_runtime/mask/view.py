"""The hand's own frame, in which the mask is made: fingers up, thumb left, one hand length a unit.

Points are complex numbers x + iy.
"""

import math
from typing import NamedTuple

import numpy as np

# A view's sides are whole numbers of 1/GRID hand lengths.
GRID = 16
# Room around the predicted outline, in hand lengths, and the furthest that it may reach.
PADDING, REACH = 0.08, 1.0


class Pose(NamedTuple):
    """The frame's z lies at `origin + axis * z` in the buffer, after a flip of x if mirrored."""

    origin: complex
    axis: complex
    mirrored: bool

    @classmethod
    def of(cls, shape: np.ndarray, mean_shape: np.ndarray) -> "Pose":
        """The least-squares fit of a centred mean shape, or of its mirror image, to `shape`."""
        origin = complex(shape.sum()) / len(shape)
        centred = shape - origin
        plain, flipped = complex(np.vdot(mean_shape, centred)), -complex(mean_shape @ centred)
        mirrored = abs(flipped) > abs(plain)
        axis = (flipped if mirrored else plain) / (abs(np.vdot(mean_shape, mean_shape)) or 1)
        return cls(origin, axis if abs(axis) > 1 else 1, mirrored)

    def to_hand(self, points: np.ndarray) -> np.ndarray:
        local = (points - self.origin) / self.axis
        return -local.conj() if self.mirrored else local


class View(NamedTuple):
    """A picture of a box in the hand's frame, `columns` by `rows` cells from its top left `corner`.

    `hand_length` is its scale in pixels, a multiple of GRID.
    """

    pose: Pose
    corner: complex
    columns: int
    rows: int
    hand_length: int

    @classmethod
    def around(cls, outline: np.ndarray, pose: Pose, hand_length: int) -> "View":
        """The box ends at the outline's first corner, the wrist: nothing beyond it is masked."""
        x, y = outline.real, outline.imag
        left, right = max(float(x.min()), -REACH), min(float(x.max()), REACH)
        top, wrist = max(float(y.min()), -REACH), min(float(y[0]), REACH)
        columns = max(math.ceil((right - left + 2 * PADDING) * GRID), 1)
        rows = max(math.ceil((wrist - top + PADDING) * GRID), 1)
        corner = complex((left + right - columns / GRID) / 2, wrist - rows / GRID)
        return cls(pose, corner, columns, rows, hand_length)

    @property
    def size(self) -> tuple[int, int]:
        cell = self.hand_length // GRID
        return self.columns * cell, self.rows * cell

    @property
    def start(self) -> complex:
        """The centre of the first pixel."""
        return self.corner + (0.5 + 0.5j) / self.hand_length

    def matrix(self) -> np.ndarray:
        """[2, 3], from its pixels to the buffer's."""
        origin, axis, mirrored = self.pose
        step = axis / self.hand_length
        across, down = (-step if mirrored else step), 1j * step
        start = origin + axis * (-self.start.conjugate() if mirrored else self.start)
        return np.array(
            [[across.real, down.real, start.real], [across.imag, down.imag, start.imag]]
        )

    def to_buffer(self, points: np.ndarray, level: int = 0) -> np.ndarray:
        """complex64 points from its pixels to those of the buffer at 1/2**level."""
        origin, axis, mirrored = self.pose
        zoom, start = 0.5**level, self.start
        step = axis * zoom / self.hand_length
        if mirrored:
            points, start, step = points.conj(), -start.conjugate(), -step
        first = (origin + axis * start + 0.5 + 0.5j) * zoom - 0.5 - 0.5j
        return points * np.complex64(step) + np.complex64(first)
