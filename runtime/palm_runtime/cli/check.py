"""`palm-run check`: does this device compute what the build machine did?"""

import argparse
from pathlib import Path
from typing import Any

from palm_runtime.bundle.reader import read_bundle
from palm_runtime.cli import COMMANDS, printable
from palm_runtime.cli.batch import list_pictures
from palm_runtime.cli.checking import check
from palm_runtime.cli.options import add_device_options, bundle_file
from palm_runtime.engine import OnnxEngine
from palm_runtime.errors import OptionError
from palm_runtime.files import protect_inputs


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("check", description=COMMANDS["check"])
    add_device_options(parser)
    parser.add_argument(
        "--photos",
        nargs="+",
        type=Path,
        default=[],
        metavar="PATH",
        help="photos or folders; the report gets their valleys and masks, to compare machines",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    if args.photos and not args.out:
        raise OptionError("--photos only adds to the report; name its file with -o")
    photos = list_pictures(args.photos)
    protect_inputs([args.out], [bundle_file(args), *(photo.path for photo in photos)])
    bundle = read_bundle(args.bundle)
    report = check(bundle, OnnxEngine(bundle.graphs, args.threads, args.providers), photos)
    if args.out:
        report.save(args.out)
    assert report.check
    print(report.platform)
    for outcome in report.check.golden:
        print(printable(str(outcome)))
    print("pass" if report.check.passed else "FAIL")
    return int(not report.check.passed)
