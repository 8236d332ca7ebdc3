"""The palmprint square: where it lies, and its pixels."""

import math
from functools import cache
from typing import Annotated, Literal, NamedTuple

import cv2
import numpy as np

from palm_runtime.images.frame import WARP, Frame, level_for
from palm_runtime.images.planes import NEUTRAL
from palm_runtime.locate.cascade import CascadeSpec, as_points
from palm_runtime.locate.pose import looks_mirrored
from palm_runtime.records import record
from palm_runtime.schema import Range

Geometry = Literal["default", "valleys", "paper"]
JUDGED_SIZE = 128  # a palm is judged on the default ROI of this size, whichever the caller wants
_SQUARE = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2
_REACH = 3  # pixels that smoothing and interpolation read beyond the square

Length = Annotated[float, Range(0.1, 4)]


@record
class RoiSpec:
    """Where the ROI lies. Lengths are in units of |BD|, and depths are below the middle of BD.

    The "valleys" square has this `side` and `valleys_depth` on the hand's own B and D. The
    "default" one has that side and `depth` on the mean shape, and moves with an affine fit of the
    mean shape to the hand. In that fit each of the cascade's points has its weight, and
    `stiffness` resists shear. Without `weights`, the default is the "valleys" square.

    Against aliasing, the picture is halved until the ROI's pixels are under two of its pixels
    apart, and then smoothed in proportion to that step. With `blurred_from`, steps from that size
    get one fixed blur and smaller ones none, which takes a third of the work on ARM.
    """

    side: Length = 7 / 6
    valleys_depth: Length = 0.75
    depth: Length = 0.65
    weights: tuple[Annotated[float, Range(0, 10)], ...] | None = None
    stiffness: Annotated[float, Range(0.01, 100)] = 0.4
    blurred_from: Annotated[float, Range(1, 2)] | None = None


_PLAIN = RoiSpec()


class Cut(NamedTuple):
    """An ROI: its `corners`, complex [4] in buffer pixels, and its `pixels`, uint8 [size, size]."""

    corners: np.ndarray
    pixels: np.ndarray


class RoiPlacer:
    """Gives the ROI's corners for shapes of one cascade."""

    def __init__(self, spec: RoiSpec, cascade: CascadeSpec) -> None:
        self.spec = spec
        self.matrix = None if spec.weights is None else _palm_matrix(spec, cascade)

    def corners(self, shape: np.ndarray, geometry: Geometry, flipped: bool = False) -> np.ndarray:
        """Complex [4]: the ROI's top left, top right, bottom right and bottom left, fingers up.

        `shape` is complex [points]. `flipped` says that the picture shows a mirror image, which the
        ROI undoes.
        """
        if geometry != "default" or self.matrix is None:
            return roi_corners(shape[:4], geometry, flipped, self.spec)
        mirrored = looks_mirrored(shape[:4].tolist())
        corners = shape.dot(self.matrix.conj() if mirrored else self.matrix)
        return corners[[1, 0, 3, 2]] if mirrored != flipped else corners


def roi_corners(
    valleys: np.ndarray, geometry: Geometry, flipped: bool, spec: RoiSpec = _PLAIN
) -> np.ndarray:
    """`RoiPlacer.corners` from the four valleys alone: the "paper" square, or else "valleys".

    The paper's square has side |BD|, and its centre is below C and level with A.
    """
    a, b, c, d = points = valleys.tolist()
    down = (d - b) * (-1j if looks_mirrored(points) else 1j) or 1j
    if geometry == "paper":
        centre = c + ((a - c) / down).real * down
    else:
        centre, down = (b + d) / 2 + spec.valleys_depth * down, spec.side * down
    return centre + (-_SQUARE.conj() if flipped else _SQUARE) * (down * -1j)


def _palm_matrix(spec: RoiSpec, cascade: CascadeSpec) -> np.ndarray:
    """complex [points, 4]: `shape @ this` is the default ROI's corners, for a left palm.

    It solves point = origin + a * mean + b * conj(mean) by weighted least squares, with one more
    equation, stiffness * b = 0, and applies that map to a square on the mean shape.
    """
    mean, roots = as_points(cascade.mean_shape).astype(complex), np.sqrt(spec.weights or ())
    across = mean[3] - mean[1]
    square = (mean[1] + mean[3]) / 2 + across * (1j * spec.depth + spec.side * _SQUARE)

    def terms(points: np.ndarray) -> np.ndarray:
        return np.stack((np.ones_like(points), points, points.conj()), axis=1)

    design = np.vstack((terms(mean) * roots[:, None], [0, 0, spec.stiffness]))
    return (terms(square) @ np.linalg.pinv(design)[:, :-1] * roots).T


def cut_roi(frame: Frame, corners: np.ndarray, size: int, spec: RoiSpec = _PLAIN) -> np.ndarray:
    """uint8 [size, size] inside `corners` (complex, buffer pixels); black outside the picture."""
    points = corners.tolist()
    level = level_for(abs(points[1] - points[0]) / size)
    points = [(point + 0.5 + 0.5j) / 2**level - 0.5 - 0.5j for point in points]
    xs, ys = [point.real for point in points], [point.imag for point in points]
    width, height = frame.buffer_size
    left, right = max(int(min(xs)) - _REACH, 0), min(int(max(xs)) + _REACH + 1, width >> level)
    top, bottom = max(int(min(ys)) - _REACH, 0), min(int(max(ys)) + _REACH + 1, height >> level)
    if left >= right or top >= bottom:
        return np.zeros((size, size), np.uint8)
    source = frame.crop(level, left, top, right, bottom)
    kernel = smoothing_taps(round(abs(points[1] - points[0]) / size, 1), spec.blurred_from)
    if kernel is not None and spec.blurred_from:
        source = cv2.GaussianBlur(source, (3, 3), 0)
    elif kernel is not None:
        source = cv2.sepFilter2D(source, -1, kernel, kernel)
    matrix = _into_square(points, size, complex(left, top))
    return cv2.warpAffine(source, matrix, (size, size), flags=WARP)


@cache
def smoothing_taps(step: float, blurred_from: float | None = None) -> np.ndarray | None:
    """Three taps against aliasing, for sampling every `step` (at most 2) pixels."""
    if blurred_from:
        return np.array([0.25, 0.5, 0.25], np.float32) if step >= blurred_from else None
    if step <= 1:
        return None
    side = math.sqrt(step - 1) / 4
    return np.array([side, 1 - 2 * side, side], np.float32)


def cut_colour_roi(frame: Frame, corners: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """uint8 BGR [size, size, 3]: `grey`, the ROI inside `corners`, with the frame's colour."""
    size = len(grey)
    matrix = _into_square(corners.tolist(), size)
    picture = frame.warp(matrix, (size, size), colour=True)
    picture[..., 0] = grey
    picture[grey == 0] = 0, NEUTRAL, NEUTRAL  # outside the picture, colour would repeat the edge
    return cv2.cvtColor(picture, cv2.COLOR_YCrCb2BGR)


def _into_square(corners: list[complex], size: int, origin: complex = 0) -> np.ndarray:
    """The [2, 3] map from an ROI's pixels to those of a picture that starts at `origin`."""
    across, down = (corners[1] - corners[0]) / size, (corners[3] - corners[0]) / size
    start = corners[0] + (across + down) / 2 - origin
    return np.array([[across.real, down.real, start.real], [across.imag, down.imag, start.imag]])
