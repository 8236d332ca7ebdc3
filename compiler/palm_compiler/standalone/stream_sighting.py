"""Lowers the first half of `stream.tracker`: finds a frame's hand, and cuts its ROI.

A frame gets up to three rounds of one loop. The first tries to carry the last verdict. If that
fails, the next makes a new fit, and the last takes that fit's appearance. They share the operators
that describe, smooth and cut, since each copy of those makes the file slower to open.

A slightly changed ROI is simply fitted again.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from palm_compiler.standalone import stream_signature as signature
from palm_compiler.standalone.describer import Describer
from palm_compiler.standalone.frame import Frame
from palm_compiler.standalone.layouts import Buffer
from palm_compiler.standalone.locator import Locator
from palm_compiler.standalone.roi import Cutter, roi_corners
from palm_compiler.standalone.stream_follower import Moved, follow, in_place, smoothed
from palm_compiler.standalone.stream_rivals import Rivals
from palm_compiler.standalone.stream_scene import ALL, SOME
from palm_compiler.standalone.stream_search import StreamLocator
from palm_compiler.standalone.stream_state import Record
from palm_compiler.standalone.tensors import Tensor, choose, constant, growing, op, repeat
from palm_runtime.stream.signature import SIDE

# Of the short side. A longer hand is refitted quicker from a pyramid than from four crops.
_LARGE_HAND = 0.5


class Located(NamedTuple):
    """What the stages made of a frame. Unless the packed `fit` is `accepted`, there is no hand.

    `task` is the last that `StreamLocator` did, and `motion` the hand's packed record. `followed`
    says that the last hand was not lost.
    """

    accepted: Tensor
    task: Tensor
    fit: Tensor
    motion: Tensor
    followed: Tensor


class Seen(NamedTuple):
    """If a hand is `found`: the `corners`, `pixels` and `summary` of its judged ROI.

    `near` says that it lies where the last hand did. A hand with a new fit also has the `square`
    that its traits are taken from.
    """

    found: Tensor
    near: Tensor
    corners: Tensor
    pixels: Tensor
    summary: Tensor
    square: Tensor


class Sighting(NamedTuple):
    """A hand that is found without an accepted fit was carried. `appearance` is a fitted one's."""

    located: Located
    seen: Seen
    appearance: Tensor

    @classmethod
    def of(cls, parts: Sequence[Tensor]) -> "Sighting":
        count = len(Located._fields)
        return cls(Located(*parts[:count]), Seen(*parts[count:-1]), parts[-1])


class Memory(NamedTuple):
    """The tracker's records; the frames since the last verdict, and the search's turn."""

    motion: Record
    track: Record
    since_judged: Tensor
    turn: Tensor


