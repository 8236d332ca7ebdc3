"""Arguments and output that several commands share."""

import argparse
from pathlib import Path

from palm_runtime.cli import printable


def add_bundle(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "bundle", nargs="?", default="default", help="a .palm file, or default: the built-in one"
    )


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="labelled photos; may be repeated",
    )


def add_target(parser: argparse.ArgumentParser, default: str | None) -> None:
    """Add --target. If `default` is None, the command uses the target of its bundle."""
    # Imported here, since it brings in onnx, which is slow and which `label` does not need.
    from palm_compiler.graphs.target import profiles

    choices = f"{', '.join(profiles())}, or a TOML file"
    about = f"{choices} (default: {default or 'the one it was built for'})"
    parser.add_argument("--target", default=default, metavar="T", help=about)


def bundle_path(argument: str) -> str | None:
    """The bundle argument as `read_bundle` takes it: a path, or None for the built-in bundle."""
    return None if argument == "default" else argument


def say(text: str) -> None:
    """Print text that may quote a user's files, with control characters spelled out."""
    print("\n".join(map(printable, text.split("\n"))), flush=True)
