"""Lowers the tracker's three ways to a new fit: from the last shape, by turns, and in full.

All three are one `Locator.find`, so that the search's and the cascade's operators stand once.
"""

import numpy as np

from palm_compiler.standalone.frame import Frame
from palm_compiler.standalone.locator import Fit, Locator
from palm_compiler.standalone.starts import Starts
from palm_compiler.standalone.stream_scene import SOME
from palm_compiler.standalone.tensors import Tensor, choose, growing, op
from palm_runtime.bundle.stream_spec import StreamSpec

REFIT = np.array([-1], np.float32)


class StreamLocator(Locator):
    """Its `find` does one `task`, a float32 [1].

    REFIT runs the stages from the shape of `last`, and again from the mean shape if that fails.
    SOME runs the search passes of `turn`, a float32 [1], and ALL runs every one.
    """

    def __init__(
        self, locator: Locator, task: Tensor, last: Fit, turn: Tensor, spec: StreamSpec
    ) -> None:
        super().__init__(locator.spec, locator.engine, locator.min_hand)
        self._task, self._last, self._turn, self._stream = task, last, turn, spec
        self.searches = task >= SOME

    def passes(self, frame: Frame) -> Tensor:
        return op.where(self.searches, super().passes(frame), [1])

    def starts(self, frame: Frame, index: Tensor) -> Starts:
        in_turn = (index % self._stream.search_turns).equals(self._turn.to(int))
        search = super().starts

        def unsearched() -> list[Tensor]:
            table = self._remembered(frame).table
            return [growing(op.compress(table, ~self.searches, axis=1), 2)]

        wanted = self._task + in_turn.float() > SOME
        return Starts(*choose(wanted, lambda: [search(frame, index).table], unsearched))

    def needs_retry(self, fit: Fit) -> Tensor:
        return (self.searches & super().needs_retry(fit)) | ~(self.searches | fit.accepted)

    def needs_other_hand(self, frame: Frame, fit: Fit) -> Tensor:
        return self.searches & super().needs_other_hand(frame, fit)

    def _remembered(self, frame: Frame) -> Starts:
        """The start between the last shape and the mean shape in its pose."""
        shape, sign = self._last.shape, self._last.sign
        pose = self.cascade.pose(frame, shape, sign)
        mean = pose.to_picture(self.cascade.mean)
        return Starts.one(pose, sign, mean + (shape - mean) * self._stream.shape_memory)
