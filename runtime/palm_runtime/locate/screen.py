"""An SVM takes a closer look at the search's hits, and says where each hand's points lie."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from palm_runtime.engine import Engine
from palm_runtime.images.frame import Frame
from palm_runtime.locate.pose import Pose
from palm_runtime.locate.search import Disc, SearchPass


class Start(NamedTuple):
    """A guess at a hand: its pose, and the `move`, complex64 [points] in the hand frame, that takes
    the mean shape to the proposed one.
    """

    pose: Pose
    move: np.ndarray


def propose(
    search_pass: SearchPass, frame: Frame, engine: Engine, taken: Sequence[Disc] = ()
) -> list[Start]:
    """The distinct starts of one search pass, best first, outside the discs that are `taken`."""
    templates, windows, features = search_pass.hits(frame, engine, taken)
    if not len(features):
        return []
    spec, output = search_pass.spec, engine.run("screen" + search_pass.suffix, features)
    margins, threshold = output[:, 0].tolist(), search_pass.threshold
    passed = [hit for hit, margin in enumerate(margins) if margin > threshold]
    starts: list[Start] = []
    for hit in sorted(passed, key=margins.__getitem__, reverse=True):
        if len(starts) == spec.candidates:
            break
        pose = axis, origin, mirrored = search_pass.pose(templates.item(hit), windows.item(hit))
        near = spec.same_start * abs(axis)
        for other, _ in starts:
            if other.mirrored == mirrored and other.distance(axis, origin) < near:
                break
        else:
            starts.append(Start(pose, output[hit, 1:].view(np.complex64)))
    return starts
