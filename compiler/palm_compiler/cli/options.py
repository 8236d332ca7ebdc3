"""Arguments and output that several commands share."""

import argparse
import sys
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
    """With no default, the command takes the bundle's own."""
    from palm_compiler.graphs.target import (
        profiles,  # onnx is slow to import, and label has no need
    )

    choices = f"{', '.join(profiles())}, or a TOML file"
    about = f"{choices} (default: {default or 'the one it was built for'})"
    parser.add_argument("--target", default=default, metavar="T", help=about)


def bundle_path(argument: str) -> str | None:
    """None for the built-in bundle, as the runtime takes it."""
    return None if argument == "default" else argument


def say(text: str) -> None:
    """Print text that may quote a user's files."""
    text, encoding = "\n".join(map(printable, text.split("\n"))), sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
