"""`palm-run find`: photos or folders in, a line a photo out."""

import argparse
from pathlib import Path
from typing import Any

from palm_runtime.cli import COMMANDS
from palm_runtime.cli.options import add_finder_options, make_finder
from palm_runtime.cli.photos import Outcome, add_photo_options, run_on_photos
from palm_runtime.images.reading import as_frame
from palm_runtime.palm.draw import draw_palm
from palm_runtime.result import advice, summary


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("find", description=COMMANDS["find"])
    add_photo_options(parser, "ROI and overlay")
    parser.add_argument("--mask", action="store_true", help="with --out, write the hand's mask too")
    add_finder_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    finder, saves = make_finder(args), args.out is not None

    def find(path: Path) -> Outcome:
        frame = as_frame(path, args.mirrored)
        palm = finder.find(frame, mask=args.mask and saves)
        line = summary(palm) + (f". {advice(palm)}" if palm.problems else "")
        drawn = draw_palm(frame, palm) if saves else None
        return Outcome(line, palm.to_dict(), {"overlay": drawn, "roi": palm.roi, "mask": palm.mask})

    return run_on_photos(args, find, ("overlay", "roi", "mask"))
