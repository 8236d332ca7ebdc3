"""Lowers the second half of `stream.tracker`: a frame's result, and what is remembered of it."""

from collections.abc import Container
from typing import Any, NamedTuple

from palm_compiler.standalone import stream_identity, stream_scene
from palm_compiler.standalone import stream_signature as signature
from palm_compiler.standalone.describer import Describer
from palm_compiler.standalone.frame import Frame
from palm_compiler.standalone.layouts import Buffer
from palm_compiler.standalone.locator import Fit, Locator
from palm_compiler.standalone.quality import Verdict
from palm_compiler.standalone.result import PROBLEMS, Palm, flag, flags
from palm_compiler.standalone.roi import Cut
from palm_compiler.standalone.stream_follower import Moved
from palm_compiler.standalone.stream_rivals import Rivals
from palm_compiler.standalone.stream_search import REFIT
from palm_compiler.standalone.stream_sighting import Looker, Memory
from palm_compiler.standalone.stream_state import Layout, Record
from palm_compiler.standalone.tensors import Tensor, choose, join, op
from palm_runtime.locate.cascade import descriptor_length
from palm_runtime.result import Problem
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


class Update:
    """A tracker's work on one frame. `judge`, a bool [1], asks for a verdict on this very frame.

    Branch on `found`, a bool [1], between `with_hand` and `without_hand`.
    """

    def __init__(self, tracker: Tracker, buffer: Buffer, state: Tensor, judge: Tensor) -> None:
        self._tracker, self._buffer, self._state = tracker, buffer, tracker.layout.unpack(state)
        self._describer, self._spec = tracker.describer, tracker.spec
        size, (before, ages) = buffer.size.float(), self._state.clock.split(2, 2)
        fresh = op.reduce_l1(size - before) > 0
        self._clock = _CLOCK.unpack(join([size, op.where(fresh, [_LONG_AGO], ages + 1)]))

        def watch() -> list[Tensor]:
            scene, left = stream_scene.SCENE.unpack(self._state.scene), self._clock.since_seen < 3
            return stream_scene.watch(self._frame(), scene, fresh, left, self._spec)

        # Without a verifier, nothing would tell that a followed hand has gone.
        tracked = REFIT if tracker.locator.spec.judge else stream_scene.ALL
        task, self._scene = choose(
            self._clock.since_seen < 2, lambda: [tracked, self._state.scene], watch
        )
        motion, turn = tracker.motion.unpack(self._state.motion), self._scene[-1]
        memory = Memory(motion, self._track(), self._clock.since_judged, turn)
        looker = Looker(tracker.locator, self._describer, buffer, memory)
        self._located, self._seen, self._appearance = looker.look(task, judge)
        self.found = self._seen.found

    def without_hand(self) -> tuple[Palm, Tensor]:
        """The result, and the tracker's packed state after it."""
        describer, frame, kept = self._describer, self._frame(), self._state.empty
        (levels,) = choose(
            self._located.task.to(bool),
            lambda: [describer.empty(frame).problems.float()],
            lambda: [kept],
        )
        after = self._state.but(clock=self._clock.packed, scene=self._scene, empty=levels)
        return describer.empty(frame, levels.to(bool)), after

    def with_hand(self) -> Step:
        tracker, located, frame, track = self._tracker, self._located, self._frame(), self._track()
        motion = tracker.motion.unpack(located.motion)
        fit = Moved(motion.shape, motion, tracker.locator.unpack(located.fit).features)
        cut, judged = Cut(self._seen.corners, self._seen.pixels), located.accepted

        def kept() -> list[Any]:
            return [track.problems.to(bool), track.quality, track.back_votes, [False], [False]]

        problems, quality, votes, outvoted, disputed = choose(
            judged, lambda: self._judge(frame, fit, cut, track), kept
        )
        verdict = Verdict(problems, quality)
        palm = self._describer.result(frame, fit, cut, verdict, outvoted)
        known = tracker.identities.unpack(self._state.identities)

        def remembered() -> list[Tensor]:
            traits = signature.traits(self._seen.square.float(), self._appearance, self._spec)
            clear = _only(palm.problems, DISTANCE)
            identities = stream_identity.identify(
                known, self._clock, traits, clear, self._seen.near, self._spec
            )
            number = tracker.identities.unpack(identities).number
            cut_to = located.followed & ~number.equals(known.number)
            wait, rival_wait = self._waits(frame, fit, track, problems, palm.usable)
            new_track = tracker.track.pack(
                appearance=self._appearance,
                summary=self._seen.summary,
                tolerance=signature.tolerance(self._seen.summary, self._spec),
                traits=traits,
                problems=problems,
                quality=quality,
                usable=palm.usable,
                back_votes=votes,
                judge_wait=op.where(disputed | cut_to, [1.0], wait),
                rival_wait=rival_wait,
            )
            clock = self._clock.but(since_seen=0, since_judged=0)
            changes = {"clock": clock, "track": new_track, "identities": identities}
            return [traits, number, self._state.but(motion=motion.packed, **changes)]

        def carried() -> list[Tensor]:
            after = self._state.but(clock=self._clock.but(since_seen=0), motion=motion.packed)
            return [track.traits, known.number, after]

        traits, number, after = choose(judged, remembered, carried)
        return Step(palm, traits, judged, number, after)

    def _frame(self) -> Frame:
        """It is made anew for each branch, so that only that branch pays for it."""
        return Frame(self._buffer, whole=False)

    def _track(self) -> Record:
        return self._tracker.track.unpack(self._state.track)

    def _judge(self, frame: Frame, fit: Fit, cut: Cut, track: Record) -> list[Tensor]:
        """The problems, the quality, the votes for the back of a hand, and two bool [1].

        Those say that this frame showed a back but was outvoted, and that it differs either way.
        """
        verdict, most = self._describer.judge(frame, fit, cut), self._spec.back_votes
        back = flag(verdict.problems, Problem.BACK_OF_HAND)
        earlier = track.back_votes * (self._seen.near & self._located.followed).float()
        votes = (earlier + op.where(back, [1.0], [-1.0])).clip(-most, most)
        problems = verdict.problems | flags({Problem.BACK_OF_HAND: votes > 0})
        return [problems, verdict.quality, votes, back & (votes <= 0), back ^ (votes > 0)]

    def _waits(
        self, frame: Frame, fit: Fit, track: Record, problems: Tensor, usable: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The frames from this judged one until the next verdict, and the next look for a rival."""
        spec, located = self._spec, self._located
        wait = op.where(
            _only(problems, SETTLED), [float(spec.judge_every)], [float(spec.doubted_every)]
        )
        left = track.rival_wait - self._clock.since_judged
        rival_wait = op.where(located.task > 0, [float(spec.rival_every)], left)
        rival_wait = op.where(located.followed, rival_wait, wait.clip(high=spec.rival_every))
        rivalled = Rivals(self._tracker.locator, spec, frame).may_exist(fit, usable)
        return op.where(rivalled, wait.clip(high=rival_wait), wait), rival_wait


def _only(problems: Tensor, allowed: Container[Problem]) -> Tensor:
    """bool [1]: whether no other problem's flag is set."""
    return (problems.float() * [problem not in allowed for problem in PROBLEMS]).sum() < 1
