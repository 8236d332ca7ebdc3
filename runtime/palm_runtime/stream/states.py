"""The states of a capture, and the rule that picks one."""

from enum import StrEnum
from typing import NamedTuple

from palm_runtime.result import Problem


class CaptureState(StrEnum):
    """Where a capture stands after a frame."""

    WAITING = "waiting"  # no hand is in view
    ADJUSTING = "adjusting"  # the hand has a problem
    WRONG_SIDE = "wrong_side"
    HOLDING = "holding"  # steady frames are being counted
    CAPTURED = "captured"  # a new capture: on one frame for each hand
    DONE = "done"  # the captured hand is still in view

    @property
    def hint(self) -> str:
        """One line to show to the person in front of the camera."""
        return _HINTS[self]


_HINTS = {
    CaptureState.WAITING: Problem.NO_HAND.hint,
    CaptureState.ADJUSTING: "Hold your open palm towards the camera.",
    CaptureState.WRONG_SIDE: "Show your other hand.",
    CaptureState.HOLDING: "Hold still.",
    CaptureState.CAPTURED: "Captured.",
    CaptureState.DONE: "Captured.",
}
HANDING_OVER = CaptureState.CAPTURED, CaptureState.DONE


class Facts(NamedTuple):
    """What a capture knows after a frame with a hand."""

    suitable: bool  # the palm is usable, and on the wanted side
    usable: bool
    too_far: bool
    had_enough: bool  # steady frames, before this one
    enough: bool
    half: bool  # of the steady frames have been counted
    settled: bool  # the hand is at rest
    settling: bool  # it is nearly so
    alike: bool  # a frame is kept, and its palm looks like this one
    better: bool  # this frame's quality is higher than that one's


def decide(facts: Facts) -> tuple[CaptureState, bool]:
    """The state, and whether to have the next frame judged, which takes three times as long.

    The tracker judges every frame that looks different. Only a judged frame is kept, so a capture
    asks for more when it has none to keep or a better one may be had, and for a refused hand at
    rest, whose refusal may have been a narrow one.
    """
    if facts.alike and facts.enough:
        state = CaptureState.DONE if facts.had_enough else CaptureState.CAPTURED
    elif facts.usable:
        state = CaptureState.HOLDING if facts.suitable else CaptureState.WRONG_SIDE
    else:
        state = CaptureState.ADJUSTING
    if state == CaptureState.ADJUSTING:
        return state, facts.settled and not facts.too_far
    needed = facts.better if facts.alike else facts.half
    return state, facts.settling and facts.suitable and needed
