"""Lowers `locate.screen`: turns a search pass's hits into starts, one at a time."""

from typing import NamedTuple

import numpy as np

from palm_compiler.standalone.cascade import Pose
from palm_compiler.standalone.engine import Engine
from palm_compiler.standalone.plan import SearchPass
from palm_compiler.standalone.points import lengths
from palm_compiler.standalone.search import NEVER, Hits
from palm_compiler.standalone.tensors import Tensor, op
from palm_runtime.locate.pose import TYPICAL_RADIUS


class Start(NamedTuple):
    """A guess at a hand: its `pose`, `sign` and `shape` [2, points], and the screen's margin."""

    pose: Pose
    sign: Tensor
    shape: Tensor
    margin: Tensor


class Screen:
    """The screen's view of n hits. `margins` is float32 [n]; `mean` is the mean shape."""

    def __init__(
        self, search_pass: SearchPass, hits: Hits, engine: Engine, mean: np.ndarray
    ) -> None:
        self._spec, self._hits, self._mean = search_pass.spec, hits, mean
        output = search_pass.run(engine, "screen", hits.features)
        margins, self._moves = output.split(1, mean.size, axis=1)
        self.margins = op.where(hits.real, margins.reshape(-1), NEVER)

    def take(self, margins: Tensor, best: Tensor) -> tuple[Start, Tensor]:
        """The start of the hit `best`, int64 [1], and `margins` less the hits that are the same."""
        hits = self._hits
        axis, origin = hits.axes.take(best, 1), hits.origins.take(best, 1)
        sign = hits.signs.take(best)
        pose = Pose.of(axis, origin, sign)
        shape = pose.moved(pose.to_picture(self._mean), self._moves.take(best))
        distances = lengths(hits.origins - origin) + lengths(hits.axes - axis) * TYPICAL_RADIUS
        # A hit is at no distance from itself, so it goes even if `same_start` is 0.
        near = distances <= lengths(hits.axes) * self._spec.same_start
        others = op.where(near & hits.signs.equals(sign), NEVER, margins)
        return Start(pose, sign, shape, margins.take(best)), others
