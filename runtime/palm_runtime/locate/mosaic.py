"""Resamples a picture at several scales into one map of the search's channels."""

import math
import platform
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from palm_runtime.images.frame import WARP, Frame, level_for
from palm_runtime.images.planes import NEUTRAL, Size
from palm_runtime.locate.channels import CELL, channels
from palm_runtime.locate.descriptors import FINEST_STEP, fixed_point

# OpenCV 4 samples at 32nds of a pixel. On that grid, OpenCV 5 gives the same pixels.
SUBPIXELS = 32
# A picture whose highlights (mean + 2 deviations) are under the grey level BRIGHT is brightened,
# at most MAX_GAIN times, so that its edges and colours still count.
BRIGHT, MAX_GAIN = 170, 6
# On ARM, OpenCV 5's warp rounds halves the other way, so it is no use there.
# Its resize is far quicker, but is a grey level off, which moves some fits too far.
_ARM = platform.machine().lower().startswith(("aarch", "arm"))
_LINEAR, _REPEAT = cv2.INTER_LINEAR, cv2.BORDER_REPLICATE


class Level(NamedTuple):
    """A grid of cells in buffer pixels, with its first cell centred on `corner`.

    `pitch` is the complex step from a cell to the next in its row, so a grid may be turned.
    """

    corner: complex
    pitch: complex
    rows: int
    columns: int


def exact_pitch(pitch: float) -> float:
    """The nearest pitch, in pixels, whose samples all fall on OpenCV 4's grid of subpixels."""
    unit = 2 ** level_for(pitch / CELL / FINEST_STEP) * CELL / SUBPIXELS
    return round(pitch / unit) * unit


def mosaic(frame: Frame, levels: tuple[Level, ...]) -> np.ndarray:
    """The search's features for several levels of `frame`, float32 [CHANNELS, rows, columns].

    The levels are stacked one below the other, so that one convolution searches them all. Each is
    extended on the right to the width of the widest.
    """
    shape, strips = _strips(levels)
    grey = np.empty(shape, np.uint8)
    for rows, octave, matrix, grid in strips:
        picture, out = frame.grey(octave), grey[rows]
        if _ARM:
            cv2.remap(picture, *_grey_maps(*grid, out.shape), _LINEAR, out, _REPEAT)
        else:
            cv2.warpAffine(picture, matrix, out.shape[::-1], out, WARP, _REPEAT)
    size, whole, fraction = _colour_maps(levels, frame.buffer_size)
    small = frame.colour(size)
    redness = cv2.remap(cv2.extractChannel(small, 1), whole, fraction, _LINEAR, None, _REPEAT)
    mean, spread = cv2.meanStdDev(small)
    gain = min(BRIGHT / (mean.item(0) + 2 * spread.item(0) + 1), MAX_GAIN)
    if gain > 1:
        cv2.convertScaleAbs(grey, grey, gain)
        cv2.addWeighted(redness, gain, redness, 0, NEUTRAL * (1 - gain), redness)
    return channels(grey, redness)


class _Strip(NamedTuple):
    """The `rows` of the mosaic's grey picture that are sampled from the frame's level `octave`.

    `matrix` [2, 3] maps their pixels to that level's. `grid` is its offset and step, as complex.
    """

    rows: slice
    octave: int
    matrix: np.ndarray
    grid: tuple[complex, complex]


@lru_cache(maxsize=128)
def _strips(levels: tuple[Level, ...]) -> tuple[Size, list[_Strip]]:
    """The shape of the mosaic's grey picture, and each level's strip of it."""
    strips, top = [], 0
    for corner, pitch, count, _ in levels:
        step = pitch / CELL
        octave = level_for(abs(step) / FINEST_STEP)
        first = corner - step * (CELL + 1) / 2 * (1 + 1j)
        first, step = (first + 0.5 + 0.5j) / 2**octave - (0.5 + 0.5j), step / 2**octave
        x, y = (round(each * SUBPIXELS) / SUBPIXELS for each in (first.real, first.imag))
        matrix = np.array(((step.real, -step.imag, x), (step.imag, step.real, y)))
        rows = slice(top * CELL, (top + count) * CELL + 2)
        strips.append(_Strip(rows, octave, matrix, (complex(x, y), step)))
        top += count
    return (top * CELL + 2, max(level.columns for level in levels) * CELL + 2), strips


@lru_cache(maxsize=64)
def _grey_maps(first: complex, step: complex, shape: Size) -> tuple[np.ndarray, np.ndarray]:
    """cv2.remap's two fixed-point maps for a grid of samples, of `shape` (h, w)."""
    down, across = (step * np.arange(length) for length in shape)
    grid = np.add.outer(1j * down, first + across, dtype=np.complex64)
    return fixed_point(grid.real, grid.imag)


@lru_cache(maxsize=128)
def _colour_maps(levels: tuple[Level, ...], buffer: Size) -> tuple[Size, np.ndarray, np.ndarray]:
    """The size to shrink the colour picture to, and cv2.remap's two maps from that to the cells.

    At that size, a pixel is as large as a cell of the finest level.
    """
    finest = min(abs(level.pitch) for level in levels)
    size = math.ceil(buffer[0] / finest), math.ceil(buffer[1] / finest)
    across = np.arange(max(level.columns for level in levels))
    cells = np.vstack([c + p * (across + 1j * np.arange(n)[:, None]) for c, p, n, _ in levels])
    x, y = (cells.real + 0.5) * (size[0] / buffer[0]), (cells.imag + 0.5) * (size[1] / buffer[1])
    return size, *fixed_point(x.astype(np.float32) - 0.5, y.astype(np.float32) - 0.5)
