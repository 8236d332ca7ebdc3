"""Measures how far each step of a golden case may differ on another platform.

Platforms differ as if by a little noise in the pixels. How far that moves a step depends on the
model, so each case is run again on noisy frames.
"""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from palm_runtime.device.steps import Step, Values, distance

NOISE, TRIALS = 1.0, 8  # grey levels; noisy runs of each case
# A tolerance is SAFETY times the furthest trial, plus a floor.
SAFETY, FLOOR, RELATIVE_FLOOR = 4, 0.003, 0.01
YES_OR_NO = 0.5
_TILE = 256


def noisy(frame: np.ndarray, seed: int) -> np.ndarray:
    """A BGR frame with noise of NOISE grey levels, the same in each channel."""
    height, width = frame.shape[:2]
    noise = np.tile(_noise(seed), (-(-height // _TILE), -(-width // _TILE), 1))
    return cv2.add(frame, noise[:height, :width], dtype=cv2.CV_8U)


@cache
def _noise(seed: int) -> np.ndarray:
    levels = np.random.default_rng(seed).normal(0, NOISE, (_TILE, _TILE, 1))
    return np.rint(levels).astype(np.int8).repeat(3, axis=2)


def measured_step(
    name: str, values: np.ndarray, trials: Sequence[Values], floor: float | None = None
) -> Step | None:
    """The step for `values`; None if noise alone decides whether it exists, or is yes or no."""
    furthest = max(distance(trial.get(name, np.empty(0)), values) for trial in trials)
    if values.dtype == bool:
        return None if furthest else Step(name, (float(values),), YES_OR_NO)
    if floor is None:
        floor = FLOOR + RELATIVE_FLOOR * distance(values, np.zeros_like(values))
    return rounded_step(name, values, floor + SAFETY * furthest) if furthest < np.inf else None


def rounded_step(name: str, values: np.ndarray, tolerance: float) -> Step:
    """A step with no more digits than the tolerance needs."""
    decimals = 1 - int(np.floor(np.log10(tolerance)))
    rounded = np.ravel(values).astype(float).round(decimals).tolist()
    return Step(name, tuple(rounded), round(tolerance, decimals))
