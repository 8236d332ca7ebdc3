"""Lowers `locate.locator`: from a frame to a fitted hand.

Loops take the place of the runtime's calls, so that the cascade's operators are written once.
"""

from functools import cached_property
from typing import Any

import numpy as np

from palm_compiler.standalone.cascade import Cascade, Pose, picture_pose
from palm_compiler.standalone.engine import Engine
from palm_compiler.standalone.frame import Frame
from palm_compiler.standalone.plan import Plan, plan
from palm_compiler.standalone.points import lengths, looks_mirrored, other_hand, sign_of
from palm_compiler.standalone.screen import Screen, Start
from palm_compiler.standalone.search import NEVER, hits
from palm_compiler.standalone.tensors import Tensor, choose, constant, join, op, repeat
from palm_runtime.locate.locator import LocatorSpec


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
    """Each call of `find`, `search` or `refine` adds the cascade's operators to the model."""

    def __init__(self, spec: LocatorSpec, engine: Engine, min_hand: float | None = None) -> None:
        self.spec, self.engine, self.min_hand = spec, engine, min_hand
        self.cascade = Cascade(spec.cascade)
        self._points = len(spec.cascade.points)
        self._features = spec.cascade.fit_length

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
        if self.spec.search is None:
            return self.search(frame, constant([0]), self.no_fit())
        planned = self.plan(frame)

        def search_pass(index: Tensor, packed: Tensor) -> list[Tensor]:
            before = self.unpack(packed)
            best = self.search(frame, index, before, planned)
            # A doubtful fit may have come from a start that was too large: try smaller ones once.
            retried = before.accepted & ~planned.search_pass(index).close_up
            return [~(retried | self.is_sure(best)), best.packed]

        return self.unpack(*repeat(planned.passes, [self.no_fit().packed], search_pass))

    def plan(self, frame: Frame) -> Plan:
        """The search passes of a model that has a search."""
        assert self.spec.search
        return plan(self.spec.search, frame, self.min_hand)

    def search(self, frame: Frame, index: Tensor, best: Fit, planned: Plan | None = None) -> Fit:
        """The better of `best` and the hands of one search pass; `index` is int64 [1]."""
        spec, mean = self.spec.search, self.cascade.mean
        if spec is None:
            sign = constant([1.0])
            pose = Pose.of(*picture_pose(frame), sign)
            return self._better(self._tried(frame, Start(pose, sign, pose.to_picture(mean))), best)
        search_pass = (planned or self.plan(frame)).search_pass(index)
        found, threshold = hits(search_pass, frame, self.engine), search_pass.threshold
        screen = Screen(search_pass, found, self.engine, mean)

        def try_start(_: Tensor, margins: Tensor, wanted: Tensor, packed: Tensor) -> list[Tensor]:
            chosen = op.arg_max(margins)
            start, margins = screen.take(margins, chosen)
            fit = self._tried(frame, start, wanted.take(chosen), index > 0)
            best = self._better(fit, self.unpack(packed))
            # Once a hand is sure, only a start that may lie on a larger one is worth a fit.
            larger = lengths(found.axes) > best.length * spec.rival_length
            elsewhere = lengths(found.origins - best.middle) > best.length * spec.same_hand
            wanted = (margins > threshold) & (~self.is_sure(best) | (larger & elsewhere))
            return [wanted.any(), margins, wanted, best.packed]

        wanted = screen.margins > threshold
        state = [screen.margins, wanted, best.packed]
        return self.unpack(repeat(spec.candidates, state, try_start, wanted.any())[2])

    def refine(self, frame: Frame, shape: Tensor, sign: Tensor, gated: Tensor | None = None) -> Fit:
        """Run the stages from `shape`, then the verifier.

        Where `gated`, a bool [1], is true, a hopeless start ends after the first stage's features.
        """
        judge = self.spec.judge
        descent = self.cascade.descend(
            frame, shape, sign, self.engine.run, gated if judge else None
        )

        def verified() -> list[Tensor]:
            margin = self.engine.run("verify", descent.features) if judge else 0.0
            if judge and judge.close_up_from:
                close_up = self._is_close_up(frame, descent.length)
                margin = constant(margin).reshape(2).take(close_up.to(int))
            return [self.pack(descent.shape, sign, margin, descent.length, descent.features).packed]

        if gated is None or judge is None:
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

    def _tried(self, frame: Frame, start: Start, wanted: Any = (True,), gated: Any = None) -> Fit:
        """The fit from a start, if it is `wanted`. A doubtful one is fitted again.

        An accepted close-up is then `swapped`: fitted once more, as the other hand.
        """
        judge = self.spec.judge

        def attempt(
            index: Tensor, shape: Tensor, sign: Tensor, before: Tensor, swapped: Tensor
        ) -> list[Any]:
            fit = self.refine(frame, shape, sign, None if gated is None else gated & (index < 1))
            if judge is None:
                return [[False], shape, sign, fit.packed, swapped]
            doubtful = (fit.margin > judge.hopeless) & (fit.margin <= judge.sure)
            doubtful = doubtful & (index < 1)
            swap = constant([False])
            if judge.close_up_from:
                swap = fit.accepted & ~doubtful & self._is_close_up(frame, fit.length)

            def again() -> list[Any]:
                valleys = op.where(swap, other_hand(fit.shape), fit.shape)
                return [constant([True]), *self.start_from(valleys), fit.packed, swap]

            def first() -> list[Any]:
                done = [constant([False]), shape, sign, fit.packed, swap]
                return choose(doubtful | swap, again, lambda: done)

            def last() -> list[Any]:
                chosen = self._either_hand(self.unpack(before), fit, judge.mirror_doubt)
                return [constant([False]), shape, sign, chosen.packed, swap]

            return choose(swapped, last, first) if judge.close_up_from else first()

        state = [start.shape, start.sign, self.no_fit().packed, constant([False])]
        return self.unpack(repeat(3, state, attempt, wanted)[2])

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
