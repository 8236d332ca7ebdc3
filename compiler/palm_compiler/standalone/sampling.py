"""Lowers OpenCV's linear resampling, with edges that repeat.

It is written with gathers, which onnxruntime runs three times as fast as GridSample.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from palm_compiler.standalone.tensors import Tensor, count_to, join, op
from palm_runtime.locate.mosaic import SUBPIXELS

# A side less this is just short of its last pixel, so that every place has a next one.
SHORT_OF_LAST = 1 + 2**-8


class Picture(NamedTuple):
    """Grey `pixels` [h, w], in which a buffer's point p lies at `p * zoom + shift`.

    `zoom` is float32 [1] and `shift` float32 [2, 1].
    """

    pixels: Tensor
    zoom: Tensor
    shift: Tensor

    def place(self, points: Tensor) -> Tensor:
        """Points [2, n] from the buffer's pixels to this picture's."""
        return points * self.zoom + self.shift


def on_grid(places: Tensor) -> Tensor:
    """Positions rounded as OpenCV's fixed-point maps round them."""
    coarse = 1.5 * 2**23 / SUBPIXELS  # near this, float32 has only those steps
    return places + coarse - coarse


def sample(pixels: Tensor, places: Tensor) -> Tensor:
    """float32 [1, n]: the values of `pixels` [h, w] at `places` [2, n], not rounded."""
    sides = op.shape(pixels)
    size = sides.take([[1], [0]]).float()
    return interpolate([pixels.reshape(-1)], places, size, sides.take([1]).to(np.int32))


def interpolate(
    planes: Sequence[Tensor],
    places: Tensor,
    size: Tensor,
    stride: Tensor,
    step: Any = 1,
    depth: int = 1,
) -> Tensor:
    """float32 [channels, n]: the values at `places` [2, n] of a picture stored in flat `planes`.

    `size`, float32 [2, 1], is at least 2 each way. Rows are `stride` apart and pixels `step`, in an
    integer type that can index a plane. The channels are several planes of one layout or, in a
    single plane, `depth` values side by side.
    """
    places = places.clip(0).clip(high=size - SHORT_OF_LAST)
    whole = places.to(stride.dtype)
    across, down = op.split(places - whole.float(), outputs_count=2)
    x, y = op.split(whole, outputs_count=2)
    first = y * stride + x * step
    rows, columns, layers = np.indices((2, 2, depth)).reshape(3, -1, 1)
    indices = (first + (stride * rows + (step * columns + layers))).reshape(-1)
    read = [op.gather_elements(plane, indices).reshape(4 * depth, -1) for plane in planes]
    values = join(read, 1).reshape(4 * len(planes), -1) if len(planes) > 1 else read[0]
    return _mixed(_mixed(values.float(), down), across)


def sample_inside(pixels: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """As `sample`, for float32 pixels and many places that all lie SHORT_OF_LAST; each is [n]."""
    flat, stride = pixels.reshape(-1), op.shape(pixels).take([1]).to(np.int32)
    column, row = x.to(np.int32), y.to(np.int32)
    first, across, down = row * stride + column, x - column.float(), y - row.float()
    below = first + stride
    a, b, c, d = (op.gather_elements(flat, at) for at in (first, below, first + 1, below + 1))
    return _between(_between(a, b, down), _between(c, d, down), across)


def stretch(pixels: Tensor, first: Tensor, step: Tensor, size: Tensor) -> Tensor:
    """float32 [rows, columns]: the values of [h, w] on an upright grid, far quicker than `sample`.

    The grid starts at `first` [2, 1], has `step` [1] between its pixels, and `size` [2] of them.
    """
    last = op.shape(pixels).take([[1], [0]]).float() - 1
    places = op.relu(count_to(size.max()) * step + first).clip(high=last)
    whole = op.floor(places)
    indices, shares = join([whole, op.ceil(places)]).to(np.int32), places - whole
    for axis, count in reversed(list(enumerate(size.to(int).split(1, 1)))):
        rows = pixels.take(indices[axis::2, :count].reshape(-1)).float()
        pixels = _mixed(rows, shares[axis, :count].reshape(-1, 1)).T
    return pixels


def halved(planes: Tensor) -> Tensor:
    """`planes.shrink` by one level, of float32 [1, c, h, w], not rounded."""
    return op.average_pool(planes, kernel_shape=[2, 2], strides=[2, 2])


def _mixed(halves: Tensor, share: Tensor) -> Tensor:
    """The first half of the rows, moved that share of the way to the second half."""
    start, end = op.split(halves, outputs_count=2)
    return _between(start, end, share)


def _between(start: Tensor, end: Tensor, share: Tensor) -> Tensor:
    return start + (end - start) * share
