"""Describes a palm's patch by a few hundred numbers that skin tone and exposure hardly change.

All rests on *bends*: squared second differences of log luma in four directions, averaged over each
cell. Their fall from fine scales to coarse shows blur. A morphological closing fills in the palm's
dark lines, so the bends that outlast it are the edges of something else. Sorting the cells makes
the numbers independent of where in the ROI a thing lies.
"""

import math
from functools import lru_cache
from threading import get_ident
from typing import NamedTuple

import cv2
import numpy as np

from palm_runtime.images.planes import NEUTRAL
from palm_runtime.palm.patch import CELL, COLUMNS, FINGER_CELLS, ROI_CELLS, ROWS, PalmPatch

# Log luma is in units that bring a palm's bends near 1, so that int8 weights lose little.
PEDESTAL, UNIT = 12, 60.0
LOG_LUMA = (UNIT * np.log((np.arange(256) + PEDESTAL) / 140)).astype(np.float32)
FLOOR = 0.036  # added to bends before their logarithm: about what rounding to 8 bits leaves
TINT_FLOOR = 0.36
SHARP_SIDE = 80.0  # pixels of an ROI's side, under which it is softer than the patch
# The planes whose bends are taken: luma at full, half and quarter size; its closing at half and
# quarter size; and Cr and Cb over luma, at quarter size.
FINE, HALF, QUARTER, CLOSED_HALF, CLOSED_QUARTER, RED, BLUE = range(7)
FINGERS, CELLS = FINGER_CELLS * ROI_CELLS, (FINGER_CELLS + ROI_CELLS) * ROI_CELLS
# Which of the sorted cells are kept, of the ROI's and of the fingers'.
ROI_RANKS = np.array([2, 10, 26, 50, 72, 100, 118, 130, 138, 142])
FINGER_RANKS = np.array([5, 24, 36, 43, 46])
DARK_RANK, BURNT_RANK = 108, 72
LENGTH = 370

_WIDTH, _HALF_TOP, _QUARTER_TOP = COLUMNS * CELL, ROWS * CELL, ROWS * CELL * 3 // 2
_HEIGHT = _QUARTER_TOP + ROWS
_SQUARE = np.ones((3, 3), np.uint8)


def _regions() -> np.ndarray:
    """[CELLS, 16] means: the fingers' roots, the ROI, its middle, the fingers, and a 4x3 grid."""
    boxes = [np.s_[:5, :], np.s_[4:, :], np.s_[6:14, 2:10], np.s_[:3, :]]
    boxes += [np.s_[y : y + 4, x : x + 4] for y in range(0, 16, 4) for x in range(0, 12, 4)]
    masks = np.zeros((len(boxes), FINGER_CELLS + ROI_CELLS, ROI_CELLS), np.float32)
    for mask, box in zip(masks, boxes, strict=True):
        mask[box] = 1 / mask[box].size
    return masks.reshape(len(boxes), -1).T.copy()


