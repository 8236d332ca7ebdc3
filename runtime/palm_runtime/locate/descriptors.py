"""OpenCV SIFT descriptors at sub-pixel places, turned and scaled with the hand.

SIFT on a whole picture is slow and rounds keypoints to whole pixels. So each patch is resampled
into one small picture, the atlas, and SIFT describes the atlas at fixed, upright keypoints.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated

import cv2
import numpy as np

from palm_runtime.images.frame import Frame, level_for
from palm_runtime.records import record
from palm_runtime.schema import Range

DESCRIPTOR_LENGTH = 128
Coordinate = Annotated[float, Range(-4, 4)]

# Samples are taken at least this many pixels of a pyramid level apart, and under twice as many.
FINEST_STEP = 0.8
_LINEAR, _REPEAT = cv2.INTER_LINEAR, cv2.BORDER_REPLICATE
# Under sigma 0.5 SIFT adds no blur, and at 0.001 its unused scale space is only copies.
_SIFT = cv2.SIFT_create(0, 1, 0.04, 10, 0.001)  # type: ignore[attr-defined]


@record
class Patches:
    """Square patches of one size that a stage describes. A recipe lists them under `looks`.

    One is centred on each of the shape's named `points`, then one on each of the `anchors`, which
    are fixed (x, y) places in the hand frame. They are sampled at `resolution` pixels per hand
    length, and each of a descriptor's 4x4 histograms covers `cell` of those pixels a side.
    """

    resolution: Annotated[float, Range(4, 2048)]
    cell: Annotated[float, Range(2, 8)]
    points: Annotated[tuple[str, ...], Range(0, 32)] = ()
    anchors: Annotated[tuple[tuple[Coordinate, Coordinate], ...], Range(0, 32)] = ()

    @property
    def length(self) -> int:
        """The number of descriptor values of all the patches."""
        return (len(self.points) + len(self.anchors)) * DESCRIPTOR_LENGTH


def patch_reach(cell: float) -> int:
    """Pixels from a patch's centre to its edge: SIFT's histograms reach 2.5 cells."""
    return math.ceil(2.5 * cell)


def fixed_point(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """float32 positions [h, w] as remap's fixed-point maps, which every OpenCV reads alike."""
    return cv2.convertMaps(x, y, cv2.CV_16SC2)


def describe(
    frames: Sequence[Frame], sites: np.ndarray, mirrored: Sequence[bool], cell: float
) -> np.ndarray:
    """float32 [n, k * 128]: the descriptors of k patches of a hand in each of n frames.

    `sites` is complex64 [n, k + 2] in buffer pixels: the k centres, then the steps of one patch
    pixel across and down. A mirrored hand's are the complex conjugates of those in its buffer.
    """
    hands, count = len(sites), sites.shape[1] - 2
    side, keypoints = _atlas_layout(cell, count, hands)
    atlas = np.empty((hands, side, count * side), np.uint8)
    for i, frame in enumerate(frames):
        level = level_for(abs(sites.item(i, count)) / FINEST_STEP)
        own = (sites[i].conj() if mirrored[i] else sites[i]).view(np.float32).reshape(-1, 2)
        shares, offset = _sites_to_pixels(side, count, level)
        places = own.T.dot(shares).reshape(2 * side, -1)
        places += offset
        whole, fraction = fixed_point(places[:side], places[side:])
        cv2.remap(frame.grey(level), whole, fraction, _LINEAR, atlas[i], _REPEAT)
    return _SIFT.compute(atlas.reshape(hands * side, -1), keypoints)[1].reshape(hands, -1)


@lru_cache(maxsize=128)
def _atlas_layout(cell: float, count: int, hands: int) -> tuple[int, list[cv2.KeyPoint]]:
    """A patch's side in pixels, and a keypoint for each: `count` across and `hands` down."""
    reach = patch_reach(cell)
    side = 2 * reach + 1
    keypoints = [
        cv2.KeyPoint(reach + column * side, reach + row * side, cell / 1.5, 0)
        for row in range(hands)
        for column in range(count)
    ]
    return side, keypoints


@lru_cache(maxsize=64)
def _sites_to_pixels(side: int, count: int, level: int) -> tuple[np.ndarray, np.ndarray]:
    """float32 [count + 2, pixels] and []: `sites @ shares + offset` places a row of patches.

    Each atlas pixel lies at its patch's centre plus whole steps across and down, so one product
    places them all. The result is in pixels of the pyramid level `level`.
    """
    down, patch, across = np.indices((side, count, side)).reshape(3, -1)
    shares = np.vstack((patch == np.arange(count)[:, None], across - side // 2, down - side // 2))
    return (shares / 2**level).astype(np.float32), np.array(0.5 ** (level + 1) - 0.5, np.float32)
