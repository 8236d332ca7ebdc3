"""MediaPipe Hands as a yardstick: its environment, its process, and valleys from its joints."""

import argparse
import pickle
import subprocess
import sys
import tempfile
import venv
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import RidgeCV

from harness import CACHE
from palm_compiler.data.metrics import LOCATED, as_complex, valley_errors
from palm_compiler.data.photo import JOINTS, Photo
from palm_runtime.result import Palm, Problem
from photo_sets import hand_of

# The last release that carries its models, so that nothing else is downloaded.
REQUIREMENT = "mediapipe==0.10.21"
WORKER = Path(__file__).with_name("worker.py")
WRIST, INDEX, MIDDLE, LITTLE = map(
    JOINTS.index, ("wrist", "index_base", "middle_base", "little_base")
)


def add_peer_option(options: argparse.ArgumentParser) -> None:
    options.add_argument(
        "--peer-env",
        type=Path,
        help=f"a virtual environment that has {REQUIREMENT} (default: install it in .cache/peer)",
    )


def peer_python(environment: Path | None) -> Path:
    if environment:
        if not (environment / "bin" / "python").exists():
            sys.exit(f"{environment}: not a virtual environment; omit --peer-env to make one")
        return environment / "bin" / "python"
    python, done = CACHE / "peer" / "bin" / "python", CACHE / "peer" / REQUIREMENT
    if not done.exists():
        print(f"Installing {REQUIREMENT} (1 GB) in {done.parent}", file=sys.stderr)
        venv.create(done.parent, with_pip=True, clear=True)
        if subprocess.call([python, "-m", "pip", "install", "--quiet", REQUIREMENT]):
            sys.exit(f"{REQUIREMENT} needs Python 3.12 or older; make one and pass --peer-env")
        done.touch()
    return python


class Answer(NamedTuple):
    seconds: float
    cpu_seconds: float
    points: list | None


class Worker:
    """One contender in `worker.py`. Use it in a `with` block."""

    def __init__(self, python: Path | str, contender: str, bundle: Path | None = None) -> None:
        self.command = [str(python), str(WORKER), contender, str(bundle or "")]

    def __enter__(self) -> "Worker":
        self._log = tempfile.TemporaryFile()  # the peer is talkative
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(self.command, stdin=pipe, stdout=pipe, stderr=self._log)
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()
        self._log.close()

    def run(self, task: str, pictures: list[np.ndarray]) -> list[Answer]:
        """The pictures travel as plain bytes: the two environments differ in their NumPy."""
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        try:
            pickle.dump((task, [(p.shape, p.tobytes()) for p in pictures]), requests)
            requests.flush()
            return [Answer(*answer) for answer in pickle.load(answers)]
        except (BrokenPipeError, EOFError):
            self._log.seek(0)
            sys.exit(f"{self.command[2]} stopped:\n{self._log.read().decode(errors='replace')}")


class PeerFinder:
    """The peer with a ridge regression from its own joints to the valleys, fitted on `palms`."""

    def __init__(self, worker: Worker, palms: list[Photo]) -> None:
        self._worker = worker
        pairs = [(self._joints(photo.pixels()), hand_of(photo).points[:4]) for photo in palms]
        shapes = np.array(
            [
                _HandFrame.of(joints).inside(np.concatenate((valleys, joints)))
                for joints, valleys in pairs
                if joints is not None
            ]
        )
        valleys, joints = shapes[:, :4].copy(), shapes[:, 4:].copy().view(float)
        kept = np.ones(len(shapes), bool)
        for _ in range(3):  # refit without the hands that it got plainly wrong
            self._ridge = RidgeCV(np.logspace(-3, 1)).fit(joints[kept], valleys[kept].view(float))
            fitted = as_complex(self._ridge.predict(joints).reshape(-1, 4, 2))
            kept = valley_errors(fitted, valleys).mean(axis=1) < LOCATED

    def find(self, image: np.ndarray, mask: bool = False) -> Palm:
        joints = self._joints(image)
        if joints is None:
            return Palm((Problem.NO_HAND,))
        frame = _HandFrame.of(joints)
        inside = self._ridge.predict(frame.inside(joints).view(float)[None])[0].view(complex)
        return Palm((), valleys=frame.outside(inside).view(float).reshape(4, 2))

    def _joints(self, image: np.ndarray) -> np.ndarray | None:
        points = self._worker.run("find", [image])[0].points
        return as_complex(np.array(points) * image.shape[1::-1] - 0.5) if points else None


class _HandFrame(NamedTuple):
    """The wrist at 0, the middle finger's base at 1, and the thumb always on the same side."""

    origin: complex
    axis: complex
    mirrored: bool

    @classmethod
    def of(cls, joints: np.ndarray) -> "_HandFrame":
        axis = joints[MIDDLE] - joints[WRIST]
        return cls(joints[WRIST], axis, ((joints[LITTLE] - joints[INDEX]) / axis).imag < 0)

    def inside(self, points: np.ndarray) -> np.ndarray:
        points = (points - self.origin) / self.axis
        return points.conj() if self.mirrored else points

    def outside(self, points: np.ndarray) -> np.ndarray:
        return (points.conj() if self.mirrored else points) * self.axis + self.origin
