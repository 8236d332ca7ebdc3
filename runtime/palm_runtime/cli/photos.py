"""What the commands that take photos or folders share: arguments, saving, and a line a photo."""

import argparse
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from palm_runtime.cli.batch import Picture, each_picture, list_pictures
from palm_runtime.cli.console import Progress, complain, note, printable
from palm_runtime.cli.options import add_output_options, bundle_file
from palm_runtime.cli.saving import Saved, Source, output_path, save
from palm_runtime.errors import ImageError, PalmError
from palm_runtime.files import protect_inputs


class Outcome(NamedTuple):
    """One photo's result: a `line` for people, `fields` for --json, and `pictures` for --out."""

    line: str
    fields: dict[str, Any]
    pictures: Mapping[str, np.ndarray | None]


def add_photo_options(parser: argparse.ArgumentParser, written: str) -> None:
    """`written` names what --out gets for each photo."""
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="a photo, or a folder of them")
    add_output_options(parser, f"each photo's {written}")
    add("--json", action="store_true", help="print one JSON object a photo")


def run_on_photos(
    args: argparse.Namespace, work: Callable[[Path], Outcome], kinds: Sequence[str]
) -> int:
    """Save and print what `work` gives for each photo, and return the exit status.

    `kinds` are the keys of the outcomes' pictures.
    """
    photos = list_pictures(args.paths, skip=args.out)
    if args.out:
        stems = (args.out / photo.name for photo in photos if not photo.error)
        protect_inputs(
            (output_path(stem, kind) for stem in stems for kind in kinds),
            [bundle_file(args), *(photo.path for photo in photos if not photo.error)],
        )

    def attempt(photo: Picture) -> tuple[str, dict[str, Any], Saved]:
        line, fields, pictures = work(photo.path)
        if not args.out:
            return line, fields, Saved({})
        stem = args.out / photo.name
        return line, fields, save(stem, Source.of_file(photo.path), pictures, args.overwrite)

    status, progress = 0, Progress(len(photos))
    for done, (photo, result) in enumerate(each_picture(attempt, photos), 1):
        progress.clear()
        if isinstance(result, PalmError):
            status = 1
            _print_error(photo.path, result, args.json)
        else:
            _print_result(photo.path, *result, args.json)
        progress.show(done)
    progress.clear()
    return status


def _print_error(path: Path, error: PalmError, as_json: bool) -> None:
    if as_json:
        print(json.dumps({"path": str(path), "error": str(error)}), flush=True)
    else:
        complain("palm-run", error if isinstance(error, ImageError) else f"{path}: {error}")


def _print_result(
    path: Path, line: str, fields: dict[str, Any], saved: Saved, as_json: bool
) -> None:
    if saved.note:
        note(saved.note)
    if as_json:
        print(json.dumps({"path": str(path), **fields, "files": saved.files}), flush=True)
    else:
        print(f"{printable(str(path))}: {line}", flush=True)
