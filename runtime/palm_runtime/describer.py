"""Turns a located hand into the result that callers get."""

import math
from typing import Annotated

import numpy as np

from palm_runtime.bundle.spec import ModelSpec
from palm_runtime.engine import Engine
from palm_runtime.errors import BundleError
from palm_runtime.images.frame import Frame
from palm_runtime.locate.locator import Fit
from palm_runtime.mask.guided import hand_mask
from palm_runtime.mask.segmenter import segment
from palm_runtime.palm.quality import empty_problems, inspect_palm
from palm_runtime.palm.roi import Geometry
from palm_runtime.result import Palm, Problem
from palm_runtime.schema import Range, parse


class Describer:
    """Cuts the ROI, lists the problems and draws the mask. Threads may share it."""

    def __init__(
        self,
        spec: ModelSpec,
        engine: Engine,
        roi_size: int = 128,
        roi_geometry: Geometry | None = None,
    ) -> None:
        self.spec, self.engine = spec, engine
        self.roi_size: int = parse(Annotated[int, Range(8, 4096)], roi_size, "roi_size")
        self.roi_geometry: Geometry = parse(
            Geometry, roi_geometry or spec.roi_geometry, "roi_geometry"
        )

    def segment(self, frame: Frame) -> np.ndarray:
        """uint8 [height, width], 0 or 255, upright: the segmenter's mask, which needs no fit."""
        if self.spec.segmenter is None:
            raise BundleError("this bundle has no segmenter; add [segmenter] to its recipe")
        return frame.upright_image(segment(frame, self.spec.segmenter, self.engine))

    def describe(self, frame: Frame, fit: Fit | None, mask: bool = False) -> Palm:
        """The result for a located hand, or for none."""
        if fit is None:
            return Palm(empty_problems(frame, self.spec.quality))
        valleys, judge = fit.shape[:4], self.spec.judge
        seen = inspect_palm(frame, valleys, self.spec.quality, self.roi_geometry, self.roi_size)
        problems = [Problem.BACK_OF_HAND] * fit.back + [Problem.FINGERS_TOGETHER] * fit.together
        # Most false hands and wrong fits have a low margin: they are found, but never usable.
        verified = judge and judge.complete and fit.margin > judge.sure
        problems += seen.problems + [Problem.UNVERIFIED] * (not verified)
        return Palm(
            tuple(problems),
            0.5 + 0.5 * math.tanh(fit.margin),
            _xy(frame.to_upright(valleys)),
            seen.roi,
            _xy(frame.to_upright(seen.corners)),
            "right" if fit.mirrored ^ fit.back ^ frame.mirrored else "left",
            self._mask(frame, fit) if mask else None,
        )

    def _mask(self, frame: Frame, fit: Fit) -> np.ndarray:
        if self.spec.mask is None:
            return self.segment(frame)
        return frame.upright_image(hand_mask(frame, fit.shape, self.spec.mask, self.engine))


def _xy(points: np.ndarray) -> np.ndarray:
    return points.astype(np.complex64).view(np.float32).reshape(-1, 2)
