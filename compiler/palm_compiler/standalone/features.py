"""Lowers `palm.bends` and `palm.features`: describes a palm's patch for the judges."""

import math
from typing import NamedTuple

import numpy as np

from palm_compiler.standalone.patch import PalmPatch
from palm_compiler.standalone.sampling import halved
from palm_compiler.standalone.tensors import Tensor, join, op
from palm_runtime.images.planes import NEUTRAL
from palm_runtime.palm import features as runtime
from palm_runtime.palm.bends import (
    BLUE,
    CELLS,
    CLOSED_HALF,
    CLOSED_QUARTER,
    FINE,
    FINGERS,
    HALF,
    LOG_LUMA,
    PEDESTAL,
    QUARTER,
    RED,
    UNIT,
)
from palm_runtime.palm.features import FLOOR, TINT_FLOOR
from palm_runtime.palm.patch import CELL, COLUMNS, ROWS

_WIDTH = COLUMNS * CELL
_MIDDLE_GREY = PEDESTAL / math.exp(LOG_LUMA[0] / UNIT)  # where log luma is 0


class Description(NamedTuple):
    """`features` is float32 [1, LENGTH]. The others are [1]: grey levels of the ROI's cells."""

    features: Tensor
    upper_quartile: Tensor
    median: Tensor


def describe_patch(patch: PalmPatch) -> Description:
    atlas, tones = _atlas(patch)
    bends = _bends(atlas)
    means = tones @ runtime.REGIONS[:, 1:2]
    tones = tones - means
    tints = op.log(np.array([[0, 1, 1]]) @ (tones * tones) + TINT_FLOOR)
    maps = join([runtime.MAPS @ op.log(runtime.TOTALS @ bends + 4 * FLOOR), tones * 0.2, tints])
    roi, fingers = _sorted(maps[:, FINGERS:], CELLS - FINGERS), _sorted(maps[:3, :FINGERS], FINGERS)

    regions = op.log(bends[: 4 * RED] @ runtime.REGIONS + FLOOR).reshape(RED, 4, -1)
    scales = (runtime.SCALES @ regions[:3, :, :4].reshape(3, -1)).reshape(-1, 4, 4)

    luma, colour = means.reshape(3).split(1, 2)
    ranked = roi[-4].take([-1, runtime.DARK_RANK, runtime.BURNT_RANK], 1).reshape(3)
    brightest, levels = (ranked * 5 + luma).split(1, 2)
    softness = (patch.side / runtime.SHARP_SIDE).clip(high=1) + 0.01
    parts = [
        roi.take(runtime.ROI_RANKS, 1),
        fingers.take(runtime.FINGER_RANKS, 1),
        regions[:, :, :4],
        regions[HALF, :, 4:],
        _sorted(scales, 4),
    ]
    overall = [
        luma / 30,
        op.log(join([40 - brightest, 40 - luma, softness])) * [1, 1, 4] - [0, 3, 0],
        colour / 6,
        op.log(op.reduce_sum_square(colour) + TINT_FLOOR) - 2,
    ]
    features = join([*(part.reshape(-1) for part in parts), *overall]).reshape(1, runtime.LENGTH)
    return Description(features, *(op.exp(levels / UNIT) * _MIDDLE_GREY - PEDESTAL).split(1, 1))


def _atlas(patch: PalmPatch) -> tuple[Tensor, Tensor]:
    """The runtime's atlas, as [1, 1, h, w], and its inner cells' luma, Cr and Cb, [3, CELLS]."""
    fine = op.gather_elements(LOG_LUMA, patch.grey.reshape(-1).to(np.int32))
    fine = fine.reshape(1, 1, -1, _WIDTH)
    half = halved(fine)
    halves = join([half, -_dilated(-_dilated(half))], 3)
    quarters = halved(halves)
    luma = quarters[:, :, :, :COLUMNS]
    gain = op.exp(luma * (-1 / UNIT)) * (UNIT / _MIDDLE_GREY)
    chroma = (patch.chroma.reshape(1, 2, ROWS, COLUMNS) - NEUTRAL) * gain
    atlas = join([fine, halves, join([quarters, *chroma.split(1, 1, axis=1)], 3)], 2)
    return atlas, join([luma, chroma], 1)[:, :, 1:-1, 1:-1].reshape(3, CELLS)


def _bends(atlas: Tensor) -> Tensor:
    """float32 [planes * directions, CELLS]: mean squared second differences, without the rim."""
    flat, reach = atlas.reshape(-1), _WIDTH + 1
    padded, steps = op.pad(flat, [reach, reach]), (1, _WIDTH - 1, _WIDTH, reach)

    def shifted(step: int) -> Tensor:
        return padded[reach + step : step - reach or None]

    bends = join([shifted(step) + shifted(-step) for step in steps]).reshape(4, -1) - (flat + flat)
    squares = (bends * bends).reshape(1, 4, -1, _WIDTH)
    upper, quarters = squares.split(6 * ROWS, ROWS, axis=2)
    fine, halves = halved(upper).split(2 * ROWS, ROWS, axis=2)
    planes = join([halved(fine), halves, quarters], 3).reshape(4, ROWS, -1, COLUMNS)
    order = [FINE, HALF, CLOSED_HALF, QUARTER, CLOSED_QUARTER]
    planes = op.transpose(planes[:, 1:-1, :, 1:-1], perm=[2, 0, 1, 3])
    return planes.take(np.argsort([*order, RED, BLUE])).reshape(-1, CELLS)


def _dilated(plane: Tensor) -> Tensor:
    return op.max_pool(plane, kernel_shape=[3, 3], pads=[1, 1, 1, 1])[0]


def _sorted(values: Tensor, count: int) -> Tensor:
    """In rising order along the second axis, which has that many."""
    return op.top_k(values, [count], axis=1, largest=0)[0]
