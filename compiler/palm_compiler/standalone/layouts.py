"""Lowers `images.layouts`: the model's inputs, their checks, and reading pixels out of them."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
import spox

from palm_compiler.standalone.engine import require
from palm_compiler.standalone.options import Pixels
from palm_compiler.standalone.sampling import interpolate
from palm_compiler.standalone.tensors import Tensor, choose, join, op, rounded
from palm_runtime.images.layouts import MAX_SIDE
from palm_runtime.images.planes import NEUTRAL

MIN_SIDE = 16
_SIDES_FAULT = f"each side must have {MIN_SIDE} to {MAX_SIDE} pixels"
# JFIF's full-range Y from R, G and B; then Y, Cr and Cb from those and the rounded Y, as in OpenCV.
_LUMA = np.array([0.299, 0.587, 0.114])
_FROM_RGB, _FROM_LUMA = (
    np.array([[0, 0, 0], [0.713, 0, 0], [0, 0, 0.564]]),
    [[1], [-0.713], [-0.564]],
)
# Luma's weights as whole numbers with this sum are within 0.0007 of the true ones. No two of them
# exceed 128 together, so x86 processors without VNNI, which add pairs in 16 bits, cannot overflow.
_WEIGHTS_SUM = 97


class Buffer(Protocol):
    """The `inputs` of a model by name, and the checked `size`, int64 [2]: width and height.

    `turns` is int64 [1], the clockwise quarter turns that make it upright, and `mirrored` is bool
    [1]. Both are None for a picture that is always upright. `weights` are whole numbers that make
    luma of a pixel's bytes.
    """

    inputs: dict[str, Tensor]
    size: Tensor
    turns: Tensor | None
    mirrored: Tensor | None
    weights: np.ndarray
    image: Tensor | None  # all the pixels, if no row is padded

    def box(self, start: Tensor, end: Tensor, steps: Tensor | None) -> Tensor:
        """uint8 [rows, columns] or [rows, columns, bytes]: a copy. Each bound is int64 (x, y)."""

    def mean_luma(self, x: Tensor, y: Tensor, count: int) -> Tensor:
        """float32 [count]: means of four pixels. int64 `x` and `y` broadcast to [2, 2, h, w]."""

    def chroma(self, points: Tensor) -> Tensor:
        """float32 [2, n]: the last rows of `colour`, and perhaps quicker."""

    def colour(self, points: Tensor) -> Tensor:
        """float32 [3, n]: whole Y, Cr and Cb at `points` [2, n]. Edges repeat."""


def open_buffer(pixels: Pixels) -> Buffer:
    """New inputs for one value of `--pixels`."""
    return _Planes() if pixels == "yuv" else _Packed(pixels)


def argument(dtype: type, *shape: int | str) -> Tensor:
    """A new input. A name stands for a side of any length."""
    return Tensor(spox.argument(spox.Tensor(dtype, shape)))


class _Packed:
    turns: Tensor | None = None
    mirrored: Tensor | None = None

    def __init__(self, order: str) -> None:
        self._depth = 1 if order == "grey" else len(order)
        self._image = argument(np.uint8, *("height", "width", self._depth)[: 2 + (order != "grey")])
        self.image: Tensor | None = self._image
        self.inputs = {"image": self._image}
        size = op.shape(self._image).take([1, 0])
        rules = {_SIDES_FAULT: _side_limits(*np.eye(3, dtype=int))}
        self.size = _checked(size, join([size, [1]]), rules)
        self.weights = np.ones(1, np.int8)
        if order != "grey":
            self._order = ["rgb".index(letter) for letter in order[:3]]
            luma = np.pad(_LUMA[self._order], (0, self._depth - 3))
            self.weights = np.rint(luma * _WEIGHTS_SUM).astype(np.int8)

    def box(self, start: Tensor, end: Tensor, steps: Tensor | None) -> Tensor:
        return op.slice(self._image, start, end, [1, 0], steps)

    def mean_luma(self, x: Tensor, y: Tensor, count: int) -> Tensor:
        starts, weights = y * (self.size[0] * self._depth), np.ones(1)
        if self._depth > 1:
            x, weights = x * self._depth + np.arange(3).reshape(3, 1, 1, 1, 1), _LUMA[self._order]
        return _means(self._image.reshape(-1), starts + x, weights, count)

    def chroma(self, points: Tensor) -> Tensor:
        return self.colour(points)[1:]

    def colour(self, points: Tensor) -> Tensor:
        values, neutral = self._bytes(points), np.array([[0], [NEUTRAL], [NEUTRAL]], np.float32)
        if self._depth == 1:
            return values * [[1], [0], [0]] + neutral
        luma = op.round(_LUMA[None, self._order] @ values)
        matrix = np.hstack((_FROM_RGB[:, self._order], np.array(_FROM_LUMA)))
        return op.round(op.gemm(matrix, join([values, luma]), neutral))

    def _bytes(self, points: Tensor) -> Tensor:
        flat, size, depth = self._image.reshape(-1), _column(self.size), self._depth
        stride = self.size[0] * depth
        return rounded(interpolate([flat], points, size, stride, depth, min(depth, 3)))


class _Planes:
    image: Tensor | None = None

    def __init__(self) -> None:
        self.inputs = {name: argument(np.uint8, f"{name}_bytes") for name in "yuv"}
        self.inputs["layout"] = argument(np.int32, 7)
        self.weights = np.ones(1, np.int8)
        layout = self._checked(self.inputs["layout"].to(int))
        self.size, self._y_stride, self._uv_stride, self._step, rotation, mirrored = layout.split(
            2, 1, 1, 1, 1, 1
        )
        self.turns: Tensor | None = rotation / 90 % 4
        self.mirrored: Tensor | None = mirrored.to(bool)
        self._pads_per_row, self._as_rows = self._y_stride * [-1, 1], join([[-1], self._y_stride])
        self._pads_at_end = op.shape(self.inputs["y"]) * [0, 1]

    def _checked(self, layout: Tensor) -> Tensor:
        # Reckon how far the last row of Y, the last pixel of a U row and the last U row start.
        counts = (layout.take([1, 0, 1]) - 1) / [1, 2, 2]
        lengths = [op.shape(self.inputs[name]) for name in "yuv"]
        known = join([layout, counts * layout.take([2, 4, 3]), *lengths, layout[5] % 90, [1]])
        width, height, y_stride, uv_stride, step, _, mirrored, *rest = np.eye(15, dtype=int)
        y_end, row_end, uv_end, y, u, v, odd_turn, one = rest
        uv_needed = uv_end + row_end + one
        return _checked(
            layout,
            known,
            {
                _SIDES_FAULT: _side_limits(width, height, one),
                "the rotation is not 0, 90, 180 or 270": [-odd_turn],
                "mirrored is not 0 or 1": [mirrored, one - mirrored],
                "the Y row stride is less than the width": [y_stride - width],
                "the U and V pixel stride is less than 1": [step - one],
                "the U and V row stride is less than a row": [uv_stride - row_end - one],
                "the Y plane is too short for its layout": [y - y_end - width],
                "the U or V plane is too short for its layout": [u - uv_needed, v - uv_needed],
            },
        )

    def box(self, start: Tensor, end: Tensor, steps: Tensor | None) -> Tensor:
        # Negative pads cut the rows out, and a positive one completes a last row without padding.
        pads = join([start, end]).take([1, 3]) * self._pads_per_row - self._pads_at_end
        rows = op.reshape(op.pad(self.inputs["y"], pads), self._as_rows)
        return op.slice(rows, start * [1, 0], end, [1, 0], steps)

    def mean_luma(self, x: Tensor, y: Tensor, count: int) -> Tensor:
        return _means(self.inputs["y"], y * self._y_stride + x, np.ones(1), count)

    def chroma(self, points: Tensor) -> Tensor:
        half = _column((self.size + 1) / 2)
        places = (points + 0.5) * (half / _column(self.size)) - 0.5
        planes = [self.inputs[name] for name in "vu"]
        return rounded(interpolate(planes, places, half, self._uv_stride, self._step))

    def colour(self, points: Tensor) -> Tensor:
        luma = interpolate([self.inputs["y"]], points, _column(self.size), self._y_stride)
        return join([rounded(luma), self.chroma(points)])


def _means(flat: Tensor, indices: Tensor, weights: np.ndarray, count: int) -> Tensor:
    """float32 [count]: the weighted bytes at `indices`, [len(weights), 4, count] if reshaped."""
    values = op.gather_elements(flat, indices.reshape(-1)).float()
    return np.repeat(weights / 4, 4) @ values.reshape(4 * len(weights), count)


def _checked(values: Tensor, known: Tensor, rules: Mapping[str, Sequence[np.ndarray]]) -> Tensor:
    """`values`, unless a rule is broken: then the run fails with that rule's name.

    A rule is rows that, times the int64 vector `known`, must not be negative. One product tests
    them all, since this runs on every frame.
    """
    slack = np.vstack([row for rows in rules.values() for row in rows]) @ known

    def fail() -> list[Tensor]:
        owners = np.repeat(np.eye(len(rules), dtype=int), [*map(len, rules.values())], axis=1)
        counts = (owners @ (slack < 0).to(int)).split(*[1] * len(rules))
        return [require(values, dict(zip(rules, counts, strict=True)))]

    return choose(slack.min() < 0, fail, lambda: [values])[0]


def _side_limits(width: np.ndarray, height: np.ndarray, one: np.ndarray) -> list[np.ndarray]:
    sides = width, height
    return [*(side - MIN_SIDE * one for side in sides), *(MAX_SIDE * one - side for side in sides)]


def _column(size: Tensor) -> Tensor:
    return size.float().reshape(2, 1)
