"""`palm-run`: one module a command, imported only when it is called."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

import cv2

from palm_runtime.errors import OptionError, PalmError

COMMANDS = {
    "find": "find the palm in photos or folders",
    "segment": "mark the skin in photos, with no hand model",
    "watch": "guide a hand in a video or camera, and save the best capture",
    "check": "run a bundle's golden cases on this device",
    "bench": "measure a bundle's latency on this device",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 done, 1 a check failed or some input was unreadable, 2 wrong usage."""
    cv2.setNumThreads(1)  # the pictures that OpenCV gets are too small to share out
    return dispatch("palm-run", __name__, COMMANDS, argv)


def dispatch(
    program: str, package: str, commands: dict[str, str], argv: Sequence[str] | None
) -> int:
    """Run the module of `package` that `argv` names. `commands` gives each one's summary."""
    argv = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog=program)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in commands.items():
        if argv[:1] == [name]:
            import_module(f"{package}.{name}").add_parser(subparsers)
        else:
            subparsers.add_parser(name, help=summary)
    args = parser.parse_args(argv)
    try:
        status = args.run(args)
        sys.stdout.flush()
    except PalmError as error:
        complain(program, error)
        return 2 if isinstance(error, OptionError) else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as in `| head`; Python would complain again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return status


def complain(program: str, error: PalmError) -> None:
    """Print an error, keeping its own line breaks."""
    lines = map(printable, str(error).split("\n"))
    print(f"{program}:", "\n".join(lines), file=sys.stderr)


def printable(text: str) -> str:
    """`text` with control characters and undecodable bytes of file names spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
