"""`palm-run watch`: live guidance, then the best capture."""

import argparse
from pathlib import Path
from typing import Any

from palm_runtime.cli import COMMANDS, printable
from palm_runtime.cli.options import add_finder_options, make_finder
from palm_runtime.cli.watching import watch
from palm_runtime.images.reading import write_image
from palm_runtime.result import summary


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("watch", description=COMMANDS["watch"])
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a video file, or a camera's number, such as 0")
    add("--out", type=Path, metavar="DIR", help="write the best capture's ROI here")
    add("--video", type=Path, metavar="FILE", help="write an annotated .mp4 or .avi")
    add("--mirrored", action="store_true", help="the source shows a mirror image")
    add_finder_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    capture = make_finder(args).capture()
    palm = watch(capture, args.source, _show, args.video, args.mirrored)
    if palm is None or palm.roi is None:
        print("No capture: no palm was steady and usable for long enough.")
        return 1
    if args.out is None:
        print(f"{summary(palm)}; not saved, as there is no --out")
        return 0
    path = args.out / f"{Path(args.source).name}.roi.png"
    write_image(path, palm.roi)
    print(f"{summary(palm)}: {printable(str(path))}")
    return 0


def _show(seconds: float, hint: str) -> None:
    print(f"{seconds:6.1f} s  {hint}", flush=True)
