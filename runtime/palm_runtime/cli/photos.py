"""What the commands that take photos or folders share: their arguments, and a line a photo."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from palm_runtime.cli import complain, printable
from palm_runtime.cli.batch import Picture, each_picture, list_pictures
from palm_runtime.errors import PalmError

T = TypeVar("T")


def add_photo_options(parser: argparse.ArgumentParser, written: str) -> None:
    """`written` names what --out gets for each photo."""
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="a photo, or a folder of them")
    add("--out", type=Path, metavar="DIR", help=f"write each photo's {written} here")
    add("--json", action="store_true", help="print one JSON object a photo")


def print_each(
    args: argparse.Namespace,
    work: Callable[[Picture], T],
    fields: Callable[[T], dict[str, Any]],
    line: Callable[[T], str],
) -> int:
    """Print each photo's result, as `fields` with --json or else as `line`; the exit status."""
    status = 0
    for picture, result in each_picture(work, list_pictures(args.paths, skip=args.out)):
        status |= isinstance(result, PalmError)
        if args.json:
            shown = {"error": str(result)} if isinstance(result, PalmError) else fields(result)
            print(json.dumps({"path": str(picture.path), **shown}), flush=True)
        elif isinstance(result, PalmError):
            complain("palm-run", result)
        else:
            print(f"{printable(str(picture.path))}: {line(result)}", flush=True)
    return status
