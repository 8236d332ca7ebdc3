"""Milliseconds a frame for each camera format and size, on one thread, interleaved.

Each time includes making the Frame. Every size shows the same clips, scaled to its height.
"""

from collections import defaultdict
from collections.abc import Callable

import cv2
import numpy as np

from camera_formats import encode
from harness import parser, save_json, seconds
from palm_compiler.evaluation.clips import clip
from palm_compiler.evaluation.table import text_table
from palm_runtime import Frame, Palm, PalmFinder
from palm_runtime.images.layouts import FORMATS
from photo_sets import evenly, hand_of, photos, spread_palms

SIZES = ((640, 480), (1280, 720), (1920, 1080), (3840, 2160))
FRAMES, CLIPS = 10, 8


def timed(call: Callable[[Frame], Palm], buffers: list[np.ndarray], name: str) -> list[float]:
    def one(buffer: np.ndarray) -> float:
        return seconds(lambda: call(Frame(buffer, name)))

    return list(map(one, buffers))[1:]  # a tracker's first frame is a search


def main() -> None:
    args = parser(__doc__).parse_args()
    cv2.setNumThreads(1)
    finder, times = PalmFinder(args.bundle), defaultdict[str, list[float]](list)
    for photo in evenly(spread_palms(photos(args.data, "test-phone")), CLIPS):
        for width, height in SIZES:
            images = [
                image for image, _ in clip(photo.pixels(), hand_of(photo), FRAMES, (width, height))
            ]
            for name in FORMATS:
                buffers = [encode(image, name) for image in images]
                for method, call in (("track", finder.tracker().update), ("find", finder.find)):
                    times[f"{method} {name} {width}x{height}"] += timed(call, buffers, name)
    ms = {key: 1000 * float(np.median(values)) for key, values in times.items()}
    sizes = [f"{width}x{height}" for width, height in SIZES]
    rows = [
        [name, *(f"{ms[f'track {name} {s}']:.2f} / {ms[f'find {name} {s}']:.2f}" for s in sizes)]
        for name in FORMATS
    ]
    print(text_table([["Median ms, tracked / find", *sizes], *rows]))
    for name in ("nv21", "bgr"):
        ratio = ms["track nv21 1920x1080"] / ms[f"track {name} 640x480"]
        print(f"Tracked nv21 at 1920x1080 takes {ratio:.2f} times {name} at 640x480")
    save_json(args.json, ms)


if __name__ == "__main__":
    main()
