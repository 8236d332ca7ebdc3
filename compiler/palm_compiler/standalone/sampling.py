"""Lowers OpenCV's linear resampling, with edges that repeat.

It is written with gathers, which onnxruntime runs three times as fast as GridSample.
"""

from typing import Any, NamedTuple

import numpy as np

from palm_compiler.standalone.tensors import Tensor, count_to, join, op, rounded, vector
from palm_runtime.locate.mosaic import SUBPIXELS


class Picture(NamedTuple):
    """Grey `pixels`, float32 [h, w], in which a buffer's point p lies at `p * zoom + shift`.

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
    return op.round(places * SUBPIXELS) * (1 / SUBPIXELS)


def sample(pixels: Tensor, places: Tensor) -> Tensor:
    """float32 [1, n]: the values of float32 [h, w] at `places` [2, n], not rounded."""
    sides = op.shape(pixels)
    last = (sides.reversed() - 1).float().reshape(2, 1)
    return interpolate(pixels.reshape(-1), places, last, sides[1].to(np.int32))


def interpolate(
    flat: Tensor, places: Tensor, last: Tensor, stride: Tensor, step: Any = 1, channels: int = 1
) -> Tensor:
    """float32 [channels, n]: the values at `places` [2, n] of a picture stored in `flat`.

    `last`, float32 [2, 1], is its last pixel. Rows are `stride` apart and pixels `step`, in an
    integer type that can index `flat`. A pixel's channels lie side by side.
    """
    places = op.relu(places).clip(high=last)
    whole = op.floor(places)
    across, down = op.split(places - whole, outputs_count=2)
    x, y = op.split(whole.to(stride.dtype), outputs_count=2)
    first = y * stride + (x * step if isinstance(step, Tensor) or step != 1 else x)
    rows, columns, layers = np.indices((2, 2, channels)).reshape(3, -1, 1)
    around = stride * rows + (step * columns + layers)
    # Past the last row or column a pixel has no weight, so any index in range will do.
    indices = (first + around).reshape(-1).clip(high=(op.shape(flat) - 1).to(stride.dtype))
    values = op.gather_elements(flat, indices).reshape(4 * channels, -1)
    return _mixed(_mixed(values if flat.dtype == np.float32 else values.float(), down), across)


def stretch(pixels: Tensor, first: Tensor, step: Tensor, count: Tensor) -> Tensor:
    """float32 [w, count]: `count` rows of [h, w], `step` apart from `first`, and transposed.

    Two calls resample a picture along both axes, far quicker than `sample` would.
    """
    last = (op.shape(pixels)[0] - 1).float()
    places = op.relu(count_to(count) * step + first).clip(high=last)
    whole = op.floor(places)
    rows = pixels.take(join([whole, op.ceil(places)]).to(np.int32))
    return _mixed(rows, (places - whole).reshape(-1, 1)).T


def halved(planes: Tensor) -> Tensor:
    """`planes.shrink` by one level, of float32 [1, c, h, w], not rounded."""
    return op.average_pool(planes, kernel_shape=[2, 2], strides=[2, 2])


def pyramid(pixels: Tensor, levels: int) -> list[Tensor]:
    """float32 [h, w] and its halvings, each rounded to whole grey levels."""
    planes = [op.unsqueeze(pixels, vector(0, 1))]
    for _ in range(levels - 1):
        planes.append(rounded(halved(planes[-1])))
    return [pixels, *(op.squeeze(plane, vector(0, 1)) for plane in planes[1:])]


def _mixed(halves: Tensor, share: Tensor) -> Tensor:
    """The first half of the rows, moved that share of the way to the second half."""
    start, end = op.split(halves, outputs_count=2)
    return start + (end - start) * share
