"""Video made by moving a labelled picture in front of a noisy camera."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from palm_compiler.data.metrics import hand_axis
from palm_compiler.data.photo import Hand
from palm_compiler.evaluation.views import Scene, warp
from palm_compiler.geometry import similarity
from palm_runtime.locate.pose import looks_mirrored

# Sway at speed 1, in hand lengths, radians and log scale, and the frames that each sway takes.
SHIFT, TURN, ZOOM = 0.1, 0.3, 0.12
PERIODS = (30, 60)


def clip(
    image: np.ndarray,
    hand: Hand,
    frames: int,
    size: tuple[int, int] = (640, 480),
    speed: float = 1.0,
    noise: float = 3.0,
    seed: int = 0,
) -> Iterator[Scene]:
    """Frames of `size` with their labels. The hand sways about the middle; speed 0 holds it still.

    The picture's short side fills the frame's, or less if the hand would not fit.
    """
    rng = np.random.default_rng(seed)
    length, bare = abs(hand_axis(hand)), replace(hand, outline=None)
    scale = min(size) / max(min(image.shape[:2]), 1.1 * length)
    pivot, middle = hand.points[:4].mean(), complex(*size) / 2
    phases, rates = rng.uniform(0, 2 * np.pi, 4), 2 * np.pi * speed / rng.uniform(*PERIODS, 4)
    for index in range(frames):
        x, y, turn, zoom = np.sin(phases + rates * index)
        axis = scale * np.exp(ZOOM * zoom + 1j * TURN * turn)
        origin = middle + SHIFT * scale * length * complex(x, y) - axis * pivot
        picture, moved = warp(image, bare, similarity(axis, origin), size)
        yield noisy(picture, noise, rng), moved


def laid_over(image: np.ndarray, hand: Hand, other: Hand, size: tuple[int, int]) -> Scene:
    """A frame of `size` in which the hand's valleys lie on `other`'s. It is mirrored if need be."""
    own, wanted = hand.points[:4], other.points[:4]
    flip = looks_mirrored(own.tolist()) != looks_mirrored(wanted.tolist())
    axis, origin = np.polyfit(own.conj() if flip else own, wanted, 1)
    matrix = similarity(axis, origin) @ np.diag([1, -1 if flip else 1, 1])
    return warp(image, replace(hand, outline=None), matrix, size)


def noisy(image: np.ndarray, sigma: float, rng: np.random.Generator) -> np.ndarray:
    """BGR with Gaussian sensor noise, the same in each channel so that grey keeps all of it."""
    noise = rng.standard_normal(image.shape[:2], np.float32) * sigma
    return cv2.add(image, cv2.merge([noise] * 3), dtype=cv2.CV_8U)
