"""Decides whether a matcher can use a located hand: its problems, and its quality."""

from typing import Annotated, NamedTuple

import numpy as np

from palm_runtime.engine import Engine, Signatures
from palm_runtime.images.frame import Frame
from palm_runtime.locate.judge import JudgeSpec
from palm_runtime.locate.locator import Fit
from palm_runtime.palm.features import describe_patch
from palm_runtime.palm.patch import sample_patch
from palm_runtime.palm.roi import Cut
from palm_runtime.palm.sharpness import measure
from palm_runtime.palm.svms import Posture, Svms, SvmSpec
from palm_runtime.records import record
from palm_runtime.result import Problem
from palm_runtime.schema import Range

THUMBNAIL = (16, 16)

Margin = Annotated[float, Range(-100, 100)]


@record
class QualitySpec:
    """The limits that a usable palm keeps to, and the SVMs that measure it.

    Sides are the default ROI's: `min_side` in pixels, the other two over the frame's short side.
    A palm is too close over `max_side`, or over `crowded_side` if it is cut off as well.
    Brightness is in grey levels. The last five limits are on margins, see `Readings`.
    Without `svms` nothing is covered or tilted, and `min_sharpness` decides what is blurred.
    """

    min_side: Annotated[float, Range(0, 4096)] = 64.0
    max_side: Annotated[float, Range(0, 10)] = 0.6
    crowded_side: Annotated[float, Range(0, 10)] = 10.0
    needs_valley_a: bool = True  # or the palm is cut off
    min_sharpness: Margin = 0.21
    min_brightness: Annotated[float, Range(0, 255)] = 45.0
    max_brightness: Annotated[float, Range(0, 255)] = 235.0
    max_back: Margin = 0.0
    max_together: Margin = 0.0
    max_tilt: Margin = 0.0
    max_cover: Margin = 0.0
    max_blur: Margin = 0.0
    svms: SvmSpec | None = None

    def graphs(self) -> Signatures:
        """The graphs that judging a palm needs."""
        return self.svms.graphs() if self.svms else {}


# The fields of QualitySpec that a caller may replace.
LIMITS: tuple[str, ...] = ("min_side", "max_side", "min_brightness", "max_brightness")
LIMITS += ("max_back", "max_together", "max_tilt", "max_cover", "max_blur")


class Readings(NamedTuple):
    """What the judges measure, before any limit is applied.

    The first five are margins: about -1 where the problem is absent and 1 where it is plain.
    `dim` and `bright` are the grey levels that `min_brightness` and `max_brightness` apply to.
    """

    back: float
    together: float
    tilt: float
    cover: float
    blur: float
    dim: float
    bright: float
    quality: float


class Verdict(NamedTuple):
    """What is wrong with a hand's posture and its ROI's content, and the quality, 0 to 1."""

    problems: tuple[Problem, ...]
    quality: float


_JUDGED = (
    Problem.BACK_OF_HAND,
    Problem.FINGERS_TOGETHER,
    Problem.TILTED,
    Problem.COVERED,
    Problem.BLURRED,
    Problem.TOO_DARK,
    Problem.TOO_BRIGHT,
    Problem.UNVERIFIED,
)
_NEVER = -1000.0  # the margin of a problem that the bundle cannot see


