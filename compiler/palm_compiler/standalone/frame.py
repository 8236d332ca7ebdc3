"""Lowers `images.frame`: grey pictures at the level that a step needs, and colour at points.

The coarse levels are one pyramid of the whole buffer. A finer level is read only where it is
needed, so a large frame costs little more than a small one.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from palm_compiler.standalone.layouts import Buffer
from palm_compiler.standalone.planes import GROUP, box_sums, sampled_sums, unit
from palm_compiler.standalone.points import QUARTER_TURN
from palm_compiler.standalone.sampling import Picture, halved, sample
from palm_compiler.standalone.tensors import Tensor, as_bytes, choose, constant, count_to, join, op
from palm_runtime.images.frame import SAMPLED_SIDE

_POWERS = 2 ** np.arange(16)
_PYRAMID_LEVELS = 6
_LEAST_SIDES = np.array([[0], [0], [0], [8], [4], [2]])  # of each level, as its source is padded


class Frame:
    """The model's input. `size` is the buffer's width and height, as float32 [2, 1].

    With `whole` false no pyramid is made, and each step reads only its own part of the buffer. That
    is quicker for following a hand, and slower for a search. It may be a bool [1], which decides as
    the model runs. An operator runs in the innermost branch that holds all its uses, so give each
    branch a Frame of its own.
    """

    def __init__(self, buffer: Buffer, whole: bool | Tensor = True) -> None:
        self.buffer, self.whole = buffer, whole
        self.size = buffer.size.float().reshape(2, 1)
        self.short_side = self.size.min(0, keep=False)
        self._coarsest = level_for(self.short_side, 2)  # the last level that has two pixels a side
        self.centre = (self.size - 1) * 0.5
        self.mirrored = constant([False]) if buffer.mirrored is None else buffer.mirrored

    @cached_property
    def turn(self) -> Tensor:
        """float32 [2, 2]: turns a direction in the buffer into one in the upright picture."""
        turns = np.array([np.linalg.matrix_power(QUARTER_TURN, count) for count in range(4)])
        if self.buffer.turns is None:
            return constant(turns[0])
        return constant(turns).take(self.buffer.turns).reshape(2, 2)

    @cached_property
    def upright_size(self) -> Tensor:
        """float32 [2, 1]: the upright picture's width and height."""
        return self.size if self.buffer.turns is None else abs(self.turn) @ self.size

    def to_buffer(self, points: Tensor) -> Tensor:
        """Points [2, n] from the upright picture to the buffer."""
        if self.buffer.turns is None:
            return points
        return op.gemm(self.turn, points - abs(self.turn) @ self.centre, self.centre, transA=1)

    def to_upright(self, points: Tensor) -> Tensor:
        """Points [2, n] from the buffer to the upright picture."""
        if self.buffer.turns is None:
            return points
        return self.turn @ (points - self.centre) + abs(self.turn) @ self.centre

    def misses(self, points: Tensor, margin: Any = None) -> Tensor:
        """bool [1]: whether any of `points` [2, n] lies outside, or within `margin` of the edge."""
        room = (self.centre - abs(points - self.centre)).min(0, 1, keep=False)
        return room < ([0] if margin is None else margin)

    def grey(self, level: Tensor, points: Tensor | None = None, margin: Any = 0) -> Picture:
        """uint8 luma at 1/2**level, where `level` is int64 [1].

        It holds at least `points` [2, n] and `margin` pixels of that level around them, as far as
        the buffer goes. Without points it is the whole buffer.
        """
        if self.whole is False:
            return self.crop(level, points, margin)
        base, flat, places, shifts = self._pyramid
        level = level.clip(high=base + (_PYRAMID_LEVELS - 1))
        zoom = constant(1 / _POWERS).take(level)

        def cropped() -> tuple[Tensor, Tensor]:
            picture = self.crop(level, points, margin)
            return picture.pixels, picture.shift

        def stored() -> list[Tensor]:
            start, end, sides = places.take((level - base).reshape()).split(1, 1, 2)
            return [op.reshape(flat[start:end], sides), shifts.take(level, 1)]

        pixels, shift = choose(level < base, cropped, stored)
        return Picture(pixels, zoom, shift)

    def crop(self, level: Tensor, points: Tensor | None, margin: Any = 0) -> Picture:
        """As `grey`, but always read from the buffer, with every pixel averaged in."""
        sums, counts = self.crop_sums(level, points, margin)
        return sums._replace(pixels=as_bytes(sums.pixels, counts))

    def crop_sums(
        self, level: Tensor, points: Tensor | None, margin: Any
    ) -> tuple[Picture, Tensor]:
        """As `crop`, but the pixels are float32, and yet to be divided by the scalar."""
        level = level.clip(high=self._coarsest)
        block, zoom = power_of_two(level), constant(1 / _POWERS).take(level)
        corner, size = constant([0, 0]), self.buffer.size / block
        if points is not None:
            low, high = (points * zoom).min(1, keep=False), (points * zoom).max(1, keep=False)
            # Whole groups of pixels are quickest to convert. At an edge, the box moves inwards.
            full, size = size, ((high - low + (2 * margin + 2 + GROUP)).to(int) / GROUP * GROUP)
            size = size.clip(high=full)
            corner = op.relu(low - (margin + 0.5)).to(int).clip(high=full - size)
        shift = (constant(0.5 / _POWERS - 0.5).take(level) - corner.float()).reshape(2, 1)
        counts = constant(unit(self.buffer) * _POWERS**2).take(level.reshape())
        return Picture(box_sums(self.buffer, block, corner, size), zoom, shift), counts

    def colour(self, size: Any) -> Tensor:
        """float32 [3, h * w]: the buffer squeezed to `size`, float32 [2, 1], as Y, Cr and Cb."""
        return self.buffer.colour(self._spread(constant(size, np.float32)))

    def thumbnail(self, size: tuple[int, int]) -> Tensor:
        """float32 [h * w]: the luma at evenly spread places, each the mean of 2x2 pixels."""

        def pairs(side: Tensor, count: int, shape: tuple[int, ...]) -> Tensor:
            """[2, count], in that shape: the pixels before and after each place."""
            halves = np.tile(np.arange(1, 2 * count, 2), 2)
            offsets = np.repeat([0, 2 * count], count) - halves
            return (side * halves.reshape(shape) + offsets.reshape(shape)) / (2 * count)

        width, height = self.buffer.size.split(1, 1)
        x, y = pairs(width, size[0], (2, 1, -1)), pairs(height, size[1], (2, 1, -1, 1))
        return self.buffer.mean_luma(x, y, size[0] * size[1])

    def warp(self, points: Tensor, step: Tensor) -> Tensor:
        """float32 [3, n]: Y, Cr and Cb at `points` [2, n], which lie `step` [1] pixels apart."""
        picture = self.grey(level_for(step), points, 1)
        luma = op.round(sample(picture.pixels, picture.place(points)))
        return join([luma, self.buffer.chroma(points)])

    def _spread(self, size: Tensor) -> Tensor:
        return (grid(size) + 0.5) * (self.size / size) - 0.5

    @cached_property
    def _pyramid(self) -> Sequence[Tensor]:
        """The built pyramid or, unless `whole`, one that starts beyond every level."""
        if not isinstance(self.whole, Tensor):
            return self._built_pyramid()
        none = [len(_POWERS)], np.zeros(1, np.uint8), np.zeros((1, 4), int), np.zeros((2, 1))
        return choose(self.whole, self._built_pyramid, lambda: none)

    def _built_pyramid(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Its first level, its pictures end to end, their places, and [2, 16]: each level's shift.

        A place is a row of start, end, height and width. The pictures are not an ONNX sequence,
        since onnxruntime plans no memory for a body that reads one.
        """
        sampled = level_for(self.size.max(0, keep=False) - 1, SAMPLED_SIDE / 2)
        base = sampled.clip(1, level_for(self.short_side, 8))
        # Two rows stand for each block. Unless they are all of it, they lie half a pixel low.
        counts = constant(unit(self.buffer) * 2 * _POWERS).take(base.reshape())
        pixels = as_bytes(sampled_sums(self.buffer, power_of_two(base)), counts)
        offset = 0.5 - (base > 1).float() * [[0], [0.5]]
        planes = [op.unsqueeze(pixels, [0, 1])]
        for level in range(1, _PYRAMID_LEVELS):
            source = planes[-1].float()
            if level == 3:  # repeat a small frame's edges, so that the last level has two pixels
                lack = ([0, 0, 16, 16] - op.shape(source)).clip(0)
                source = op.pad(source, join([[0, 0, 0, 0], lack]), mode="edge")
            planes.append(as_bytes(halved(source)))
        sides = (op.shape(pixels) / _POWERS[:_PYRAMID_LEVELS, None]).clip(_LEAST_SIDES)
        areas = op.reduce_prod(sides, axes=[1])
        ends = op.cumsum(areas, 0)
        flat = join([plane.reshape(-1) for plane in planes])
        return base, flat, join([ends - areas, ends, sides], 1), offset * (1 / _POWERS) - 0.5


def level_for(step: Tensor, unit: float = 1) -> Tensor:
    """int64 [1]: the coarsest level whose pixels are no wider than `step / unit`.

    `step` is float32 [] or [1]. For [n, 1] the result is [n, 1].
    """
    # The first level whose widest step is not less than this one ties with all the later ones.
    widest = np.nextafter(np.float32(2 * _POWERS * unit), np.float32(0))
    return op.arg_max(op.min([step, widest]), axis=-1)


def power_of_two(level: Tensor) -> Tensor:
    """2**level, in int64."""
    return constant(_POWERS).take(level)


def grid(size: Tensor) -> Tensor:
    """float32 [2, h * w]: the (x, y) of a picture's pixels, row by row. `size` is [2, 1]."""
    width, height = size.split(1, 1)
    across = count_to(width) * np.reshape([1, 0], (2, 1, 1))
    return (across + count_to(height).reshape(-1, 1) * np.reshape([0, 1], (2, 1, 1))).reshape(2, -1)
