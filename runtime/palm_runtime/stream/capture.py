"""Picks the sharpest steady, usable frame of a stream."""

from typing import NamedTuple

import cv2
import numpy as np

from palm_runtime.images.reading import Image
from palm_runtime.result import Palm, Problem, advice
from palm_runtime.stream.tracker import Tracker

STEADY_FRAMES = 8
# The ROI's largest move from one frame to the next, over its side: steady, and still one hand.
STEADY_STEP, JUMP = 0.03, 0.75
_RANKED_SIZE = (64, 64)


class _Candidate(NamedTuple):
    sharpness: float
    palm: Palm | None


_NOTHING = _Candidate(-1.0, None)


class Capture:
    """Feed it frames until `update` returns a palm; meanwhile show `hint` to the person.

    `latest` is the last frame's result. `best` is the sharpest capture since `reset`, of any hand.
    """

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self.reset()

    def reset(self) -> None:
        """Forget every frame so far."""
        self._tracker.reset()
        self.latest = Palm((Problem.NO_HAND,))
        self._steady_frames = 0
        self._of_this_hand = self._of_any_hand = _NOTHING

    @property
    def best(self) -> Palm | None:
        return self._of_any_hand.palm

    @property
    def hint(self) -> str:
        """One line for the person in front of the camera."""
        if self.latest.problems:
            return advice(self.latest)
        return "Hold still." if self._steady_frames < STEADY_FRAMES else "Captured."

    def update(self, image: Image, mask: bool = False) -> Palm | None:
        """None until the hand in view has given enough steady, usable frames; then its sharpest.

        A hand that leaves takes its frames with it, so the next person never gets them.
        """
        before, self.latest = self.latest, self._tracker.update(image, mask)
        step = _step(before, self.latest)
        if step > JUMP:
            self._steady_frames, self._of_this_hand = 0, _NOTHING
        elif step < STEADY_STEP and self.latest.usable and self.latest.roi is not None:
            self._steady_frames += 1
            sharpness = _sharpness(self.latest.roi)
            if sharpness > self._of_this_hand.sharpness:
                self._of_this_hand = _Candidate(sharpness, self.latest)
        if self._steady_frames < STEADY_FRAMES:
            return None
        if self._of_this_hand.sharpness > self._of_any_hand.sharpness:
            self._of_any_hand = self._of_this_hand
        return self._of_this_hand.palm


def _step(before: Palm, now: Palm) -> float:
    if before.roi_corners is None or now.roi_corners is None or before.side != now.side:
        return np.inf
    side = np.hypot(*(now.roi_corners[1] - now.roi_corners[0]))
    return float(np.hypot(*(now.roi_corners - before.roi_corners).T).max() / side)


def _sharpness(roi: np.ndarray) -> float:
    """Frames of one stream share their noise, so plain contrast of fine lines ranks them."""
    small = cv2.resize(roi, _RANKED_SIZE, interpolation=cv2.INTER_AREA)
    return cv2.norm(cv2.Laplacian(small, cv2.CV_16S)) / (cv2.mean(small)[0] + 1)
