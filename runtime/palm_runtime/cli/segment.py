"""`palm-run segment`: the unguided mask of each photo, whether or not it shows an open hand."""

import argparse
from pathlib import Path
from typing import Any

import cv2

from palm_runtime.cli import COMMANDS
from palm_runtime.cli.options import add_bundle_option
from palm_runtime.cli.photos import Outcome, add_photo_options, run_on_photos
from palm_runtime.errors import BundleError
from palm_runtime.finder import PalmFinder


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("segment", description=COMMANDS["segment"])
    add_photo_options(parser, "NAME.segment.png")
    add_bundle_option(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    finder = PalmFinder(args.bundle)
    if finder.spec.segmenter is None:
        raise BundleError(f"{args.bundle}: has no segmenter; add [segmenter] to its recipe")

    def segment(path: Path) -> Outcome:
        mask = finder.segment(path)
        share = cv2.countNonZero(mask) / mask.size
        return Outcome(f"{share:.1%} looks like a hand", {"share": share}, {"segment": mask})

    return run_on_photos(args, segment, ("segment",))
