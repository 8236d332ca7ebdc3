"""Small summaries of an ROI, which tell whether the palm has changed and whether it is another."""

import math
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from palm_runtime.bundle.stream_spec import StreamSpec

SIDE = 32  # the ROI is shrunk to this many pixels a side
LEVEL_CELLS, DETAIL_CELLS = 8, 4  # a side of the grids of grey levels and of fine detail
TEXTURE_SIDE = 14
TONE_TURN = 8.0  # radians for each factor of e in brightness
_CELLS = LEVEL_CELLS**2


class Signature(NamedTuple):
    """What a judged ROI looked like.

    `summary` is its `summarise`, and `tolerance` how far each value may move before the palm
    counts as changed. `traits` is a unit vector of the palm's texture, its brightness and the look
    of its valleys. The dot product of two, their likeness, is near 1 only for one palm.
    """

    summary: np.ndarray
    tolerance: np.ndarray
    traits: np.ndarray

    def matches(self, roi: np.ndarray) -> bool:
        """Whether this later ROI still looks as the judged one did."""
        return not np.count_nonzero(abs(summarise(roi) - self.summary) > self.tolerance)


def signature(
    roi: np.ndarray, square: np.ndarray, appearance: np.ndarray, spec: StreamSpec
) -> Signature:
    """From the ROI that the judges see, the "valleys" ROI, and the follower's `appearance`.

    `square` is uint8 [SIDE, SIDE]. Two fits of one hand agree better on it than on the default
    ROI, which moves with the wrist.
    """
    summary = summarise(roi)
    weights, floor = tolerance_map(spec)
    # Brightness enters as a direction, so that a difference in it lowers the dot product.
    angle = TONE_TURN * math.log(cv2.mean(square)[0] + 1)
    look = appearance / math.sqrt(appearance.dot(appearance) + 1e-3)
    parts = texture(square), np.array([math.cos(angle), math.sin(angle)], np.float32), look
    traits = np.concatenate([p * w for p, w in zip(parts, trait_weights(spec), strict=True)])
    return Signature(summary, summary.dot(weights) + floor, traits)


def trait_weights(spec: StreamSpec) -> list[float]:
    """The lengths of the texture, the brightness and the valleys' look within the traits."""
    rest = max(1 - spec.texture_share - spec.tone_share, 0)
    return [math.sqrt(share) for share in (spec.texture_share, spec.tone_share, rest)]


def summarise(roi: np.ndarray) -> np.ndarray:
    """float32 [81] from a grey ROI: grey levels on a grid, detail on a grid, and all detail.

    A cover changes the levels or the detail of some cells, and blur takes detail from all.
    """
    small = cv2.resize(roi, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)
    detail = abs(cv2.Laplacian(small, -1))
    levels, details = cell_means(LEVEL_CELLS), cell_means(DETAIL_CELLS)
    cells = details.dot(detail).dot(details.T)
    return np.concatenate(
        (levels.dot(small).dot(levels.T), cells, cv2.mean(cells)[0]), None, dtype="f"
    )


def texture(square: np.ndarray) -> np.ndarray:
    """float32 [TEXTURE_SIDE ** 2], of length 1 unless the ROI is flat: its creases and mounds."""
    small, (fine, coarse) = square.astype(np.float32), band_filters()
    band = (fine.dot(small).dot(fine.T) - coarse.dot(small).dot(coarse.T)).ravel()
    size = abs(band)
    band /= size + (2 * size.mean() + 0.01)  # so that one strong edge does not outweigh the rest
    band -= band.mean()
    return band / (np.sqrt(band.dot(band)) + 1e-3)


@cache
def cell_means(cells: int) -> np.ndarray:
    """float32 [cells, SIDE]: averages a row or column of pixels into cells."""
    return np.repeat(np.eye(cells, dtype=np.float32), SIDE // cells, axis=1) * (cells / SIDE)


@cache
def band_filters() -> tuple[np.ndarray, np.ndarray]:
    """Two float32 [TEXTURE_SIDE, SIDE] that smooth a row over 3 and 5 pairs of pixels."""
    pairs = cell_means(SIDE // 2)
    return cv2.blur(pairs, (1, 3))[1:-1], cv2.blur(pairs, (1, 5))[1:-1]


@cache
def tolerance_map(spec: StreamSpec) -> tuple[np.ndarray, np.ndarray]:
    """float32 weights [81, 81] and floor [81]: tolerance = summary @ weights + floor.

    A level may move further where there is much detail, since a slight shift then changes it.
    """
    count = _CELLS + DETAIL_CELLS**2 + 1
    weights, floor = np.zeros((count, count), np.float32), np.zeros(count, np.float32)
    spread = np.repeat(np.eye(DETAIL_CELLS), LEVEL_CELLS // DETAIL_CELLS, axis=1)
    weights[:_CELLS, :_CELLS] = spec.level_change / _CELLS
    weights[_CELLS:-1, :_CELLS] = spec.level_change_by_detail * np.kron(spread, spread)
    weights[_CELLS:-1, _CELLS:-1] = spec.detail_change * np.eye(DETAIL_CELLS**2)
    weights[-1, -1], floor[:-1] = spec.blur_change, spec.change_floor
    return weights, floor
