"""The unit of a golden case: a few named numbers, with how far they may be off."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np

from palm_runtime.engine import Engine
from palm_runtime.schema import Range

SUMMARY_LENGTH = 32
THUMBNAIL = (8, 8)

# What a case computed, by step name, in the order of the pipeline.
Values = dict[str, np.ndarray]


@dataclass(frozen=True)
class Step:
    """Expected `values`, and the largest root mean square difference from them that passes."""

    name: str
    values: tuple[float, ...]
    tolerance: Annotated[float, Range(1e-12, 1e12)]


@dataclass(frozen=True)
class Outcome:
    """How one golden case went. `stage` names the first step that differs, or is None.

    `worst` is that step's difference as a multiple of its tolerance, or else the largest of all.
    """

    case: str
    stage: str | None
    worst: float

    @property
    def passed(self) -> bool:
        return self.stage is None

    def __str__(self) -> str:
        if self.passed:
            return f"{self.case}: within {self.worst:.0%} of the tolerance"
        return (
            f"{self.case}: first differs at {self.stage}, by {self.worst:.3g} times the tolerance"
        )


def compare(case: str, steps: Iterable[Step], found: Mapping[str, np.ndarray]) -> Outcome:
    """Check the values that this device `found` against the expected `steps`."""
    worst = 0.0
    for step in steps:
        share = distance(found.get(step.name, np.array([np.nan])), step.values) / step.tolerance
        if share > 1:
            return Outcome(case, step.name, min(share, 1e30))
        worst = max(worst, share)
    return Outcome(case, None, worst)


def distance(values: np.ndarray, expected: np.ndarray | tuple[float, ...]) -> float:
    """The root mean square difference; infinite if the two cannot be compared."""
    if np.size(values) != np.size(expected) or not np.isfinite(values).all():
        return math.inf
    return math.sqrt(np.square(np.ravel(values).astype(float) - np.ravel(expected)).mean())


class Recorder:
    """An engine that keeps a summary of what goes into and out of each graph's first call."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.steps: Values = {}

    def run(self, name: str, features: np.ndarray) -> np.ndarray:
        output = self.engine.run(name, features)
        if name not in self.steps and features.size:
            self.steps |= {f"{name} features": _summary(features), name: _summary(output)}
        return output


def _summary(tensor: np.ndarray) -> np.ndarray:
    """The mean of each column or channel, or of runs of them if there are many."""
    means = tensor.mean(axis=(0, *range(2, tensor.ndim)), dtype=float)
    return np.array([run.mean() for run in np.array_split(means, min(len(means), SUMMARY_LENGTH))])


def thumbnail(picture: np.ndarray) -> np.ndarray:
    """A picture averaged to 8x8."""
    return cv2.resize(picture, THUMBNAIL, interpolation=cv2.INTER_AREA)
