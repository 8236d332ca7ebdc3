"""The timed rows of standalone.py. Both contenders take turns on one core, with one thread."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from harness import ROOT, seconds
from palm_compiler.evaluation.clips import clip
from palm_compiler.standalone.inputs import inputs_of
from palm_compiler.standalone.model import ExportedModel
from palm_runtime import Frame
from peer import Answer, Worker, peer_python
from photo_sets import evenly, hand_of, photos, resized
from races import CLIP_FRAMES, CLIPS, TURN, interleave

OPEN = """
import sys, time
from palm_runtime.engine import onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
start = time.perf_counter()
onnxruntime.InferenceSession(sys.argv[1], options)
print(time.perf_counter() - start)
"""


class Contender:
    """An exported model that answers as a Worker does. Converting its pixels is not timed."""

    def __init__(self, model: ExportedModel) -> None:
        self._model = model

    def run(self, _: str, pictures: list[np.ndarray]) -> list[Answer]:
        model, answers, state = self._model, [], self._model.first_state()
        for inputs in [inputs_of(Frame(picture), model.options.pixels) for picture in pictures]:
            cpu, start = time.process_time(), time.perf_counter()
            outputs = model.run(inputs | state)
            elapsed, cpu = time.perf_counter() - start, time.process_time() - cpu
            answers.append(Answer(elapsed, cpu, [True] if outputs["found"] else None))
            state = model.next_state(outputs)
        return answers


def calls(args: argparse.Namespace, still: ExportedModel, stream: ExportedModel) -> list[list[str]]:
    """Milliseconds a call. The first of each turn absorbs the switch of process, or the search."""
    rows = [["Mean", "Exported", "MediaPipe lite", "Ratio", "Found: ours, its"]]

    def stills(name: str, step: int) -> list[list[np.ndarray]]:
        pictures = [resized(photo) for photo in photos(args.data, name)[::step][: args.most]]
        return [
            [pictures[at - 1], *pictures[at : at + TURN]] for at in range(0, len(pictures), TURN)
        ]

    def clips() -> Iterator[list[np.ndarray]]:
        for seed, photo in enumerate(evenly(photos(args.data, "test-phone"), CLIPS)[: args.most]):
            yield [
                frame for frame, _ in clip(photo.pixels(), hand_of(photo), CLIP_FRAMES, seed=seed)
            ]

    with _one_core(), Worker(peer_python(args.peer_env), "lite") as peer:
        peer.run("find", [np.zeros((480, 640, 3), np.uint8)])  # let it finish starting
        for name, model, task, turns in (
            ("a 640 px still, test-phone", still, "find", stills("test-phone", 1)),
            ("a 640 px still, test-rooms", still, "find", stills("test-rooms", 1)),
            ("no hand, test-empty", still, "find", stills("test-empty", 3)),
            ("a tracked frame, 640x480 planes", stream, "track", clips()),
        ):
            ours: Any = Contender(model)
            heats = ([(ours, task, turn), (peer, task, turn)] for turn in turns)
            one, other = interleave(heats, args.rounds, skip=1)
            times = f"{one.mean:.2f} ms", f"{other.mean:.2f} ms", f"{other.mean / one.mean:.1f}x"
            rows.append([name, *times, f"{one.found:.0%}, {other.found:.0%}"])
    return rows


def opening(args: argparse.Namespace, models: Mapping[str, ExportedModel]) -> list[list[str]]:
    """Each file's size, and the median time to open it in a process that has just started."""
    rows = [["Model", "Size", "Opening a session", "MediaPipe's first result", "Ratio"]]
    peer = [*Worker(peer_python(args.peer_env), "lite").command, str(ROOT / "examples/hand.jpg")]
    with _one_core(), tempfile.TemporaryDirectory() as folder:
        path, rounds = Path(folder, "model.onnx"), range(args.rounds)
        first = np.median([seconds(lambda: _output(peer)) for _ in rounds])
        for name, model in models.items():
            path.write_bytes(model.data)
            taken = np.median(
                [float(_output([sys.executable, "-c", OPEN, str(path)])) for _ in rounds]
            )
            times = f"{1e3 * taken:.0f} ms", f"{1e3 * first:.0f} ms", f"{first / taken:.1f}x"
            rows.append([name, f"{len(model.data) / 1000:.0f} KB", *times])
    return rows


@contextmanager
def _one_core() -> Iterator[None]:
    """Keep this process, and those that it starts, on one core."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def _output(command: list[str]) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout
