"""Lowers `locate.descriptors`: samples patches, and gives OpenCV's SIFT of each."""

import math

import numpy as np

from palm_compiler.standalone.frame import Frame, level_for
from palm_compiler.standalone.sampling import on_grid, sample
from palm_compiler.standalone.tensors import Tensor, as_bytes, constant, op
from palm_runtime.locate.descriptors import DESCRIPTOR_LENGTH, FINEST_STEP, patch_reach

# SIFT's own numbers: histograms a side, their bins, the most of the norm in one value, the norm.
_CELLS, _BINS, _CEILING, _NORM = 4, 8, 0.2, 512
_KNOTS = np.arange(-2, _BINS - 1)  # the angles below, in bins, run from the first to the last


def describe(frame: Frame, centres: Tensor, steps: Tensor, cell: float) -> Tensor:
    """float32 [1, k * 128]: the descriptors of patches at `centres` [2, k], in buffer pixels.

    The columns of `steps` [2, 2] are the steps of one patch pixel across and down.
    """
    reach = patch_reach(cell)
    level = level_for(op.reduce_l2(steps, keepdims=0), math.sqrt(2) * FINEST_STEP)
    picture = frame.grey(level, centres, math.sqrt(2) * reach * 2 * FINEST_STEP)
    pixels = np.indices((2 * reach + 1,) * 2)[::-1].reshape(2, -1) - reach
    offsets = (steps * picture.zoom) @ pixels
    places = picture.place(centres).reshape(2, -1, 1) + offsets.reshape(2, 1, -1)
    patches = op.round(sample(picture.pixels, on_grid(places.reshape(2, -1))))
    return sift(patches.reshape(-1, 2 * reach + 1, 2 * reach + 1), cell).reshape(1, -1)


def sift(patches: Tensor, cell: float) -> Tensor:
    """float32 [k, 128], 0 to 255: SIFT at the centre of upright patches of whole grey levels."""
    dx = patches[:, 1:-1, 2:] - patches[:, 1:-1, :-2]
    dy = patches[:, :-2, 1:-1] - patches[:, 2:, 1:-1]  # SIFT's y points up
    strength = op.sqrt(dx * dx + dy * dy)
    # dx is whole, so a little more is never zero, and the clip is 1 just where dx is negative.
    leftwards = op.hard_sigmoid(dx, alpha=-1.0, beta=0.0)
    angle = op.atan(dy / (dx + 1e-5)) + leftwards * math.pi
    # A vote for a bin is piecewise linear in the angle, and so a sum of distances to the knots.
    # Those are pooled over the cells first, when 16 sums stand for all the pixels.
    distances = abs(angle - _KNOTS.reshape(-1, 1, 1, 1) * (2 * math.pi / _BINS)) * strength
    inner = 2 * patch_reach(cell) - 1
    pooled = (distances.reshape(-1, inner**2) @ _cell_weights(cell)).reshape(len(_KNOTS), -1)
    histograms = op.gemm(pooled, _votes(), transA=1).reshape(-1, DESCRIPTOR_LENGTH)
    clipped = op.lp_normalization(histograms).clip(high=_CEILING)
    return as_bytes(op.lp_normalization(clipped), 1 / _NORM).float()


def _cell_weights(cell: float) -> Tensor:
    """[pixels, 16]: each inner pixel's share in each histogram, under SIFT's Gaussian window."""
    reach = patch_reach(cell) - 1
    places = np.arange(-reach, reach + 1)[:, None] / cell
    shares = np.maximum(1 - np.abs(places - np.arange(_CELLS) + (_CELLS - 1) / 2), 0)
    along = constant(shares * np.exp(-(places**2) / (_CELLS**2 / 2)))
    # The product is taken as the model loads, which keeps the file small.
    return (along.reshape(-1, 1, _CELLS, 1) * along.reshape(1, -1, 1, _CELLS)).reshape(
        -1, _CELLS**2
    )


def _votes() -> np.ndarray:
    """[knots, bins]: an angle's distances to the knots, in radians, times this are its votes."""
    distances = np.abs(_KNOTS[:, None] - _KNOTS) * (2 * math.pi / _BINS)
    return np.linalg.solve(distances, np.eye(_BINS)[_KNOTS % _BINS])
