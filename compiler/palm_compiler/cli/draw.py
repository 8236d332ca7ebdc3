"""`palm-compile draw`: a labelled data set of drawn hands."""

import argparse
from pathlib import Path
from typing import Annotated

from palm_compiler.cli.options import say
from palm_compiler.data.drawn import write_drawn_set
from palm_runtime.schema import Range, parse


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "draw", description="Write drawn hands and hand-free scenes with exact COCO labels."
    )
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="where images/ and annotations.json go")
    add("--count", type=int, default=200, metavar="N", help="pictures (default: 200)")
    add("--seed", type=int, default=0, metavar="N", help="another seed draws other hands")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    count: int = parse(Annotated[int, Range(1, 100_000)], args.count, "--count")
    seed: int = parse(Annotated[int, Range(0, 2**32)], args.seed, "--seed")
    photos = write_drawn_set(args.folder, count, seed, (640, 480))
    hands = sum(photo.hand is not None for photo in photos)
    say(f"Drew {hands} hands and {count - hands} hand-free scenes in {args.folder}.")
    return 0
