"""Follows one hand through a stream.

Every few frames the hand gets all the stages and the judges. Between those it is only followed, and
keeps its verdicts for as long as its descriptors stay like the judged ones.
"""

from dataclasses import replace

import numpy as np

from palm_runtime.describer import Describer
from palm_runtime.images.frame import Frame
from palm_runtime.images.reading import Image, as_frame
from palm_runtime.locate.cascade import one_hand, shape_of
from palm_runtime.locate.locator import Fit, Locator
from palm_runtime.palm.quality import THUMBNAIL, Verdict
from palm_runtime.result import Palm, Problem
from palm_runtime.stream.follower import Follower

SEARCH_FRAMES = 3  # an empty scene's search is spread over this many frames
SCENE_CHANGE = 15  # mean grey levels between two empty frames, over which all is searched at once
JUDGE_EVERY, DOUBTED_EVERY = 12, 4
MAX_VOTES = 10  # verdicts on palm or back that a track remembers
# The share of a shape's departure from the mean shape that the stages start with. They were
# trained near the mean: fed their own output again and again, they drift away.
MEMORY = 0.5
# Smoothing fades out as a step grows to FREE_STEP hand lengths: it lags by a third of that at most.
FREE_STEP, STILL_GAIN = 0.011, 0.1
JUMP = 0.2  # in hand lengths: a longer step is a cut, and no guide to the next
# While the verifier is unsure, the search gets a say this often. A hand elsewhere needs this much
# more margin to take over, as it would have over clutter.
ASK_EVERY, CONVINCING = 30, 1.5


