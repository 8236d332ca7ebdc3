"""Measures a palm's *bends*: squared second differences of log luma, averaged over each cell.

They are taken in four directions. Their fall from fine scales to coarse shows blur. A morphological
closing fills in the palm's dark lines, so the bends that outlast it are another thing's edges.
"""

import math
from functools import lru_cache
from threading import get_ident

import cv2
import numpy as np

from palm_runtime.images.planes import NEUTRAL
from palm_runtime.palm.patch import CELL, COLUMNS, FINGER_CELLS, ROI_CELLS, ROWS, PalmPatch

# Log luma is in units that bring a palm's bends near 1, so that int8 weights lose little.
PEDESTAL, UNIT = 12, 60.0
LOG_LUMA = (UNIT * np.log((np.arange(256) + PEDESTAL) / 140)).astype(np.float32)
# The planes whose bends are taken: luma at full, half and quarter size; its closing at half and
# quarter size; and Cr and Cb over luma, at quarter size.
FINE, HALF, QUARTER, CLOSED_HALF, CLOSED_QUARTER, RED, BLUE = range(7)
FINGERS, CELLS = FINGER_CELLS * ROI_CELLS, (FINGER_CELLS + ROI_CELLS) * ROI_CELLS

_WIDTH, _HALF_TOP, _QUARTER_TOP = COLUMNS * CELL, ROWS * CELL, ROWS * CELL * 3 // 2
_HEIGHT = _QUARTER_TOP + ROWS
_SQUARE = np.ones((3, 3), np.uint8)


def _cell_places() -> np.ndarray:
    """[planes * directions, CELLS]: where each inner cell lies in a workspace's `levels`."""
    shapes = (4, _HEIGHT, _WIDTH), (4, _HEIGHT // 2, _WIDTH // 2), (4, ROWS, COLUMNS)
    ends = np.cumsum([math.prod(shape) for shape in shapes])
    whole, halved, quartered = map(np.reshape, np.split(np.arange(ends[-1]), ends[:-1]), shapes)
    half, closed_half = np.split(halved[:, _HALF_TOP // 2 : _QUARTER_TOP // 2], 2, axis=2)
    quarter, *others = np.split(whole[:, _QUARTER_TOP:], 4, axis=2)
    planes = np.array([quartered, half, quarter, closed_half, *others])
    return planes[..., 1:-1, 1:-1].reshape(-1, CELLS)


_PLACES = _cell_places()
_INNER = np.arange(ROWS * _WIDTH).reshape(ROWS, 4, COLUMNS)[1:-1, (0, 2, 3), 1:-1]
_INNER = _INNER.transpose(1, 0, 2).reshape(3, CELLS)  # luma, Cr and Cb, in the quarter-size row
# For Cr and Cb side by side: their places in a patch's colour, and their luma's in the atlas.
_CHROMA_PLACES = np.arange(ROWS * COLUMNS * 3).reshape(ROWS, -1, 3)
_CHROMA_PLACES = np.hstack((_CHROMA_PLACES[..., 1], _CHROMA_PLACES[..., 2]))
_UNDER_CHROMA = np.tile(np.arange(_HEIGHT * _WIDTH).reshape(-1, _WIDTH)[-ROWS:, :COLUMNS], 2)
_CHROMA = (np.arange(256, dtype=np.float32) - NEUTRAL) * (UNIT / 140)
_PER_UNIT = np.array(-1 / UNIT, np.float32)


def measure(patch: PalmPatch) -> tuple[np.ndarray, np.ndarray]:
    """The bends, float32 [planes * directions, CELLS], and the tones [3, CELLS], without the rim.

    The directions are across, rising, down and falling. The tones are log luma, Cr and Cb.
    """
    work = _workspace(get_ident())
    work.lay_out(patch)
    return work.bends(), work.quarters.take(_INNER)


def grey_level(log_luma: float) -> float:
    """The inverse of LOG_LUMA."""
    return 140 * math.exp(log_luma / UNIT) - PEDESTAL


class _Workspace:
    """One thread's arrays, and views of them, which take long to make.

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
        """Those of the atlas, as `measure` gives them."""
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
