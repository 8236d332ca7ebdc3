"""Memory over 100,000 frames, and CPU time at five frames a second. Linux only.

--bundle may also name a model that was exported with --stream, which runs on one thread.
"""

import itertools
import os
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from harness import parser, save_json
from palm_compiler.evaluation.clips import clip
from palm_compiler.evaluation.table import text_table
from palm_compiler.standalone.model import is_exported
from palm_compiler.standalone.stream_model import ExportedTracker
from palm_runtime.stream.tracker import Tracker
from photo_sets import hand_of, photos, spread_palms
from tracking import open_streams

RATE, PACED_FRAMES, MARKS = 5, 25, 5


def resident_mb() -> float:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def stream(data: Path) -> Iterator[np.ndarray]:
    """Four hands, each followed by a scene without one, over and over."""
    frames = []
    hands, empty = spread_palms(photos(data, "test-phone"))[::25], photos(data, "test-empty")
    for photo, other in zip(hands, empty, strict=False):
        frames += [image for image, _ in clip(photo.pixels(), hand_of(photo), 45)]
        frames += [cv2.resize(other.pixels(), (640, 480))] * 5
    return itertools.cycle(frames)


def paced(tracker: Tracker | ExportedTracker, frames: Iterator[np.ndarray]) -> list[float]:
    """CPU milliseconds a frame, of every thread: while updating, and while waiting."""
    working = waiting = 0.0
    for image in itertools.islice(frames, PACED_FRAMES):
        start = time.process_time()
        tracker.update(image)
        done = time.process_time()
        time.sleep(1 / RATE)
        working, waiting = working + done - start, waiting + time.process_time() - done
    return [1000 * total / PACED_FRAMES for total in (working, waiting)]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--frames", type=int, default=100_000)
    args = options.parse_args()
    frames, figures = stream(args.data), {}
    for threads in (1,) if is_exported(args.bundle) else (2, 1):
        cv2.setNumThreads(threads)
        working, waiting = paced(open_streams(args.bundle, threads).tracker(), frames)
        name = f"CPU ms a frame at {RATE} a second, threads={threads}: working, waiting"
        figures[name] = f"{working:.2f}, {waiting:.2f}"
    capture = open_streams(args.bundle).capture()
    for count, image in enumerate(itertools.islice(frames, args.frames), 1):
        capture.update(image)
        if count == 1000 or count % (args.frames // MARKS) == 0:
            figures[f"Resident MB after {count:,} frames"] = f"{resident_mb():.1f}"
    print(text_table([["Measure", "Value"], *map(list, figures.items())]))
    save_json(args.json, figures)


if __name__ == "__main__":
    main()
