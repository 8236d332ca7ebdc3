"""Turns a located hand into the result that callers get."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Annotated, Any

import numpy as np

from palm_runtime.bundle.spec import ModelSpec
from palm_runtime.engine import Engine
from palm_runtime.errors import BundleError, OptionError
from palm_runtime.images.frame import Frame
from palm_runtime.locate.locator import Fit
from palm_runtime.mask.segmenter import segment
from palm_runtime.palm.quality import LIMITS, PalmJudge, QualitySpec, Verdict, empty_problems
from palm_runtime.palm.roi import JUDGED_SIZE, Cut, Geometry, RoiPlacer, cut_colour_roi, cut_roi
from palm_runtime.result import Palm, Problem
from palm_runtime.schema import Range, parse, suggest

_URGENCY = {problem: rank for rank, problem in enumerate(Problem)}


class Describer:
    """Cuts the ROI, lists the problems and draws the mask. Threads may share it.

    `describe` does it all. A tracker calls its three steps, `cut`, `judge` and `result`, so that it
    can keep a verdict while the palm looks the same. The options are `PalmFinder`'s.
    """

    def __init__(
        self,
        spec: ModelSpec,
        engine: Engine,
        roi_size: int = JUDGED_SIZE,
        roi_geometry: Geometry | None = None,
        roi_colour: bool = False,
        ignore: Iterable[Problem | str] = (),
        limits: Mapping[str, float] | None = None,
    ) -> None:
        self.spec, self.engine = spec, engine
        self.roi_size: int = parse(Annotated[int, Range(8, 4096)], roi_size, "roi_size")
        self.roi_geometry: Geometry = parse(
            Geometry, roi_geometry or spec.roi_geometry, "roi_geometry"
        )
        self.roi_colour: bool = parse(bool, roi_colour, "roi_colour")
        self.ignore = _ignored(ignore)
        self.quality = _with_limits(spec.quality, limits)
        self.placer = RoiPlacer(spec.roi, spec.cascade)
        self.palm_judge = PalmJudge(self.quality, spec.judge, engine)

    def describe(self, frame: Frame, fit: Fit | None, mask: bool = False) -> Palm:
        """The result for a located hand, or for none."""
        if fit is None:
            return Palm(empty_problems(frame, self.quality))
        cut = self.cut(frame, fit)
        return self.result(frame, fit, cut, self.judge(frame, fit, cut), mask)

    def cut(self, frame: Frame, fit: Fit) -> Cut:
        """The ROI that is judged: the default one, grey, JUDGED_SIZE pixels a side."""
        corners = self.placer.corners(fit.shape, "default", frame.mirrored)
        return Cut(corners, cut_roi(frame, corners, JUDGED_SIZE, self.spec.roi))

    def judge(self, frame: Frame, fit: Fit, cut: Cut) -> Verdict:
        """What the hand's posture and the ROI's content say."""
        return self.palm_judge.judge(frame, fit, cut)

    def result(
        self,
        frame: Frame,
        fit: Fit,
        cut: Cut,
        verdict: Verdict,
        mask: bool = False,
        hand_id: int | None = None,
    ) -> Palm:
        """The `Palm`, in upright pixels: the verdict, this frame's framing, and the wanted ROI."""
        corners, roi = self._wanted(frame, fit, cut)
        problems = [*verdict.problems, *self.palm_judge.framing(frame, fit, cut.corners, corners)]
        problems.sort(key=_URGENCY.__getitem__)
        back = Problem.BACK_OF_HAND in problems
        return Palm(
            problems=tuple(problem for problem in problems if problem not in self.ignore),
            score=0.5 + 0.5 * math.tanh(fit.margin),
            valleys=_xy(frame.to_upright(fit.shape[:4])),
            roi=roi,
            roi_corners=_xy(frame.to_upright(corners)),
            side="right" if fit.mirrored ^ back ^ frame.mirrored else "left",
            mask=self._mask(frame, fit) if mask else None,
            quality=verdict.quality,
            ignored=tuple(problem for problem in problems if problem in self.ignore),
            hand_id=hand_id,
        )

    def segment(self, frame: Frame) -> np.ndarray:
        """uint8 [height, width], 0 or 255, upright: the segmenter's mask, which needs no fit."""
        if self.spec.segmenter is None:
            raise BundleError("this bundle has no segmenter; add [segmenter] to its recipe")
        return frame.upright_image(segment(frame, self.spec.segmenter, self.engine))

    def _wanted(self, frame: Frame, fit: Fit, judged: Cut) -> Cut:
        """The ROI of the caller's geometry, size and colour."""
        corners, roi = judged
        if self.roi_geometry != "default":
            corners = self.placer.corners(fit.shape, self.roi_geometry, frame.mirrored)
        if self.roi_geometry != "default" or self.roi_size != JUDGED_SIZE:
            roi = cut_roi(frame, corners, self.roi_size, self.spec.roi)
        return Cut(corners, cut_colour_roi(frame, corners, roi) if self.roi_colour else roi)

    def _mask(self, frame: Frame, fit: Fit) -> np.ndarray:
        if self.spec.mask is None:
            return self.segment(frame)
        from palm_runtime.mask.guided import hand_mask  # only now, since start-up time counts

        return frame.upright_image(hand_mask(frame, fit.shape, self.spec.mask, self.engine))


def _ignored(names: Any) -> frozenset[Problem]:
    """The problems that `names` gives: one name, or several."""
    known = [problem.value for problem in Problem if problem is not Problem.NO_HAND]
    names = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    for name in names:
        if name not in known:
            raise OptionError(f"ignore: cannot ignore {name!r:.60}; {suggest(str(name), known)}")
    return frozenset(map(Problem, names))


def _with_limits(spec: QualitySpec, limits: Mapping[str, float] | None) -> QualitySpec:
    """`spec` with the caller's limits in place of the bundle's."""
    if limits is None:
        return spec
    if not isinstance(limits, Mapping):
        raise OptionError(f"limits: expected names with numbers, not {limits!r:.60}")
    changes: dict[str, Any] = {}
    for name, value in limits.items():
        if name not in LIMITS:
            raise OptionError(f"limits: {name!r:.60} is unknown; {suggest(str(name), LIMITS)}")
        changes[name] = parse(QualitySpec.__annotations__[name], value, f"limits.{name}")
    return replace(spec, **changes)


def _xy(points: np.ndarray) -> np.ndarray:
    """Complex [n] as float32 [n, 2]."""
    return points.astype(np.complex64).view(np.float32).reshape(-1, 2)
