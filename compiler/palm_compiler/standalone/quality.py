"""Lowers `palm.quality`: decides a located hand's problems and its quality."""

from typing import NamedTuple

import numpy as np

from palm_compiler.standalone.engine import Engine
from palm_compiler.standalone.features import describe_patch
from palm_compiler.standalone.frame import Frame
from palm_compiler.standalone.locator import Fit
from palm_compiler.standalone.patch import sample_patch
from palm_compiler.standalone.result import flags
from palm_compiler.standalone.roi import Cut, side_of
from palm_compiler.standalone.search import NEVER
from palm_compiler.standalone.sharpness import measure
from palm_compiler.standalone.svms import Margins, Svms
from palm_compiler.standalone.tensors import Tensor, constant, join, op
from palm_runtime.locate.judge import JudgeSpec
from palm_runtime.palm.quality import THUMBNAIL, QualitySpec, sure_margin
from palm_runtime.result import Problem


class Readings(NamedTuple):
    """The runtime's, each as float32 [1]."""

    back: Tensor
    together: Tensor
    tilt: Tensor
    cover: Tensor
    blur: Tensor
    dim: Tensor
    bright: Tensor
    quality: Tensor


class Verdict(NamedTuple):
    """`problems` is bool [len(Problem)], in that order; `quality` is float32 [1]."""

    problems: Tensor
    quality: Tensor


class PalmJudge:
    def __init__(self, spec: QualitySpec, judge: JudgeSpec | None, engine: Engine) -> None:
        self.spec, self.judge_spec, self.engine = spec, judge, engine
        self.svms = Svms(spec.svms, engine) if spec.svms else None

    def framing(self, frame: Frame, fit: Fit, judged: Tensor, wanted: Tensor) -> Tensor:
        """The flags of place and distance, from the corners of the default and wanted ROIs."""
        spec, side = self.spec, side_of(judged)
        points = join([fit.shape[:, 0 if spec.needs_valley_a else 1 : 4], wanted], 1)
        cut_off, far = frame.misses(points), side < spec.min_side
        most = op.where(cut_off, min(spec.max_side, spec.crowded_side), spec.max_side)
        close = ~far & (side > frame.short_side * most)
        return flags({Problem.CUT_OFF: cut_off, Problem.TOO_FAR: far, Problem.TOO_CLOSE: close})

    def judge(self, frame: Frame, fit: Fit, cut: Cut) -> Verdict:
        """Judge the posture by `fit.features`, and the content in and around `cut`."""
        spec, seen = self.spec, self.read(frame, fit, cut)
        dark = seen.dim < spec.min_brightness
        problems = {
            Problem.BACK_OF_HAND: seen.back > spec.max_back,
            Problem.FINGERS_TOGETHER: seen.together > spec.max_together,
            Problem.TILTED: seen.tilt > spec.max_tilt,
            Problem.COVERED: seen.cover > spec.max_cover,
            Problem.BLURRED: seen.blur > spec.max_blur,
            Problem.TOO_DARK: dark,
            Problem.TOO_BRIGHT: ~dark & (seen.bright > spec.max_brightness),
            Problem.UNVERIFIED: ~(fit.margin > sure_margin(spec, self.judge_spec)),
        }
        return Verdict(flags(problems), seen.quality)

    def read(self, frame: Frame, fit: Fit, cut: Cut) -> Readings:
        """Measure a hand whose default ROI is `cut`."""
        svms = self.svms
        if svms is None:
            return self._read_by_formula(fit, cut)
        patch = describe_patch(sample_patch(frame, cut.corners, fit.mirrored ^ frame.mirrored))
        content, shear = svms.content(patch.features), svms.shear(fit.shape)
        posture = svms.posture(fit.features) if svms.spec.fit_length else self._linear_posture(fit)
        return Readings(
            back=(posture["back_shape"] + content["back_skin"]) * 0.5,
            together=posture["closed"],
            tilt=svms.tilt(posture, shear),
            cover=content["covered"],
            blur=content["blurred"],
            dim=patch.upper_quartile,
            bright=patch.median,
            quality=svms.quality(content, posture, shear, fit.margin),
        )

    def _read_by_formula(self, fit: Fit, cut: Cut) -> Readings:
        spec, never = self.spec, constant([NEVER])
        back, together, _ = self._linear_posture(fit).values()
        brightness, sharpness = measure(cut.pixels.float())
        lit = (brightness >= spec.min_brightness) & (brightness <= spec.max_brightness)
        near = side_of(cut.corners) >= spec.min_side
        blur = op.where(lit & near, spec.min_sharpness - sharpness, never)
        quality = sharpness.clip(0, 1)
        return Readings(back, together, never, never, blur, brightness, brightness, quality)

    def _linear_posture(self, fit: Fit) -> Margins:
        judge, run, zero = self.judge_spec, self.engine.run, constant([0.0])
        back = run("back", fit.features).reshape(1) if judge and judge.back else zero
        closed = run("together", fit.features).reshape(1) if judge and judge.together else zero
        return {"back_shape": back, "closed": closed, "leaning": zero}


def empty_problems(frame: Frame, spec: QualitySpec) -> Tensor:
    """The flags of a frame with no hand: too dark or bright if nine tenths of it are."""
    levels, tenth = op.round(frame.thumbnail(THUMBNAIL)), np.prod(THUMBNAIL) // 10
    dark = (levels >= spec.min_brightness).float().sum() < tenth
    bright = ~dark & ((levels <= spec.max_brightness).float().sum() <= tenth)
    return flags({Problem.NO_HAND: [True], Problem.TOO_DARK: dark, Problem.TOO_BRIGHT: bright})
