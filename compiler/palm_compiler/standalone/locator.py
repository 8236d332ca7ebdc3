"""Lowers `locate.locator`: from a frame to a fitted hand.

Loops take the place of the runtime's calls, so that the cascade's operators are written once.
"""

from functools import cached_property
from typing import Any

import numpy as np

from palm_compiler.standalone.cascade import Cascade, Gates, Pose, picture_pose
from palm_compiler.standalone.engine import Engine
from palm_compiler.standalone.frame import Frame
from palm_compiler.standalone.plan import Plan, plan
from palm_compiler.standalone.points import lengths, looks_mirrored, other_hand, sign_of
from palm_compiler.standalone.search import NEVER
from palm_compiler.standalone.starts import Starts, propose
from palm_compiler.standalone.tensors import Tensor, choose, constant, growing, join, op, repeat
from palm_runtime.locate.locator import LocatorSpec

# The runs of the cascade that one start may get, in order: from the start itself, from the mean
# shape if that fit `needs_retry`, and as the other hand if the fit then `needs_other_hand`.
_FIRST, _RETRY, _SWAPPED = range(3)


class Fit:
    """The runtime's `Fit`, `packed` in one float32 vector for loops and branches to carry.

    `shape` is [2, points] in buffer pixels, `features` is [1, d], and the rest are [1]. Where there
    is no hand, the margin is negative.
    """

    def __init__(self, packed: Tensor, points: int, features: int) -> None:
        self.packed = packed
        shape, self.sign, self.margin, self.length, seen = packed.split(
            2 * points, 1, 1, 1, features
        )
        self.shape, self.features = shape.reshape(2, points), seen.reshape(1, features)

    @cached_property
    def accepted(self) -> Tensor:
        return self.margin >= 0

    @cached_property
    def mirrored(self) -> Tensor:
        return self.sign < 0

    @cached_property
    def middle(self) -> Tensor:
        """[2, 1]: the mean of the valleys."""
        return self.shape[:, :4].mean(1)


