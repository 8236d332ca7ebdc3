"""Times a bundle on this device, call by call and stage by stage."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from palm_runtime.bundle.reader import Bundle, read_bundle
from palm_runtime.device.golden import read_golden
from palm_runtime.device.report import (
    LAST_STAGE,
    Bench,
    Latency,
    Report,
    kernel_fields,
    this_platform,
)
from palm_runtime.device.scenes import shuffled
from palm_runtime.engine import Engine, OnnxEngine
from palm_runtime.errors import OptionError
from palm_runtime.finder import PalmFinder
from palm_runtime.images.reading import read_image
from palm_runtime.result import Palm

Clock = Callable[[], float]
SIZE = (640, 480)
MAX_CALLS = 100_000
_SWAY_FRAMES, _SWAY_RADIUS = 8, 0.008  # a hand held out: about 4 px a frame at 640 px


def bench(
    path: Path | None,
    photo: Path | None = None,
    calls: int = 300,
    threads: int = 1,
    providers: Sequence[str] | None = None,
    clock: Clock = time.perf_counter,
) -> Report:
    """Time the bundle at `path` on a photo, or on its own drawn hand. `clock` gives seconds."""
    if not 1 <= calls <= MAX_CALLS:
        raise OptionError(f"calls: expected 1 to {MAX_CALLS}, not {calls}")
    start = clock()
    bundle = read_bundle(path)
    engine = OnnxEngine(bundle.graphs, threads, providers)
    finder = PalmFinder.from_engine(bundle.spec, engine)
    load_ms = 1000 * (clock() - start)

    picture = read_image(photo) if photo else drawn_picture(bundle)
    scenes = {"still": [picture], "tracking": swaying(picture), "empty": [shuffled(picture)]}
    if bundle.spec.mask:
        scenes["mask"] = [picture]
    latencies = {name: _time(finder, name, each, calls, clock) for name, each in scenes.items()}
    peak = kernel_fields("/proc/self/status").get("VmHWM")
    peak_mb = int(peak.split()[0]) / 1024 if peak else None
    size = picture.shape[1], picture.shape[0]
    result = Bench(load_ms, peak_mb, size, calls, latencies)
    return Report(bundle.digest, this_platform(engine), bench=result)


def drawn_picture(bundle: Bundle) -> np.ndarray:
    """The first golden picture, enlarged to a camera's frame."""
    picture = read_image(bundle.files[read_golden(bundle).cases[0].picture])
    width, height = SIZE
    square = cv2.resize(picture, (height, height), interpolation=cv2.INTER_LINEAR_EXACT)
    margin = (width - height) // 2
    return cv2.copyMakeBorder(square, 0, 0, margin, margin, cv2.BORDER_REPLICATE)


def swaying(picture: np.ndarray) -> list[np.ndarray]:
    """Frames in which the picture moves round a small circle."""
    turns = np.exp(2j * np.pi * np.arange(_SWAY_FRAMES) / _SWAY_FRAMES)
    shifts = turns * _SWAY_RADIUS * max(picture.shape)
    return [np.roll(picture, (round(shift.imag), round(shift.real)), (0, 1)) for shift in shifts]


def _time(
    finder: PalmFinder, scene: str, frames: list[np.ndarray], calls: int, clock: Clock
) -> Latency:
    """Time `calls` calls on `frames`, taken in turn."""

    def warmed_up(finder: PalmFinder) -> Callable[[int], Palm]:
        find = finder.tracker().update if scene == "tracking" else finder.find
        for frame in frames * 2:
            find(frame, mask=scene == "mask")
        return lambda i: find(frames[i % len(frames)], mask=scene == "mask")

    call, seconds, found = warmed_up(finder), [], 0
    for i in range(calls):
        start = clock()
        found += call(i).found
        seconds.append(clock() - start)
    p50, p95, p99 = (1000 * np.percentile(seconds, (50, 95, 99))).tolist()

    # The stages are timed in a second run, so that the stopwatch does not slow the first.
    watch = _Stopwatch(finder.engine, clock)
    call = warmed_up(PalmFinder.from_engine(finder.spec, watch))
    watch.reset()
    for i in range(calls):
        call(i)
        watch.lap(LAST_STAGE, 0)
    scale = 1000 / calls
    stages = {name: (host * scale, graph * scale) for name, (host, graph) in watch.totals.items()}
    return Latency(p50, p95, p99, found / calls, stages)


class _Stopwatch:
    """An engine that times each graph. `totals` holds two sums of seconds for each.

    The first is the time since the graph before, which went into preparing this one's features.
    The second is the time in the graph itself.
    """

    def __init__(self, engine: Engine, clock: Clock) -> None:
        self._engine, self._clock = engine, clock
        self.reset()

    def reset(self) -> None:
        self.totals: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
        self._last = self._clock()

    def lap(self, stage: str, column: int) -> None:
        """Add the time since the last lap to one of the stage's two sums."""
        self.totals[stage][column] += self._clock() - self._last
        self._last = self._clock()

    def run(self, name: str, features: np.ndarray) -> np.ndarray:
        self.lap(name, 0)
        output = self._engine.run(name, features)
        self.lap(name, 1)
        return output
