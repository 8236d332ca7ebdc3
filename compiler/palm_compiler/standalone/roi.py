"""Lowers `palm.roi`: where the palmprint square lies, and its pixels."""

from typing import NamedTuple

import numpy as np

from palm_compiler.standalone.frame import Frame, level_for
from palm_compiler.standalone.points import lengths, looks_mirrored, sign_of, times, turned
from palm_compiler.standalone.sampling import SHORT_OF_LAST, sample_inside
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
    return lengths(corners @ _SIDES[:, :1])


class Cutter(NamedTuple):
    """The tables for one size of ROI. They are tensors, so that a branch may choose them.

    `places` is [2, size]: a row of ones, and each pixel's share of a side. `outer_taps` is the
    smoothing's outer tap for each tenth of a pixel between samples, up to two pixels.
    """

    size: Tensor
    places: Tensor
    outer_taps: Tensor

    @classmethod
    def of(cls, size: int, blurred_from: float | None = None) -> "Cutter":
        places = np.array([np.ones(size), (np.arange(size) + 0.5) / size])
        taps = [smoothing_taps(tenths / 10, blurred_from) for tenths in range(21)]
        outer = [0.0 if tap is None else float(tap[0]) for tap in taps]
        return cls(constant([float(size)]), constant(places), constant(outer))

    def cut(self, frame: Frame, corners: Tensor) -> Tensor:
        """uint8 [size, size]: the grey levels inside `corners`; black outside the picture."""
        step = side_of(corners) / self.size
        picture, counts = frame.crop_sums(level_for(step), corners, _REACH)
        outer = self.outer_taps.take(op.round((step * picture.zoom).clip(high=2) * 10).to(int))
        inside, sides = picture.place(corners), op.shape(picture.pixels)

        def smoothed() -> list[Tensor]:
            """The picture comes out transposed."""
            down = _smoothed_down(picture.pixels, sides, outer)
            both = _smoothed_down(down.T, op.shape(down).reversed(), outer)
            return [both, sides.reversed(), inside.reversed()]

        pixels, real, seen = choose(outer > 0, smoothed, lambda: [picture.pixels, sides, inside])

        def faded() -> list[Tensor]:
            places = join(self._places(seen)).reshape(2, -1)
            size = real.take([[1], [0]]).float()
            cover = op.min([places + 1, size - places]).clip(0, 1)
            kept = places.clip(0).clip(high=size - SHORT_OF_LAST)
            return [*_halves(kept), op.mul(*_halves(cover))]

        x, y, cover = choose(
            frame.misses(corners, 2 / picture.zoom), faded, lambda: [*self._places(seen), [1.0]]
        )
        values = as_bytes(sample_inside(pixels, x, y) * cover, counts)
        return values.reshape(self.size.to(int), -1)

    def _places(self, corners: Tensor) -> list[Tensor]:
        """The x and the y, each [size * size], of the pixels of the ROI inside `corners`."""
        # Each is [1, down] @ [[top left, top side], [left side, 0]] @ [1, across].
        maps = (corners @ np.hstack((np.eye(4, 1), _SIDES, np.zeros((4, 1))))).reshape(4, 2)
        rows = (op.gemm(self.places, each, transA=1) for each in maps.split(2, 2))
        return [op.gemm(each, self.places).reshape(-1) for each in rows]


def cut_roi(frame: Frame, corners: Tensor, size: int, blurred_from: float | None = None) -> Tensor:
    """`Cutter.cut`, for one size."""
    return Cutter.of(size, blurred_from).cut(frame, corners).reshape(size, size)


def _halves(points: Tensor) -> list[Tensor]:
    """The x and the y, each [n], of [2, n]."""
    return op.split(points.reshape(-1), outputs_count=2)


def _smoothed_down(pixels: Tensor, sides: Tensor, outer: Tensor) -> Tensor:
    """float32 [h, w] under the taps (outer, 1 - 2 outer, outer), with a few more rows of its edge.

    One banded matrix product for each band of rows is twice as quick as adding shifted pictures.
    """
    height, width = sides.split(1, 1)
    tops = op.range(0, height.reshape(), _BAND).reshape(-1, 1)
    rows = (tops + np.arange(-1, _BAND + 1)).clip(0, height - 1)
    above, same, below = (np.eye(_BAND, _BAND + 2, offset) for offset in range(3))
    return ((outer * (above + below - 2 * same) + same) @ pixels.take(rows)).reshape(-1, width)
