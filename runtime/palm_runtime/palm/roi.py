"""The palmprint square: where it lies, and its pixels."""

import math
from functools import cache
from typing import Literal

import cv2
import numpy as np

from palm_runtime.images.frame import WARP, Frame, level_for
from palm_runtime.locate.cascade import looks_mirrored

Geometry = Literal["default", "paper"]
# In units of |BD|. Unlike the paper's square, this one does not move with the thumb.
SIDE, DEPTH = 7 / 6, 0.75
_SQUARE = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2
_REACH = 3  # pixels that smoothing and interpolation read beyond the square


def roi_corners(valleys: np.ndarray, geometry: Geometry, flipped: bool) -> np.ndarray:
    """Complex [4]: the ROI's top left, top right, bottom right and bottom left, fingers up.

    `valleys` is complex [4]. `flipped` says that the picture shows a mirror image, which the ROI
    undoes. The paper's square has side |BD|, and its centre is below C and level with A.
    """
    a, b, c, d = points = valleys.tolist()
    down = (d - b) * (-1j if looks_mirrored(points) else 1j) or 1j
    if geometry == "paper":
        centre = c + ((a - c) / down).real * down
    else:
        centre, down = (b + d) / 2 + DEPTH * down, SIDE * down
    return centre + (-_SQUARE.conj() if flipped else _SQUARE) * (down * -1j)


def cut_roi(frame: Frame, corners: np.ndarray, size: int) -> np.ndarray:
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
    across, down = (points[1] - points[0]) / size, (points[3] - points[0]) / size
    kernel = _smoothing(round(abs(across), 1))
    if kernel is not None:
        source = cv2.sepFilter2D(source, -1, kernel, kernel)
    start = points[0] + (across + down) / 2 - complex(left, top)
    matrix = np.array([[across.real, down.real, start.real], [across.imag, down.imag, start.imag]])
    return cv2.warpAffine(source, matrix, (size, size), flags=WARP)


@cache
def _smoothing(step: float) -> np.ndarray | None:
    """Three taps against aliasing, for sampling every `step` (at most 2) pixels."""
    if step <= 1:
        return None
    side = math.sqrt(step - 1) / 4
    return np.array([side, 1 - 2 * side, side], np.float32)
