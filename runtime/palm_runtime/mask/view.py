"""The view: a small picture of a hand, fingers up and thumb left, in which its mask is made.

Points are complex numbers x + iy.
"""

import math
from typing import NamedTuple

import numpy as np

from palm_runtime.locate.pose import Pose
from palm_runtime.mask.spec import GRID, MaskSpec


def fitted_pose(shape: np.ndarray, mean_shape: np.ndarray) -> Pose:
    """The least-squares pose of `shape`, mirrored if that fits better.

    Both are complex [points]: `shape` in pixels, and `mean_shape` centred, in the hand frame.
    """
    origin = complex(shape.sum()) / len(shape)
    centred = shape - origin
    plain, flipped = complex(np.vdot(mean_shape, centred)), complex(mean_shape @ centred)
    mirrored = abs(flipped) > abs(plain)
    axis = flipped.conjugate() if mirrored else plain
    axis /= float(abs(np.vdot(mean_shape, mean_shape))) or 1
    return Pose(axis if abs(axis) > 1 else 1, origin.conjugate() if mirrored else origin, mirrored)


class View(NamedTuple):
    """A box in the hand frame, with `hand_length` pixels to a unit.

    It reaches from `corner`, its top left, over `columns` by `rows` cells of 1/GRID units.
    """

    pose: Pose
    corner: complex
    columns: int
    rows: int
    hand_length: int

    @classmethod
    def around(cls, outline: np.ndarray, pose: Pose, spec: MaskSpec) -> "View":
        """The box around `outline`, complex [vertices] in the hand frame.

        It ends at the outline's first corner, the wrist, so that the arm is never masked.
        """
        x, y, reach = outline.real, outline.imag, spec.reach
        left, right = (min(max(float(end), -reach), reach) for end in (x.min(), x.max()))
        top, wrist = (min(max(float(end), -reach), reach) for end in (y.min(), y[0]))
        columns = max(math.ceil((right - left + 2 * spec.padding) * GRID), 1)
        rows = max(math.ceil((wrist - top + spec.padding) * GRID), 1)
        corner = complex((left + right - columns / GRID) / 2, wrist - rows / GRID)
        return cls(pose, corner, columns, rows, spec.hand_length)

    @property
    def size(self) -> tuple[int, int]:
        """(width, height) in pixels."""
        cell = self.hand_length // GRID
        return self.columns * cell, self.rows * cell

    @property
    def start(self) -> complex:
        """The centre of the top left pixel, in the hand frame."""
        return self.corner + (0.5 + 0.5j) / self.hand_length

    def matrix(self) -> np.ndarray:
        """The [2, 3] map from the view's pixels to the buffer's."""
        start, across = self.pose.to_picture(self.start), self._across()
        down = across * (-1j if self.pose.mirrored else 1j)
        return np.array(
            [[across.real, down.real, start.real], [across.imag, down.imag, start.imag]]
        )

    def to_buffer(self, points: np.ndarray, level: int = 0) -> np.ndarray:
        """complex64 points, from the view's pixels to those of the buffer at 1/2**level."""
        zoom = 0.5**level
        first = (self.pose.to_picture(self.start) + 0.5 + 0.5j) * zoom - 0.5 - 0.5j
        points = points.conj() if self.pose.mirrored else points
        return points * np.complex64(self._across() * zoom) + np.complex64(first)

    def _across(self) -> complex:
        """The step in the buffer from one of the view's pixels to the next on its right."""
        step = self.pose.axis / self.hand_length
        return step.conjugate() if self.pose.mirrored else step
