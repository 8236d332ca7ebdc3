"""The Kotlin library on a desktop JVM, against the same exported model run from Python.

    android.py time      milliseconds a frame for each, in alternating rounds
    android.py memory    the JVM's resident memory over 100,000 frames

It needs Linux and the tools that .ci/android installs.
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from harness import CACHE, ROOT, save_json
from palm_compiler.data.drawn import draw_hand
from palm_compiler.evaluation.clips import clip
from palm_compiler.standalone.inputs import Inputs, inputs_of
from palm_compiler.standalone.model import ExportedModel
from palm_runtime import Frame

sys.path.append(str(ROOT / "targets" / "android"))
import desktop

FOLDER = CACHE / "android" / "frames"
# A heap of fixed size, touched at the start, leaves only native memory to grow. Java objects that
# leaked would fill it, and end the run.
FIXED_HEAP = "-Xms48m", "-Xmx48m", "-XX:+AlwaysPreTouch", "-XX:+UseSerialGC"


class Round(NamedTuple):
    """Seconds a frame, the frames with a hand, and the process's resident kilobytes."""

    mean: float
    median: float
    hands: float
    resident: float = 0


class Kotlin:
    """The desktop JVM, with the frames in FOLDER."""

    def __init__(self, *options: str) -> None:
        command = [*desktop.java("Measure", *options), str(FOLDER)]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, cwd=ROOT, stdin=pipe, stdout=pipe, text=True)

    def run(self, task: str, count: int) -> Round:
        assert self.process.stdin and self.process.stdout
        print(task, count, file=self.process.stdin, flush=True)
        return Round(*map(float, self.process.stdout.readline().split()))


class Python:
    """A bare session: unlike Kotlin, it makes no result object of the outputs."""

    def __init__(self, frames: Sequence[Inputs]) -> None:
        model = ExportedModel(FOLDER / "model.onnx")
        self.frames, self.session = frames, model.session
        self.zeros = self.state = model.first_state()["state"]
        self.names = [output.name for output in self.session.get_outputs()]

    def run(self, task: str, count: int) -> Round:
        seconds, hands = [], 0
        found, next_state = map(self.names.index, ("found", "next_state"))
        for index in range(count):
            state = self.zeros if task == "find" else self.state
            inputs = self.frames[index % len(self.frames)] | {"state": state}
            start = time.perf_counter()
            outputs = self.session.run(self.names, inputs)
            seconds.append(time.perf_counter() - start)
            hands += bool(outputs[found])
            if task != "find":
                self.state = outputs[next_state]
        return Round(statistics.fmean(seconds), statistics.median(seconds), hands)


def write_frames(pictures: Sequence[np.ndarray]) -> list[Inputs]:
    """The module's own model, and the pictures as a camera's planes."""
    FOLDER.mkdir(exist_ok=True)
    model = desktop.MODULE / "src/main/assets/palmedge/palm.onnx"
    (FOLDER / "model.onnx").write_bytes(model.read_bytes())
    frames = [inputs_of(Frame(picture), "yuv") for picture in pictures]
    for index, frame in enumerate(frames):
        for plane in "yuv":
            frame[plane].tofile(FOLDER / f"{index}.{plane}")
    lines = (" ".join(map(str, [index, *each["layout"]])) for index, each in enumerate(frames))
    (FOLDER / "frames.txt").write_text("\n".join(lines))
    return frames


def moving_hand() -> list[np.ndarray]:
    """640x480 frames that go there and back, so that they can be played in a loop."""
    frames = [frame for frame, _ in clip(*draw_hand(1, length=340, angle=10), 25, speed=1, seed=1)]
    return frames + frames[::-1]


def timings(rounds: int) -> dict[str, dict[str, float]]:
    contenders = Python(write_frames(moving_hand())), Kotlin()
    contenders[1].run("capture", 4000)  # the JVM compiles a method after some thousands of calls
    figures = {}
    for task, count in ("capture", 100), ("find", 25):
        pairs = [[each.run(task, count) for each in contenders] for _ in range(rounds)]
        python, kotlin = np.median(pairs, axis=0)
        ratio = statistics.median(ours.mean / theirs.mean for theirs, ours in pairs)
        figures[task] = {"python_ms": python[0] * 1e3, "kotlin_ms": kotlin[0] * 1e3, "ratio": ratio}
        print(
            f"{task}: Python {python[0] * 1e3:.3f} ms, Kotlin {kotlin[0] * 1e3:.3f} ms, "
            f"{ratio:.2f}x; hands in {python[2]:.0f} and {kotlin[2]:.0f} of {count} frames"
        )
    return figures


def memory(frames: int) -> dict[int, float]:
    """A hand that comes and goes in small frames, which are quick. One in fifty is a `find`."""
    hand = cv2.resize(moving_hand()[0], (320, 240), interpolation=cv2.INTER_AREA)
    write_frames([hand] * 150 + [np.full_like(hand, 128)] * 50)
    kotlin, step, figures = Kotlin(*FIXED_HEAP), frames // 10, {}
    for done in range(step, frames + 1, step):
        parts = kotlin.run("capture", step - step // 50), kotlin.run("find", step // 50)
        figures[done], hands = parts[1].resident / 1000, sum(part.hands for part in parts)
        print(f"{done:7} frames: {figures[done]:.1f} MB; hands in {hands:.0f} of the last {step}")
    return figures


def main() -> None:
    raw = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=raw)
    add = parser.add_argument
    add("what", choices=("time", "memory"))
    add("--rounds", type=int, default=15, help="for time (default: 15)")
    add("--frames", type=int, default=100_000, help="for memory (default: 100,000)")
    add("--no-build", action="store_true", help="use the module as it was last built")
    add("--json", type=Path, help="also write the figures to this file")
    args = parser.parse_args()
    if not args.no_build:
        desktop.build()
    save_json(args.json, timings(args.rounds) if args.what == "time" else memory(args.frames))


if __name__ == "__main__":
    main()
