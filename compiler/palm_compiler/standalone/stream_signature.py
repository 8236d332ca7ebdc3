"""Lowers `stream.signature`: small summaries of an ROI. The matrices are the runtime's."""

import numpy as np

from palm_compiler.standalone.tensors import Tensor, join, op, rounded
from palm_runtime.bundle.stream_spec import StreamSpec
from palm_runtime.palm.roi import JUDGED_SIZE
from palm_runtime.stream import signature as runtime
from palm_runtime.stream.signature import DETAIL_CELLS, LEVEL_CELLS, SIDE, TEXTURE_SIDE

SUMMARY_LENGTH = LEVEL_CELLS**2 + DETAIL_CELLS**2 + 1


def summarise(roi: Tensor) -> Tensor:
    """float32 [SUMMARY_LENGTH] of the judged ROI, uint8 [JUDGED_SIZE, JUDGED_SIZE]."""
    block = JUDGED_SIZE // SIDE
    rows = roi.float().reshape(SIDE, block, JUDGED_SIZE).sum(1, keep=False)
    small = rounded(rows @ np.repeat(np.eye(SIDE) / block**2, block, axis=0))
    # Second differences along one axis; the edges are reflected, as OpenCV's Laplacian does.
    padded = np.pad(np.eye(SIDE), ((1, 1), (0, 0)), "reflect")
    bends = np.diff(padded, 2, axis=0)
    cells = _both_ways(runtime.cell_means(DETAIL_CELLS), abs(bends @ small + small @ bends.T))
    levels, cells = _both_ways(runtime.cell_means(LEVEL_CELLS), small), cells.reshape(-1)
    return join([levels.reshape(-1), cells, cells.mean(0)])


def tolerance(summary: Tensor, spec: StreamSpec) -> Tensor:
    weights, floor = runtime.tolerance_map(spec)
    return op.gemm(summary.reshape(1, -1), weights, floor).reshape(-1)


def matches(summary: Tensor, before: Tensor, tolerance: Tensor) -> Tensor:
    """bool [1]: whether the ROI of `summary` still looks like the one `before`."""
    return (abs(summary - before) - tolerance).max(0) <= 0


def traits_length(appearance_length: int) -> int:
    return TEXTURE_SIDE**2 + 2 + appearance_length


def traits(square: Tensor, appearance: Tensor, spec: StreamSpec) -> Tensor:
    """A unit vector, from the "valleys" ROI, [SIDE, SIDE], and the appearance, [1, d]."""
    fine, coarse = runtime.band_filters()
    band = (_both_ways(fine, square) - _both_ways(coarse, square)).reshape(-1)
    band = band / (abs(band) + (abs(band).mean(0) * 2 + 0.01))
    band = band - band.mean(0)
    angle = op.log(square.reshape(-1).mean(0) + 1) * runtime.TONE_TURN
    texture, tone = band / (op.reduce_l2(band) + 1e-3), join([op.cos(angle), op.sin(angle)])
    parts = texture, tone, op.lp_normalization(appearance).reshape(-1)
    return join([p * w for p, w in zip(parts, runtime.trait_weights(spec), strict=True)])


def likeness(one: Tensor, other: Tensor) -> Tensor:
    """float32 [1], of two hands' traits."""
    return (one * other).sum(0)


def _both_ways(matrix: np.ndarray, picture: Tensor) -> Tensor:
    """`matrix` applied to the columns and to the rows."""
    return op.gemm(matrix @ picture, matrix, transB=1)