class Tracker:
    """Starts each frame from the shape before. It belongs to one stream, and to one thread."""

    def __init__(self, locator: Locator, describer: Describer) -> None:
        self._locator, self._describer, self._cascade = locator, describer, locator.cascade
        # Without a verifier, nothing would tell that the hand has gone.
        self._can_follow = locator.spec.judge is not None
        self._follower = Follower(self._cascade, locator.engine)
        self.reset()

    def reset(self) -> None:
        """Forget the hand: the next frame is searched in full."""
        self._fit: Fit | None = None
        self._size = (0, 0)
        self._empty_frames = self._glances_left = self._until_asking = 0
        self._spin, self._shift = 1 + 0j, 0j  # the last frame's motion
        self._appearance = self._scene = np.empty(0)
        self._back_votes = 0
        self._verdict = Verdict((), 0.0)

    def update(self, image: Image, mask: bool = False) -> Palm:
        """The palm in the stream's next frame. It takes what `PalmFinder.find` takes."""
        frame = as_frame(image)
        if frame.buffer_size != self._size:
            self.reset()
            self._size = frame.buffer_size
        fit = self._fit and self._follow(frame, self._fit)
        if fit is None:
            fit = self._search(frame)
            self._spin, self._shift = 1 + 0j, 0j
            self._until_asking = 0
            if fit:
                self._remember(frame, fit)
                self._back_votes = _vote(0, self._back)
        self._fit = fit if self._can_follow else None
        self._empty_frames = 0 if fit else self._empty_frames + 1
        if fit is None:
            return self._describer.describe(frame, None)
        # A hand cannot turn over while it is followed, so this verdict or the earlier ones are
        # wrong. The side follows the vote, and the frame is refused either way.
        verdict, voted_back = self._verdict, self._back_votes > 0
        if voted_back and not self._back:
            verdict = verdict._replace(problems=(Problem.BACK_OF_HAND, *verdict.problems))
        palm = self._describer.result(frame, fit, self._describer.cut(frame, fit), verdict, mask)
        if self._back and not voted_back:
            return replace(palm, side="right" if palm.side == "left" else "left")
        return palm

    @property
    def _back(self) -> bool:
        return Problem.BACK_OF_HAND in self._verdict.problems

    def _follow(self, frame: Frame, last: Fit) -> Fit | None:
        expected = last._replace(shape=last.shape * self._spin + self._shift)
        self._until_asking -= 1
        fit = self._glance(frame, expected) if self._glances_left else None
        examined = fit is None
        fit = fit or self._examine(frame, expected)
        if fit is None:
            return None
        before, now = last.shape[:4].tolist(), fit.shape[:4].tolist()
        distance = sum(abs(q - p) for p, q in zip(before, now, strict=True)) / 4 / fit.length
        gain = min(STILL_GAIN + (distance / FREE_STEP) ** 2, 1)
        smooth = distance < JUMP and fit.mirrored == last.mirrored
        if examined:
            self._back_votes = _vote(self._back_votes * smooth, self._back)
            if self._back != (self._back_votes > 0):
                self._glances_left = 0
        self._spin, self._shift = _motion(before, now, gain * smooth)
        if gain == 1:
            return fit
        return fit._replace(shape=last.shape + gain * (fit.shape - last.shape))

    def _glance(self, frame: Frame, expected: Fit) -> Fit | None:
        self._glances_left -= 1
        shape = self._follower.follow(frame, expected, self._appearance)
        return None if shape is None else expected._replace(shape=shape)

    def _examine(self, frame: Frame, expected: Fit) -> Fit | None:
        """All the stages and the judges; and again from the mean shape if the hand has jumped."""
        hands = one_hand(frame, expected.shape, expected.mirrored)
        axis, origin = self._cascade.pose(hands)[0].tolist()
        mean = axis * self._cascade.mean + origin
        start = shape_of(hands._replace(shapes=mean + MEMORY * (hands.shapes - mean)))
        fit = self._locator.refine(frame, start, expected.mirrored)
        if not fit.accepted:
            again = self._locator.start_from(fit.shape[:4])
            fit, self._until_asking = self._locator.refine(frame, *again), 0
        if not fit.accepted:
            return None
        if not self._locator.is_sure(fit) and self._until_asking <= 0:
            fit, self._until_asking = _surer(fit, self._locator.find(frame)), ASK_EVERY
        self._remember(frame, fit)
        return fit

    def _remember(self, frame: Frame, fit: Fit) -> None:
        """A hand with a problem is judged again sooner, in case the judges erred."""
        self._verdict = self._describer.judge(frame, fit, self._describer.cut(frame, fit))
        doubted = bool(self._verdict.problems)
        self._glances_left = (DOUBTED_EVERY if doubted else JUDGE_EVERY) - 1
        self._appearance = self._follower.appearance(frame, fit)

    def _search(self, frame: Frame) -> Fit | None:
        before, self._scene = self._scene, frame.colour(THUMBNAIL)[..., 0].astype(int)
        if not self._empty_frames or np.abs(self._scene - before).mean() > SCENE_CHANGE:
            return self._locator.find(frame)
        first = self._empty_frames % SEARCH_FRAMES
        for index in range(first, self._locator.passes(frame), SEARCH_FRAMES):
            if fit := self._locator.search(frame, index):
                # A slice that this frame skipped may hold a larger hand.
                return self._locator.find(frame) if index else fit
        return None


def _vote(votes: int, back: bool) -> int:
    return min(max(votes + (1 if back else -1), -MAX_VOTES), MAX_VOTES)


def _surer(fit: Fit, rival: Fit | None) -> Fit:
    if rival is None:
        return fit
    elsewhere = abs((rival.shape - fit.shape)[:4].mean()) > fit.length / 2
    return rival if rival.margin > fit.margin + CONVINCING * elsewhere else fit


def _motion(before: list[complex], now: list[complex], share: float) -> tuple[complex, complex]:
    """`share` of the turn, zoom and shift between the points, as the map p * spin + shift."""
    start, end = sum(before) / len(before), sum(now) / len(now)
    spread = sum(abs(p - start) ** 2 for p in before) or 1.0
    fitted = sum((p - start).conjugate() * (q - end) for p, q in zip(before, now, strict=True))
    spin = 1 + share * (fitted / spread - 1)
    return spin, start + share * (end - start) - spin * start
