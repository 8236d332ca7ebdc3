"""A search for only the hands that may reach into one part of the frame."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from palm_runtime.images.frame import Frame
from palm_runtime.locate.locator import Locator
from palm_runtime.locate.mosaic import Level
from palm_runtime.locate.search import COLUMN_STEP, SearchPass, SearchSpec


class Region(NamedTuple):
    """A box in buffer pixels."""

    left: float
    top: float
    right: float
    bottom: float


class RegionLocator(Locator):
    """Leaves out the windows that are far from `region`, if there is one. For one thread."""

    def __init__(self, locator: Locator, reach: float) -> None:
        super().__init__(locator.spec, locator.engine, locator.min_hand)
        self._reach = reach
        self.region: Region | None = None

    def plan_for(self, frame: Frame) -> tuple[SearchPass, ...]:
        passes = super().plan_for(frame)
        return passes if self.region is None else _narrowed(passes, self.region, self._reach)


@lru_cache(maxsize=8)
def _narrowed(
    passes: tuple[SearchPass, ...], region: Region, reach: float
) -> tuple[SearchPass, ...]:
    """The passes with the windows whose middles lie within `reach` hand lengths of `region`."""
    return tuple(
        replace(each, levels=tuple(_cropped(lv, each.spec, region, reach) for lv in each.levels))
        for each in passes
    )


def _cropped(level: Level, spec: SearchSpec, region: Region, reach: float) -> Level:
    def kept(low: float, high: float, origin: float, count: int, step: int) -> tuple[int, int]:
        """The first cell along one axis, and how many. At least one window stays."""
        margin, middle = reach * spec.hand_cells, (spec.window - 1) / 2
        first = math.floor(((low - origin) / abs(level.pitch) - middle - margin) / step)
        last = math.ceil(((high - origin) / abs(level.pitch) - middle + margin) / step)
        first, last = (min(max(index, 0), count - 1) for index in (first, last))
        return first * step, (last - first) * step + spec.window

    down, across = spec.map_sides(level.rows, level.columns)
    x, columns = kept(region.left, region.right, level.corner.real, across, COLUMN_STEP)
    y, rows = kept(region.top, region.bottom, level.corner.imag, down, spec.row_step)
    return Level(level.corner + level.pitch * complex(x, y), level.pitch, rows, columns)
