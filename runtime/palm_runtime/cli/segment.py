"""`palm-run segment`: the unguided mask of each photo, whether or not it shows an open hand."""

import argparse
from pathlib import Path
from typing import Any

import cv2

from palm_runtime.cli import COMMANDS
from palm_runtime.cli.batch import Picture
from palm_runtime.cli.options import add_bundle_option
from palm_runtime.cli.photos import add_photo_options, print_each
from palm_runtime.errors import BundleError
from palm_runtime.finder import PalmFinder
from palm_runtime.images.reading import write_image


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("segment", description=COMMANDS["segment"])
    add_photo_options(parser, "NAME.segment.png")
    add_bundle_option(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    finder = PalmFinder(args.bundle)
    if finder.spec.segmenter is None:
        raise BundleError(f"{args.bundle}: has no segmenter; add [segmenter] to its recipe")

    def segment(picture: Picture) -> float:
        mask = finder.segment(picture.path)
        if args.out:
            write_image(Path(f"{args.out / picture.name}.segment.png"), mask)
        return cv2.countNonZero(mask) / mask.size

    return print_each(
        args, segment, lambda share: {"share": share}, "{:.1%} looks like a hand".format
    )
