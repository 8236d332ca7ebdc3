"""What is measured on one picture. Points are complex numbers x + iy in upright pixels."""

from typing import Literal

import numpy as np

from palm_compiler.data.photo import POINTS, Hand
from palm_runtime.locate.pose import looks_mirrored

# A hand is located if its error is under this share of |AD|.
LOCATED = 0.1
# Masks are compared from this far along the palm, since labels end the wrist anywhere.
WRIST_MARGIN = 0.1
# Medians of the default model's training set: hand length over |AD|, and how far the hand's
# axis leans towards the thumb from square to BD.
LENGTH_PER_SPAN = 2.04
LEAN = np.radians(17)

WRIST, MIDDLE_BASE, MIDDLE_TIP = map(POINTS.index, ("wrist", "middle_base", "middle_tip"))


def as_complex(points: np.ndarray) -> np.ndarray:
    """[..., 2] as (x, y) to complex [...]."""
    return points[..., 0] + 1j * points[..., 1]


def valley_errors(found: np.ndarray, label: np.ndarray) -> np.ndarray:
    """[..., 4] distances over the label's |AD|. Only the first four points of each count."""
    return np.abs(found[..., :4] - label[..., :4]) / np.abs(label[..., :1] - label[..., 3:4])


def valley_error(found: np.ndarray, label: np.ndarray) -> float:
    """The error of a photo: the mean over its four valleys."""
    return float(valley_errors(found, label).mean())


def mask_region(hand: Hand, shape: tuple[int, ...]) -> np.ndarray:
    """bool [height, width]: the fingers' side of the wrist; all of it if joints are unlabelled."""
    wrist = hand.points[WRIST]
    axis = hand.points[MIDDLE_BASE] - wrist
    if not np.isfinite(axis):
        return np.ones(shape[:2], bool)
    start = wrist + WRIST_MARGIN * axis
    y, x = np.ogrid[: shape[0], : shape[1]]
    return (x - start.real) * axis.real >= (start.imag - y) * axis.imag


def mask_scores(mask: np.ndarray | None, hand: Hand) -> tuple[float, float]:
    """(accuracy, IoU) against the hand's own mask. None, a miss, counts as an empty mask."""
    label = hand.mask()
    if label is None:
        raise ValueError("the hand has no mask to compare with")
    region = mask_region(hand, label.shape)
    truth = (label > 0) & region
    found = np.zeros_like(truth) if mask is None else (mask > 0) & region
    wrong, union, total = (int(np.count_nonzero(x)) for x in (truth ^ found, truth | found, region))
    return 1 - wrong / max(total, 1), 1 - wrong / max(union, 1)


def hand_axis(hand: Hand) -> complex:
    """The vector from the wrist to the middle fingertip, in pixels.

    Without those joints it is estimated from the valleys; without them too, it is NaN.
    """
    axis = hand.points[MIDDLE_TIP] - hand.points[WRIST]
    if np.isfinite(axis):
        return complex(axis)
    return axis_from_valleys(hand)


def axis_from_valleys(hand: Hand) -> complex:
    """`hand_axis` as valleys A, B and D suggest it."""
    a, b, _, d = hand.points[:4]
    angle = np.angle(d - b) + (np.pi / 2 + LEAN) * (-1 if like_left_palm(hand) else 1)
    return complex(np.exp(1j * angle) * abs(a - d) * LENGTH_PER_SPAN)


def like_left_palm(hand: Hand) -> bool:
    """Whether the valleys lie as a left palm's do, or the back of a right hand's."""
    return not looks_mirrored(hand.points[:4].tolist())


def side_of(hand: Hand) -> Literal["left", "right"] | None:
    """Which hand it is: as labelled, or else from valleys A, B and D and the way it faces."""
    if hand.side or np.isnan(hand.points[[0, 1, 3]]).any():
        return hand.side
    return "left" if like_left_palm(hand) == (hand.facing == "palm") else "right"
