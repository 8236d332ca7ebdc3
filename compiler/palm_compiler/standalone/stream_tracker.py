"""Lowers `stream.tracker`.

The runtime's three searches (in full, by turns, for a rival) are one here, since each copy of the
search makes the file larger and slower to open. A slightly changed ROI is simply fitted again.
"""

from collections.abc import Container
from typing import Any, NamedTuple

import numpy as np

from palm_compiler.standalone import stream_identity, stream_scene
from palm_compiler.standalone import stream_signature as signature
from palm_compiler.standalone.describer import Describer
from palm_compiler.standalone.frame import Frame
from palm_compiler.standalone.layouts import Buffer
from palm_compiler.standalone.locator import Fit, Locator
from palm_compiler.standalone.quality import Verdict
from palm_compiler.standalone.result import PROBLEMS, Palm, flag, flags
from palm_compiler.standalone.roi import Cut, cut_roi, roi_corners
from palm_compiler.standalone.stream_follower import Moved, follow, in_place, refit, smoothed
from palm_compiler.standalone.stream_rivals import Rivals
from palm_compiler.standalone.stream_state import Layout, Record
from palm_compiler.standalone.tensors import Tensor, choose, constant, join, op
from palm_runtime.locate.cascade import descriptor_length
from palm_runtime.result import Problem
from palm_runtime.stream.signature import SIDE
from palm_runtime.stream.tracker import DISTANCE, SETTLED

# Frames since a hand was last seen, and last judged. `size` is the buffer's.
_CLOCK = Layout(size=2, since_seen=1, since_judged=1)
_LONG_AGO = 1e6


class Step(NamedTuple):
    """The runtime's `Step`, the hand's number, and the tracker's packed state after the frame."""

    palm: Palm
    traits: Tensor
    judged: Tensor
    hand_id: Tensor
    state: Tensor


class Tracker:
    """`layout` is that of its state, in which zeros start afresh."""

    def __init__(self, locator: Locator, describer: Describer) -> None:
        self.locator, self.describer, self.spec = locator, describer, describer.options.spec.stream
        cascade = locator.spec.cascade
        shape, appearance = (2, len(cascade.points)), descriptor_length(cascade.stages[-1])
        self.traits_length = signature.traits_length(appearance)
        self.motion = Layout(shape=shape, expected=shape, sign=1, margin=1, length=1)
        # What the last judged frame gave. The waits are in frames from that one.
        self.track = Layout(
            appearance=(1, appearance),
            summary=signature.SUMMARY_LENGTH,
            tolerance=signature.SUMMARY_LENGTH,
            traits=self.traits_length,
            problems=len(PROBLEMS),
            **dict.fromkeys(("quality", "usable", "back_votes", "judge_wait", "rival_wait"), 1),
        )
        self.identities = stream_identity.layout(self.traits_length)
        self.layout = Layout(
            clock=_CLOCK.length,
            motion=self.motion.length,
            track=self.track.length,
            identities=self.identities.length,
            scene=stream_scene.SCENE.length,
            empty=len(PROBLEMS),  # of the last frame that was searched in vain
        )

    def step(self, buffer: Buffer, state: Tensor, judge: Tensor) -> Step:
        """One frame. `judge`, a bool [1], asks for a verdict on this very frame."""
        *palm, judged, state = _Update(self, buffer, state).run(judge)
        after = self.layout.unpack(state)
        traits, number = (
            self.track.unpack(after.track).traits,
            self.identities.unpack(after.identities).number,
        )
        return Step(Palm(*palm), traits, judged, number, state)


