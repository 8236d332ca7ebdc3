"""Waits for a steady, usable palm, and hands over its best frame."""

from typing import Annotated, Literal

import numpy as np

from palm_runtime.images.reading import Image
from palm_runtime.result import Palm, Problem, urgent
from palm_runtime.schema import Range, parse
from palm_runtime.stream.states import HANDING_OVER, CaptureState, Facts, decide
from palm_runtime.stream.tracker import Tracker

Side = Literal["left", "right"]
SteadyFrames = Annotated[int, Range(1, 10_000)]


class Capture:
    """Feed it frames until `update` returns a palm; meanwhile show `hint` to the person.

    It needs `steady_frames` frames that are steady and usable (None: as the bundle says), and of
    the hand on that `side`, if one is given. After each frame, `state` says where it stands and
    `latest` is that frame's result. `best` is the best capture since `reset`, of any hand.
    """

    def __init__(
        self, tracker: Tracker, steady_frames: int | None = None, side: Side | None = None
    ) -> None:
        self._tracker, self._spec = tracker, tracker.spec
        wanted: int | None = parse(SteadyFrames | None, steady_frames, "steady_frames")
        self.steady_frames: int = wanted or self._spec.steady_frames
        self.side: Side | None = parse(Side | None, side, "side")
        self.reset()

    def reset(self) -> None:
        """Forget every frame so far: a hand that is still in view is captured anew."""
        self._tracker.reset()
        self.state = CaptureState.WAITING
        self.latest = Palm((Problem.NO_HAND,))
        self.best: Palm | None = None
        self._hand_id: int | None = None
        self._captured_ids: tuple[int | None, int | None] = (None, None)
        self._count, self._mean_step, self._judge_next = 0, 0.0, False
        self._held: Palm | None = None  # this hand's best frame
        self._on_trial = False  # that frame was not steady, so it stays only if the next one is
        self._held_traits = np.empty(0)

    @property
    def progress(self) -> float:
        """From 0 to 1: the share of the steady frames that the hand in view has given."""
        if self.state in HANDING_OVER:
            return 1.0
        return self._count % self.steady_frames / self.steady_frames if self.latest.found else 0.0

    @property
    def hint_key(self) -> Problem | CaptureState:
        """What `hint` is about, as a key for translating it."""
        if self.state not in (CaptureState.WAITING, CaptureState.ADJUSTING):
            return self.state
        return urgent(self.latest)

    @property
    def hint(self) -> str:
        """One line for the person in front of the camera."""
        return self.hint_key.hint

    def update(self, image: Image, mask: bool = False) -> Palm | None:
        """None until the hand in view has given enough steady, usable frames; then its best.

        The result always looks like the palm in this frame, so it is never an earlier person's.
        """
        before = self.latest
        palm, traits, judged = self._tracker.step(image, mask, self._judge_next)
        self.latest = palm
        if traits is None:
            self.state = CaptureState.WAITING
            return None
        if palm.hand_id != self._hand_id:
            self._hand_id, self._held = palm.hand_id, None
            self._count = self.steady_frames * (palm.hand_id in self._captured_ids)
        steady = self._is_steady(before, palm)
        if self._on_trial and not steady:
            self._held = None
        self._on_trial = False
        had_enough = self._count == self.steady_frames
        suitable = palm.usable and self.side in (None, palm.side)
        alike = self._held is not None and self._held_traits.dot(traits) >= self._spec.same_view
        if judged and suitable:
            better = self._held is not None and palm.quality > self._held.quality
            if (steady and better) or not alike:
                self._held, self._held_traits, alike = palm, traits, True
                self._on_trial = not (steady or had_enough)
        if steady and suitable and not had_enough:
            # The last frame counts only when there is one to hand over.
            self._count = min(self._count + 1, self.steady_frames - (not alike))
        held, settled = self._held if alike else None, self._spec.settled_step
        self.state, self._judge_next = decide(
            Facts(
                suitable=suitable,
                usable=palm.usable,
                too_far=Problem.TOO_FAR in palm.problems,
                had_enough=had_enough,
                enough=self._count == self.steady_frames,
                half=self._count >= self.steady_frames // 2,
                settled=self._mean_step < settled,
                settling=self._mean_step < 2 * settled,
                alike=held is not None,
                better=held is not None and palm.quality > held.quality,
            )
        )
        if held is None or self.state not in HANDING_OVER:
            return None
        if self.state == CaptureState.CAPTURED:  # either of the last two hands may come back
            self._captured_ids = palm.hand_id, self._captured_ids[0]
        if self.best is None or held.quality > self.best.quality:
            self.best = held
        return held

    def _is_steady(self, before: Palm, now: Palm) -> bool:
        """Whether the ROI has hardly moved since the last frame. It also updates the mean step."""
        if before.hand_id != now.hand_id:
            self._mean_step = self._spec.settled_step
            return False
        step = _step(before, now)
        self._mean_step = (self._mean_step + step) / 2
        return step < self._spec.steady_step


def _step(before: Palm, now: Palm) -> float:
    """The longest move of an ROI's corner, over the ROI's side."""
    assert before.roi_corners is not None and now.roi_corners is not None
    side = np.hypot(*(now.roi_corners[1] - now.roi_corners[0]))
    return float(np.hypot(*(now.roi_corners - before.roi_corners).T).max() / side)
