"""The one result type, and its wording for people."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal

import numpy as np


class Problem(StrEnum):
    """Why a picture is not fit for a matcher, most urgent first."""

    NO_HAND = "no_hand"
    BACK_OF_HAND = "back_of_hand"
    FINGERS_TOGETHER = "fingers_together"
    CUT_OFF = "cut_off"
    TOO_FAR = "too_far"
    TOO_CLOSE = "too_close"
    TOO_DARK = "too_dark"
    TOO_BRIGHT = "too_bright"
    TILTED = "tilted"
    COVERED = "covered"
    BLURRED = "blurred"
    UNVERIFIED = "unverified"

    @property
    def hint(self) -> str:
        """One line to show to the person in front of the camera."""
        return _HINTS[self]


_HINTS = {
    Problem.NO_HAND: "Show your open hand to the camera.",
    Problem.BACK_OF_HAND: "Turn your palm towards the camera.",
    Problem.FINGERS_TOGETHER: "Spread your fingers.",
    Problem.CUT_OFF: "Move your palm to the middle of the picture.",
    Problem.TOO_FAR: "Bring your hand closer.",
    Problem.TOO_CLOSE: "Move your hand further away.",
    Problem.TOO_DARK: "Find more light.",
    Problem.TOO_BRIGHT: "Move out of the direct light.",
    Problem.TILTED: "Face your palm straight at the camera.",
    Problem.COVERED: "Show your bare palm, in even light.",
    Problem.BLURRED: "Hold still, and let the camera focus.",
    Problem.UNVERIFIED: "Hold your hand flat and open, before a plainer background.",
}


@dataclass(frozen=True, eq=False)
class Palm:
    """What one picture shows. If no hand was found, the arrays and `side` are None.

    Coordinates are (x, y) pixels of the upright picture at full size, centres at whole numbers.
    """

    problems: tuple[Problem, ...]
    score: float = 0.0
    valleys: np.ndarray | None = None  # float32 [4, 2]: A (thumb-index) to D (ring-little)
    roi: np.ndarray | None = None  # uint8 [size, size], or [size, size, 3] as BGR; fingers up
    roi_corners: np.ndarray | None = None  # float32 [4, 2], clockwise from the ROI's top left
    side: Literal["left", "right"] | None = None
    mask: np.ndarray | None = None  # uint8 [height, width], 0 or 255
    quality: float = 0.0  # 0 to 1: how well the ROI should match a clean one of this palm
    ignored: tuple[Problem, ...] = ()  # problems that the finder was told to ignore
    hand_id: int | None = None  # in a stream, the same for as long as one hand is followed

    @property
    def found(self) -> bool:
        """An open hand was located."""
        return self.valleys is not None

    @property
    def usable(self) -> bool:
        """Found, with no problem: fit to hand to a matcher."""
        return self.found and not self.problems

    def to_dict(self) -> dict[str, Any]:
        """Everything but the ROI and the mask, ready for `json.dumps`."""
        return {
            "found": self.found,
            "usable": self.usable,
            "problems": [problem.value for problem in self.problems],
            "ignored": [problem.value for problem in self.ignored],
            "side": self.side,
            "score": round(float(self.score), 4),
            "quality": round(float(self.quality), 4),
            "valleys": _listed(self.valleys),
            "roi_corners": _listed(self.roi_corners),
            "hand_id": self.hand_id,
        }


def _listed(points: np.ndarray | None) -> list[list[float]] | None:
    """Points [n, 2] as lists, rounded to a hundredth of a pixel."""
    return None if points is None else points.astype(float).round(2).tolist()


def summary(palm: Palm) -> str:
    """Such as "left palm, usable" or "right hand, too_far, too_dark"."""
    if palm.usable:
        return f"{palm.side} palm, usable"
    return ", ".join([f"{palm.side} hand"] * palm.found + list(palm.problems))


def urgent(palm: Palm) -> Problem:
    """The problem to mend first, of a result that has some. With no hand, bad light comes first."""
    return palm.problems[0 if palm.found else -1]


def advice(palm: Palm) -> str:
    """The hint for a result that has problems."""
    return urgent(palm).hint
