"""Copies of a labelled picture as a near phone or a vein scanner sees it. Each is a `Change`."""

import cv2
import numpy as np

from palm_compiler.data.photo import Hand
from palm_compiler.evaluation.views import Scene, warp
from palm_compiler.geometry import shift_inside, similarity
from palm_runtime.palm.roi import roi_corners

SIZE = 640, 480
_TINTS = (1.0, 1.0, 1.0), (0.9, 0.8, 1.0), (1.0, 0.7, 0.85)  # BGR: grey, pink and violet


def close_up(image: np.ndarray, hand: Hand | None, seed: int = 0) -> Scene:
    """At any angle, and so near that the ROI's side is 0.6 to 0.8 of the picture's short side.

    The picture shows the three gaps, and as much of the ROI as it can. Its pixels add to `seed`.
    """
    if hand is None or not hand.has_valleys:
        return image, hand
    rng = np.random.default_rng([seed, int(image.sum())])
    corners = roi_corners(hand.points[:4], "valleys", flipped=False)
    side = abs(corners[1] - corners[0])
    gain = rng.uniform(0.6, 0.8) * min(SIZE) / side * np.exp(2j * np.pi * rng.random())
    middle = 0.75 * corners.mean() + 0.25 * hand.points[2] + side * complex(*rng.normal(0, 0.04, 2))
    offset = complex(*SIZE) / 2 - gain * middle
    offset += shift_inside(gain * hand.points[1:4] + offset, SIZE, 0.08 * min(SIZE))
    return warp(image, hand, similarity(gain, offset), SIZE)


def scanned(image: np.ndarray, hand: Hand | None, seed: int = 0) -> Scene:
    """A close-up on black, of one tint, under a lamp that is brightest in the picture's middle."""
    image, hand = close_up(image, hand, seed)
    mask = hand.mask() if hand else None
    if mask is None:
        return image, hand
    rng = np.random.default_rng([seed, int(image.sum())])
    grey = cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), (0, 0), 2)
    y, x = np.indices(grey.shape) - np.reshape(grey.shape, (2, 1, 1)) / 2
    lamp = rng.uniform(170, 250) * np.exp(-(x * x + y * y) / (2 * rng.uniform(170, 260) ** 2))
    lit = lamp * grey / (cv2.mean(grey, mask)[0] + 1) * cv2.blur(mask, (5, 5)) / 255
    lit += rng.normal(8, 2, grey.shape)
    tinted = lit[..., None] * _TINTS[rng.integers(len(_TINTS))]
    return tinted.clip(0, 255).round().astype(np.uint8), hand