class _Update:
    """The work on one frame. Its branches give a `Palm`'s fields, `judged` and the state."""

    def __init__(self, tracker: Tracker, buffer: Buffer, state: Tensor) -> None:
        self._locator, self._describer, self._spec = (
            tracker.locator,
            tracker.describer,
            tracker.spec,
        )
        self._tracker, self._buffer, self._state = tracker, buffer, tracker.layout.unpack(state)
        self._track = tracker.track.unpack(self._state.track)
        self._size = buffer.size.float()
        self._rivals = Rivals(self._locator, self._spec, self._size)
        size, ages = self._state.clock.split(2, 2)
        self._fresh = op.reduce_l1(size - self._size) > 0
        ticked = op.where(self._fresh, [_LONG_AGO], ages + 1)
        self._clock = _CLOCK.unpack(join([self._size, ticked]))
        self._tracking = self._clock.since_seen < 2

    def run(self, judge: Tensor) -> list[Tensor]:
        if self._locator.spec.judge is None:  # nothing would tell that the hand has gone
            return self._locate(self._locator.no_fit())
        due = judge | (self._clock.since_judged >= self._track.judge_wait)
        carried, *outcome = choose(self._tracking & ~due, self._carry, self._not_carried)
        return choose(carried, lambda: self._carried(*outcome), lambda: self._locate(self._refit()))

    @property
    def _last(self) -> Fit:
        """It is made anew for each use, so that only that branch pays for it."""
        return self._fit_at(self._motion.shape)

    @property
    def _motion(self) -> Record:
        return self._tracker.motion.unpack(self._state.motion)

    def _frame(self) -> Frame:
        return Frame(self._buffer, whole=False)

    def _fit_at(self, shape: Tensor) -> Fit:
        """The last fit with another shape, and no features."""
        return Moved(shape, self._motion)

    def _carry(self) -> list[Tensor]:
        """Whether the verdict holds; the shape, the next one expected, and the ROI's cut."""
        frame, spec, track = self._frame(), self._spec, self._track
        start = self._fit_at(self._motion.expected)
        followed, arrived = follow(self._locator, frame, start, track.appearance, spec)

        def compare() -> list[Tensor]:
            fit = self._fit_at(followed)
            shape, expected = smoothed(self._last, fit, in_place(self._last, fit, spec), spec)
            cut = self._describer.cut(frame, self._fit_at(shape))
            same = signature.matches(cut.pixels, track.summary, track.tolerance)
            return [same, shape, expected, *cut]

        return choose(arrived, compare, self._not_carried)

    def _not_carried(self) -> list[Any]:
        points = np.zeros(self._tracker.motion.shapes["shape"])
        return [[False], points, points, np.zeros((2, 4)), np.zeros((1, 1), np.uint8)]

    def _carried(self, shape: Tensor, expected: Tensor, *cut: Tensor) -> list[Any]:
        verdict = Verdict(self._track.problems.to(bool), self._track.quality)
        palm = self._describer.result(self._frame(), self._fit_at(shape), Cut(*cut), verdict)
        motion = self._motion.but(shape=shape, expected=expected)
        return [*palm, [False], self._state.but(clock=self._clock.but(since_seen=0), motion=motion)]

    def _refit(self) -> Fit:
        def tracked() -> list[Tensor]:
            start = self._fit_at(self._motion.expected)
            return [refit(self._locator, self._frame(), start, self._spec)]

        none = self._locator.no_fit().packed
        return self._locator.unpack(*choose(self._tracking, tracked, lambda: [none]))

    def _locate(self, own: Fit) -> list[Tensor]:
        """Search as far as is due, and judge the hand, which is `own` unless another beats it."""
        locator, spec, state = self._locator, self._spec, self._state
        rival_wait, usable = (
            self._track.rival_wait - self._clock.since_judged,
            self._track.usable > 0,
        )

        def challenge() -> list[Tensor]:
            due = (rival_wait <= 0) & self._rivals.may_exist(own, usable)
            return [due.float() * stream_scene.ALL, state.scene]

        def watch() -> list[Tensor]:
            scene = stream_scene.SCENE.unpack(state.scene)
            return stream_scene.watch(self._frame(), scene, self._fresh, self._tracking, spec)

        search, scene = choose(own.accepted, challenge, watch)

        def searched() -> list[Tensor]:
            turn, whole = stream_scene.SCENE.unpack(scene).turn, search > stream_scene.SOME
            rival = stream_scene.search(locator, Frame(self._buffer), whole, turn, spec)
            return [self._rivals.winner(own, rival, usable)]

        fit = locator.unpack(*choose(search > 0, searched, lambda: [own.packed]))

        def hand() -> list[Any]:
            wait = op.where(search > 0, [float(spec.rival_every)], rival_wait)
            return self._judge(fit, own.accepted, wait)

        def no_hand() -> list[Any]:
            frame, kept = self._frame(), state.empty
            (problems,) = choose(
                search > 0, lambda: [self._describer.empty(frame).problems], lambda: [kept.to(bool)]
            )
            after = state.but(clock=self._clock.packed, scene=scene, empty=problems)
            return [*self._describer.empty(frame, problems), [False], after]

        return choose(fit.accepted, hand, no_hand)

    def _judge(self, fit: Fit, followed: Tensor, rival_wait: Tensor) -> list[Any]:
        """`followed` says that the last hand was not lost; only then does `rival_wait` count."""
        tracker, describer, spec, frame = self._tracker, self._describer, self._spec, self._frame()
        near = in_place(self._last, fit, spec)
        shape, expected = smoothed(self._last, fit, near & followed, spec)
        fit = Moved(shape, fit, fit.features)
        cut = describer.cut(frame, fit)
        verdict = describer.judge(frame, fit, cut)

        back = flag(verdict.problems, Problem.BACK_OF_HAND)
        votes = self._track.back_votes * (near & followed).float() + (back.float() * 2 - 1)
        votes = votes.clip(-spec.back_votes, spec.back_votes)
        problems = verdict.problems | flags({Problem.BACK_OF_HAND: votes > 0})
        palm = describer.result(frame, fit, cut, verdict._replace(problems=problems))
        palm = palm._replace(side=abs(palm.side - (back & (votes <= 0)).to(np.int32)))

        appearance = self._locator.cascade.descriptors(frame, shape, fit.sign, -1)
        corners = roi_corners(describer.options.placer, shape, "valleys", constant([False]))
        traits = signature.traits(cut_roi(frame, corners, SIDE).float(), appearance, spec)
        known, clear = (
            tracker.identities.unpack(self._state.identities),
            _only(palm.problems, DISTANCE),
        )
        identities = stream_identity.identify(known, self._clock, traits, clear, near, spec)

        wait = op.where(
            _only(problems, SETTLED), [float(spec.judge_every)], [float(spec.doubted_every)]
        )
        rival_wait = op.where(followed, rival_wait, wait.clip(high=spec.rival_every))
        wait = op.where(self._rivals.may_exist(fit, palm.usable), wait.clip(high=rival_wait), wait)
        cut_to = followed & ~tracker.identities.unpack(identities).number.equals(known.number)
        summary = signature.summarise(cut.pixels)
        track = tracker.track.pack(
            appearance=appearance,
            summary=summary,
            tolerance=signature.tolerance(summary, spec),
            traits=traits,
            problems=problems,
            quality=verdict.quality,
            usable=palm.usable,
            back_votes=votes,
            judge_wait=op.where((back ^ (votes > 0)) | cut_to, [1.0], wait),
            rival_wait=rival_wait,
        )
        motion = tracker.motion.pack(
            shape=shape, expected=expected, sign=fit.sign, margin=fit.margin, length=fit.length
        )
        clock = self._clock.but(since_seen=0, since_judged=0)
        after = self._state.but(clock=clock, motion=motion, track=track, identities=identities)
        return [*palm, [True], after]


def _only(problems: Tensor, allowed: Container[Problem]) -> Tensor:
    """bool [1]: whether no other problem's flag is set."""
    return (problems.float() * [problem not in allowed for problem in PROBLEMS]).sum() < 1
