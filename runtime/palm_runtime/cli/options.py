"""The options that several commands share."""

import argparse
from pathlib import Path
from typing import get_args

from palm_runtime.bundle import built_in
from palm_runtime.finder import PalmFinder
from palm_runtime.palm.quality import LIMITS
from palm_runtime.palm.roi import Geometry

_LIMITS_HELP = {
    "min_side": "too_far if the ROI covers fewer of the picture's pixels a side",
    "max_side": "too_close if the ROI's side is a larger share of the picture's short side",
    "min_brightness": "too_dark below this level, 0 to 255",
    "max_brightness": "too_bright above this level, 0 to 255",
    "max_back": "back_of_hand above this score: about -1 without the problem, and 1 with it",
    "max_together": "fingers_together above this score",
    "max_tilt": "tilted above this score",
    "max_cover": "covered above this score",
    "max_blur": "blurred above this score",
}


def add_bundle_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--bundle", type=Path, metavar="B", help="a .palm file (default: the built-in one)"
    )


def bundle_file(args: argparse.Namespace) -> Path:
    """The file that the command reads its bundle from."""
    return args.bundle or Path(built_in.PATH)


def add_output_options(parser: argparse.ArgumentParser, written: str) -> None:
    """Add --out and --overwrite. `written` names the outputs in the help text."""
    add = parser.add_argument
    add("--out", type=Path, metavar="DIR", help=f"write {written} here")
    add("--overwrite", action="store_true", help="replace outputs of another file of the same name")


def add_finder_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `make_finder` reads, and --mirrored."""
    add_bundle_option(parser)
    add = parser.add_argument
    add("--roi-size", type=int, default=128, metavar="N", help="the ROI's side (default: 128)")
    add("--roi-geometry", choices=get_args(Geometry), help="where the ROI lies")
    add("--min-hand", type=float, metavar="F", help="smallest hand, over the picture's short side")
    add("--roi-colour", action="store_true", help="cut the ROI in colour, not in grey")
    add(
        "--mirrored",
        action="store_true",
        help="the input shows a mirror image, as selfies often do",
    )
    add(
        "--ignore",
        action="extend",
        type=lambda names: [name.strip() for name in names.split(",")],
        default=[],
        metavar="PROBLEM[,...]",
        help="accept palms with these problems, such as too_dark",
    )
    limits = parser.add_argument_group("limits (default: the bundle's own)")
    for name in LIMITS:
        option = "--" + name.replace("_", "-")
        limits.add_argument(option, type=float, metavar="X", help=_LIMITS_HELP[name])


def make_finder(args: argparse.Namespace) -> PalmFinder:
    """The finder that `add_finder_options`'s arguments describe."""
    return PalmFinder(
        args.bundle,
        roi_size=args.roi_size,
        roi_geometry=args.roi_geometry,
        roi_colour=args.roi_colour,
        min_hand=args.min_hand,
        ignore=args.ignore,
        limits={name: getattr(args, name) for name in LIMITS if getattr(args, name) is not None},
    )


def add_device_options(parser: argparse.ArgumentParser) -> None:
    """The arguments that `check` and `bench` share."""
    add = parser.add_argument
    add("bundle", nargs="?", type=Path, metavar="B", help="a .palm file (default: the built-in)")
    add("-o", "--out", type=Path, metavar="FILE", help="write a JSON report")
    add("--threads", type=int, default=1, metavar="N", help="onnxruntime's threads (default: 1)")
    add(
        "--provider",
        action="append",
        dest="providers",
        metavar="NAME",
        help="an onnxruntime execution provider; repeat it for several (default: the CPU)",
    )
