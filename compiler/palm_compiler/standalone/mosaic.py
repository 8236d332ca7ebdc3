"""Lowers `locate.mosaic`: resamples a frame at several scales into one map of channels."""

from functools import cached_property
from typing import Any

import numpy as np

from palm_compiler.standalone.channels import channels
from palm_compiler.standalone.frame import Frame, level_for
from palm_compiler.standalone.sampling import on_grid, sample, stretch
from palm_compiler.standalone.tensors import Tensor, constant, count_to, join, op, repeat, rounded
from palm_runtime.images.planes import NEUTRAL
from palm_runtime.locate.channels import CELL
from palm_runtime.locate.descriptors import FINEST_STEP
from palm_runtime.locate.mosaic import BRIGHT, MAX_GAIN, SUBPIXELS


class Levels:
    """A `table`, float32 [n, 5], of the runtime's `Level`s. Each field is one of its columns.

    The first cell of each is centred on (`x`, `y`).
    """

    def __init__(self, table: Tensor) -> None:
        self.table = table
        self.x, self.y, self.pitch, self.rows, self.columns = table.split(1, 1, 1, 1, 1, axis=1)

    @cached_property
    def width(self) -> Tensor:
        """float32 [1]: the columns of their mosaic."""
        return self.columns.max(0, keep=False)

    @cached_property
    def by_row(self) -> tuple["Levels", Tensor]:
        """For each row of their mosaic, its level, and float32 [rows, 1]: its number within it."""
        ends = op.cumsum(self.rows, 0)
        rows = count_to(ends[-1])
        index = (rows >= ends).float().sum(0, keep=False).to(int)
        return Levels(self.table.take(index)), rows.reshape(-1, 1) - (ends - self.rows).take(index)


def exact_pitch(pitch: Tensor) -> Tensor:
    """The runtime's `exact_pitch`, of float32 [n]."""
    unit = constant(2.0 ** np.arange(16) * CELL / SUBPIXELS).take(_octave(pitch.reshape(-1, 1)))
    unit = unit.reshape(-1)
    return op.round(pitch / unit) * unit


def mosaic(frame: Frame, levels: Levels) -> Tensor:
    """The levels' channels, one below the other: float32 [1, CHANNELS, rows, columns]."""
    size = op.ceil(frame.size / levels.pitch.min()).clip(2)
    luma, red, _ = frame.colour(size).split(1, 1, 1)
    level, row = levels.by_row
    x = level.x + level.pitch * count_to(levels.width)
    y = op.expand(level.y + level.pitch * row, op.shape(x))
    places = (join([x, y]).reshape(2, -1) + 0.5) * (size / frame.size) - 0.5
    small = red.reshape(size.reshape(2).take([1, 0]).to(int))
    redness = rounded(sample(small, on_grid(places))).reshape(op.shape(x))

    mean = luma.mean()
    spread = op.sqrt(((luma - mean) * (luma - mean)).mean())
    gain = (BRIGHT / (mean + 2 * spread + 1)).clip(1, MAX_GAIN)
    grey = op.round(_grey(frame, levels) * gain).clip(high=255)
    return channels(grey, op.round((redness - NEUTRAL) * gain + NEUTRAL).clip(0, 255))


def _grey(frame: Frame, levels: Levels) -> Tensor:
    """float32 [rows * CELL + 2, columns * CELL + 2]: the pixels of all the levels' cells."""
    width = levels.width * CELL + 2

    def add_level(index: Tensor, above: Tensor) -> list[Any]:
        corner, pitch, rows, _ = levels.table.take(index).reshape(-1).split(2, 1, 1, 1)
        picture = frame.grey(_octave(pitch))
        first = picture.place(corner.reshape(2, 1) - pitch * ((CELL + 1) / 2 / CELL))
        step = pitch * picture.zoom * (1 / CELL)
        strip = stretch(picture.pixels, on_grid(first), step, join([width, rows * CELL + 2]))
        return [[True], join([above[:-2], strip])]

    empty = op.expand(np.zeros((2, 1), np.float32), width.to(int))
    return rounded(repeat(op.shape(levels.table)[0], [empty], add_level)[0])


def _octave(pitch: Tensor) -> Tensor:
    return level_for(pitch, CELL * FINEST_STEP)
