"""Lowers `palm.quality`: framing, posture, exposure and blur."""

from typing import NamedTuple

import numpy as np

from palm_compiler.standalone.engine import Engine
from palm_compiler.standalone.frame import Frame
from palm_compiler.standalone.locator import Fit
from palm_compiler.standalone.result import flags
from palm_compiler.standalone.roi import Cut, side_of
from palm_compiler.standalone.sampling import halved
from palm_compiler.standalone.tensors import Tensor, join, op, rounded
from palm_runtime.locate.judge import JudgeSpec
from palm_runtime.palm.quality import THUMBNAIL, QualitySpec, _stencils
from palm_runtime.result import Problem


class Verdict(NamedTuple):
    """`problems` is bool [len(Problem)], in that order; `quality` is float32 [1]."""

    problems: Tensor
    quality: Tensor


class PalmJudge:
    def __init__(self, spec: QualitySpec, judge: JudgeSpec | None, engine: Engine) -> None:
        self.spec, self.judge_spec, self.engine = spec, judge, engine

    def framing(self, frame: Frame, fit: Fit, judged: Tensor, wanted: Tensor) -> Tensor:
        """The flags of place and distance, from the corners of the default and wanted ROIs."""
        points, side = join([fit.shape[:, :4], wanted], 1), side_of(judged)
        far = side < self.spec.min_side
        return flags(
            {
                Problem.CUT_OFF: (abs(points - frame.centre) > frame.centre).any(),
                Problem.TOO_FAR: far,
                Problem.TOO_CLOSE: ~far & (side > frame.short_side * self.spec.max_side),
            }
        )

    def judge(self, frame: Frame, fit: Fit, cut: Cut) -> Verdict:
        """Judge the posture by `fit.features`, and the content of `cut`, the default ROI."""
        spec, judge, problems = self.spec, self.judge_spec, {}
        if judge and judge.back:
            problems[Problem.BACK_OF_HAND] = self.engine.run("back", fit.features).reshape(1) > 0
        if judge and judge.together:
            together = self.engine.run("together", fit.features)
            problems[Problem.FINGERS_TOGETHER] = together.reshape(1) > 0
        brightness, sharpness = measure(cut.pixels)
        dark, bright = brightness < spec.min_brightness, brightness > spec.max_brightness
        soft = (sharpness < spec.min_sharpness) & (side_of(cut.corners) >= spec.min_side)
        problems |= {
            Problem.TOO_DARK: dark,
            Problem.TOO_BRIGHT: ~dark & bright,
            Problem.BLURRED: ~(dark | bright) & soft,
            Problem.UNVERIFIED: fit.margin <= (judge.sure if judge and judge.complete else np.inf),
        }
        return Verdict(flags(problems), sharpness.clip(0, 1))


def empty_problems(frame: Frame, spec: QualitySpec) -> Tensor:
    """The flags of a frame with no hand."""
    levels, tenth = frame.thumbnail(np.reshape(THUMBNAIL, (2, 1))), np.prod(THUMBNAIL) // 10
    dark = (levels >= spec.min_brightness).float().sum(1, keep=False) < tenth
    bright = (levels <= spec.max_brightness).float().sum(1, keep=False) <= tenth
    return flags(
        {Problem.NO_HAND: [True], Problem.TOO_DARK: dark, Problem.TOO_BRIGHT: ~dark & bright}
    )


def measure(roi: Tensor) -> tuple[Tensor, Tensor]:
    fine = rounded(halved(op.unsqueeze(roi, [0, 1])))
    middle = halved(fine)
    coarse = halved(middle)
    pixels = join([level.reshape(-1) for level in (fine, middle, coarse)])
    centres, before, after, weights = _stencils()
    taken = [
        op.gather_elements(pixels, at.ravel().astype(np.int32)) for at in (centres, before, after)
    ]
    bends = (taken[1] + taken[2]).reshape(4, -1) - 2 * taken[0]
    at_64, at_32, at_16 = ((bends * bends) @ weights).split(1, 1, 1, axis=1)
    sharpness = ((at_32 - at_64 / 4) / (at_16 + 1e-6)).min(0, keep=False)
    return op.top_k(coarse.reshape(-1), [64])[0][-1], sharpness
