"""`palm-compile inspect`: what a bundle holds."""

import argparse

from palm_compiler.bundling.inspection import describe
from palm_compiler.cli.options import add_bundle, bundle_path, say
from palm_runtime.bundle.reader import read_bundle


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "inspect", description="Show a bundle's graphs, passes, recipe and data fingerprint."
    )
    add_bundle(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    say("\n".join(describe(read_bundle(bundle_path(args.bundle)))))
    return 0
