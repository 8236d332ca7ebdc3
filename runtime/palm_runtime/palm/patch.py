"""The small picture of a palm that its content is judged on.

It holds the ROI and, above it, the roots of the fingers. Their outline shows whether the picture is
in focus even where the palm has only soft veins.
"""

from typing import NamedTuple

import cv2
import numpy as np

from palm_runtime.images.frame import WARP, Frame, level_for

CELL = 4  # pixels a side
ROI_CELLS = 12  # a side
FINGER_CELLS = 4  # rows above the ROI
# A rim of one cell surrounds both, so that no filter reads past the edge.
COLUMNS, ROWS = ROI_CELLS + 2, FINGER_CELLS + ROI_CELLS + 2


class PalmPatch(NamedTuple):
    """`grey` is uint8 [ROWS * CELL, COLUMNS * CELL], and `colour` YCrCb [ROWS, COLUMNS, 3].

    The fingers point up and the thumb is on the left. `side` is the ROI's, in the frame's pixels.
    """

    grey: np.ndarray
    colour: np.ndarray
    side: float


def sample_patch(frame: Frame, corners: np.ndarray, mirrored: bool) -> PalmPatch:
    """Sample around the default ROI's `corners`, complex [4] in buffer pixels.

    `mirrored` says that the thumb is on that ROI's right. Outside the frame, its edge repeats.
    """
    left, right, bottom_right, bottom_left = corners.tolist()
    if mirrored:
        left, right, bottom_left = right, left, bottom_right
    across, down = (right - left) / ROI_CELLS, (bottom_left - left) / ROI_CELLS
    corner = left + 0.5 + 0.5j - across - (FINGER_CELLS + 1) * down
    width, height = frame.buffer_size

    def sample(plane: np.ndarray, x_scale: float, y_scale: float, per_cell: int) -> np.ndarray:
        right, below = across / per_cell, down / per_cell
        first = corner + (right + below) / 2
        matrix = np.array(
            (
                (right.real * x_scale, below.real * x_scale, first.real * x_scale - 0.5),
                (right.imag * y_scale, below.imag * y_scale, first.imag * y_scale - 0.5),
            )
        )
        size = COLUMNS * per_cell, ROWS * per_cell
        if plane.ndim == 2 and plane.strides[1] != 1:
            plane = _cropped(plane, matrix, size)
        return cv2.warpAffine(plane, matrix, size, None, WARP, cv2.BORDER_REPLICATE)

    def sample_cells(plane: np.ndarray) -> np.ndarray:
        return sample(plane, plane.shape[1] / width, plane.shape[0] / height, 1)

    level = level_for(abs(across) / CELL)
    grey = sample(frame.grey(level), 0.5**level, 0.5**level, CELL)
    return PalmPatch(
        grey, frame.coarse_planes.colour(sample_cells, sample_cells), abs(right - left)
    )


def _cropped(plane: np.ndarray, matrix: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The part of `plane` that a warp to `size` reads. `matrix` [2, 3] is moved to suit it.

    OpenCV copies an interleaved plane, such as NV21's chroma, before it reads any of it.
    """
    spans = []
    for row, length in zip(matrix, plane.shape[::-1], strict=True):
        across, down, first = row[0] * size[0], row[1] * size[1], row[2]
        start = int(min(max(first + min(across, 0) + min(down, 0), 0), length - 1))
        spans.append(slice(start, int(max(first + max(across, 0) + max(down, 0), start)) + 2))
        row[2] -= start
    return plane[spans[1], spans[0]]
