"""Lowers `palm.roi`: where the palmprint square lies, and its pixels."""

from typing import NamedTuple

import numpy as np

from palm_compiler.standalone.frame import Frame, level_for
from palm_compiler.standalone.points import lengths, looks_mirrored, sign_of, times, turned
from palm_compiler.standalone.sampling import sample
from palm_compiler.standalone.tensors import Tensor, as_bytes, choose, constant, join, op
from palm_runtime.palm.roi import Geometry, RoiPlacer, smoothing_taps

_SIDES = np.array([[-1, -1], [1, 0], [0, 0], [0, 1]])  # corners @ this: the top and the left side
_BAND = 8  # rows
_REACH = 2  # pixels that smoothing and interpolation read beyond the square


class Cut(NamedTuple):
    """An ROI: its `corners`, [2, 4] in buffer pixels, and its `pixels`, uint8 [size, size]."""

    corners: Tensor
    pixels: Tensor


def roi_corners(placer: RoiPlacer, shape: Tensor, geometry: Geometry, flipped: Tensor) -> Tensor:
    """[2, 4]: `placer.corners` of a shape [2, points]; `flipped` is bool [1]."""
    mirrored = looks_mirrored(shape)
    sign = sign_of(mirrored)
    if geometry == "paper":
        a, b, c, d = shape[:, :4].split(1, 1, 1, 1, axis=1)
        down = turned(d - b, sign)
        centre = c + down * (((a - c) * down).sum(0) / (down * down).sum(0).clip(1e-6))
        corners = centre + join([d - b, down], 1) @ [[-0.5, 0.5, 0.5, -0.5], [-0.5, -0.5, 0.5, 0.5]]
    elif geometry == "default" and placer.matrix is not None:
        corners = times(shape, placer.matrix, sign)
    else:
        # The square on B and D is linear in them: take its matrix from one hand's corners.
        along = placer.corners(np.array([1j, 0, 0.5, 1]), geometry)
        corners = times(shape.take([1, 3], 1), np.array([1 - along, along]), sign)
    return in_order(corners, mirrored ^ flipped)


def in_order(corners: Tensor, swapped: Tensor) -> Tensor:
    """The corners [2, 4], with left and right changed over if `swapped`, a bool [1]."""
    return op.where(swapped, corners.take([1, 0, 3, 2], 1), corners)


def side_of(corners: Tensor) -> Tensor:
    """float32 [1]: the length of an ROI's top side."""
    return lengths(corners @ _SIDES)[0]


def cut_roi(frame: Frame, corners: Tensor, size: int, blurred_from: float | None = None) -> Tensor:
    """uint8 [size, size]: the grey levels inside `corners`; black outside the picture."""
    step = side_of(corners) * (1 / size)
    picture, counts = frame.crop_sums(level_for(step), corners, _REACH)
    taps = [smoothing_taps(tenths / 10, blurred_from) for tenths in range(21)]
    tenths = op.round((step * picture.zoom).clip(high=2) * 10).to(int)
    outer = constant([0.0 if tap is None else float(tap[0]) for tap in taps]).take(tenths)

    inside = picture.place(corners)

    def smoothed() -> list[Tensor]:
        down = _smoothed_down(picture.pixels, op.shape(picture.pixels), outer)
        return [_smoothed_down(down.T, op.shape(down).reversed(), outer), inside.reversed()]

    pixels, seen = choose(outer > 0, smoothed, lambda: [picture.pixels, inside])
    values = sample(pixels, roi_places(seen, size))

    def faded() -> list[Tensor]:
        middle = (op.shape(picture.pixels).take([[1], [0]]).float() - 1) * 0.5
        cover = (middle + 1 - abs(roi_places(inside, size) - middle)).clip(0, 1)
        return [values * (cover[0] * cover[1])]

    (values,) = choose(frame.misses(corners, 2 / picture.zoom), faded, lambda: [values])
    return as_bytes(values, counts).reshape(size, size)


def _smoothed_down(pixels: Tensor, sides: Tensor, outer: Tensor) -> Tensor:
    """float32 [h, w] under the taps (outer, 1 - 2 outer, outer), with a few more rows of its edge.

    One banded matrix product for each band of rows is twice as quick as adding shifted pictures.
    """
    height, width = sides.split(1, 1)
    tops = op.range(0, height.reshape(), _BAND).reshape(-1, 1)
    rows = (tops + np.arange(-1, _BAND + 1)).clip(0, height - 1)
    above, same, below = (np.eye(_BAND, _BAND + 2, offset) for offset in range(3))
    return ((outer * (above + below - 2 * same) + same) @ pixels.take(rows)).reshape(-1, width)


def roi_places(corners: Tensor, size: int) -> Tensor:
    """[2, size * size]: where each pixel of the ROI inside `corners` lies."""
    shares = (np.arange(size) + 0.5) / size
    across = corners @ (_SIDES[:, :1] * shares)
    starts = corners @ (_SIDES[:, 1:] * shares + np.eye(4, 1))
    return (starts.reshape(2, size, 1) + across.reshape(2, 1, size)).reshape(2, -1)
