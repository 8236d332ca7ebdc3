"""Watches a scene without a hand, to say when it is worth searching."""

from enum import Enum

import cv2
import numpy as np

from palm_runtime.bundle.stream_spec import StreamSpec
from palm_runtime.images.frame import Frame

THUMBNAIL = (40, 30)


class Search(Enum):
    """How much of the search a frame gets."""

    NOTHING = 0
    SOME = 1  # this frame's turn of the search passes
    ALL = 2


class Scene:
    """Searches for a few frames after each change, and otherwise only once in a long while.

    Frames are compared with the last one that showed a change, so slow changes add up.
    """

    def __init__(self, spec: StreamSpec) -> None:
        self._spec = spec
        self._thumbnail: np.ndarray | None = None
        self._still_frames, self._turn = spec.awake_frames, 0

    def hand_left(self) -> None:
        """The next frame is searched in full, and counts as a change."""
        self._thumbnail, self._still_frames = None, 0

    def next_turn(self) -> int:
        """The first of the search passes that are this frame's, for `Search.SOME`."""
        self._turn = (self._turn + 1) % self._spec.search_turns
        return self._turn

    def watch(self, frame: Frame) -> Search:
        """What the next frame without a followed hand needs."""
        spec, before, now = self._spec, self._thumbnail, frame.thumbnail(THUMBNAIL)
        if before is None:
            self._thumbnail = now
            return Search.ALL
        if cv2.norm(before, now, cv2.NORM_INF) > spec.scene_change:
            search = _search_for(cv2.absdiff(before, now), spec)
            if search is not Search.NOTHING:
                self._thumbnail, self._still_frames = now, 0
                return search
        self._still_frames += 1
        due = self._still_frames < spec.awake_frames or not self._still_frames % spec.sweep_every
        return Search.SOME if due else Search.NOTHING


def _search_for(difference: np.ndarray, spec: StreamSpec) -> Search:
    """Sensor noise and flicker move all pixels alike; a hand moves some far more than the rest."""
    if cv2.mean(difference)[0] > spec.abrupt_change:
        return Search.ALL
    ranked = np.sort(difference, axis=None, kind="stable")
    noise = ranked.item(len(ranked) // 2) + 0.5
    changed = ranked.item(-spec.changed_pixels) > max(spec.scene_change, spec.noise_factor * noise)
    return Search.SOME if changed else Search.NOTHING
