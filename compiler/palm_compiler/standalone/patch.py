"""Lowers `palm.patch`: the small picture of a palm that its content is judged on."""

from typing import NamedTuple

import numpy as np

from palm_compiler.standalone.frame import Frame, grid, level_for
from palm_compiler.standalone.points import lengths
from palm_compiler.standalone.roi import in_order
from palm_compiler.standalone.sampling import sample
from palm_compiler.standalone.tensors import Tensor, constant, op
from palm_runtime.palm.patch import CELL, COLUMNS, FINGER_CELLS, ROI_CELLS, ROWS


class PalmPatch(NamedTuple):
    """float32, as the runtime's: `grey` [ROWS * CELL, COLUMNS * CELL] and the ROI's `side` [1].

    `chroma` is Cr and Cb, [2, ROWS * COLUMNS].
    """

    grey: Tensor
    chroma: Tensor
    side: Tensor


def sample_patch(frame: Frame, corners: Tensor, mirrored: Tensor) -> PalmPatch:
    """Sample around the default ROI's `corners` [2, 4]; `mirrored` is bool [1]."""
    # From the corners: the steps of one cell across and down, and the patch's top left corner.
    steps = np.array([[-1, -1], [1, 0], [0, 0], [0, 1]]) / ROI_CELLS
    first = np.eye(4, 1) - steps @ [[1], [FINGER_CELLS + 1]]
    axes, origin = (in_order(corners, mirrored) @ np.hstack((steps, first))).split(2, 1, axis=1)
    step = lengths(axes)[0]

    def places(axes: Tensor, origin: Tensor, per_cell: int) -> Tensor:
        size = constant([[COLUMNS * per_cell], [ROWS * per_cell]], np.float32)
        return op.gemm(axes, grid(size) + 0.5, origin, alpha=1 / per_cell)

    outline = op.gemm(axes, [[0.0, COLUMNS, 0, COLUMNS], [0, 0, ROWS, ROWS]], origin)
    picture = frame.grey(level_for(step, CELL), outline, 1)
    grey = op.round(
        sample(picture.pixels, places(axes * picture.zoom, picture.place(origin), CELL))
    )
    chroma = frame.buffer.chroma(places(axes, origin, 1))
    return PalmPatch(grey.reshape(ROWS * CELL, COLUMNS * CELL), chroma, step * ROI_CELLS)
