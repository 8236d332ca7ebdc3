"""Lowers `locate.cascade`, for one hand: a shape [2, points] in buffer pixels, and its sign."""

from typing import NamedTuple

import numpy as np

from palm_compiler.standalone.descriptors import describe
from palm_compiler.standalone.frame import Frame
from palm_compiler.standalone.points import as_columns, times, turned
from palm_compiler.standalone.tensors import Tensor, join, op
from palm_runtime.locate import cascade as runtime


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
        return op.sqrt(self._square)

    @property
    def _square(self) -> Tensor:
        return op.reduce_sum_square(self.axes).reshape(1) * 0.5

    def to_picture(self, points: Tensor | np.ndarray) -> Tensor:
        return self.axes @ points + self.origin

    def to_hand(self, points: Tensor) -> Tensor:
        """float32 [1, 2n]: points [2, n] in the hand frame, as x, y, x, y..."""
        return op.gemm(points - self.origin, self.axes, transA=1).reshape(1, -1) / self._square

    def moved(self, shape: Tensor, update: Tensor) -> Tensor:
        """`shape` after a graph's output, float32 [1, 2 * points] in the hand frame."""
        return op.gemm(self.axes, update.reshape(-1, 2), shape, transB=1)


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

    def features(
        self, frame: Frame, shape: Tensor, sign: Tensor, stage: int
    ) -> tuple[Tensor, Pose]:
        """A stage's input, float32 [1, d], and the pose that its output is in."""
        pose, features = self.pose(frame, shape, sign), self.descriptors(frame, shape, sign, stage)
        return join([features, pose.to_hand(shape)], 1) if self.spec.aligned else features, pose

    def descriptors(self, frame: Frame, shape: Tensor, sign: Tensor, stage: int) -> Tensor:
        """float32 [1, d]: the square roots of the SIFT values of a stage's patches."""
        pose, parts = self.pose(frame, shape, sign), []
        for patches in self.spec.stages[stage]:
            centres = []
            if patches.points:
                indices = [self.spec.points.index(name) for name in patches.points]
                centres.append(shape.take(indices, axis=1))
            if patches.anchors:
                centres.append(pose.to_picture(np.transpose(patches.anchors)))
            steps = pose.axes * (1 / patches.resolution)
            parts.append(describe(frame, join(centres, 1), steps, patches.cell))
        return op.sqrt(join(parts, 1))


def picture_pose(frame: Frame) -> tuple[Tensor, Tensor]:
    """The axis and origin, each [2, 1], of the upright picture's short side and middle."""
    return frame.turn[0].reshape(2, 1) * frame.short_side, frame.centre
