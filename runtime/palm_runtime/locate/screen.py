"""An SVM takes a closer look at the search's hits, and says where each hand's points lie."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from palm_runtime.engine import Engine
from palm_runtime.images.frame import Frame
from palm_runtime.locate.pose import Pose
from palm_runtime.locate.search import Disc, SearchPass


class Start(NamedTuple):
    """A guess at a hand: its pose, the screen's margin, and the `move`, complex64 [points] in the
    hand frame, that takes the mean shape to the proposed one.
    """

    pose: Pose
    margin: float
    move: np.ndarray


class Screened:
    """The hits of one search pass that the screen passes, outside the discs that are `taken`."""

    def __init__(
        self, search_pass: SearchPass, frame: Frame, engine: Engine, taken: Sequence[Disc] = ()
    ) -> None:
        self._pass = search_pass
        self._templates, self._windows, features = search_pass.hits(frame, engine, taken)
        self._passed: list[int] = []  # best first
        if len(features):
            self._output = engine.run("screen" + search_pass.suffix, features)
            margins = self._output[:, 0]
            passed = (margins > search_pass.threshold).nonzero()[0].tolist()
            self._passed = sorted(passed, key=margins.tolist().__getitem__, reverse=True)

    def starts(self, most: int | None = None) -> list[Start]:
        """The distinct starts, best first: the search's `candidates`, or only the `most` best."""
        spec, starts = self._pass.spec, list[Start]()
        for hit in self._passed:
            pose = self._pass.pose(self._templates.item(hit), self._windows.item(hit))
            axis, origin, mirrored = pose
            near = spec.same_start * abs(axis)
            for other, _, _ in starts:
                if other.mirrored == mirrored and other.distance(axis, origin) < near:
                    break
            else:
                output = self._output[hit]
                starts.append(Start(pose, output.item(0), output[1:].view(np.complex64)))
                if len(starts) in (most, spec.candidates):
                    break
        return starts

    def all_within(self, centre: complex, radius: float) -> bool:
        """Whether every start lies in this disc. Listing them takes far longer."""
        middles = self._pass.windows.middles.take(self._windows).tolist()
        return all(abs(middles[hit] - centre) <= radius for hit in self._passed)
