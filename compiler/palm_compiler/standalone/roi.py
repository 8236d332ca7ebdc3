"""Lowers `palm.roi`: where the palmprint square lies, and its pixels."""

from typing import NamedTuple

import numpy as np

from palm_compiler.standalone.frame import Frame, level_for
from palm_compiler.standalone.points import lengths, looks_mirrored, sign_of, times, turned
from palm_compiler.standalone.sampling import sample
from palm_compiler.standalone.tensors import Tensor, choose, constant, join, op
from palm_runtime.palm.roi import Geometry, RoiPlacer, smoothing_taps

_SIDES = np.array([[-1, -1], [1, 0], [0, 0], [0, 1]])  # corners @ this: the top and the left side
_REACH = 2  # pixels that smoothing and interpolation read beyond the square


class Cut(NamedTuple):
    """An ROI: its `corners`, [2, 4] in buffer pixels, and its `pixels`, float32 [size, size]."""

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
    order = constant([[0, 1, 2, 3], [1, 0, 3, 2]]).take((mirrored ^ flipped).to(int))
    return corners.take(order.reshape(4), 1)


def side_of(corners: Tensor) -> Tensor:
    """float32 [1]: the length of an ROI's top side."""
    return lengths(corners @ _SIDES)[0]


def cut_roi(frame: Frame, corners: Tensor, size: int) -> Tensor:
    """float32 [size, size], whole grey levels, inside `corners`; black outside the picture."""
    step = side_of(corners) / size
    picture = frame.crop(level_for(step), corners, _REACH)
    pixels = _smoothed(picture.pixels, op.round(step * picture.zoom * 10).to(int))
    places = roi_places(picture.place(corners) + 1, size)
    return op.round(sample(op.pad(pixels, [1, 1, 1, 1]), places)).reshape(size, size)


def roi_places(corners: Tensor, size: int) -> Tensor:
    """[2, size * size]: where each pixel of the ROI inside `corners` lies."""
    across, down = (corners @ _SIDES).split(1, 1, axis=1)
    shares = (np.arange(size) + 0.5) / size
    starts = corners[:, 0] + down * shares
    return (starts.reshape(2, size, 1) + (across * shares).reshape(2, 1, size)).reshape(2, -1)


def _smoothed(pixels: Tensor, tenths: Tensor) -> Tensor:
    """The runtime's three taps against aliasing, for a step of so many tenths of a pixel."""
    taps = [smoothing_taps(step / 10) for step in range(21)]
    outer = constant([0.0 if tap is None else float(tap[0]) for tap in taps])
    weight = outer.take(tenths.clip(0, len(taps) - 1))

    def smooth() -> list[Tensor]:
        padded, inner = op.pad(pixels, [1, 1, 1, 1], mode="edge"), 1 - 2 * weight
        rows = (padded[:-2] + padded[2:]) * weight + padded[1:-1] * inner
        return [(rows[:, :-2] + rows[:, 2:]) * weight + rows[:, 1:-1] * inner]

    return choose(weight > 0, smooth, lambda: [pixels])[0]
