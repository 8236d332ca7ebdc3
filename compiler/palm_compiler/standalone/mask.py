"""Lowers `mask.guided` as far as its first SVM, and enlarges margins to a mask.

The runtime then traces the edge and moves it with a second SVM. ONNX cannot trace a contour, so the
exported mask is coarser.
"""

from collections.abc import Callable

import numpy as np

from palm_compiler.standalone.cascade import Pose
from palm_compiler.standalone.engine import Engine
from palm_compiler.standalone.frame import Frame, grid
from palm_compiler.standalone.mask_features import area_features, outline_prior
from palm_compiler.standalone.points import lengths, sign_of, times
from palm_compiler.standalone.sampling import sample
from palm_compiler.standalone.tensors import Tensor, constant, join, op
from palm_runtime.locate.cascade import as_points
from palm_runtime.mask.spec import GRID, MaskSpec

_SAMPLES = 128  # a side, of the upright picture of margins
_FINEST = 768  # pixels a side; a larger mask repeats its pixels
_UNIT_SQUARE = np.array([[0, 1, 1, 0], [0, 0, 1, 1]])


def hand_mask(frame: Frame, shape: Tensor, spec: MaskSpec, engine: Engine) -> Tensor:
    """uint8 [height, width], 0 or 255, upright: the hand at `shape` [2, points], to its wrist."""
    view, size, margins = coarse_margins(frame, shape, spec, engine)
    padded = op.pad(margins, [1, 1, 1, 1], -spec.sure)
    return enlarged(
        frame,
        view.to_picture(size * _UNIT_SQUARE - 0.5),
        lambda points: sample(padded, view.to_hand(points).reshape(-1, 2).T + 1),
    )


def coarse_margins(
    frame: Frame, shape: Tensor, spec: MaskSpec, engine: Engine
) -> tuple[Pose, Tensor, Tensor]:
    """The runtime's `CoarseMask`: where the view's pixels lie, its size [2, 1], its margins."""
    pose = _fitted_pose(shape, as_points(spec.mean_shape))
    outline = engine.run("mask_outline", pose.to_hand(shape)).reshape(-1, 2).T
    within = outline.clip(-spec.reach, spec.reach)
    low, high = within.min(1), join([within[0].max(1), within[1, 0]])
    spans = op.ceil((high - low + [[2 * spec.padding], [spec.padding]]) * GRID).clip(1) / GRID
    # The box is centred across, and ends at the wrist.
    start = (low - spans) * [[0.5], [0]] + high * [[0.5], [1]] - spans * [[0], [1]]
    start, size = start + 0.5 / spec.hand_length, spans * spec.hand_length
    view = Pose(pose.axes / spec.hand_length, pose.to_picture(start))

    prior = outline_prior((outline - start) * spec.hand_length, size, spec)
    points = view.to_picture(grid(size))
    seen = (abs(points - frame.centre) < frame.size * 0.5).float().min(0)
    picture = frame.warp(points, view.length).reshape(1, 3, op.shape(prior))
    judged = engine.run("mask_0", area_features(picture, prior, seen)).reshape(op.shape(prior))
    return view, size, op.where(abs(prior) < spec.doubt, judged, prior.clip(-spec.sure, spec.sure))


def enlarged(frame: Frame, corners: Tensor, margins: Callable[[Tensor], Tensor]) -> Tensor:
    """uint8 [height, width], upright: 255 in the box around `corners` where margins are positive.

    `margins` gives float32 [1, n] for points [2, n]. Those and `corners` are in buffer pixels.
    """
    corners, full = frame.to_upright(corners), frame.upright_size
    low = op.relu(op.floor(corners.min(1))).clip(high=full - 1)
    size = op.ceil(corners.max(1) + 1).clip(low + 1, full) - low
    points = (grid(constant([[_SAMPLES], [_SAMPLES]], np.float32)) + 0.5) * (size / _SAMPLES)
    coarse = margins(frame.to_buffer(points + (low - 0.5))).reshape(_SAMPLES, _SAMPLES)
    sides, pads = _sides(size), join([_sides(low), _sides(full - low - size)])
    fine = op.resize(coarse, None, None, sides.clip(high=_FINEST), mode="linear")
    mask = ((fine > 0).float() * 255).to(np.uint8)
    return op.pad(op.resize(mask, None, None, sides), pads)


def empty_mask(frame: Frame) -> Tensor:
    return op.expand(np.uint8(0), _sides(frame.upright_size))


def _sides(size: Tensor) -> Tensor:
    """int64 [2]: the height and width of float32 [2, 1], a width and height."""
    return size.reshape(2).reversed().to(int)


def _fitted_pose(shape: Tensor, mean: np.ndarray) -> Pose:
    """The runtime's `fitted_pose`; `mean` is complex [points], centred."""
    origin, projection = shape.mean(1), (mean.conj() / np.vdot(mean, mean).real)[:, None]
    plain, flipped = (times(shape - origin, projection, constant([way])) for way in (1.0, -1.0))
    mirrored = lengths(flipped) > lengths(plain)
    return Pose.of(op.where(mirrored, flipped, plain), origin, sign_of(mirrored))
