"""The guided mask: two RBF SVMs correct the outline that the points predict.

The first judges the pixels of a small view. The second places the edge that this gives.
"""

from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np

from palm_runtime.engine import Engine, Signatures
from palm_runtime.errors import OptionError
from palm_runtime.images.frame import Frame, scaled
from palm_runtime.locate.descriptors import Coordinate
from palm_runtime.mask.edge import EDGE_FEATURES, Edge, trace
from palm_runtime.mask.features import AREA_FEATURES, Area, outline_prior
from palm_runtime.mask.view import GRID, Pose, View
from palm_runtime.schema import Range

SURE = 2.0  # the margin of a pixel that is not in doubt

HandLength = Annotated[int, Range(GRID, 64)]
Doubt = Annotated[float, Range(0.1, 12)]


@dataclass(frozen=True)
class MaskSpec:
    """`mean_shape` is (x, y) of each of the cascade's points in the hand's frame, centred.

    The predicted outline has `vertices` corners. At `hand_length` px, the first SVM judges the
    pixels within `doubt` fortieths of a hand length of it.
    """

    mean_shape: Annotated[tuple[tuple[Coordinate, Coordinate], ...], Range(4, 32)]
    vertices: Annotated[int, Range(8, 512)]
    hand_length: HandLength
    doubt: Doubt

    def __post_init__(self) -> None:
        check_hand_length(self.hand_length)

    def graphs(self) -> Signatures:
        return {
            "mask_outline": ((None, 2 * len(self.mean_shape)), (None, 2 * self.vertices)),
            "mask_0": ((None, AREA_FEATURES), (None, 1)),
            "mask_1": ((None, EDGE_FEATURES), (None, 1)),
        }


def check_hand_length(hand_length: int) -> None:
    if hand_length % GRID:
        raise OptionError(f"mask: hand_length {hand_length} is no multiple of {GRID}")


def hand_mask(frame: Frame, shape: np.ndarray, spec: MaskSpec, engine: Engine) -> np.ndarray:
    """The hand up to its wrist, as a buffer-sized uint8 picture of 0 and 255.

    `shape` is complex [points] in buffer pixels.
    """
    draft = Draft(frame, shape, spec, engine)
    margins = draft.margins()
    mask = np.zeros(frame.buffer_size[::-1], np.uint8)
    if loops := trace(margins, spec.hand_length):
        edge = Edge(loops, draft.view)
        edge.move(engine.run("mask_1", edge.features(frame, draft.area, margins)))
        edge.fill(mask)
    return mask


class Draft:
    """The small `view` of a hand, its `area`, and the flat indices of its `doubtful` pixels."""

    def __init__(self, frame: Frame, shape: np.ndarray, spec: MaskSpec, engine: Engine) -> None:
        self._engine = engine
        pose = Pose.of(shape, np.array(spec.mean_shape).view(complex).ravel())
        points = pose.to_hand(shape).astype(np.complex64).view(np.float32)
        outline = engine.run("mask_outline", points[None])[0].view(np.complex64)
        self.view = View.around(outline, pose, spec.hand_length)
        matrix, size = self.view.matrix(), self.view.size
        prior = outline_prior(outline, self.view)
        # A picture of one pixel, stretched over the whole buffer.
        to_unit = scaled(matrix, 1 / np.array(frame.buffer_size)[:, None])
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        seen = cv2.warpAffine(np.ones((1, 1), np.uint8), to_unit, size, flags=flags)
        self.area = Area(frame.warp(matrix, size, colour=True), prior, seen)
        self.doubtful = (np.abs(prior.ravel()) < spec.doubt).nonzero()[0]

    def margins(self) -> np.ndarray:
        """float32 over the view, positive on the hand."""
        margins = self.area.prior.clip(-SURE, SURE)
        if len(self.doubtful):
            judged = self._engine.run("mask_0", self.area.features(self.doubtful))
            margins.ravel()[self.doubtful] = judged[:, 0]
        return margins
