"""Lowers `images.layouts`: the model's inputs, their checks, and reading pixels out of them."""

from typing import Protocol

import numpy as np
import spox

from palm_compiler.standalone.engine import require
from palm_compiler.standalone.options import Pixels
from palm_compiler.standalone.sampling import interpolate
from palm_compiler.standalone.tensors import Tensor, constant, join, op, vector
from palm_runtime.images.layouts import MAX_SIDE
from palm_runtime.images.planes import NEUTRAL

MIN_SIDE = 16
# JFIF's full-range Y from R, G and B; then Y, Cr and Cb from those and the rounded Y, as in OpenCV.
_LUMA = np.array([0.299, 0.587, 0.114])
_FROM_RGB, _FROM_LUMA = (
    np.array([[0, 0, 0], [0.713, 0, 0], [0, 0, 0.564]]),
    [[1], [-0.713], [-0.564]],
)
# Luma's weights as whole numbers with this sum are within 0.002 of the true ones. No two of them
# exceed 128 together, so x86 processors without VNNI, which add pairs in 16 bits, cannot overflow.
_WEIGHTS_SUM = 140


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

    def box(self, rows: slice, columns: slice) -> Tensor:
        """uint8 [rows, columns] or [rows, columns, bytes]: a copy of those pixels."""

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
        self.size = _checked_size(op.shape(self._image).take([1, 0]))
        self.weights = np.ones(1, np.int8)
        if order != "grey":
            self._order = ["rgb".index(letter) for letter in order[:3]]
            luma = np.pad(_LUMA[self._order], (0, self._depth - 3))
            self.weights = np.rint(luma * _WEIGHTS_SUM).astype(np.int8)

    def box(self, rows: slice, columns: slice) -> Tensor:
        return self._image[rows, columns]

    def colour(self, points: Tensor) -> Tensor:
        flat, size, depth = self._image.reshape(-1), _column(self.size), self._depth
        values = op.round(
            interpolate(flat, points, size, self.size[0] * depth, depth, min(depth, 3))
        )
        neutral = np.array([[0], [NEUTRAL], [NEUTRAL]], np.float32)
        if depth == 1:
            return values * [[1], [0], [0]] + neutral
        known = join([values, op.round(_LUMA[None, self._order] @ values)])
        return op.round(op.gemm(np.hstack((_FROM_RGB[:, self._order], _FROM_LUMA)), known, neutral))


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

    def _checked(self, layout: Tensor) -> Tensor:
        size, y_stride, uv_stride, step, rotation, mirrored = layout.split(2, 1, 1, 1, 1, 1)
        size = _checked_size(size)
        (width, height), (columns, rows) = size.split(1, 1), ((size + 1) / 2).split(1, 1)
        y, u, v = (op.shape(self.inputs[name]) for name in "yuv")
        uv_row = step * (columns - 1) + 1
        conditions = {
            "the rotation is not 0, 90, 180 or 270": (rotation % 90).equals(0),
            "mirrored is not 0 or 1": (mirrored * mirrored).equals(mirrored),
            "the Y row stride is less than the width": y_stride >= width,
            "the U and V pixel stride is less than 1": step > 0,
            "the U and V row stride is less than a row": uv_stride >= uv_row,
            "the Y plane is too short for its layout": y >= y_stride * (height - 1) + width,
            "the U or V plane is too short for its layout": (
                op.min([u, v]) >= uv_stride * (rows - 1) + uv_row
            ),
        }
        for fault, condition in conditions.items():
            layout = require(layout, condition, fault)
        return layout

    def box(self, rows: slice, columns: slice) -> Tensor:
        # Negative pads cut the rows out, and a positive one completes a last row without padding.
        plane, stride = self.inputs["y"], self._y_stride
        pads = vector(-rows.start * stride, rows.stop * stride - op.shape(plane))
        return op.pad(plane, pads).reshape(-1, stride)[:: rows.step, columns]

    def colour(self, points: Tensor) -> Tensor:
        half = (self.size + 1) / 2
        places = (points + 0.5) * (half.float() / self.size.float()).reshape(2, 1) - 0.5
        luma = interpolate(self.inputs["y"], points, _column(self.size), self._y_stride)
        chroma = [
            interpolate(self.inputs[name], places, _column(half), self._uv_stride, self._step)
            for name in "vu"
        ]
        return op.round(join([luma, *chroma]))


def _checked_size(size: Tensor) -> Tensor:
    within = (size.min() >= MIN_SIDE) & (size.max() <= constant([MAX_SIDE]))
    return require(size, within, f"each side must have {MIN_SIDE} to {MAX_SIDE} pixels")


def _column(size: Tensor) -> Tensor:
    return size.float().reshape(2, 1)
