"""Runs palmedge or MediaPipe Hands in a process of its own, timed by the same loop.

    worker.py CONTENDER BUNDLE            answer pickled requests on standard input
    worker.py CONTENDER BUNDLE PHOTO...   process the photos, then print the peak memory in kB

CONTENDER is `palmedge`, or the peer's model: `lite` or `full`. BUNDLE may be empty.
"""

import os
import sys
import time
from collections.abc import Callable
from typing import Any


class Ours:
    def __init__(self, bundle: str) -> None:
        import cv2

        import palm_runtime

        cv2.setNumThreads(1)
        self.frame = palm_runtime.Frame
        self.finder = palm_runtime.PalmFinder(bundle or None, threads=1)

    def read(self, path: str) -> Any:
        return path

    def prepare(self, picture: Any) -> Any:
        return picture

    def start(self, task: str) -> Callable[[Any], Any]:
        if task in ("find", "mask"):
            return lambda image: self.finder.find(image, mask=task == "mask")
        update = self.finder.tracker().update
        if task == "track-nv21":
            return lambda data: update(
                self.frame(data, "nv21", size=(data.shape[1], data.shape[0] * 2 // 3))
            )
        return update

    def points(self, palm: Any) -> list | None:
        return palm.valleys.tolist() if palm.found else None


class Peer:
    """Asked for one hand, so that tracking never searches for a second."""

    def __init__(self, model: str) -> None:
        import cv2
        from mediapipe.python.solutions.hands import Hands

        cv2.setNumThreads(1)
        self.cv2, self.hands = cv2, Hands
        self.graphs: dict[bool, Any] = {}
        self.complexity = ("lite", "full").index(model)

    def read(self, path: str) -> Any:
        return self.prepare(self.cv2.imread(path))

    def prepare(self, picture: Any) -> Any:
        return self.cv2.cvtColor(picture, self.cv2.COLOR_BGR2RGB)

    def start(self, task: str) -> Callable[[Any], Any]:
        still = task == "find"
        if still not in self.graphs:
            self.graphs[still] = self.hands(still, 1, self.complexity)
        elif not still:
            self.graphs[still].reset()
        return self.graphs[still].process

    def points(self, result: Any) -> list | None:
        """21 joints, as shares of the picture's width and height."""
        hands = result.multi_hand_landmarks
        return [(joint.x, joint.y) for joint in hands[0].landmark] if hands else None


def serve(contender: Ours | Peer) -> None:
    """Each request is (task, [(shape, bytes)]); each answer [(seconds, CPU seconds, points)]."""
    import pickle

    import numpy as np

    requests = os.fdopen(sys.stdin.fileno(), "rb")
    while requests.peek(1):
        task, packed = pickle.load(requests)
        pictures = [contender.prepare(np.ndarray(shape, np.uint8, data)) for shape, data in packed]
        call, answers = contender.start(task), []
        for picture in pictures:
            cpu, start = time.process_time(), time.perf_counter()
            result = call(picture)
            seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
            answers.append((seconds, cpu, contender.points(result)))
        pickle.dump(answers, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def process(contender: Ours | Peer, paths: list[str]) -> None:
    call = contender.start("find")
    for path in paths:
        call(contender.read(path))
    # getrusage would count the parent's memory too.
    with open("/proc/self/status") as status:  # noqa: PTH123 (pathlib would add to the start-up)
        print(next(line.split()[1] for line in status if line.startswith("VmHWM")), flush=True)
    os._exit(0)  # shutting down is no part of the time to a result


if __name__ == "__main__":
    name, bundle, *photos = sys.argv[1:]
    chosen = Ours(bundle) if name == "palmedge" else Peer(name)
    if photos:
        process(chosen, photos)
    else:
        serve(chosen)
