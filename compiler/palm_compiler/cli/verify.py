"""`palm-compile verify`: check a bundle against its target, golden cases and checkpoint."""

import argparse
from pathlib import Path

from palm_compiler.bundling.verify import Check, verify
from palm_compiler.cli.options import add_bundle, add_data, add_target, bundle_path, say
from palm_compiler.data.check import checked_photos
from palm_compiler.graphs.target import load_target
from palm_compiler.model.checkpoint import load_checkpoint
from palm_compiler.packaging.reports import compare_reports
from palm_compiler.standalone.check import check_exported
from palm_compiler.standalone.model import ExportedModel, is_exported
from palm_runtime.bundle.reader import read_bundle
from palm_runtime.errors import OptionError


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "verify", description="Check a bundle or an exported .onnx file; exit 1 if it fails."
    )
    add_bundle(parser)
    add_target(parser, None)
    parser.add_argument(
        "--from",
        dest="checkpoint",
        metavar="CKPT",
        help="its .ckpt file, or default: adds the export and compression checks",
    )
    parser.add_argument(
        "--bundle",
        dest="source",
        metavar="B",
        help="for an .onnx file: the bundle that it was exported from (default: the built-in one)",
    )
    add_data(parser)
    parser.add_argument(
        "--reports",
        type=Path,
        nargs="+",
        default=[],
        metavar="R.json",
        help="compare the reports that palm-run check and bench wrote on devices",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    if is_exported(args.bundle):
        return 0 if _passed(_check_exported(args)) else 1
    if args.source:
        raise OptionError("--bundle is for an exported .onnx file")
    if args.data and not args.checkpoint:
        raise OptionError("--data needs --from CKPT, the trained model to compare with")
    bundle = read_bundle(bundle_path(args.bundle))
    target = load_target(args.target) if args.target else None
    checkpoint = load_checkpoint(args.checkpoint) if args.checkpoint else None
    checks = verify(bundle, target, checkpoint, checked_photos(args.data, say) if args.data else [])
    passed = _passed(checks)
    if not args.data:
        absent = "the loss in accuracy" if checkpoint else "export and compression"
        say(f"Not checked: {absent}; give {'--data DIR' if checkpoint else '--from CKPT'}.")
    if args.reports:
        table, agreed = compare_reports(args.reports, bundle)
        say(f"\n{table}")
        passed &= agreed
    return 0 if passed else 1


def _check_exported(args: argparse.Namespace) -> list[Check]:
    if args.target or args.checkpoint or args.reports:
        raise OptionError("--target, --from and --reports are for a bundle, not an .onnx file")
    model, bundle = ExportedModel(args.bundle), read_bundle(bundle_path(args.source or "default"))
    return check_exported(model, bundle, checked_photos(args.data, say) if args.data else [])


def _passed(checks: list[Check]) -> bool:
    say("\n".join(map(str, checks)))
    return all(check.passed for check in checks)
