"""Watches a scene without a hand, to say when and where it is worth searching."""

from enum import Enum

import cv2
import numpy as np

from palm_runtime.bundle.stream_spec import StreamSpec
from palm_runtime.images.frame import Frame
from palm_runtime.stream.region import Region

THUMBNAIL = (40, 30)
_BLOCKS, _BLOCK = (3, 4), 10  # changes are placed on a coarse grid, so that regions recur


class Search(Enum):
    """How much of the search a frame gets."""

    NOTHING = 0
    SOME = 1  # the search passes of `Scene.turn`, near `Scene.region`
    ALL = 2


class Scene:
    """Searches for a few frames after each change, and otherwise only once in a long while.

    Each pixel is compared with its value at its last change, so slow changes add up.
    """

    def __init__(self, spec: StreamSpec) -> None:
        self._spec, self._frames = spec, 0
        self._thumbnail: np.ndarray | None = None
        self._awake_until, self._blocks_awake_until = 0, np.zeros(_BLOCKS, int)
        self.turn = 0
        self.region: Region | None = None  # None is the whole frame

    def hand_left(self) -> None:
        """The next frame is searched in full, and counts as a change."""
        self._thumbnail = None
        self._wake(np.ones(_BLOCKS, bool))

    def watch(self, frame: Frame) -> Search:
        """What the next frame without a followed hand needs."""
        spec, before, now = self._spec, self._thumbnail, frame.thumbnail(THUMBNAIL)
        if before is None:
            self._thumbnail = now
            return Search.ALL
        self._frames += 1
        if cv2.norm(before, now, cv2.NORM_INF) > spec.scene_change:
            difference = cv2.absdiff(before, now)
            if cv2.mean(difference)[0] > spec.abrupt_change:
                self._thumbnail = now
                self._wake(np.ones(_BLOCKS, bool))
                return Search.ALL
            changed = _changed(difference, spec)
            if np.count_nonzero(changed) >= spec.changed_pixels:
                np.copyto(before, now, where=changed)
                self._wake(changed.reshape(_BLOCKS[0], _BLOCK, -1, _BLOCK).max(axis=(1, 3)))
        sweep = self._frames % spec.sweep_every == 0
        if self._frames >= self._awake_until and not sweep:
            return Search.NOTHING
        self.turn = (self.turn + 1) % spec.search_turns
        self.region = None if sweep else self._awake_region(frame)
        return Search.SOME

    def _wake(self, blocks: np.ndarray) -> None:
        self._awake_until = self._frames + self._spec.awake_frames
        self._blocks_awake_until[blocks] = self._awake_until

    def _awake_region(self, frame: Frame) -> Region | None:
        """The box round the blocks that changed lately, unless that is much of the frame."""
        awake = self._blocks_awake_until > self._frames
        left, top, columns, rows = cv2.boundingRect(awake.astype(np.uint8))
        if 3 * columns * rows > self._blocks_awake_until.size:
            return None
        width, height = frame.buffer_size[0] / _BLOCKS[1], frame.buffer_size[1] / _BLOCKS[0]
        return Region(left * width, top * height, (left + columns) * width, (top + rows) * height)


def _changed(difference: np.ndarray, spec: StreamSpec) -> np.ndarray:
    """Sensor noise and flicker move all pixels alike; a hand moves some far more than the rest."""
    noise = np.sort(difference, axis=None, kind="stable").item(difference.size // 2) + 0.5
    return difference > min(max(spec.noise_factor * noise, spec.scene_change), spec.certain_change)
