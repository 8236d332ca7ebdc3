"""Lowers `locate.cascade`, for one hand: a shape [2, points] in buffer pixels, and its sign."""

from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from palm_compiler.standalone.descriptors import describe
from palm_compiler.standalone.frame import Frame
from palm_compiler.standalone.points import as_columns, lengths, times, turned
from palm_compiler.standalone.tensors import (
    Tensor,
    choose,
    constant,
    growing,
    join,
    op,
    repeat,
    select,
)
from palm_runtime.locate import cascade as runtime
from palm_runtime.locate.descriptors import Patches

RunGraph = Callable[[str, Tensor], Tensor]


class Pose(NamedTuple):
    """The hand frame's point p lies at `axes @ p + origin` in the buffer: [2, 2] and [2, 1].

    The axes hold the hand's length, turn and mirroring.
    """

    axes: Tensor
    origin: Tensor

    @classmethod
    def of(cls, axis: Tensor, origin: Tensor, sign: Tensor) -> "Pose":
        """From the hand frame's x axis in the buffer, [2, 1]."""
        return cls(join([axis, turned(axis, sign)], 1), origin)

    @property
    def length(self) -> Tensor:
        """float32 [1]: the hand's, in pixels."""
        return lengths(self.axes)[0]

    def to_picture(self, points: Tensor | np.ndarray) -> Tensor:
        return op.gemm(self.axes, constant(points, np.float32), self.origin)

    def to_hand(self, points: Tensor) -> Tensor:
        """float32 [1, 2n]: points [2, n] in the hand frame, as x, y, x, y..."""
        doubled = op.gemm(points - self.origin, self.axes, alpha=2.0, transA=1)
        return doubled.reshape(1, -1) / op.reduce_sum_square(self.axes)

    def moved(self, shape: Tensor, update: Tensor) -> Tensor:
        """`shape` after a graph's output, float32 [1, 2 * points] in the hand frame."""
        return op.gemm(self.axes, update.reshape(-1, 2), shape, transB=1)


class Gates(NamedTuple):
    """The `names` of the first stages' gates, which run only if `asked`, a bool [1]."""

    names: tuple[str, ...]
    asked: Tensor


class Descent(NamedTuple):
    """The fitted `shape`, all the stages' `features` [1, d], and the last pose's `length`.

    Unless `passed`, a bool [1], a gate has stopped it and the rest mean nothing.
    """

    shape: Tensor
    features: Tensor
    length: Tensor
    passed: Tensor


class Cascade:
    """The geometry and features of the stages. The matrices are the runtime's."""

    def __init__(self, spec: runtime.CascadeSpec) -> None:
        self.spec, self._runtime = spec, runtime.Cascade(spec)
        self.mean = as_columns(self._runtime.mean)

    def pose(self, frame: Frame, shape: Tensor, sign: Tensor) -> Pose:
        if not self.spec.aligned:
            return Pose.of(*picture_pose(frame), sign)
        axis, origin = self._runtime.pose_matrix.T
        poses = times(shape, np.stack((axis, 1j * axis, origin), axis=1), sign)
        return Pose(*poses.split(2, 1, axis=1))

    def mean_over(self, shape: Tensor, sign: Tensor) -> Tensor:
        """The mean shape, laid over the valleys that `shape` starts with."""
        axis, origin = np.hsplit(self._runtime.valley_pose_matrix, 2)
        return times(shape[:, :4], axis * self._runtime.mean + origin, sign)

    def descend(
        self, frame: Frame, shape: Tensor, sign: Tensor, run: RunGraph, gates: Gates | None = None
    ) -> Descent:
        """Move a shape through every stage, unless one of the `gates` stops it.

        Stages whose patches have the same sizes share one loop, which keeps the model small.
        """
        names = list(self.spec.graphs())

        def update(stage: int, features: Tensor) -> list[Any]:
            passed: Any = [True]
            if gates and stage < len(gates.names):
                name = gates.names[stage]
                (passed,) = choose(
                    gates.asked, lambda: [run(name, features).reshape(1) > 0], lambda: [[True]]
                )
            return [run(names[stage], features), passed]

        def step(stages: list[int], index: Tensor, shape: Tensor, seen: Tensor, *_: Any) -> list:
            pose = self.pose(frame, shape, sign)
            features = self._descriptors(frame, shape, pose, stages, index)
            if self.spec.aligned:
                features = join([features, pose.to_hand(shape)], 1)
            features = growing(features, 2)
            cases = {at: partial(update, stage, features) for at, stage in enumerate(stages)}
            move, passed = select(index, cases)
            return [passed, pose.moved(shape, move), join([seen, features], 1), pose.length, passed]

        seen = growing(constant(np.zeros((1, 0))), 2)
        state = Descent(shape, seen, constant([0.0]), constant([True]))
        cells = [[patches.cell for patches in stage] for stage in self.spec.stages]
        for _, alike in groupby(range(len(cells)), cells.__getitem__):
            stages = list(alike)
            state = Descent(*repeat(len(stages), state, partial(step, stages), state.passed))
        return state

    def descriptors(self, frame: Frame, shape: Tensor, sign: Tensor, stage: int) -> Tensor:
        """float32 [1, d]: the square roots of the SIFT values of a stage's patches."""
        return self._descriptors(frame, shape, self.pose(frame, shape, sign), [stage], None)

    def _descriptors(
        self, frame: Frame, shape: Tensor, pose: Pose, stages: list[int], index: Tensor | None
    ) -> Tensor:
        """Those of `stages[index]`, or of the only one."""
        known, parts = join([shape, pose.axes, pose.origin], 1), []
        for alike in zip(*(self.spec.stages[stage] for stage in stages), strict=True):
            sites = constant(np.hstack([self._sites(patches) for patches in alike]))
            scale = constant([1 / patches.resolution for patches in alike])
            if index is not None:
                counts = np.array([len(each.points) + len(each.anchors) for each in alike])
                ends = counts.cumsum()
                sites = sites[:, constant(ends - counts).take(index) : constant(ends).take(index)]
                scale = scale.take(index)
            parts.append(describe(frame, known @ sites, pose.axes * scale, alike[0].cell))
        return op.sqrt(join(parts, 1))

    def _sites(self, patches: Patches) -> np.ndarray:
        """[points + 3, k]: the shape, the axes and the origin, times this, are the k centres."""
        count = len(self.spec.points)
        named = np.eye(count + 3)[[self.spec.points.index(name) for name in patches.points]]
        return np.vstack([named, *([0] * count + [x, y, 1] for x, y in patches.anchors)]).T


def picture_pose(frame: Frame) -> tuple[Tensor, Tensor]:
    """The axis and origin, each [2, 1], of the upright picture's short side and middle."""
    return frame.turn[0].reshape(2, 1) * frame.short_side, frame.centre
