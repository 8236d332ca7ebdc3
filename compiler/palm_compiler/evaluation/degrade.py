"""Harder copies of a labelled picture. Each function is a `Change` for `scoring.score`."""

import cv2
import numpy as np

from palm_compiler.data.metrics import hand_axis
from palm_compiler.data.photo import POINTS, Hand
from palm_compiler.evaluation.views import Scene, turn_matrix, warp, warp_whole
from palm_compiler.geometry import similarity

_FINGER = 0.42  # from the middle finger's web to its tip, in hand lengths


def grey(image: np.ndarray, hand: Hand | None) -> Scene:
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR), hand


def exposed(image: np.ndarray, hand: Hand | None, gain: float = 0.25) -> Scene:
    """Pixel values times `gain`. A quarter of the values is about a twentieth of the light."""
    return cv2.convertScaleAbs(image, alpha=gain), hand


def blurred(image: np.ndarray, hand: Hand | None, sigma: float = 0.01) -> Scene:
    """Out of focus. `sigma` is a share of the hand's length, or else of the short side."""
    length = abs(hand_axis(hand)) if hand and _has_axis(hand) else min(image.shape[:2])
    return cv2.GaussianBlur(image, (0, 0), sigma * length), hand


def fingertips_cut(image: np.ndarray, hand: Hand | None, lost: float = 0.5) -> Scene:
    """Stand the hand upright and crop away the share `lost` of its middle finger."""
    if hand is None or not _has_axis(hand):
        return image, hand
    degrees = -float(np.angle(1j * hand_axis(hand), deg=True))
    image, hand = warp_whole(image, hand, turn_matrix(degrees))
    assert hand is not None
    web, tip = hand.points[1:3].mean(), hand.points[POINTS.index("middle_tip")]
    finger = _FINGER * hand_axis(hand)  # for labels that have only one of its ends
    web, tip = tip - finger if np.isnan(web) else web, web + finger if np.isnan(tip) else tip
    top = max(round((tip + lost * (web - tip)).imag), 0)
    return warp(image, hand, similarity(1, -1j * top), (image.shape[1], image.shape[0] - top))


def tilted(image: np.ndarray, hand: Hand | None, degrees: float = 30) -> Scene:
    """The picture as a card, leant about an axis through its centre that its pixels seed.

    The camera is as far away as the card's long side is long: a 53 degree field of view.
    """
    height, width = image.shape[:2]
    axis = turn_matrix(np.random.default_rng(int(image.sum())).uniform(0, 360))
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    lean = np.array([[1, 0, 0], [0, cos, 0], [0, sin / max(width, height), 1]])
    centre = similarity(1, -complex(width, height) / 2)
    return warp_whole(image, hand, axis.T @ lean @ axis @ centre)


def on_plain(image: np.ndarray, hand: Hand | None, colour: tuple | None = (255, 255, 255)) -> Scene:
    """The hand cut out by its mask and laid on one BGR colour; on its own mean colour if None."""
    mask = hand.mask() if hand else None
    if mask is None:
        return image, hand
    background = np.full_like(image, colour or cv2.mean(image, mask)[:3])
    weight = cv2.blur(mask, (3, 3)).astype(np.float32) / 255
    return cv2.blendLinear(image, background, weight, 1 - weight), hand


def _has_axis(hand: Hand) -> bool:
    return bool(np.isfinite(hand_axis(hand)))