class PalmJudge:
    """Says whether a matcher can use a located hand. Threads may share it."""

    def __init__(self, spec: QualitySpec, judge: JudgeSpec | None, engine: Engine) -> None:
        self.spec, self.judge_spec, self.engine = spec, judge, engine
        self.svms = Svms(spec.svms, engine) if spec.svms else None
        self.sure = sure_margin(spec, judge)

    def framing(
        self, frame: Frame, fit: Fit, judged: np.ndarray, wanted: np.ndarray
    ) -> list[Problem]:
        """The problems of place and distance, from the corners of the default and wanted ROIs."""
        spec, (width, height) = self.spec, frame.buffer_size
        points = fit.shape[0 if spec.needs_valley_a else 1 : 4].tolist() + wanted.tolist()
        cut_off = not all(0 <= p.real <= width - 1 and 0 <= p.imag <= height - 1 for p in points)
        problems, side = [Problem.CUT_OFF] if cut_off else [], abs(judged[1] - judged[0])
        most = min(spec.max_side, spec.crowded_side) if cut_off else spec.max_side
        if side < spec.min_side:
            problems.append(Problem.TOO_FAR)
        elif side > most * min(width, height):
            problems.append(Problem.TOO_CLOSE)
        return problems

    def judge(self, frame: Frame, fit: Fit, cut: Cut) -> Verdict:
        """Judge the posture by `fit.features`, and the content in and around `cut`."""
        spec, seen = self.spec, self.read(frame, fit, cut)
        dark = seen.dim < spec.min_brightness
        raised = (
            seen.back > spec.max_back,
            seen.together > spec.max_together,
            seen.tilt > spec.max_tilt,
            seen.cover > spec.max_cover,
            seen.blur > spec.max_blur,
            dark,
            not dark and seen.bright > spec.max_brightness,
            # Most false hands and wrong fits have a low margin: they are found, but never usable.
            not fit.margin > self.sure,
        )
        return Verdict(
            tuple(p for p, yes in zip(_JUDGED, raised, strict=True) if yes), seen.quality
        )

    def read(self, frame: Frame, fit: Fit, cut: Cut) -> Readings:
        """Measure a hand whose default ROI is `cut`."""
        svms = self.svms
        if svms is None:
            return self._read_by_formula(fit, cut)
        patch = describe_patch(sample_patch(frame, cut.corners, fit.mirrored != frame.mirrored))
        content, shear = svms.content(patch.features), svms.shear(fit.shape)
        posture = svms.posture(fit.features) if svms.spec.fit_length else self._linear_posture(fit)
        return Readings(
            # Either kind of evidence errs alone: on a pale, flat back, or on veins.
            back=(posture.back_shape + content.back_skin) / 2,
            together=posture.closed,
            tilt=svms.tilt(posture, shear),
            cover=content.covered,
            blur=content.blurred,
            dim=patch.upper_quartile,
            bright=patch.median,
            quality=svms.quality(content, posture, shear, fit.margin),
        )

    def _read_by_formula(self, fit: Fit, cut: Cut) -> Readings:
        spec, posture = self.spec, self._linear_posture(fit)
        brightness, sharpness = measure(cut.pixels)
        # Distance and bad light take away detail too, and holding still would not bring it back.
        lit = spec.min_brightness <= brightness <= spec.max_brightness
        near = abs(cut.corners[1] - cut.corners[0]) >= spec.min_side
        blur = spec.min_sharpness - sharpness if lit and near else _NEVER
        quality = min(max(sharpness, 0.0), 1.0)
        return Readings(*posture[:2], _NEVER, _NEVER, blur, brightness, brightness, quality)

    def _linear_posture(self, fit: Fit) -> Posture:
        """From the graphs `back` and `together` of a format-1 model; 0 for each that is missing."""
        judge, engine = self.judge_spec, self.engine
        back = engine.run("back", fit.features).item() if judge and judge.back else 0.0
        together = engine.run("together", fit.features).item() if judge and judge.together else 0.0
        return Posture(back, together, 0.0)


def sure_margin(spec: QualitySpec, judge: JudgeSpec | None) -> float:
    """The verifier's margin that a usable palm exceeds: infinite if a back could pass unseen."""
    posture = judge and (judge.complete or (spec.svms and spec.svms.fit_length))
    return judge.sure if judge and posture else np.inf


def empty_problems(frame: Frame, spec: QualitySpec) -> tuple[Problem, ...]:
    """`no_hand`, and the reason if nine tenths of the frame are black or burnt out."""
    levels = np.sort(frame.colour(THUMBNAIL)[..., 0], axis=None)
    tenth = len(levels) // 10
    if levels[-tenth] < spec.min_brightness:
        return Problem.NO_HAND, Problem.TOO_DARK
    if levels[tenth] > spec.max_brightness:
        return Problem.NO_HAND, Problem.TOO_BRIGHT
    return (Problem.NO_HAND,)