class Locator:
    """Each call of `find` or `refine` adds the cascade's operators to the model."""

    def __init__(self, spec: LocatorSpec, engine: Engine, min_hand: float | None = None) -> None:
        self.spec, self.engine, self.min_hand = spec, engine, min_hand
        self.cascade = Cascade(spec.cascade)
        self._points = len(spec.cascade.points)
        self._features = spec.cascade.fit_length
        self._plans: dict[Frame, Plan] = {}

    def unpack(self, packed: Tensor) -> Fit:
        return Fit(packed, self._points, self._features)

    def pack(self, shape: Any, sign: Any, margin: Any, length: Any, features: Any) -> Fit:
        """A fit of these parts, shaped as its fields are."""
        parts = shape, sign, margin, length, features
        return self.unpack(join([constant(part, np.float32).reshape(-1) for part in parts]))

    def no_fit(self) -> Fit:
        head = np.concatenate((np.zeros(2 * self._points), [1, NEVER, 0]))
        return self.unpack(op.pad(head, [0, self._features]))

    def find(self, frame: Frame) -> Fit:
        """The largest verified hand, or a fit that is not `accepted`."""

        def search_pass(index: Tensor, packed: Tensor) -> list[Tensor]:
            before = self.unpack(packed)
            best = self._best(frame, self.starts(frame, index), before, index)
            # A doubtful fit may have come from a start that was too large: try smaller ones once.
            retried = before.accepted
            if self.spec.search:
                retried = retried & ~self.plan(frame).search_pass(index).close_up
            return [~(retried | self.is_sure(best)), best.packed]

        return self.unpack(*repeat(self.passes(frame), [self.no_fit().packed], search_pass))

    def plan(self, frame: Frame) -> Plan:
        """The search passes of a model that has a search. They are worked out once for a frame."""
        assert self.spec.search
        if frame not in self._plans:
            self._plans[frame] = plan(self.spec.search, frame, self.min_hand)
        return self._plans[frame]

    def passes(self, frame: Frame) -> Tensor:
        """int64 [1]: how many search passes this frame has."""
        return self.plan(frame).passes if self.spec.search else constant([1])

    def starts(self, frame: Frame, index: Tensor) -> Starts:
        """The starts of one search pass, best first; `index` is int64 [1]."""
        if self.spec.search is None:
            sign = constant([1.0])
            pose = Pose.of(*picture_pose(frame), sign)
            return Starts.one(pose, sign, pose.to_picture(self.cascade.mean))
        return propose(self.plan(frame).search_pass(index), frame, self.engine, self.cascade.mean)

    def needs_retry(self, fit: Fit) -> Tensor:
        """bool [1]: whether a start's first fit is fitted again, from the mean shape."""
        assert self.spec.judge
        return (fit.margin > self.spec.judge.hopeless) & (fit.margin <= self.spec.judge.sure)

    def needs_other_hand(self, frame: Frame, fit: Fit) -> Tensor:
        """bool [1]: whether a fit is also fitted as the other hand."""
        return fit.accepted & self._is_close_up(frame, fit.length)

    def refine(self, frame: Frame, shape: Tensor, sign: Tensor, gated: Tensor | None = None) -> Fit:
        """Run the stages from `shape`, then the verifier.

        Where `gated`, a bool [1], is true, the gates may end a hopeless start early.
        """
        judge = self.spec.judge
        gates = Gates(judge.gate_names, gated) if judge and gated is not None else None
        descent = self.cascade.descend(frame, shape, sign, self.engine.run, gates)

        def verified() -> list[Tensor]:
            margin = self.engine.run("verify", descent.features) if judge else 0.0
            if judge and judge.close_up_from:
                close_up = self._is_close_up(frame, descent.length)
                margin = constant(margin).reshape(2).take(close_up.to(int))
            return [self.pack(descent.shape, sign, margin, descent.length, descent.features).packed]

        if gates is None:
            return self.unpack(*verified())
        return self.unpack(*choose(descent.passed, verified, lambda: [self.no_fit().packed]))

    def start_from(self, shape: Tensor) -> tuple[Tensor, Tensor]:
        """The mean shape laid over the valleys that `shape` starts with, and its sign."""
        sign = sign_of(looks_mirrored(shape))
        return self.cascade.mean_over(shape, sign), sign

    def is_sure(self, fit: Fit) -> Tensor:
        """bool [1]: whether there is a fit, and it needs no second try."""
        judge = self.spec.judge
        return fit.margin > judge.sure if judge and judge.sure >= 0 else fit.accepted

    def same_hand(self, one: Fit, other: Fit) -> Tensor:
        """bool [1]: whether two fits lie on one hand."""
        if self.spec.search is None:
            return constant([True])
        longer = op.max([one.length, other.length])
        return lengths(one.middle - other.middle) < longer * self.spec.search.same_hand

    def _best(self, frame: Frame, starts: Starts, best: Fit, index: Tensor) -> Fit:
        """The better of `best` and the fits from `starts`, those of the search pass `index`.

        Each round of the loop runs the cascade from the first start. A fit that needs another run
        puts the start for that in its own place; a finished one is compared with the best.
        """
        judge, later = self.spec.judge, index > 0

        def run(_: Tensor, table: Tensor, kind: Tensor, last: Tensor, best: Tensor) -> list[Any]:
            starts, is_first = Starts(table), kind < _RETRY
            gated = later
            if judge and judge.gate_under is not None:
                gated = later | (starts.first_margin < judge.gate_under)
            fit = self.refine(frame, starts.first_shape, starts.first_sign, gated & is_first)
            retry = is_first & self.needs_retry(fit) if judge else constant([False])
            swap, final = constant([False]), fit
            if judge and judge.close_up_from:
                swapped, doubt = kind > _RETRY, judge.mirror_doubt
                swap = self.needs_other_hand(frame, fit) & ~(retry | swapped)
                (packed,) = choose(
                    swapped,
                    lambda: [self._either_hand(self.unpack(last), fit, doubt).packed],
                    lambda: [fit.packed],
                )
                final = self.unpack(packed)

            def run_again() -> list[Any]:
                valleys = fit.shape[:, :4]
                start = self.start_from(op.where(swap, other_hand(valleys), valleys))
                kind = op.where(swap, [_SWAPPED], [_RETRY])
                return [[True], starts.with_first(*start).table, kind, best]

            def finish() -> list[Any]:
                better = self._better(final, self.unpack(best))
                rest = starts.after_first(self._worth_a_fit(starts, better))
                return [rest.count > 0, rest.table, [_FIRST], better.packed]

            more, table, kind, best = choose(retry | swap, run_again, finish)
            return [more, table, kind, fit.packed, best]

        state = [growing(starts.table, 2), [_FIRST], best.packed, best.packed]
        return self.unpack(repeat(None, state, run, starts.count > 0)[3])

    def _worth_a_fit(self, starts: Starts, best: Fit) -> Tensor:
        """bool [n]: once a hand is sure, only a start that may lie on a larger one is."""
        if (search := self.spec.search) is None:
            return constant([False])
        larger = starts.lengths > best.length * search.rival_length
        elsewhere = lengths(starts.origins - best.middle) > best.length * search.same_hand
        return ~self.is_sure(best) | (larger & elsewhere)

    def _is_close_up(self, frame: Frame, length: Tensor) -> Tensor:
        """bool [1]: `JudgeSpec.is_close_up`, for a model that has `close_up_from`."""
        assert self.spec.judge and self.spec.judge.close_up_from
        area = op.reduce_prod(frame.size, axes=[0], keepdims=0)
        return length * length > area * self.spec.judge.close_up_from**2

    def _either_hand(self, fit: Fit, other: Fit, doubt: float) -> Fit:
        """The better of a close-up's two fits, less the worse one's margin over `doubt`."""
        better = self.unpack(op.where(other.margin > fit.margin, other.packed, fit.packed))
        margin = op.relu(better.margin - op.relu(op.min([fit.margin, other.margin]) - doubt))
        return self.pack(better.shape, better.sign, margin, better.length, better.features)

    def _better(self, fit: Fit, best: Fit) -> Fit:
        """Of fits to one hand the surer wins; of two hands, the larger."""

        def winner() -> list[Tensor]:
            same = self.same_hand(fit, best)
            wins = (same & (fit.margin > best.margin)) | (~same & (fit.length > best.length))
            return choose(fit.accepted & wins, lambda: [fit.packed], lambda: [best.packed])

        # Until a hand is accepted, any fit will do for none.
        return self.unpack(*choose(best.accepted, winner, lambda: [fit.packed]))
