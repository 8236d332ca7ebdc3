"""`palm-compile export`: write the whole pipeline as one ONNX file."""

import argparse
from pathlib import Path
from typing import get_args

from palm_compiler.cli.options import add_bundle, bundle_path, say
from palm_compiler.standalone.check import check_exported
from palm_compiler.standalone.export import export
from palm_compiler.standalone.model import ExportedModel, is_exported
from palm_compiler.standalone.options import Options, Pixels
from palm_runtime.bundle.reader import BUILT_IN, read_bundle
from palm_runtime.errors import OptionError
from palm_runtime.files import protect_inputs, write_atomically
from palm_runtime.palm.roi import JUDGED_SIZE, Geometry
from palm_runtime.stream.capture import Side


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "export", description="Write one ONNX file, pixels in and result out. See docs/export.md."
    )
    add_bundle(parser)
    add = parser.add_argument
    add("-o", "--out", type=Path, required=True, metavar="FILE.onnx", help="the file to write")
    add("--pixels", choices=get_args(Pixels), default="rgb", help="its input (default: rgb)")
    add("--stream", action="store_true", help="for a camera: track, smooth and capture")
    add("--mask", action="store_true", help="also give the hand's mask")
    add_choices(parser)
    parser.set_defaults(run=run)


def add_choices(parser: argparse._ActionsContainer) -> None:
    """The flags that shape a model's results, for every command that exports one."""
    add = parser.add_argument
    add("--roi-size", type=int, default=JUDGED_SIZE, metavar="N", help="the ROI's side (128)")
    add("--roi-geometry", choices=get_args(Geometry), help="where the ROI lies")
    add(
        "--ignore",
        action="extend",
        type=lambda names: names.split(","),
        default=[],
        metavar="PROBLEM",
        help="a problem that leaves a palm usable; may be repeated, or listed with commas",
    )
    add("--min-hand", type=float, metavar="F", help="smallest hand, over the picture's short side")
    add("--steady-frames", type=int, metavar="N", help="with --stream: frames that a capture needs")
    add("--side", choices=get_args(Side), help="with --stream: capture only this hand")


def chosen(args: argparse.Namespace, pixels: Pixels, stream: bool, mask: bool = False) -> Options:
    """The options that the flags of `add_choices` give."""
    finder = args.roi_size, args.roi_geometry, tuple(args.ignore), args.min_hand
    return Options(pixels, stream, mask, *finder, args.steady_frames, args.side)


def run(args: argparse.Namespace) -> int:
    source = bundle_path(args.bundle)
    protect_inputs([args.out], [source or BUILT_IN])
    if not is_exported(args.out):
        raise OptionError(f"-o: expected a name that ends in .onnx, not {args.out}")
    bundle = read_bundle(source)
    data = export(bundle, chosen(args, args.pixels, args.stream, args.mask))
    checks = check_exported(ExportedModel(data), bundle)
    say("\n".join(map(str, checks)))
    if not all(check.passed for check in checks):
        say(f"{args.out} was not written.")
        return 1
    write_atomically(args.out, data)
    say(f"Wrote {args.out}, {len(data) / 1000:.0f} KB.")
    return 0
