"""A kernel SVM takes a second look at the search's hits, and says where each hand's points lie."""

import cmath
import math
from typing import Any, NamedTuple

import numpy as np

from palm_runtime.engine import Engine
from palm_runtime.images.frame import Frame
from palm_runtime.locate.search import Pass

_SAME_START = 0.25  # hand lengths


class Pose(NamedTuple):
    """A hand's frame, conjugated if `mirrored`, as in the cascade."""

    axis: complex
    origin: complex
    mirrored: bool

    def distance(self, axis: Any, origin: Any) -> Any:
        """About how far, in pixels, a hand's points lie apart in this frame and another."""
        return abs(origin - self.origin) + 0.35 * abs(axis - self.axis)


class Start(NamedTuple):
    """`move` takes the mean shape to the proposed one: complex64 [points], in the frame `pose`."""

    pose: Pose
    move: np.ndarray


def pose_of(part: Pass, template: int, window: int) -> Pose:
    mirrored, turn = divmod(template, part.spec.rotations)
    axis = cmath.rect(part.windows.lengths.item(window), 2 * math.pi * turn / part.spec.rotations)
    middle = part.windows.middles.item(window)
    return Pose(axis, middle.conjugate() if mirrored else middle, bool(mirrored))


def propose(part: Pass, frame: Frame, engine: Engine) -> list[Start]:
    """The distinct starts of one pass, best first."""
    templates, windows, features = part.hits(frame, engine)
    if not len(features):
        return []
    output = engine.run("screen", features)
    margins = output[:, 0].tolist()
    starts: list[Start] = []
    for hit in sorted(range(len(margins)), key=margins.__getitem__, reverse=True):
        if margins[hit] <= part.threshold or len(starts) == part.spec.candidates:
            break
        pose = axis, origin, mirrored = pose_of(part, templates.item(hit), windows.item(hit))
        near = _SAME_START * abs(axis)
        for other, _ in starts:
            if other.mirrored == mirrored and other.distance(axis, origin) < near:
                break
        else:
            starts.append(Start(pose, output[hit, 1:].view(np.complex64)))
    return starts