class Looker:
    """Looks at one frame for a tracker."""

    def __init__(
        self, locator: Locator, describer: Describer, buffer: Buffer, memory: Memory
    ) -> None:
        self._locator, self._describer, self._memory = locator, describer, memory
        self._frame, self._spec = Frame(buffer, whole=False), describer.options.spec.stream

    def look(self, task: Tensor, judge: Tensor) -> Sighting:
        """`task` is as in `StreamLocator`, or NOTHING. `judge`, a bool [1], forbids carrying."""
        memory, no = self._memory, constant([False])
        due = judge | (memory.since_judged >= memory.track.judge_wait)

        def one_round(index: Tensor, *state: Tensor) -> list[Tensor]:
            return self._round(Sighting.of(state), (task < 0) & (index < 1) & ~due)

        located = Located(no, task, self._locator.no_fit().packed, memory.motion.packed, no)
        seen = no, no, np.zeros((2, 4)), _no_pixels(), growing(constant([0.0]), 1), _no_pixels()
        first = [*located, *seen, growing(constant([[0.0]]), 2)]
        return Sighting.of(repeat(3, first, one_round, task.to(bool)))

    def _round(self, before: Sighting, carrying: Tensor) -> list[Tensor]:
        """Whether another round is needed, and then the parts of a `Sighting`."""
        spec, track, last = self._spec, self._memory.track, self._memory.motion
        describing = before.located.accepted
        located = self._locate(before.located, ~(carrying | describing))
        fitted, motion = located.accepted & ~describing, last.layout.unpack(located.motion)
        start = Moved(op.where(carrying, motion.expected, motion.shape), motion)
        moved, arrived, appearance = follow(
            self._locator, self._frame, start, track.appearance, spec, carrying, describing
        )

        def measured() -> list[Tensor]:
            old, new = Moved(last.shape, last), Moved(moved, motion)
            near = in_place(old, new, spec)
            shape, expected = smoothed(old, new, near & (carrying | located.followed), spec)
            corners, square, pixels = self._cuts(shape, fitted)
            summary = signature.summarise(pixels)
            found = fitted | signature.matches(summary, track.summary, track.tolerance)
            after = motion.but(shape=shape, expected=expected)
            return [after, *Seen(found, near, corners, pixels, summary, square)]

        after, found, *seen = choose(
            (carrying & arrived) | fitted, measured, lambda: [motion.packed, *before.seen]
        )
        more = (carrying & ~found) | fitted
        return [more, *located._replace(motion=after), found, *seen, appearance]

    def _cuts(self, shape: Tensor, judged: Tensor) -> list[Tensor]:
        """The judged ROI's corners, the square for the traits if `judged`, and the ROI's pixels."""
        frame, describer = self._frame, self._describer

        def square() -> list[Tensor]:
            corners = roi_corners(describer.options.placer, shape, "valleys", constant([False]))
            return [corners, *Cutter.of(SIDE)]

        def cut(index: Tensor, _: Tensor, __: Tensor, last: Tensor) -> list[Tensor]:
            is_square = judged & (index < 1)
            corners, *tables = choose(
                is_square, square, lambda: [describer.corners(frame, shape), *describer.cutter]
            )
            return [is_square, corners, last, Cutter(*tables).cut(frame, corners)]

        return repeat(2, [np.zeros((2, 4)), _no_pixels(), _no_pixels()], cut)

    def _locate(self, first: Located, wanted: Tensor) -> Located:
        """Do the task of `first`, if `wanted`, and then search in full if there is cause."""
        memory, spec = self._memory, self._spec
        usable, rivals = memory.track.usable > 0, Rivals(self._locator, spec, self._frame)
        expected = Moved(memory.motion.expected, memory.motion)

        def attempt(index: Tensor, *state: Tensor) -> list[Tensor]:
            before = Located(*state)
            task = op.where(index > 0, ALL, before.task)
            locator = StreamLocator(self._locator, task, expected, memory.turn, spec)
            large = memory.motion.length > self._frame.short_side * _LARGE_HAND
            found = locator.find(Frame(self._frame.buffer, locator.searches | large))
            winner = rivals.winner(locator.unpack(before.fit), found, usable)
            fit = locator.unpack(op.where(before.followed, winner, found.packed))
            followed = before.followed | (fit.accepted & ~locator.searches)

            challenged = memory.track.rival_wait <= memory.since_judged
            challenged = challenged & rivals.may_exist(fit, usable)
            # A search pass of another turn may hold a larger hand.
            partial = task.equals(SOME) & fit.accepted & (memory.turn > 0)
            again = partial | (~locator.searches & (challenged | ~fit.accepted))

            motion = memory.motion.layout.pack(
                shape=fit.shape,
                expected=fit.shape,
                sign=fit.sign,
                margin=fit.margin,
                length=fit.length,
            )
            return [again, *Located(fit.accepted, task, fit.packed, motion, followed)]

        return Located(*repeat(2, first, attempt, wanted))


def _no_pixels() -> Tensor:
    return growing(constant([[0]], np.uint8), 2)
