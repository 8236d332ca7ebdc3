"""`palm-compile label`: draft labels for a folder of photos."""

import argparse
from pathlib import Path
from typing import get_args

from palm_compiler.cli.options import bundle_path, say
from palm_compiler.data.coco_reader import masks_file
from palm_compiler.data.drafts import Format, write_drafts
from palm_runtime import PalmFinder
from palm_runtime.cli import complain, printable


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "label",
        description="Write draft valleys and masks beside the photos, and list the least certain "
        "photos first. Existing label files are never changed.",
    )
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="photos, also in sub-folders")
    add("--format", choices=get_args(Format), default="labelme", help="coco is for CVAT")
    add("--by-person", action="store_true", help="each sub-folder of DIR holds one person's photos")
    add("--bundle", default="default", metavar="B", help="a .palm file (default: the built-in one)")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    finder = PalmFinder(bundle_path(args.bundle))
    result = write_drafts(args.folder, finder, args.format, args.by_person)
    for draft in result.drafts:
        line = f"{draft.score:.4f}  {draft.photo.path}  {' '.join(draft.problems)}"
        say(printable(line.rstrip()))
    masks = masks_file(result.written) if args.format == "coco" else None
    where = f" in {result.written}, least certain first" if result.drafts else ""
    say(f"Drafted {len(result.drafts)} photos{where}; {result.kept} had labels already.")
    if result.drafts and masks and masks.exists():
        say(f'Their outlines are in {masks}, which CVAT imports as "COCO 1.0".')
    if missed := sum(draft.photo.hand is None for draft in result.drafts):
        others = ", and tick no_hand for the others" if args.format == "labelme" else ""
        say(f"No hand was found in {missed}: mark the valleys of those that show one{others}.")
    for error in result.errors:
        complain("palm-compile", error)
    return 1 if result.errors else 0
