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
    locator: Locator, frame: Frame, start: Fit, appearance: Tensor, spec: StreamSpec
) -> tuple[Tensor, Tensor]:
    """The shape near `start` that has this appearance, [1, d], and whether there is one."""
    cascade, wanted = locator.cascade, op.lp_normalization(appearance).reshape(-1, 1)
    whole = as_a_whole(runtime.Cascade(cascade.spec))

    def step(_: Tensor, shape: Tensor, __: Tensor) -> list[Tensor]:
        seen = cascade.descriptors(frame, shape, start.sign, -1)
        arrived = (op.lp_normalization(seen) @ wanted).reshape(1) > spec.follow_likeness
        update = locator.engine.run("follow", seen - appearance) @ whole
        return [~arrived, cascade.pose(frame, shape, start.sign).moved(shape, update), arrived]

    shape, arrived = repeat(spec.follow_steps, [start.shape, [False]], step)
    return shape, arrived


def refit(locator: Locator, frame: Frame, start: Fit, spec: StreamSpec) -> Tensor:
    """The packed fit of the stages from `start`, or again from the mean shape if that fails."""

    def attempt(_: Tensor, shape: Tensor, sign: Tensor, __: Tensor) -> list[Tensor]:
        fit = locator.refine(frame, shape, sign)
        return [~fit.accepted, *locator.start_from(fit.shape), fit.packed]

    mean = locator.cascade.pose(frame, start.shape, start.sign).to_picture(locator.cascade.mean)
    shape = mean + (start.shape - mean) * spec.shape_memory
    return repeat(2, [shape, start.sign, locator.no_fit().packed], attempt)[2]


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
