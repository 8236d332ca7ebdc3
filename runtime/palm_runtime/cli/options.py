"""The options that several commands share."""

import argparse
from pathlib import Path
from typing import get_args

from palm_runtime.finder import PalmFinder
from palm_runtime.palm.roi import Geometry


def add_bundle_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--bundle", type=Path, metavar="B", help="a .palm file (default: the built-in one)"
    )


def add_finder_options(parser: argparse.ArgumentParser) -> None:
    add_bundle_option(parser)
    add = parser.add_argument
    add("--roi-size", type=int, default=128, metavar="N", help="the ROI's side (default: 128)")
    add("--roi-geometry", choices=get_args(Geometry), help="where the ROI lies")
    add("--min-hand", type=float, metavar="F", help="smallest hand, over the picture's short side")


def make_finder(args: argparse.Namespace) -> PalmFinder:
    return PalmFinder(
        args.bundle, roi_size=args.roi_size, roi_geometry=args.roi_geometry, min_hand=args.min_hand
    )


def add_device_options(parser: argparse.ArgumentParser) -> None:
    """Those of `check` and `bench`."""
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
