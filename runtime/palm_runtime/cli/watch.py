"""`palm-run watch`: live guidance, then the best capture, or one for each person."""

import argparse
import json
from collections.abc import Iterator
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import Any

from palm_runtime.cli import COMMANDS
from palm_runtime.cli.console import note, printable
from palm_runtime.cli.options import (
    add_finder_options,
    add_output_options,
    bundle_file,
    make_finder,
)
from palm_runtime.cli.saving import Saved, Source, check_earlier, output_path, save
from palm_runtime.cli.video import Video
from palm_runtime.cli.watching import watch
from palm_runtime.files import protect_inputs
from palm_runtime.result import Palm, summary


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("watch", description=COMMANDS["watch"])
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a video file, or a camera's number, such as 0")
    add_output_options(parser, "the capture's ROI")
    add("--video", type=Path, metavar="FILE", help="write an annotated .mp4 or .avi")
    add("--each", action="store_true", help="carry on, with one capture for each person")
    add("--json", action="store_true", help="print one JSON object a capture, and no hints")
    add("--steady-frames", type=int, metavar="N", help="steady, usable frames that a capture needs")
    add("--side", choices=("left", "right"), help="capture only this hand")
    add_finder_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    stem = args.out and args.out / Path(args.source).name
    outputs = [args.video, stem and output_path(stem, "roi")]
    protect_inputs(outputs, [args.source, bundle_file(args)])
    capture = make_finder(args).capture(steady_frames=args.steady_frames, side=args.side)
    with closing(Video(args.source)) as video:
        reporter = _Reporter(args, video, stem)
        watch(capture, video, reporter.hint, reporter.capture, args.video, args.mirrored)
    if capture.best is None:
        (note if args.json else print)("No capture: no palm was steady and usable for long enough.")
        return 1
    if not args.each:
        reporter.report(capture.best)
    return 0


class _Reporter:
    """Prints hints and captures, and saves the captures' ROIs under `stem` if there is one."""

    def __init__(self, args: argparse.Namespace, video: Video, stem: Path | None) -> None:
        self._args, self._is_camera = args, video.is_camera
        self._seconds: dict[int | None, float] = {}  # when each hand was captured
        self._stems = stem and (_unused_stems(stem) if args.each else iter([stem]))
        name = args.source
        self._source = Source.of_camera(name) if video.is_camera else Source.of_file(Path(name))
        if stem and not args.each:
            check_earlier(stem, self._source, args.overwrite)  # before anyone waits for a capture

    def hint(self, seconds: float, hint: str) -> None:
        if not self._args.json:
            print(f"{seconds:6.1f} s  {hint}", flush=True)

    def capture(self, seconds: float, palm: Palm) -> bool:
        """Take note of a new capture, and say whether to carry on."""
        self._seconds[palm.hand_id] = round(seconds, 2)
        if self._args.each:
            self.report(palm)
        return self._args.each or not self._is_camera

    def report(self, palm: Palm) -> None:
        """Save and print a capture."""
        seconds, saved = self._seconds.pop(palm.hand_id, None), Saved({})
        if self._stems:
            saved = save(next(self._stems), self._source, {"roi": palm.roi}, self._args.overwrite)
        if saved.note:
            note(saved.note)
        if self._args.json:
            fields = {"path": self._args.source, "seconds": seconds, **palm.to_dict()}
            print(json.dumps({**fields, "files": saved.files}), flush=True)
        elif saved.files:
            print(f"{summary(palm)}: {printable(saved.files['roi'])}", flush=True)
        else:
            print(f"{summary(palm)}; not saved, as there is no --out", flush=True)


def _unused_stems(stem: Path) -> Iterator[Path]:
    """STEM.1, STEM.2 and so on, less those that have an ROI already."""
    numbered = (Path(f"{stem}.{number}") for number in count(1))
    return (each for each in numbered if not output_path(each, "roi").exists())
