"""`palm-run find`: photos or folders in, a line a photo out."""

import argparse
from typing import Any

from palm_runtime.cli import COMMANDS
from palm_runtime.cli.batch import Picture
from palm_runtime.cli.options import add_finder_options, make_finder
from palm_runtime.cli.photos import add_photo_options, print_each
from palm_runtime.cli.saving import record, save
from palm_runtime.images.reading import as_frame
from palm_runtime.result import Palm, advice, summary


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("find", description=COMMANDS["find"])
    add_photo_options(parser, "ROI and overlay")
    parser.add_argument("--mask", action="store_true", help="with --out, write the hand's mask too")
    add_finder_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    finder = make_finder(args)

    def find(picture: Picture) -> Palm:
        frame = as_frame(picture.path)
        palm = finder.find(frame, mask=args.mask and args.out is not None)
        if args.out:
            save(frame, palm, args.out / picture.name)
        return palm

    return print_each(args, find, record, _line)


def _line(palm: Palm) -> str:
    return summary(palm) + (f". {advice(palm)}" if palm.problems else "")
