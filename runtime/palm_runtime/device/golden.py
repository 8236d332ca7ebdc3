"""Runs a bundle's golden cases, to show that this device computes what the build machine did.

A probe feeds one graph made-up features, so that every weight counts and only rounding may
differ. A picture goes through the whole pipeline, where OpenCV's rounding may differ too.
"""

import math
from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np

from palm_runtime.archive import DamagedError
from palm_runtime.bundle.reader import Bundle, read_table
from palm_runtime.bundle.spec import ModelSpec
from palm_runtime.engine import Engine, Shape
from palm_runtime.errors import OptionError, PalmError
from palm_runtime.images.frame import Frame
from palm_runtime.images.reading import as_frame
from palm_runtime.locate.cascade import one_hand
from palm_runtime.locate.locator import Locator
from palm_runtime.mask.guided import hand_mask
from palm_runtime.mask.segmenter import segment
from palm_runtime.palm.roi import RoiPlacer, cut_roi
from palm_runtime.schema import Range, parse
from palm_runtime.stream.follower import Follower

GOLDEN = "golden/cases.json"
SUMMARY_LENGTH = 32
Pixel = Annotated[float, Range(-4096, 4096)]


@dataclass(frozen=True)
class Step:
    """It passes if the root mean square of its distance from `values` is within `tolerance`."""

    name: str
    values: tuple[float, ...]
    tolerance: Annotated[float, Range(1e-12, 1e12)]


@dataclass(frozen=True)
class Probe:
    """Features are `centre + spread * noise`.

    The two lists are for the last columns; the columns before those take the first item.
    """

    centre: tuple[float, ...]
    spread: tuple[float, ...]
    step: Step


@dataclass(frozen=True)
class Case:
    """`start` is (x, y) of each of the cascade's points in `picture`, a member of the bundle."""

    picture: str
    start: tuple[tuple[Pixel, Pixel], ...]
    mirrored: bool
    steps: Annotated[tuple[Step, ...], Range(1, 256)]

    @property
    def shape(self) -> np.ndarray:
        """`start` as complex [points]."""
        return np.array(self.start).view(complex).ravel()


@dataclass(frozen=True)
class Golden:
    probes: dict[str, Probe]
    cases: Annotated[tuple[Case, ...], Range(1, 8)]


@dataclass(frozen=True)
class Outcome:
    """`stage` is the first step that differs, or None. `worst` is a distance over its tolerance.

    It is that step's, or else the largest of all.
    """

    case: str
    stage: str | None
    worst: float

    @property
    def passed(self) -> bool:
        return self.stage is None

    def __str__(self) -> str:
        if self.passed:
            return f"{self.case}: within {self.worst:.0%} of the tolerance"
        return (
            f"{self.case}: first differs at {self.stage}, by {self.worst:.3g} times the tolerance"
        )


def run_golden(bundle: Bundle, engine: Engine) -> list[Outcome]:
    """The outcome of the probes, which is called "graphs", and then of each picture."""
    golden, spec = read_golden(bundle), bundle.spec
    outputs, steps = {}, []
    for name, (shape, _) in spec.graphs().items():
        probe = golden.probes[name]
        outputs[name] = probe_output(engine, name, shape, probe.centre, probe.spread)
        steps.append(probe.step)
    outcomes = [_outcome("graphs", steps, outputs)]
    for case in golden.cases:
        try:
            frame = as_frame(bundle.files[case.picture])
        except PalmError as error:
            raise DamagedError(f"{bundle.path}: {case.picture}: {error}") from error
        found = trace(spec, engine, frame, case.shape, case.mirrored)
        outcomes.append(_outcome(case.picture, list(case.steps), found))
    return outcomes


def read_golden(bundle: Bundle) -> Golden:
    try:
        golden: Golden = parse(Golden, read_table(bundle.files, GOLDEN))
        for name, (shape, _) in bundle.spec.graphs().items():
            probe = golden.probes.get(name)
            lists = (probe.centre, probe.spread) if probe else ((),)
            if not all(1 <= len(each) <= (shape[-1] or 1) for each in lists):
                raise OptionError(f"no probe fits the graph {name!r}")
        points = len(bundle.spec.cascade.points)
        for case in golden.cases:
            if case.picture not in bundle.files or len(case.start) != points:
                raise OptionError(f"the case {case.picture!r:.60} does not fit the bundle")
    except PalmError as error:
        raise DamagedError(f"{bundle.path}: {GOLDEN}: {error}. Rebuild the bundle.") from error
    return golden