def _cell_places() -> np.ndarray:
    """[planes * directions, CELLS]: where `_bends` finds each inner cell in its three levels."""
    shapes = (4, _HEIGHT, _WIDTH), (4, _HEIGHT // 2, _WIDTH // 2), (4, ROWS, COLUMNS)
    ends = np.cumsum([math.prod(shape) for shape in shapes])
    whole, halved, quartered = map(np.reshape, np.split(np.arange(ends[-1]), ends[:-1]), shapes)
    half, closed_half = np.split(halved[:, _HALF_TOP // 2 : _QUARTER_TOP // 2], 2, axis=2)
    quarter, *others = np.split(whole[:, _QUARTER_TOP:], 4, axis=2)
    planes = np.array([quartered, half, quarter, closed_half, *others])
    return planes[..., 1:-1, 1:-1].reshape(-1, CELLS)


REGIONS, _PLACES = _regions(), _cell_places()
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
_INNER = np.arange(ROWS * _WIDTH).reshape(ROWS, 4, COLUMNS)[1:-1, (0, 2, 3), 1:-1]
_INNER = _INNER.transpose(1, 0, 2).reshape(3, CELLS)  # luma, Cr and Cb, in the quarter-size row

# Where the features lie in the sorted maps, and in the regions [planes, directions, regions].
_IN_MAPS = np.arange((len(MAPS) + 4) * CELLS).reshape(-1, CELLS)
_RANKED = np.concatenate((_IN_MAPS[:, FINGERS + ROI_RANKS], _IN_MAPS[:3, FINGER_RANKS]), axis=None)
_LEVELS = _IN_MAPS[-4, FINGERS:][[-1, DARK_RANK, BURNT_RANK]]
_IN_REGIONS = np.arange(RED * 4 * REGIONS.shape[1]).reshape(RED, 4, -1)
_KEPT = np.concatenate((_IN_REGIONS[..., :4], _IN_REGIONS[HALF, :, 4:]), axis=None)
_LUMA_REGIONS = _IN_REGIONS[:3, :, :4].reshape(3, -1)
# For Cr and Cb side by side: their places in a patch's colour, and their luma's in the atlas.
_CHROMA_PLACES = np.hstack(
    np.arange(ROWS * COLUMNS * 3).reshape(ROWS, -1, 3).transpose(2, 0, 1)[1:]
)
_UNDER_CHROMA = np.tile(np.arange(_HEIGHT * _WIDTH).reshape(-1, _WIDTH)[-ROWS:, :COLUMNS], 2)
_CHROMA = (np.arange(256, dtype=np.float32) - NEUTRAL) * (UNIT / 140)
# As arrays, since NumPy takes longer to convert a Python number than to use it.
_FLOOR, _FOUR_FLOORS, _TINT_FLOOR, _FIFTH, _PER_UNIT = (
    np.array(each, np.float32) for each in (FLOOR, 4 * FLOOR, TINT_FLOOR, 0.2, -1 / UNIT)
)


class Description(NamedTuple):
    """`features` is float32 [1, LENGTH]. The others are grey levels of the ROI's cells."""

    features: np.ndarray
    upper_quartile: float
    median: float


def describe_patch(patch: PalmPatch) -> Description:
    work = _workspace(get_ident())
    work.lay_out(patch)
    bends, maps = work.bends(), np.empty((len(MAPS) + 4, CELLS), np.float32)
    totals = TOTALS.dot(bends)
    totals += _FOUR_FLOORS
    MAPS.dot(np.log(totals, totals), maps[: len(MAPS)])
    # The last four maps: each cell's luma, Cr and Cb less the ROI's, and its distance in colour.
    tones = work.quarters.take(_INNER)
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
    return Description(np.concatenate(parts)[None], _level(upper), _level(median))


class _Workspace:
    """One thread's arrays, with the views that each step needs. Making them anew is a third of
    the work.

    `atlas`, float32 [_HEIGHT, _WIDTH], holds all the planes in three rows, so that one filter does
    them all.
    """

    def __init__(self) -> None:
        self.atlas = np.empty((_HEIGHT, _WIDTH), np.float32)
        self.fine, self.halves, self.quarters = np.vsplit(self.atlas, [_HALF_TOP, _QUARTER_TOP])
        self.half, self.closed = np.hsplit(self.halves, 2)
        self.lumas, self.chroma = np.hsplit(self.quarters, 2)

        flat, size, reach = self.atlas.ravel(), self.atlas.size, _WIDTH + 1
        self.levels = np.zeros(5 * size + 4 * ROWS * COLUMNS, np.float32)
        whole, halved, quartered = np.split(self.levels, [4 * size, 5 * size])
        self.whole, self.halved = whole.reshape(-1, _WIDTH), halved.reshape(-1, _WIDTH // 2)
        self.quartered = quartered.reshape(-1, COLUMNS)
        self.fine_halved = halved.reshape(4, -1)[:, : 4 * ROWS * COLUMNS]
        self.middle, self.rows = flat[reach:-reach], whole.reshape(4, size)[:, reach:-reach]
        self.sums = [
            (flat[reach - step : -reach - step], flat[reach + step : size - reach + step], row)
            for row, step in zip(self.rows, (1, _WIDTH - 1, _WIDTH, reach), strict=True)
        ]

    def lay_out(self, patch: PalmPatch) -> None:
        """Fill the atlas."""
        cv2.LUT(patch.grey, LOG_LUMA, self.fine)
        _halve(self.fine, self.half)
        cv2.morphologyEx(self.half, cv2.MORPH_CLOSE, _SQUARE, self.closed)
        _halve(self.halves, self.lumas)
        gain = np.exp(self.atlas.take(_UNDER_CHROMA) * _PER_UNIT)
        self.chroma[:] = gain * _CHROMA.take(patch.colour.take(_CHROMA_PLACES))

    def bends(self) -> np.ndarray:
        """float32 [planes * directions, CELLS]: mean squared second differences, without the rim.

        The directions are across, rising, down and falling.
        """
        twice = self.middle + self.middle
        for before, after, row in self.sums:
            np.add(before, after, row)
            row -= twice
        self.whole *= self.whole
        _halve(self.whole, self.halved)
        _halve(self.fine_halved.reshape(-1, _WIDTH // 2), self.quartered)
        return self.levels.take(_PLACES)


@lru_cache(maxsize=64)
def _workspace(thread: int) -> _Workspace:
    return _Workspace()


def _halve(plane: np.ndarray, out: np.ndarray) -> None:
    cv2.resize(plane, out.shape[::-1], out, 0, 0, cv2.INTER_AREA)


def _level(log_luma: float) -> float:
    return 140 * math.exp(log_luma / UNIT) - PEDESTAL
