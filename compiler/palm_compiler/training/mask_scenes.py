"""Training pictures for the mask: labelled hands under other light, before other backgrounds.

Unlike the cascade's scenes, these keep every pixel of the hand's edge: it is resampled once, and
nothing of the old background stays on it.
"""

from typing import NamedTuple

import cv2
import numpy as np

from palm_compiler.data.metrics import hand_axis
from palm_compiler.data.photo import Photo
from palm_compiler.geometry import apply, resized
from palm_compiler.training import augment

# A scene holds the hand at no more than this length in px, with this many lengths around it.
HAND_LENGTH, SURROUND = 240, 0.2
# The chance of each change. A small hand gets a new background less often, as its mask is rough.
SWAP_LARGE, SWAP_SMALL, CAMOUFLAGE, SHADOW, CUT = 0.65, 0.25, 0.4, 0.4, 0.15


class Scene(NamedTuple):
    """BGR uint8, the hand's mask, and its complex points [25] and length in px."""

    image: np.ndarray
    mask: np.ndarray
    points: np.ndarray
    length: float


def cut_out(photo: Photo) -> Scene:
    """The box around a photo's hand, which must have a mask, scaled towards HAND_LENGTH."""
    hand = photo.hand
    mask = hand.mask() if hand else None
    assert hand and mask is not None
    length = abs(hand_axis(hand))
    left, top, width, height = cv2.boundingRect(mask)
    room = round(SURROUND * length) + 1
    x, y = max(left - room, 0), max(top - room, 0)
    box = np.s_[y : top + height + room, x : left + width + room]
    scale = min(HAND_LENGTH / length, 1.5)
    method = cv2.INTER_AREA if scale < 0.5 else cv2.INTER_LINEAR
    image, into = resized(photo.pixels()[box], scale, method)
    mask = resized(mask[box], scale, method)[0]
    return Scene(image, mask, apply(into, hand.points - complex(x, y)), length * scale)


def varied(scene: Scene, clutter: list[np.ndarray], random: np.random.Generator) -> Scene:
    """The scene under other light, at times cropped or with a background made from `clutter`."""
    image, mask, points, length = scene
    if random.random() < (SWAP_LARGE if length > 0.98 * HAND_LENGTH else SWAP_SMALL):
        cover = cv2.GaussianBlur(mask, (0, 0), 0.7) * np.float32(1 / 255)
        ground = _background(scene, clutter, random)
        image = cv2.blendLinear(_without_fringe(image, mask), ground, cover, 1 - cover)
    if random.random() < CUT:
        height, width = mask.shape
        left, top, right, bottom = (random.uniform(0, 0.25, 4) * ((width, height) * 2)).astype(int)
        box = np.s_[top : height - bottom, left : width - right]
        image, mask, points = image[box], mask[box], points - complex(left, top)
    return Scene(augment.photograph(image, random), mask, points, length)


def _background(scene: Scene, clutter: list[np.ndarray], random: np.random.Generator) -> np.ndarray:
    """BGR of the scene's size: clutter, at times tinted like the hand or with its shadow on it."""
    ground = augment.background(clutter, scene.mask.shape[::-1], random)
    if random.random() < CAMOUFLAGE:
        ground = augment.camouflaged(ground, scene.image, scene.mask, random)
    if random.random() < SHADOW:
        ground = augment.shadowed(ground, scene.mask, scene.length, random)
    return ground


def _without_fringe(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """`image` with the hand's inner colours spread over its rim.

    Traces of the old background there would show the SVM where the edge is.
    """
    core = cv2.erode(mask, np.ones((3, 3), np.uint8)) * np.float32(1 / 255)
    spread = cv2.blur(image * core[..., None], (5, 5)) / (cv2.blur(core, (5, 5))[..., None] + 1e-4)
    return np.where(core[..., None] > 0.9, image, spread.astype(np.uint8))
