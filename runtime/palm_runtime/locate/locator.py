"""From a frame to a fitted hand: search for starts, run the cascade, and verify."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from palm_runtime.engine import Engine
from palm_runtime.images.frame import Frame
from palm_runtime.locate.cascade import (
    Cascade,
    CascadeSpec,
    Hands,
    one_hand,
    picture_pose,
    shape_of,
)
from palm_runtime.locate.judge import JudgeSpec
from palm_runtime.locate.pose import Pose, looks_mirrored, other_hand
from palm_runtime.locate.screen import Screened, Start
from palm_runtime.locate.search import CLOSE_UP, SearchPass, SearchSpec, plan
from palm_runtime.records import record

MAX_HANDS = 8  # that `find_all` returns


@record
class LocatorSpec:
    """The parts of a model that locate a hand. A part that is None was left out by the recipe."""

    cascade: CascadeSpec
    search: SearchSpec | None = None
    judge: JudgeSpec | None = None


class Fit(NamedTuple):
    """A shape that the cascade has fitted: complex64 [points] in buffer pixels, valleys first.

    `mirrored` means that it looks like a right palm. `margin` is the verifier's, or 0 without one.
    `length` is the hand's, in pixels. `features`, float32 [1, d], are all that the stages saw.
    """

    shape: np.ndarray
    mirrored: bool
    margin: float
    length: float
    features: np.ndarray

    @property
    def accepted(self) -> bool:
        return self.margin >= 0

    @property
    def middle(self) -> complex:
        """The mean of the valleys."""
        return sum(self.shape[:4].tolist()) / 4


class Locator:
    """Finds hands in frames. Threads may share it.

    `min_hand` is the shortest hand to search for, as a share of the frame's short side.
    """

    def __init__(self, spec: LocatorSpec, engine: Engine, min_hand: float | None = None) -> None:
        self.spec, self.engine, self.min_hand = spec, engine, min_hand
        self.cascade = Cascade(spec.cascade)
        self._last_plan: tuple[tuple[int, int], tuple[SearchPass, ...]] = (0, 0), ()

    def find(self, frame: Frame, known: Sequence[Fit] = (), shortest: float = 0) -> Fit | None:
        """The largest verified hand, other than those that are `known`.

        Passes that hold only hands under `shortest` buffer pixels long are left out.
        """
        if self.spec.search is None:
            return self.search(frame, 0, None, known)
        best = None
        for index, search_pass in enumerate(self.plan_for(frame)):
            if search_pass.longest < shortest:
                continue
            doubtful, best = best, self.search(frame, index, best, known)
            # A doubtful fit may have come from a start that was too large: try smaller ones once.
            if (doubtful and search_pass.suffix != CLOSE_UP) or (best and self.is_sure(best)):
                break
        return best

    def find_all(self, frame: Frame) -> list[Fit]:
        """Every verified hand, largest first. Without a search, there is at most one."""
        fits: list[Fit] = []
        limit = MAX_HANDS if self.spec.search and self.spec.judge else 1
        while len(fits) < limit and (fit := self.find(frame, fits)):
            fits.append(fit)
        return sorted(fits, key=lambda fit: -fit.length)

    def passes(self, frame: Frame) -> int:
        """How many search passes this frame has."""
        return max(1, len(self.plan_for(frame)))

    def search(
        self, frame: Frame, index: int, best: Fit | None = None, known: Sequence[Fit] = ()
    ) -> Fit | None:
        """The better of `best` and the hands of one search pass; pass 0 has the largest hands."""
        search = self.spec.search
        if search is None:
            pose, move = Pose(*picture_pose(frame), False), np.zeros_like(self.cascade.mean)
            return self._best(frame, [Start(pose, np.inf, move)], best, 0, known)
        if not (passes := self.plan_for(frame)):
            return None
        taken = [(fit.middle, search.same_hand * fit.length) for fit in known]
        screened = Screened(passes[index], frame, self.engine, taken)
        best = self._best(frame, screened.starts(1), best, index, known)
        sure = best if best and self.is_sure(best) else None
        if sure and screened.all_within(sure.middle, search.same_hand * sure.length):
            return best
        rivals = screened.starts()[1:]
        if sure:
            rivals = [start for start in rivals if _may_be_larger(start.pose, sure, search)]
        return self._best(frame, rivals, best, index, known)

    def refine(self, frame: Frame, shape: np.ndarray, mirrored: bool) -> Fit:
        """Run the stages from `shape`, complex [points] in buffer pixels, then the verifier."""
        return self._fits(one_hand(frame, shape.astype(np.complex64), mirrored))[0]

    def start_from(self, valleys: np.ndarray) -> tuple[np.ndarray, bool]:
        """The mean shape laid over four valleys, and whether it had to be mirrored."""
        mirrored = looks_mirrored(valleys.tolist())
        shape = self.cascade.mean_over((valleys.conj() if mirrored else valleys)[None])[0]
        return shape.conj() if mirrored else shape, mirrored

    def is_sure(self, fit: Fit) -> bool:
        """Whether the fit needs no second try."""
        return self.spec.judge is None or fit.margin > self.spec.judge.sure

    def same_hand(self, one: Fit, other: Fit) -> bool:
        """Whether two fits lie on one hand."""
        search = self.spec.search
        longer = max(one.length, other.length)
        return search is None or abs(one.middle - other.middle) < search.same_hand * longer

    def plan_for(self, frame: Frame) -> tuple[SearchPass, ...]:
        """The search passes for a frame. The last size's plan is kept, for speed."""
        size, passes = self._last_plan
        if size != frame.buffer_size and self.spec.search:
            passes = plan(self.spec.search, frame.buffer_size, self.min_hand)
            self._last_plan = frame.buffer_size, passes
        return passes

    def _best(
        self, frame: Frame, starts: list[Start], best: Fit | None, index: int, known: Sequence[Fit]
    ) -> Fit | None:
        """Fit starts of pass `index`. Of fits to one hand the surest wins; of two, the larger."""
        if not starts:
            return best
        judge = self.spec.judge
        gates = judge.gates_for(index, starts[0].margin) if judge else ()
        fits = self._fits(start_hands(self.cascade, frame, starts), gates)
        for rank, fit in enumerate(sorted(fits, key=lambda fit: -fit.margin)):
            if rank == 0 and judge and judge.hopeless < fit.margin <= judge.sure:
                # From the mean shape in its place, a right fit comes back and a wrong one seldom.
                fit = self.refine(frame, *self.start_from(fit.shape[:4]))
            if fit.accepted and judge and judge.is_close_up(fit.length, frame.size):
                fit = self._either_hand(frame, fit, judge.mirror_doubt)
            if not fit.accepted or any(self.same_hand(fit, other) for other in known):
                continue
            if best is None or (
                fit.margin > best.margin if self.same_hand(fit, best) else fit.length > best.length
            ):
                best = fit
        return best

    def _either_hand(self, frame: Frame, fit: Fit, doubt: float) -> Fit:
        """The better of a close-up's fit and one as the other hand, which looks much alike."""
        valleys = np.array(other_hand(fit.shape[:4].tolist()), np.complex64)
        other = self.refine(frame, *self.start_from(valleys))
        better, worse = (other, fit) if other.margin > fit.margin else (fit, other)
        return better._replace(margin=max(better.margin - max(worse.margin - doubt, 0), 0))

    def _fits(self, hands: Hands, gates: Sequence[str] = ()) -> list[Fit]:
        """A fit for each hand that all the `gates` pass."""
        descent = self.cascade.descend(hands, self.engine.run, gates)
        if descent is None:
            return []
        hands, features, axes = descent
        judge, fits = self.spec.judge, []
        margins = self.engine.run("verify", features) if judge else np.zeros((len(axes), 1))
        for i, (frame, mirrored) in enumerate(zip(hands.frames, hands.mirrored, strict=True)):
            length = abs(axes.item(i, 0))
            margin = margins.item(i, int(judge.is_close_up(length, frame.size)) if judge else 0)
            fits.append(Fit(shape_of(hands, i), mirrored, margin, length, features[i, None]))
        return fits


def start_hands(cascade: Cascade, frame: Frame, starts: list[Start]) -> Hands:
    """The shapes that the screen proposes, as a batch for the cascade."""
    shapes = [axis * (cascade.mean + move) + origin for (axis, origin, _), _, move in starts]
    mirrored = [start.pose.mirrored for start in starts]
    return Hands([frame] * len(starts), np.array(shapes, np.complex64), mirrored)


def _may_be_larger(start: Pose, best: Fit, search: SearchSpec) -> bool:
    """Whether a start may lie on another hand that is larger. A start's length is only rough."""
    return (
        abs(start.axis) > search.rival_length * best.length
        and abs(start.to_picture(0j) - best.middle) > search.same_hand * best.length
    )
