"""The problems that need no SVM: framing, distance, exposure and blur."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, NamedTuple

import numpy as np

from palm_runtime.engine import Engine, Signatures
from palm_runtime.images.frame import Frame
from palm_runtime.images.planes import shrink
from palm_runtime.locate.judge import JudgeSpec
from palm_runtime.locate.locator import Fit
from palm_runtime.palm.roi import Cut
from palm_runtime.result import Problem
from palm_runtime.schema import Range

THUMBNAIL = (16, 16)


@dataclass(frozen=True)
class QualitySpec:
    """Limits on the default ROI. Training keeps these values where it has too few photos."""

    min_side: Annotated[float, Range(0, 4096)] = 64.0  # source pixels
    max_side: Annotated[float, Range(0, 10)] = 0.6  # of the picture's short side
    min_sharpness: Annotated[float, Range(-100, 100)] = 0.21
    min_brightness: Annotated[float, Range(0, 255)] = 45.0
    max_brightness: Annotated[float, Range(0, 255)] = 235.0

    def graphs(self) -> Signatures:
        """The graphs that judging the ROI needs."""
        return {}


# The fields of QualitySpec that a caller may replace.
LIMITS = ("min_side", "max_side", "min_sharpness", "min_brightness", "max_brightness")


class Verdict(NamedTuple):
    """What is wrong with a hand's posture and its ROI's content, and the quality, 0 to 1."""

    problems: tuple[Problem, ...]
    quality: float


class PalmJudge:
    """Says whether a matcher can use a located hand. Threads may share it."""

    def __init__(self, spec: QualitySpec, judge: JudgeSpec | None, engine: Engine) -> None:
        self.spec, self.judge_spec, self.engine = spec, judge, engine

    def framing(
        self, frame: Frame, fit: Fit, judged: np.ndarray, wanted: np.ndarray
    ) -> list[Problem]:
        """The problems of place and distance, from the corners of the default and wanted ROIs."""
        width, height = frame.buffer_size
        points, side = fit.shape[:4].tolist() + wanted.tolist(), abs(judged[1] - judged[0])
        cut_off = not all(0 <= p.real <= width - 1 and 0 <= p.imag <= height - 1 for p in points)
        problems = [Problem.CUT_OFF] if cut_off else []
        if side < self.spec.min_side:
            problems.append(Problem.TOO_FAR)
        elif side > self.spec.max_side * min(width, height):
            problems.append(Problem.TOO_CLOSE)
        return problems

    def judge(self, frame: Frame, fit: Fit, cut: Cut) -> Verdict:
        """Judge the posture by `fit.features`, and the content of `cut`, the default ROI."""
        spec, judge, problems = self.spec, self.judge_spec, []
        if judge and judge.back and self.engine.run("back", fit.features).item() > 0:
            problems.append(Problem.BACK_OF_HAND)
        if judge and judge.together and self.engine.run("together", fit.features).item() > 0:
            problems.append(Problem.FINGERS_TOGETHER)
        brightness, sharpness = measure(cut.pixels)
        side = abs(cut.corners[1] - cut.corners[0])
        if brightness < spec.min_brightness:
            problems.append(Problem.TOO_DARK)
        elif brightness > spec.max_brightness:
            problems.append(Problem.TOO_BRIGHT)
        # Distance and bad light take away detail too, and holding still would not bring it back.
        elif sharpness < spec.min_sharpness and side >= spec.min_side:
            problems.append(Problem.BLURRED)
        # Most false hands and wrong fits have a low margin: they are found, but never usable.
        if not (judge and judge.complete and fit.margin > judge.sure):
            problems.append(Problem.UNVERIFIED)
        return Verdict(tuple(problems), min(max(sharpness, 0.0), 1.0))


def empty_problems(frame: Frame, spec: QualitySpec) -> tuple[Problem, ...]:
    """`no_hand`, and the reason if nine tenths of the frame are black or burnt out."""
    levels = np.sort(frame.colour(THUMBNAIL)[..., 0], axis=None)
    tenth = len(levels) // 10
    if levels[-tenth] < spec.min_brightness:
        return Problem.NO_HAND, Problem.TOO_DARK
    if levels[tenth] > spec.max_brightness:
        return Problem.NO_HAND, Problem.TOO_BRIGHT
    return (Problem.NO_HAND,)


def measure(roi: np.ndarray) -> tuple[float, float]:
    """The (brightness, sharpness) of an ROI of JUDGED_SIZE.

    Brightness is the upper quartile of its grey levels. Sharpness is the energy of second
    differences at 32 pixels a side over that at 16, a ratio that skin tone and exposure leave
    alone, in the worst of four directions, since motion blurs only one. Halving a picture quarters
    the energy of its noise, so a quarter of the energy at 64 is taken off first: a blurred, noisy
    palm does not pass for a sharp one.
    """
    fine = shrink(roi, 1).astype(np.float32)
    middle = shrink(fine, 1)
    coarse = shrink(middle, 1)
    pixels = np.concatenate((fine, middle, coarse), axis=None)
    centres, before, after, weights = _stencils()
    bends = pixels.take(before)
    bends += pixels.take(after)
    bends -= 2 * pixels.take(centres)
    energies = np.square(bends, out=bends).dot(weights).tolist()
    sharpness = min((at_32 - at_64 / 4) / (at_16 + 1e-6) for at_64, at_32, at_16 in energies)
    return np.sort(coarse, axis=None).item(coarse.size * 3 // 4), sharpness


@cache
def _stencils() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Into the three levels laid end to end: n inner pixels, and their neighbours [4, n] on either
    side; then the weights [n, 3] that average each level.
    """
    start, centres, steps = 0, [], []
    for side, stride in ((64, 3), (32, 1), (16, 1)):  # a sample of the finest level will do
        inner = np.arange(1, side - 1, stride)
        centres.append((start + side * inner[:, None] + inner).ravel())
        steps.append((1, side, side + 1, side - 1))
        start += side * side
    counts = [len(level) for level in centres]
    middle, step = np.concatenate(centres), np.repeat(steps, counts, axis=0).T.copy()
    weights = np.repeat(np.eye(3) / counts, counts, axis=0).astype(np.float32)
    return middle, middle - step, middle + step, weights