def probe_output(
    engine: Engine, name: str, shape: Shape, centre: tuple[float, ...], spread: tuple[float, ...]
) -> np.ndarray:
    """The graph's output for the probe; of a map, each channel's mean."""
    lengths = [length or (20 if axis else 3) for axis, length in enumerate(shape)]
    # Integer arithmetic makes the same noise everywhere: 0.5 to 1 in size, of either sign.
    index = np.arange(math.prod(lengths), dtype=np.int64)
    level = (index * index % 65521 * 7919 + index * 104729) % 65521 % 128
    noise = np.where(level < 64, level - 127, level) / 127
    shift, gain = (np.pad(each, (lengths[-1] - len(each), 0), "edge") for each in (centre, spread))
    output = engine.run(name, (noise.reshape(lengths) * gain + shift).astype(np.float32))
    return output.reshape(*output.shape[:2], -1).mean(axis=2, dtype=float)


def trace(
    spec: ModelSpec, engine: Engine, frame: Frame, start: np.ndarray, mirrored: bool
) -> dict[str, np.ndarray]:
    """A few numbers from each step of the pipeline, in order. Every graph runs."""
    steps = {"colour": frame.colour((4, 4))}
    searching = _Recorder(engine)
    found = Locator(spec, searching).find(frame)
    steps |= {n: each for n, each in searching.steps.items() if n.startswith(("search", "screen"))}

    recorder = _Recorder(engine)
    recorder.steps = steps
    locator = Locator(spec, recorder)
    fit = locator.refine(frame, start, mirrored)
    if spec.judge:
        first = fit._replace(shape=start.astype(np.complex64))
        hands = one_hand(frame, first.shape, mirrored)
        recorder.run("gate", locator.cascade.features(hands, 0)[0])
        for name in ["back"] * spec.judge.back + ["together"] * spec.judge.together:
            recorder.run(name, fit.features)
        follower = Follower(locator.cascade, recorder)
        nudged = first._replace(shape=first.shape + 1)
        follower.follow(frame, nudged, follower.appearance(frame, first))
    span = abs(start[0] - start[3]) or 1
    steps["valleys"] = ((fit.shape - start)[:4] / span).view(float)
    if found and spec.judge:
        steps["find"] = ((found.shape - start)[:4] / span).view(float)
    corners = RoiPlacer(spec.roi, spec.cascade).corners(start, "default")
    steps["roi"] = _thumbnail(cut_roi(frame, corners, 32))
    if spec.mask:
        steps["mask picture"] = _thumbnail(hand_mask(frame, fit.shape, spec.mask, recorder))
    if spec.segmenter:
        steps["segmenter picture"] = _thumbnail(segment(frame, spec.segmenter, recorder))
    return steps


def distance(values: np.ndarray, expected: np.ndarray | tuple[float, ...]) -> float:
    """Root mean square; infinite if the two cannot be compared."""
    if np.size(values) != np.size(expected) or not np.isfinite(values).all():
        return math.inf
    return math.sqrt(np.square(np.ravel(values).astype(float) - np.ravel(expected)).mean())


class _Recorder:
    """An engine that keeps a summary of what goes into and out of each graph's first call."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.steps: dict[str, np.ndarray] = {}

    def run(self, name: str, features: np.ndarray) -> np.ndarray:
        output = self.engine.run(name, features)
        if name not in self.steps and features.size:
            self.steps |= {f"{name} features": _summary(features), name: _summary(output)}
        return output


def _summary(tensor: np.ndarray) -> np.ndarray:
    """The mean of each column or channel, or of runs of them if there are many."""
    means = tensor.mean(axis=(0, *range(2, tensor.ndim)), dtype=float)
    return np.array([run.mean() for run in np.array_split(means, min(len(means), SUMMARY_LENGTH))])


def _thumbnail(picture: np.ndarray) -> np.ndarray:
    return cv2.resize(picture, (8, 8), interpolation=cv2.INTER_AREA)


def _outcome(case: str, steps: list[Step], found: dict[str, np.ndarray]) -> Outcome:
    worst = 0.0
    for step in steps:
        share = distance(found.get(step.name, np.array([np.nan])), step.values) / step.tolerance
        if share > 1:
            return Outcome(case, step.name, min(share, 1e30))
        worst = max(worst, share)
    return Outcome(case, None, worst)
