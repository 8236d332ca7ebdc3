"""The guided mask: two RBF SVMs correct the outline that a hand's shape predicts.

The first judges the pixels near that outline, in a small view. The second then moves the edge that
results to a fraction of a view's pixel. docs/mask.md describes the method.
"""

import cv2
import numpy as np

from palm_runtime.engine import Engine
from palm_runtime.images.frame import Frame, scaled
from palm_runtime.mask.edge import Edge, trace
from palm_runtime.mask.features import Area, outline_prior
from palm_runtime.mask.spec import MaskSpec
from palm_runtime.mask.view import View, fitted_pose


def hand_mask(frame: Frame, shape: np.ndarray, spec: MaskSpec, engine: Engine) -> np.ndarray:
    """The hand up to its wrist, as a buffer-sized uint8 picture of 0 and 255.

    `shape` is complex [points] in buffer pixels.
    """
    coarse = CoarseMask(frame, shape, spec, engine)
    margins = coarse.margins()
    mask = np.zeros(frame.buffer_size[::-1], np.uint8)
    if loops := trace(margins, spec):
        edge = Edge(loops, coarse.view, spec)
        edge.move(engine.run("mask_1", edge.features(frame, coarse.area, margins)))
        edge.fill(mask)
    return mask


class CoarseMask:
    """The mask's first step, for `shape`, complex [points] in buffer pixels.

    `view` is the box around the predicted outline, `area` holds its pixels, and `doubtful` are the
    flat indices of those near enough to the outline for the first SVM to judge.
    """

    def __init__(self, frame: Frame, shape: np.ndarray, spec: MaskSpec, engine: Engine) -> None:
        self.spec, self._engine = spec, engine
        pose = fitted_pose(shape, np.array(spec.mean_shape).view(complex).ravel())
        points = pose.to_hand(shape).astype(np.complex64).view(np.float32)
        outline = engine.run("mask_outline", points[None])[0].view(np.complex64)
        self.view = View.around(outline, pose, spec)
        matrix, size = self.view.matrix(), self.view.size
        prior = outline_prior(outline, self.view, spec.wrist_zone)
        # To find the view's pixels that lie in the buffer, warp one pixel stretched over all of it.
        to_unit = scaled(matrix, 1 / np.array(frame.buffer_size)[:, None])
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        seen = cv2.warpAffine(np.ones((1, 1), np.uint8), to_unit, size, flags=flags)
        self.area = Area(frame.warp(matrix, size, colour=True), prior, seen)
        self.doubtful = (np.abs(prior.ravel()) < spec.doubt).nonzero()[0]

    def margins(self) -> np.ndarray:
        """float32 [height, width] of the view: the first SVM's margins, positive on the hand."""
        margins = self.area.prior.clip(-self.spec.sure, self.spec.sure)
        if len(self.doubtful):
            judged = self._engine.run("mask_0", self.area.features(self.doubtful))
            margins.ravel()[self.doubtful] = judged[:, 0]
        return margins
