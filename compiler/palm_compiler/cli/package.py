"""`palm-compile package`: a bundle in, a folder for a device out."""

import argparse
from importlib import import_module
from pathlib import Path

from palm_compiler.cli.options import add_bundle, add_target, bundle_path, say
from palm_compiler.graphs.target import DEFAULT_TARGET, load_target
from palm_compiler.packaging.python import write_package
from palm_runtime.bundle.reader import read_bundle
from palm_runtime.errors import OptionError


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("package", description="Write a folder to copy to a device.")
    add_bundle(parser)
    add_target(parser, DEFAULT_TARGET)
    add = parser.add_argument
    add("-o", "--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    add(
        "--wheels",
        nargs="?",
        const="3.11",
        metavar="PYTHON",
        help="download the libraries for an offline install on this Python (default: 3.11)",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    bundle = read_bundle(bundle_path(args.bundle))
    if args.target == "web":
        if args.wheels:
            raise OptionError("--wheels: the web target has no Python; leave it out")
        import_module("palm_compiler.packaging.web").write_site(bundle, args.out)
        say(f"Wrote {args.out}. Its README.md says how to serve it.")
        return 0
    write_package(bundle, load_target(args.target), args.out, args.wheels)
    say(f"Wrote {args.out}. Copy it to the device and follow its README.md.")
    return 0
