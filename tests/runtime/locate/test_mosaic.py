from dataclasses import replace

import cv2
import numpy as np
import pytest

from palm_runtime import Frame
from palm_runtime.locate import mosaic
from palm_runtime.locate.search import plan
from palm_runtime.stream.region import Region, RegionLocator


def textured(size):
    noise = np.random.default_rng(0).integers(0, 256, size[::-1], np.uint8)
    return Frame(cv2.GaussianBlur(noise, (3, 3), 0), "grey")


@pytest.mark.parametrize("region", [None, Region(90, 70, 95, 75)])
@pytest.mark.parametrize("size", [(640, 480), (101, 333), (1921, 1081), (97, 80)])
def test_arms_remap_gives_the_pixels_of_the_warp(finder, monkeypatch, size, region):
    frame, locator = textured(size), RegionLocator(finder.locator, 0.3)
    locator.region = region
    monkeypatch.setattr(mosaic, "channels", lambda grey, _: grey.astype(int))
    monkeypatch.setattr(mosaic, "BRIGHT", 0)
    for search_pass in locator.plan_for(frame):
        pictures = []
        for arm in (False, True):
            monkeypatch.setattr(mosaic, "_ARM", arm)
            pictures.append(mosaic.mosaic(frame, search_pass.levels))
        # Only a level that falls on a half may be rounded the other way.
        assert np.abs(pictures[0] - pictures[1]).max() <= 1
        assert np.abs(pictures[0] - pictures[1]).mean() < 0.3


@pytest.mark.parametrize("blocks", [False, True])
def test_each_window_has_its_own_margin_and_lies_within_its_level(finder, blocks):
    spec = replace(finder.spec.search, blocks=blocks, close_up=None)
    for search_pass in plan(spec, (640, 480), None):
        levels, windows = search_pass.levels, search_pass.windows
        width = max(level.columns for level in levels)
        rows, columns = np.divmod(windows.corners, width)
        y, x = np.divmod(windows.places, spec.map_sides(spec.window, width)[1])
        assert np.array_equal(rows, y * (1 + blocks)) and np.array_equal(columns, 2 * x)
        tops = np.cumsum([0, *(level.rows for level in levels)])
        for row, column, middle in zip(rows, columns, windows.middles, strict=True):
            index = np.searchsorted(tops, row, "right") - 1
            corner, pitch, _, count = levels[index]
            assert row + spec.window <= tops[index + 1] and column + spec.window <= count
            assert middle == pytest.approx(
                corner + pitch * (column + 1j * (row - tops[index]) + 3.5 + 3.5j)
            )
