"""OpenCV SIFT descriptors at sub-pixel places, in the hand's own frame.

SIFT on a whole picture is slow and rounds keypoints to whole pixels. So each patch is resampled
into one small atlas, and SIFT describes the atlas at fixed, upright keypoints.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

import cv2
import numpy as np

from palm_runtime.images.frame import Frame
from palm_runtime.schema import Range

DESCRIPTOR_LENGTH = 128
Coordinate = Annotated[float, Range(-4, 4)]

# A pyramid level is used from this many of its pixels per patch pixel, up to twice as many.
_FINEST_STEP = 0.8
_LINEAR, _REPEAT = cv2.INTER_LINEAR, cv2.BORDER_REPLICATE
# Under sigma 0.5 SIFT adds no blur, and at 0.1 its unused scale space is only copies.
_SIFT = cv2.SIFT_create(0, 1, 0.04, 10, 0.1)  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Look:
    """Where to describe a hand: at some of its points, and at fixed places in its frame.

    The picture is scaled to `resolution` pixels per hand length, and each of a descriptor's
    4x4 histograms covers `cell` of those pixels.
    """

    resolution: Annotated[float, Range(4, 2048)]
    cell: Annotated[int, Range(2, 8)]
    points: Annotated[tuple[str, ...], Range(0, 32)] = ()
    anchors: Annotated[tuple[tuple[Coordinate, Coordinate], ...], Range(0, 32)] = ()

    @property
    def length(self) -> int:
        return (len(self.points) + len(self.anchors)) * DESCRIPTOR_LENGTH


def pyramid_level(step: float) -> int:
    """The level to sample without aliasing, `step` full-size pixels apart."""
    return int(math.log2(max(step / _FINEST_STEP, 1.0)))


def fixed_point(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """float32 positions [h, w] as remap's fixed-point maps, which every OpenCV reads alike."""
    return cv2.convertMaps(x, y, cv2.CV_16SC2)


def describe(
    frames: Sequence[Frame], sites: np.ndarray, mirrored: Sequence[bool], cell: int
) -> np.ndarray:
    """Descriptors [n, k * 128] for a hand in each of n frames.

    `sites` is complex64 [n, k + 2]: k places, then the steps of one patch pixel across and down.
    A mirrored hand's are the complex conjugates of those in its buffer.
    """
    hands, count = len(sites), sites.shape[1] - 2
    side, keypoints = _layout(cell, count, hands)
    atlas = np.empty((hands, side, count * side), np.uint8)
    for i, frame in enumerate(frames):
        level = pyramid_level(abs(sites.item(i, count)))
        own = (sites[i].conj() if mirrored[i] else sites[i]).view(np.float32).reshape(-1, 2)
        places = own.T.dot(_mixture(side, count, level)).reshape(2, side, -1)
        if level:
            places += 0.5 ** (level + 1) - 0.5
        whole, fraction = fixed_point(places[0], places[1])
        cv2.remap(frame.grey(level), whole, fraction, _LINEAR, atlas[i], _REPEAT)
    return _SIFT.compute(atlas.reshape(hands * side, -1), keypoints)[1].reshape(hands, -1)


@lru_cache(maxsize=128)
def _layout(cell: int, count: int, hands: int) -> tuple[int, list[cv2.KeyPoint]]:
    """The side of a patch, and the atlas's keypoints."""
    # The histograms reach 2.5 cells, and a gradient one pixel more: patches stay independent.
    reach = math.ceil(2.5 * cell)
    side = 2 * reach + 1
    keypoints = [
        cv2.KeyPoint(reach + column * side, reach + row * side, cell / 1.5, 0)
        for row in range(hands)
        for column in range(count)
    ]
    return side, keypoints


@lru_cache(maxsize=64)
def _mixture(side: int, count: int, level: int) -> np.ndarray:
    """[count + 2, pixels]: how much of each site and step makes each place in a row of patches."""
    down, patch, across = np.indices((side, count, side)).reshape(3, -1)
    shares = np.vstack((patch == np.arange(count)[:, None], across - side // 2, down - side // 2))
    return (shares / 2**level).astype(np.float32)
