"""Lowers `describer`: turns a located hand into the model's outputs."""

import numpy as np

from palm_compiler.standalone.engine import Engine
from palm_compiler.standalone.frame import Frame
from palm_compiler.standalone.locator import Fit
from palm_compiler.standalone.mask import empty_mask, hand_mask
from palm_compiler.standalone.quality import PalmJudge, Verdict, empty_problems
from palm_compiler.standalone.result import PROBLEMS, Palm, advice, flag, flags
from palm_compiler.standalone.roi import Cut, Cutter, cut_roi, roi_corners
from palm_compiler.standalone.segmenter import segment
from palm_compiler.standalone.tensors import Tensor, choose, constant, op
from palm_runtime import describer as runtime
from palm_runtime.palm.roi import JUDGED_SIZE
from palm_runtime.result import Problem


class Describer:
    """`options` is the runtime's own describer, which has checked the user's choices."""

    def __init__(self, options: runtime.Describer, engine: Engine, mask: bool = False) -> None:
        self.options, self.engine, self.mask = options, engine, mask
        self.palm_judge = PalmJudge(options.quality, options.spec.judge, engine)
        self.cutter = Cutter.of(JUDGED_SIZE, options.spec.roi.blurred_from)

    def describe(self, frame: Frame, fit: Fit) -> Palm:
        """The result for a fit, whether or not it is `accepted`."""

        def hand() -> Palm:
            cut = self.cut(frame, fit)
            return self.result(frame, fit, cut, self.judge(frame, fit, cut))

        return Palm(*choose(fit.accepted, hand, lambda: self.empty(frame)))

    def cut(self, frame: Frame, fit: Fit) -> Cut:
        """The ROI that is judged: the default one, JUDGED_SIZE pixels a side."""
        corners = self.corners(frame, fit.shape)
        return Cut(corners, self.cutter.cut(frame, corners))

    def corners(self, frame: Frame, shape: Tensor) -> Tensor:
        """[2, 4]: those of the ROI that is judged."""
        return roi_corners(self.options.placer, shape, "default", frame.mirrored)

    def judge(self, frame: Frame, fit: Fit, cut: Cut) -> Verdict:
        """What the hand's posture and the ROI's content say."""
        return self.palm_judge.judge(frame, fit, cut)

    def result(
        self, frame: Frame, fit: Fit, cut: Cut, verdict: Verdict, outvoted: Tensor | None = None
    ) -> Palm:
        """The result for a hand: the verdict, this frame's framing, and the wanted ROI.

        Where `outvoted`, a bool [1], the side is a palm's although the verdict saw a back.
        """
        corners, roi = self._wanted(frame, fit, cut)
        seen = verdict.problems | self.palm_judge.framing(frame, fit, cut.corners, corners)
        ignore = np.array([problem in self.options.ignore for problem in PROBLEMS])
        problems = seen & ~ignore if ignore.any() else seen
        hint = advice(problems, found=True)
        right = fit.mirrored ^ flag(seen, Problem.BACK_OF_HAND) ^ frame.mirrored
        right = right if outvoted is None else right ^ outvoted
        return Palm(
            found=constant([True]),
            usable=hint.equals(len(PROBLEMS)),
            problems=problems,
            ignored=seen & ignore if ignore.any() else flags({}),
            hint=hint,
            valleys=frame.to_upright(fit.shape[:, :4]).T,
            roi=roi,
            roi_corners=frame.to_upright(corners).T,
            side=right.to(np.int32),
            score=op.sigmoid(fit.margin * 2),  # which is 0.5 + 0.5 tanh
            quality=verdict.quality,
            mask=self._mask(frame, fit),
        )

    def empty(self, frame: Frame, problems: Tensor | None = None) -> Palm:
        """The result for no hand. `problems` replaces the look at the frame's light."""
        problems = empty_problems(frame, self.options.quality) if problems is None else problems
        points, size = constant(np.zeros((4, 2))), self.options.roi_size
        return Palm(
            found=constant([False]),
            usable=constant([False]),
            problems=problems,
            ignored=flags({}),
            hint=advice(problems, found=False),
            valleys=points,
            roi=op.expand(np.uint8(0), [size, size]),
            roi_corners=points,
            side=constant([-1], np.int32),
            score=constant([0.0]),
            quality=constant([0.0]),
            mask=self._mask(frame, None),
        )

    def _wanted(self, frame: Frame, fit: Fit, judged: Cut) -> Cut:
        """The ROI of the caller's geometry and size."""
        geometry, size = self.options.roi_geometry, self.options.roi_size
        if (geometry, size) == ("default", JUDGED_SIZE):
            return judged
        corners = roi_corners(self.options.placer, fit.shape, geometry, frame.mirrored)
        return Cut(corners, cut_roi(frame, corners, size, self.options.spec.roi.blurred_from))

    def _mask(self, frame: Frame, fit: Fit | None) -> Tensor:
        spec = self.options.spec
        if not self.mask:
            return constant([[[0]]], np.uint8)  # no other tensor has this shape: see unread.py
        if fit is not None and spec.mask:
            return hand_mask(frame, fit.shape, spec.mask, self.engine)
        if fit is not None and spec.segmenter:
            return segment(frame, spec.segmenter, self.engine)
        return empty_mask(frame)
