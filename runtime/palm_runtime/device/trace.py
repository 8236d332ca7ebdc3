"""Golden traces: each step of the pipeline on a drawn hand, from a stored start.

The start is stored so that no near tie between two hits can change what follows. A trace thus has
tight tolerances, and names the step where a port first goes wrong.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from palm_runtime.bundle.spec import ModelSpec
from palm_runtime.describer import Describer
from palm_runtime.device.steps import Recorder, Step, Values, thumbnail
from palm_runtime.engine import Engine
from palm_runtime.images.frame import Frame
from palm_runtime.locate.cascade import one_hand
from palm_runtime.locate.locator import Locator
from palm_runtime.mask.guided import hand_mask
from palm_runtime.mask.segmenter import segment
from palm_runtime.palm.roi import RoiPlacer, cut_roi
from palm_runtime.schema import Range
from palm_runtime.stream.follower import Follower

Pixel = Annotated[float, Range(-4096, 4096)]


@dataclass(frozen=True)
class Case:
    """`start` is (x, y) of each of the cascade's points in `picture`, a member of the bundle."""

    picture: str
    start: tuple[tuple[Pixel, Pixel], ...]
    mirrored: bool
    steps: Annotated[tuple[Step, ...], Range(1, 256)]

    @property
    def shape(self) -> np.ndarray:
        """`start` as complex [points]."""
        return np.array(self.start).view(complex).ravel()


def trace(
    spec: ModelSpec, engine: Engine, frame: Frame, start: np.ndarray, mirrored: bool
) -> Values:
    """A few numbers from each step, in order. `start` is a shape, complex [points] in pixels."""
    steps = {"colour": frame.colour((4, 4))}
    searching = Recorder(engine)
    found = Locator(spec, searching).find(frame)
    steps |= {n: each for n, each in searching.steps.items() if n.startswith(("search", "screen"))}

    recorder = Recorder(engine)
    recorder.steps = steps
    locator = Locator(spec, recorder)
    fit = locator.refine(frame, start, mirrored)
    if spec.judge:
        first = fit._replace(shape=start.astype(np.complex64))
        hands = one_hand(frame, first.shape, mirrored)
        for stage, name in enumerate(spec.judge.gate_names[: len(spec.cascade.stages)]):
            recorder.run(name, locator.cascade.features(hands, stage)[0])
        for name in ["back"] * spec.judge.back + ["together"] * spec.judge.together:
            recorder.run(name, fit.features)
        follower = Follower(locator.cascade, recorder, spec.stream)
        nudged = first._replace(shape=first.shape + 1)
        follower.follow(frame, nudged, follower.appearance(frame, first))
        # The patches of the shape turned half round are nothing like this hand's.
        turned = 2 * first.shape.mean() - first.shape
        stranger = follower.appearance(frame, first._replace(shape=turned))
        steps["follow refuses"] = np.array(follower.follow(frame, first, stranger) is None)
    span = abs(start[0] - start[3]) or 1
    steps["valleys"] = ((fit.shape - start)[:4] / span).view(float)
    if found and spec.judge:
        steps["find"] = ((found.shape - start)[:4] / span).view(float)
    corners = RoiPlacer(spec.roi, spec.cascade).corners(start, "default")
    steps["roi"] = thumbnail(cut_roi(frame, corners, 32))
    # With the start as its shape, the cascade's scatter does not reach the ROI or its judges.
    describer, placed = Describer(spec, recorder), fit._replace(shape=start.astype(np.complex64))
    steps["quality"] = np.array(describer.describe(frame, placed).quality)
    # A real margin scatters so much that a wrong formula could hide in it.
    steps["score"] = np.array(describer.describe(frame, placed._replace(margin=2.0)).score)
    if spec.mask:
        steps["mask picture"] = thumbnail(hand_mask(frame, fit.shape, spec.mask, recorder))
    if spec.segmenter:
        steps["segmenter picture"] = thumbnail(segment(frame, spec.segmenter, recorder))
    return steps
