"""Lowers the first half of `stream.tracker`: finds a frame's hand, and cuts its ROI.

A frame gets up to two rounds of one loop. The first tries to carry the last verdict; the second
makes a new fit. They share the operators that describe the hand and cut the ROI, since each copy of
those makes the file slower to open. A slightly changed ROI is simply fitted again.
"""

from typing import Any, NamedTuple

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


class Located(NamedTuple):
    """What the stages made of a frame. Unless the packed `fit` is `accepted`, there is no hand.

    `task` is the last that `StreamLocator` did, and `motion` the packed record after smoothing.
    `followed` says that the last hand was not lost, and `near` that this one lies where it did.
    """

    accepted: Tensor
    task: Tensor
    fit: Tensor
    motion: Tensor
    followed: Tensor
    near: Tensor


class Seen(NamedTuple):
    """If a hand is `found`: the `corners`, `pixels` and `summary` of its judged ROI.

    A hand with a new fit also has the `square` that its traits are taken from.
    """

    found: Tensor
    corners: Tensor
    pixels: Tensor
    summary: Tensor
    square: Tensor


class Sighting(NamedTuple):
    """A hand that is found without an accepted fit was carried. `appearance` is a fitted one's."""

    located: Located
    seen: Seen
    appearance: Tensor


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
        self._last = Moved(memory.motion.shape, memory.motion)

    def look(self, task: Tensor, judge: Tensor) -> Sighting:
        """`task` is as in `StreamLocator`, or NOTHING. `judge`, a bool [1], forbids carrying."""
        memory, count = self._memory, len(Located._fields)
        due = judge | (memory.since_judged >= memory.track.judge_wait)

        def one_round(index: Tensor, *_: Tensor) -> list[Tensor]:
            carrying = (task < 0) & (index < 1) & ~due
            located, seen, appearance = self._round(task, carrying)
            return [carrying & ~seen.found, *located, *seen, appearance]

        # Until a round has run, these only stand in for tensors of their types.
        blank = growing(constant([0.0]), 1)
        located = Located(constant([False]), task, blank, blank, *[constant([False])] * 2)
        first = [*located, *_unseen(), growing(constant([[0.0]]), 2)]
        *parts, appearance = repeat(2, first, one_round, task.to(bool))
        return Sighting(Located(*parts[:count]), Seen(*parts[count:]), appearance)

    def _round(self, task: Tensor, carrying: Tensor) -> Sighting:
        frame, spec, track = self._frame, self._spec, self._memory.track
        located = self._locate(task, ~carrying)
        motion = self._memory.motion.layout.unpack(located.motion)
        start = Moved(op.where(carrying, motion.expected, motion.shape), motion)
        followed, arrived, appearance = follow(
            self._locator, frame, start, track.appearance, spec, carrying, located.accepted
        )

        def moved_on() -> list[Tensor]:
            fit = Moved(followed, motion)
            last = Moved(motion.shape, motion)
            shape, expected = smoothed(last, fit, in_place(last, fit, spec), spec)
            return [shape, motion.but(shape=shape, expected=expected)]

        def measured() -> list[Tensor]:
            shape, after = choose(carrying, moved_on, lambda: [motion.shape, motion.packed])
            corners, square, pixels = self._cuts(shape, located.accepted)
            summary = signature.summarise(pixels)
            same = signature.matches(summary, track.summary, track.tolerance)
            return [after, *Seen(located.accepted | same, corners, pixels, summary, square)]

        after, *seen = choose(
            arrived | located.accepted, measured, lambda: [motion.packed, *_unseen()]
        )
        return Sighting(located._replace(motion=after), Seen(*seen), appearance)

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

    def _locate(self, task: Tensor, wanted: Tensor) -> Located:
        """Do the task, if that is `wanted`, and then search in full if there is cause."""
        memory, spec, last = self._memory, self._spec, self._last
        usable, rivals = memory.track.usable > 0, Rivals(self._locator, spec, self._frame)
        expected = Moved(memory.motion.expected, memory.motion)

        def attempt(index: Tensor, *state: Tensor) -> list[Tensor]:
            before = Located(*state)
            task = op.where(index > 0, ALL, before.task)
            locator = StreamLocator(self._locator, task, expected, memory.turn, spec)
            found = locator.find(Frame(self._frame.buffer, locator.searches))
            winner = rivals.winner(locator.unpack(before.fit), found, usable)
            fit = locator.unpack(op.where(before.followed, winner, found.packed))
            followed = before.followed | (fit.accepted & ~locator.searches)

            challenged = memory.track.rival_wait <= memory.since_judged
            challenged = challenged & rivals.may_exist(fit, usable)
            # A search pass of another turn may hold a larger hand.
            partial = task.equals(SOME) & fit.accepted & (memory.turn > 0)
            again = partial | (~locator.searches & (challenged | ~fit.accepted))

            near = in_place(last, fit, spec)
            shape, ahead = smoothed(last, fit, near & followed, spec)
            motion = memory.motion.layout.pack(
                shape=shape, expected=ahead, sign=fit.sign, margin=fit.margin, length=fit.length
            )
            return [again, *Located(fit.accepted, task, fit.packed, motion, followed, near)]

        no = constant([False])
        first = Located(no, task, self._locator.no_fit().packed, memory.motion.packed, no, no)
        return Located(*repeat(2, first, attempt, wanted))


def _unseen() -> list[Any]:
    """The fields of a `Seen` with no hand."""
    return [[False], np.zeros((2, 4)), _no_pixels(), growing(constant([0.0]), 1), _no_pixels()]


def _no_pixels() -> Tensor:
    return growing(constant([[0]], np.uint8), 2)
