"""Follows one hand through a stream.

A frame is handled in the cheapest of three ways that will do:

1. *Carried*: the follower moves the last shape, and the ROI still looks as it did when it was
   judged, so it keeps that verdict.
2. *Refitted*: the stages run from the last shape, and the judges give a new verdict.
3. *Searched*: there is no hand to start from. `Scene` says how much of the search to run.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from palm_runtime.describer import Describer
from palm_runtime.images.frame import Frame
from palm_runtime.images.reading import Image, as_frame
from palm_runtime.locate.cascade import one_hand, shape_of
from palm_runtime.locate.locator import Fit, Locator
from palm_runtime.palm.quality import Verdict
from palm_runtime.palm.roi import Cut, cut_roi
from palm_runtime.result import Palm, Problem
from palm_runtime.stream.follower import Follower
from palm_runtime.stream.identity import Identities
from palm_runtime.stream.motion import Motion, smoothed
from palm_runtime.stream.region import RegionLocator
from palm_runtime.stream.rivals import Rivals
from palm_runtime.stream.scene import Scene, Search
from palm_runtime.stream.signature import SIDE, Signature, signature

# Problems that leave the palm's texture as it is.
DISTANCE = frozenset((Problem.TOO_FAR, Problem.TOO_CLOSE))
# Problems that judging an unchanged ROI again would hardly lift.
SETTLED = frozenset((Problem.BLURRED, Problem.TOO_DARK, Problem.TOO_BRIGHT))


class Step(NamedTuple):
    """A frame's result, its palm's `Signature.traits`, and whether this very frame was judged."""

    palm: Palm
    traits: np.ndarray | None = None
    judged: bool = False


@dataclass
class _Track:
    """The followed hand: its latest fit and motion, and what its last judged frame gave."""

    fit: Fit
    motion: Motion
    appearance: np.ndarray
    signature: Signature
    verdict: Verdict
    hand_id: int
    usable: bool
    back_votes: int  # above 0, most recent verdicts saw the back of the hand
    judge_at: int  # the frame at which it is judged again, even if it looks the same
    rival_at: int  # the frame from which the search may look for a better hand


class Tracker:
    """Starts each frame from the shape before. It belongs to one stream, and to one thread."""

    def __init__(self, locator: Locator, describer: Describer) -> None:
        self._locator, self._describer, self.spec = locator, describer, describer.spec.stream
        self._follower = Follower(locator.cascade, locator.engine, self.spec)
        self._nearby = RegionLocator(locator, self.spec.change_reach)
        self._rivals = Rivals(locator, self.spec)
        self._identities, self._now = Identities(self.spec), 0
        self.reset()

    def reset(self) -> None:
        """Forget the hand: the next frame is searched in full, and its hand gets a new id."""
        self._size = (0, 0)
        self._track: _Track | None = None
        self._lost: Fit | None = None  # where the last hand was
        self._scene, self._empty = Scene(self.spec), Step(Palm((Problem.NO_HAND,)))
        self._identities.forget()

    def update(self, image: Image, mask: bool = False) -> Palm:
        """The palm in the stream's next frame. It takes what `PalmFinder.find` takes."""
        return self.step(image, mask, confirm=True).palm

    def step(
        self, image: Image, mask: bool = False, judge: bool = False, confirm: bool = False
    ) -> Step:
        """`update`, with what a capture needs. `judge` asks for a verdict on this very frame.

        With `confirm`, a slightly changed ROI gets no new fit, and so does not count as judged.
        """
        frame = as_frame(image)
        if frame.buffer_size != self._size:
            self.reset()
            self._size = frame.buffer_size
        self._now += 1
        if track := self._track:
            expected = track.fit.shape * track.motion.spin + track.motion.shift
            due = judge or self._now >= track.judge_at
            if not due and (step := self._carry(frame, track, expected, mask, confirm)):
                return step
            if fit := self._refit(frame, track, expected):
                if self._now >= track.rival_at and self._rivals.may_exist(frame, fit, track.usable):
                    fit = self._rivals.winner(frame, fit, track.usable)
                    track.rival_at = self._now + self.spec.rival_every
                return self._judge(frame, fit, mask)
            self._track, self._lost = None, track.fit
            self._scene.hand_left()
        search = self._scene.watch(frame)
        if search is not Search.NOTHING:
            if fit := self._search(frame, search):
                return self._judge(frame, fit, mask)
            self._empty = Step(self._describer.describe(frame, None))
        return self._empty

    def _carry(
        self, frame: Frame, track: _Track, expected: np.ndarray, mask: bool, confirm: bool
    ) -> Step | None:
        """The result with the last verdict, or None if the hand or its palm looks different."""
        last = track.fit
        shape = self._follower.follow(frame, Fit(expected, *last[1:]), track.appearance)
        if shape is None:
            return None
        fit, motion = smoothed(last, Fit(shape, *last[1:]), self.spec)
        cut = self._describer.cut(frame, fit)
        same = track.signature.matches(cut.pixels)
        if not (same or (confirm and self._confirm(frame, track, fit, cut))):
            return None
        track.fit, track.motion = fit, motion or Motion()
        hand_id = self._identities.seen(self._now)
        palm = self._describer.result(frame, fit, cut, track.verdict, mask, hand_id)
        return Step(palm, track.signature.traits)

    def _confirm(self, frame: Frame, track: _Track, fit: Fit, cut: Cut) -> bool:
        """Judge an ROI that has changed a little, which costs far less than the stages do.

        If its problems are the same, later frames are compared with this one.
        """
        seen, traits = self._signature(frame, fit, cut, track.appearance), track.signature.traits
        if seen.traits.dot(traits) < self.spec.slight_change:
            return False
        verdict = self._describer.judge(frame, fit, cut)
        if verdict.problems != track.verdict.problems:
            return False
        track.signature, track.verdict = seen._replace(traits=traits), verdict
        return True

    def _signature(self, frame: Frame, fit: Fit, cut: Cut, appearance: np.ndarray) -> Signature:
        square = cut_roi(frame, self._describer.placer.corners(fit.shape, "valleys"), SIDE)
        return signature(cut.pixels, square, appearance, self.spec)

    def _refit(self, frame: Frame, track: _Track, expected: np.ndarray) -> Fit | None:
        """Run the stages from `expected`; and again from the mean shape if the hand has jumped."""
        locator, mirrored = self._locator, track.fit.mirrored
        if locator.spec.judge is None:  # nothing would tell that the hand has gone
            return None
        hands = one_hand(frame, expected, mirrored)
        axis, origin = locator.cascade.pose(hands)[0].tolist()
        mean = axis * locator.cascade.mean + origin
        start = hands._replace(shapes=mean + self.spec.shape_memory * (hands.shapes - mean))
        fit = locator.refine(frame, shape_of(start), mirrored)
        if not fit.accepted:
            fit, track.rival_at = locator.refine(frame, *locator.start_from(fit.shape[:4])), 0
        return fit if fit.accepted else None

    def _search(self, frame: Frame, search: Search) -> Fit | None:
        if search is Search.ALL:
            return self._locator.find(frame)
        self._nearby.region = self._scene.region
        for index in range(self._scene.turn, self._locator.passes(frame), self.spec.search_turns):
            if fit := self._nearby.search(frame, index):
                # A search pass that this frame skipped may hold a larger hand.
                return (self._locator.find(frame) or fit) if index else fit
        return None

    def _judge(self, frame: Frame, fit: Fit, mask: bool) -> Step:
        """Judge a fit that the stages have just made, and track it from here."""
        spec, now, track = self.spec, self._now, self._track
        if track:
            fit, motion = smoothed(track.fit, fit, spec)
            in_place = motion is not None
        else:
            motion = None
            in_place = bool(self._lost and smoothed(self._lost, fit, spec)[1])
        cut = self._describer.cut(frame, fit)
        verdict = self._describer.judge(frame, fit, cut)

        # A hand cannot turn over while it is followed, so if this verdict differs from the earlier
        # ones, one is wrong. The side follows the vote, and the frame is refused either way.
        back = Problem.BACK_OF_HAND in verdict.problems
        votes = (track.back_votes if track and motion else 0) + (1 if back else -1)
        votes = min(max(votes, -spec.back_votes), spec.back_votes)
        if votes > 0 and not back:
            verdict = verdict._replace(problems=(Problem.BACK_OF_HAND, *verdict.problems))
        palm = self._describer.result(frame, fit, cut, verdict, mask)
        if back and votes <= 0:
            palm = replace(palm, side="right" if palm.side == "left" else "left")

        appearance = self._follower.appearance(frame, fit)
        seen = self._signature(frame, fit, cut, appearance)
        clear = DISTANCE.issuperset(palm.problems)
        hand_id = self._identities.identify(now, seen.traits, clear, in_place)

        wait = spec.judge_every if SETTLED.issuperset(verdict.problems) else spec.doubted_every
        rival_at = track.rival_at if track else now + min(wait, spec.rival_every)
        # After a cut the stages started from another hand's shape, and a second run does better.
        cut_to = track is not None and hand_id != track.hand_id
        if back != (votes > 0) or cut_to or self._locator.spec.judge is None:
            wait = 1
        elif self._rivals.may_exist(frame, fit, palm.usable):
            wait = min(wait, rival_at - now)
        self._track = _Track(
            fit=fit,
            motion=motion or Motion(),
            appearance=appearance,
            signature=seen,
            verdict=verdict,
            hand_id=hand_id,
            usable=palm.usable,
            back_votes=votes,
            judge_at=now + wait,
            rival_at=rival_at,
        )
        return Step(replace(palm, hand_id=hand_id), seen.traits, judged=True)
