"""Describes a palm's patch by a few hundred numbers that skin tone and exposure hardly change.

They are statistics of its bends and tones. Sorting the cells makes them independent of where in the
ROI a thing lies.
"""

import math
from typing import NamedTuple

import numpy as np

from palm_runtime.palm.bends import (
    CELLS,
    CLOSED_HALF,
    CLOSED_QUARTER,
    FINE,
    FINGERS,
    HALF,
    QUARTER,
    RED,
    grey_level,
    measure,
)
from palm_runtime.palm.patch import FINGER_CELLS, ROI_CELLS, PalmPatch

FLOOR = 0.036  # added to bends before their logarithm: about what rounding to 8 bits leaves
TINT_FLOOR = 0.36
SHARP_SIDE = 80.0  # pixels of an ROI's side, under which it is softer than the patch
# Which of the sorted cells are kept, of the ROI's and of the fingers'.
ROI_RANKS = np.array([2, 10, 26, 50, 72, 100, 118, 130, 138, 142])
FINGER_RANKS = np.array([5, 24, 36, 43, 46])
DARK_RANK, BURNT_RANK = 108, 72
LENGTH = 370


def _regions() -> np.ndarray:
    """[CELLS, 16] means: the fingers' roots, the ROI, its middle, the fingers, and a 4x3 grid."""
    boxes = [np.s_[:5, :], np.s_[4:, :], np.s_[6:14, 2:10], np.s_[:3, :]]
    boxes += [np.s_[y : y + 4, x : x + 4] for y in range(0, 16, 4) for x in range(0, 12, 4)]
    masks = np.zeros((len(boxes), FINGER_CELLS + ROI_CELLS, ROI_CELLS), np.float32)
    for mask, box in zip(masks, boxes, strict=True):
        mask[box] = 1 / mask[box].size
    return masks.reshape(len(boxes), -1).T.copy()


REGIONS = _regions()
# [6, planes * directions]: each plane's bends summed over the directions, with Cr and Cb as one.
TOTALS = np.repeat(np.eye(6, dtype=np.float32)[:, [0, 1, 2, 3, 4, 5, 5]], 4, axis=1)
# [10, 6]: the logarithms of those, and four ratios. The first three are also kept for the fingers.
_ONE = np.eye(6, dtype=np.float32)
MAPS = np.array(
    [
        *(_ONE[FINE], _ONE[HALF], _ONE[FINE] - _ONE[HALF], *_ONE[QUARTER:]),
        _ONE[HALF] - _ONE[QUARTER],
        _ONE[CLOSED_HALF] - _ONE[HALF],
        _ONE[CLOSED_HALF] - _ONE[CLOSED_QUARTER],
    ]
)
# [5, 3]: the three sizes of luma, and the ratio of each to the next.
SCALES = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, -1, 0], [0, 1, -1]], np.float32)
_ROI_MEAN = REGIONS[:, 1:2].copy()

# Where the features lie in the sorted maps, and in the regions [planes, directions, regions].
_IN_MAPS = np.arange((len(MAPS) + 4) * CELLS).reshape(-1, CELLS)
_RANKED = np.concatenate((_IN_MAPS[:, FINGERS + ROI_RANKS], _IN_MAPS[:3, FINGER_RANKS]), axis=None)
_LEVELS = _IN_MAPS[-4, FINGERS:][[-1, DARK_RANK, BURNT_RANK]]
_IN_REGIONS = np.arange(RED * 4 * REGIONS.shape[1]).reshape(RED, 4, -1)
_KEPT = np.concatenate((_IN_REGIONS[..., :4], _IN_REGIONS[HALF, :, 4:]), axis=None)
_LUMA_REGIONS = _IN_REGIONS[:3, :, :4].reshape(3, -1)
# As arrays, since NumPy takes longer to convert a Python number than to use it.
_FLOOR, _FOUR_FLOORS, _TINT_FLOOR, _FIFTH = (
    np.array(each, np.float32) for each in (FLOOR, 4 * FLOOR, TINT_FLOOR, 0.2)
)


class Description(NamedTuple):
    """`features` is float32 [1, LENGTH]. The others are grey levels of the ROI's cells."""

    features: np.ndarray
    upper_quartile: float
    median: float


def describe_patch(patch: PalmPatch) -> Description:
    (bends, tones), maps = measure(patch), np.empty((len(MAPS) + 4, CELLS), np.float32)
    totals = TOTALS.dot(bends)
    totals += _FOUR_FLOORS
    MAPS.dot(np.log(totals, totals), maps[: len(MAPS)])
    # The last four maps: each cell's luma, Cr and Cb less the ROI's, and its distance in colour.
    means = tones.dot(_ROI_MEAN)
    tones -= means
    np.multiply(tones, _FIFTH, maps[-4:-1])
    tones *= tones
    np.log(tones[1] + tones[2] + _TINT_FLOOR, maps[-1])
    maps[:, FINGERS:].sort()
    maps[:3, :FINGERS].sort()

    regions = bends[: 4 * RED].dot(REGIONS)
    regions += _FLOOR
    np.log(regions, regions)
    # Motion blurs one direction, whichever it is.
    by_strength = SCALES.dot(regions.take(_LUMA_REGIONS)).reshape(-1, 4, 4)
    by_strength.sort(1)

    luma, red, blue = means.ravel().tolist()
    brightest, upper, median = (5 * level + luma for level in maps.take(_LEVELS).tolist())
    overall = (
        luma / 30,
        math.log(40 - brightest),  # how near to burning out
        math.log(40 - luma) - 3,
        4 * math.log(min(patch.side / SHARP_SIDE, 1) + 0.01),
        red / 6,
        blue / 6,
        math.log(red * red + blue * blue + TINT_FLOOR) - 2,
    )
    parts = maps.take(_RANKED), regions.take(_KEPT), by_strength.ravel(), np.array(overall, "f4")
    return Description(np.concatenate(parts)[None], grey_level(upper), grey_level(median))
