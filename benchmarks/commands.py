"""Time and peak memory of each command, on a small input, ten times as many, and larger pictures.

Each runs once in a new process, on all cores. Linux only.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2

from harness import parser, save_json
from palm_compiler.data.coco import write_coco
from palm_compiler.data.masks import encode_mask
from palm_compiler.data.photo import Photo
from palm_compiler.evaluation.clips import clip
from palm_compiler.evaluation.table import decimal, text_table
from palm_runtime.cli.video import recording
from photo_sets import evenly, hand_of, photos, write_twelve_megapixels

SETS = {"24 photos": (24, False), "240 photos": (240, False), "4 photos of 12 MP": (4, True)}
VIDEOS = {
    "30 frames of 640x480": (30, (640, 480)),
    "300 frames of 640x480": (300, (640, 480)),
    "30 frames of 1920x1080": (30, (1920, 1080)),
}
PROGRAMS = {"palm-run": "palm_runtime.cli", "palm-compile": "palm_compiler.cli"}
MEASURED = """
import importlib, sys, time
status = importlib.import_module(sys.argv[1]).main(sys.argv[2:])
print("", time.process_time(), open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
sys.exit(status)
"""


def write_set(folder: Path, listed: list[Photo], large: bool) -> None:
    (folder / "images").mkdir(parents=True)
    copies = []
    for photo in listed:
        path, size, hand = folder / "images" / photo.path.name, photo.size, hand_of(photo)
        if large:
            size = write_twelve_megapixels(photo, path)
            points = (hand.points + 0.5 + 0.5j) * size[0] / photo.size[0] - 0.5 - 0.5j
            mask = hand.mask()
            assert mask is not None
            mask = cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT)
            hand = replace(hand, points=points, outline=encode_mask(mask))
        else:
            shutil.copyfile(photo.path, path)
        copies.append(replace(photo, path=path, size=size, hand=hand))
    write_coco(folder / "annotations.json", copies)


def cases(data: Path, bundle: Path | None, work: Path) -> Iterator[tuple[str, str, list]]:
    """(command, input, further arguments). Each input is written just before it is needed."""
    named, option = bundle or "default", ["--bundle", bundle] if bundle else []
    out, phone = work / "out", photos(data, "test-phone")
    built = ["-o", out / "built.palm"]
    yield "palm-compile build --from default", "no photos", built
    yield "palm-compile package", "one bundle", [*option[1:], "--target", "linux-x86_64", "-o", out]
    for name, (count, large) in SETS.items():
        folder, pool = work / name, phone if large else photos(data, "test-crops")
        write_set(folder, evenly(pool, count), large)
        images, labelled = folder / "images", ["--data", folder]
        yield "palm-run find", name, [images, *option]
        yield "palm-run find --mask", name, [images, *option, "--out", out]
        yield "palm-compile eval", name, [named, *labelled]
        yield "palm-compile eval --html", name, [out / "page.html", named, *labelled]
        if not large:  # too few to split
            yield "palm-compile build --from default", name, [*labelled, *built]
        (folder / "annotations.json").unlink()
        yield "palm-compile label", name, [images, *option]
    for name, (frames, size) in VIDEOS.items():
        video, photo = work / f"{name}.mp4", max(phone, key=lambda each: min(each.size))
        with recording(video, 30) as write:
            for image, _ in clip(photo.pixels(), hand_of(photo), frames, size):
                write(image)
        yield "palm-run watch", name, [video, *option]
        yield "palm-run watch --video", name, [out / "drawn.mp4", video, *option]


def measure(command: str, arguments: list) -> dict[str, float]:
    program, *words = command.split()
    line = [sys.executable, "-c", MEASURED, PROGRAMS[program], *words, *arguments]
    start = time.perf_counter()
    done = subprocess.run(line, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode and "No capture" not in done.stdout + done.stderr:
        sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")
    cpu_seconds, peak = map(float, done.stdout.split()[-2:])
    return {"Seconds": seconds, "CPU seconds": cpu_seconds, "Peak MiB": peak / 1024}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", default="", help="commands that contain this, such as eval")
    args = options.parse_args()
    figures: dict[str, dict] = {}
    with tempfile.TemporaryDirectory() as work:
        for command, name, arguments in cases(args.data, args.bundle, Path(work)):
            if args.only in command:
                figures.setdefault(command, {})[name] = measure(command, arguments)
            shutil.rmtree(Path(work, "out"), ignore_errors=True)
    rows = [
        [command, name, *map(decimal, figure.values(), (2, 2, 0))]
        for command, inputs in figures.items()
        for name, figure in inputs.items()
    ]
    print(text_table([["Command", "Input", "Seconds", "CPU seconds", "Peak MiB"], *rows]))
    save_json(args.json, figures)


if __name__ == "__main__":
    main()
