"""Lowers `stream.follower` and `stream.motion`: a shape from one frame to the next."""

from typing import Any

import numpy as np

from palm_compiler.standalone.frame import Frame
from palm_compiler.standalone.locator import Fit, Locator
from palm_compiler.standalone.points import lengths
from palm_compiler.standalone.stream_state import Record
from palm_compiler.standalone.tensors import Tensor, op, repeat
from palm_runtime.bundle.stream_spec import StreamSpec
from palm_runtime.locate import cascade as runtime
from palm_runtime.stream.follower import as_a_whole

# A flat [2, 2] sum of q p^T, times this, is the flat matrix that multiplies by that of q conj(p).
_AS_TURN = np.array([[1, 0, 0, 1], [0, 1, -1, 0], [0, -1, 1, 0], [1, 0, 0, 1]])


class Moved(Fit):
    """A fit with a new shape. It is not packed, which saves operators on every frame."""

    def __init__(self, shape: Tensor, old: Fit | Record, features: Any = None) -> None:
        self.shape, self.features = shape, features
        self.sign, self.margin, self.length = old.sign, old.margin, old.length


def follow(
    locator: Locator,
    frame: Frame,
    start: Fit,
    appearance: Tensor,
    spec: StreamSpec,
    moving: Tensor,
    looking: Tensor,
) -> list[Tensor]:
    """The shape near `start` with this `appearance` [1, d]; whether there is one; what was seen.

    That is if `moving`, a bool [1]. If `looking` instead, only the last counts: it is the
    appearance at `start`. With neither, nothing is done and no shape is found.
    """
    cascade, wanted = locator.cascade, op.lp_normalization(appearance).reshape(-1, 1)
    whole = as_a_whole(runtime.Cascade(cascade.spec))

    def step(_: Tensor, shape: Tensor, *__: Tensor) -> list[Any]:
        seen = cascade.descriptors(frame, shape, start.sign, -1)
        if locator.spec.judge is None:  # such a model has no `follow`
            return [[False], shape, [False], seen]
        arrived = (op.lp_normalization(seen) @ wanted).reshape(1) > spec.follow_likeness
        update = locator.engine.run("follow", seen - appearance) @ whole
        moved = cascade.pose(frame, shape, start.sign).moved(shape, update)
        return [moving & ~arrived, moved, arrived, seen]

    return repeat(spec.follow_steps, [start.shape, [False], appearance], step, moving | looking)


def in_place(last: Fit, fit: Fit, spec: StreamSpec) -> Tensor:
    """bool [1]: whether the step between two fits is no jump."""
    return (_distance(last, fit) < spec.jump) & (last.sign * fit.sign > 0)


def smoothed(last: Fit, fit: Fit, joined: Tensor, spec: StreamSpec) -> tuple[Tensor, Tensor]:
    """`fit`'s shape drawn towards the last, and the shape to expect in the next frame.

    Unless `joined`, a bool [1], both are `fit`'s own.
    """
    gain = op.pow(_distance(last, fit) / spec.free_step, 2.0) + spec.still_gain
    gain, joint = gain.clip(high=1), joined.float()
    shape = fit.shape + (last.shape - fit.shape) * ((1 - gain) * joint)
    before, now = last.shape[:, :4] - last.middle, fit.shape[:, :4] - fit.middle
    overlap = (op.gemm(now, before, transB=1).reshape(1, 4) @ _AS_TURN).reshape(2, 2)
    spin = overlap / (op.reduce_sum_square(before) + 1e-9)
    moved = op.gemm(spin, shape - last.middle, fit.middle)
    return shape, shape + (moved - shape) * (gain * joint)


def _distance(last: Fit, fit: Fit) -> Tensor:
    """float32 [1]: the valleys' mean step, in hand lengths."""
    return lengths(fit.shape[:, :4] - last.shape[:, :4]).mean(0) / fit.length
