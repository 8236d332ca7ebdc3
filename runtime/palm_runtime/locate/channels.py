"""The search's features: for each cell of 4x4 pixels, four edge strengths and three colour cues."""

from functools import lru_cache
from threading import get_ident
from typing import Any

import cv2
import numpy as np

CELL = 4
ORIENTATIONS = 4
CHANNELS = ORIENTATIONS + 3

NOISE_FLOOR = 3.0  # grey levels, added to the local edge strength so that noise is not amplified


def channels(grey: np.ndarray, redness: np.ndarray) -> np.ndarray:
    """The cells' features, float32 [CHANNELS, h, w].

    `grey` is uint8 [4h + 2, 4w + 2], with a border of one pixel for the gradients. `redness` is the
    Cr plane, uint8 [h, w].

    Channels 0 to 3 are edge strengths, relative to the 3x3 cells around, for gradients along x, x +
    y, y and y - x. Channels 4 and 5 are the contrast of Y and of Cr with the 5x5 cells around.
    Channel 6 is highest for the Cr of skin.
    """
    height, width = redness.shape
    slopes, bins, pixels, halved = _scratch(get_ident(), height, width)
    # As one long row, the picture takes a single loop. What wraps round lands in spare columns.
    row, flat = grey.shape[1], grey.reshape(1, -1)
    middle, end = row + 1, flat.size - row - 1
    for slope, step in zip(slopes[2:], (1, row + 1, row, row - 1), strict=True):
        cv2.absdiff(flat[:, middle + step : end + step], flat[:, middle - step : end - step], slope)
    # A slope less the one at right angles, cut off at zero, peaks in its own direction and is
    # gone 45 degrees away: a soft orientation bin in one 8-bit operation.
    cv2.subtract(slopes[0], slopes[1], bins[0])
    cv2.subtract(slopes[1], slopes[0], bins[1])
    halved[:] = _halved(pixels)
    edges = _halved(halved).reshape(ORIENTATIONS, height, width)

    result = np.empty((CHANNELS, height, width), np.float32)
    energy: np.ndarray = cv2.blur(np.add.reduce(edges), (3, 3))
    energy += NOISE_FLOOR
    np.divide(edges, energy, out=edges)
    np.sqrt(edges, out=result[:ORIENTATIONS])

    luma = _halved(_halved(grey[1:-1, 1:-1]))
    for index, plane, table in ((-3, luma, LUMA_CONTRAST), (-2, redness, RED_CONTRAST)):
        difference = cv2.subtract(plane, cv2.blur(plane, (5, 5)), dtype=cv2.CV_8S)
        cv2.LUT(difference.view(np.uint8), table, result[index])
    cv2.LUT(redness, SKIN, result[-1])
    return result


@lru_cache(maxsize=128)
def _scratch(thread: int, height: int, width: int) -> tuple[Any, ...]:
    """The working arrays of `channels`, as views of the thread's memory.

    The slopes come as two halves and then as four rows; the bins as two halves and then stacked.
    """
    size, cells = CELL * height * (CELL * width + 2), height * width
    memory = _memory(thread, (2 * ORIENTATIONS * size + 64 * cells).bit_length())
    halved = memory[: 64 * cells].view(np.float32).reshape(-1, 2 * width)
    slopes, bins = memory[64 * cells :][: 2 * ORIENTATIONS * size].reshape(2, 2, 1, -1)
    rows = slopes.reshape(ORIENTATIONS, 1, -1)[..., :-2]
    return [*slopes, *rows], list(bins), bins.reshape(-1, CELL * width + 2)[:, :-2], halved


@lru_cache(maxsize=32)
def _memory(thread: int, bits: int) -> np.ndarray:
    """2**bits bytes that the thread keeps, as allocating on every call would cost page faults."""
    return np.empty(1 << bits, np.uint8)


def _halved(planes: np.ndarray) -> np.ndarray:
    """The 2x2 means of a picture, or of several that are stacked one below the other."""
    return cv2.resize(planes, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _squashed(half: float) -> np.ndarray:
    """A lookup table [256] from an int8 difference d, as a byte, to 0.3 d / (|d| + `half`)."""
    difference = np.arange(256, dtype=np.uint8).view(np.int8).astype(np.float32)
    return 0.3 * difference / (np.abs(difference) + half)


LUMA_CONTRAST, RED_CONTRAST = _squashed(12), _squashed(3)
SKIN = np.interp(np.arange(256), (126, 134, 146, 165, 190), (0, 0.3, 0.5, 0.5, 0.1)).astype(
    np.float32
)
