"""`palm-run`: one module a command, imported only when it is called."""

import argparse
import atexit
import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module

import cv2

from palm_runtime import __version__
from palm_runtime.cli.console import complain, printable
from palm_runtime.errors import OptionError, PalmError

__all__ = ["COMMANDS", "complain", "dispatch", "main", "printable"]

COMMANDS = {
    "find": "find the palm in photos or folders",
    "segment": "mark whatever looks like a hand in photos, open or not",
    "watch": "guide a hand in a video or camera, and save the best capture",
    "check": "check that a bundle gives the right results on this device",
    "bench": "measure a bundle's latency on this device",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 done, 1 a check failed or some input was unreadable, 2 wrong usage."""
    cv2.setNumThreads(1)  # OpenCV gets such small pictures that threads would only cost time
    return dispatch("palm-run", __name__, COMMANDS, argv)


def dispatch(
    program: str, package: str, commands: dict[str, str], argv: Sequence[str] | None
) -> int:
    """Run the module of `package` that `argv` names. `commands` gives each one's summary."""
    if argv is None:  # this is the whole program: spare it a slow search for garbage as it ends
        atexit.register(gc.freeze)
    argv = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog=program)
    parser.add_argument("--version", action="version", version=f"{program} {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in commands.items():
        if argv[:1] == [name]:
            import_module(f"{package}.{name}").add_parser(subparsers)
        else:
            subparsers.add_parser(name, help=summary)
    args = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors != "backslashreplace":
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that its encoding lacks
    try:
        with _exit_on_signals(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")  # about metadata that we do not use
            status = args.run(args)
        print(end="", flush=True)
    except PalmError as error:
        complain(program, error)
        return 2 if isinstance(error, OptionError) else 1
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        if not isinstance(error, BrokenPipeError):  # which is usual, as in `| head`
            place = error.filename or "the output cannot be written"
            complain(program, f"{place}: {error.strerror or error}")
        _drop_unwritable_output()
        return 1
    return status


def _drop_unwritable_output() -> None:
    """Otherwise Python would try again as it exits, and print a traceback."""
    try:
        print(end="", flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _exit_on_signals() -> Iterator[None]:
    """Make SIGTERM and SIGHUP raise SystemExit, so that half-written files are removed."""
    caught = []
    for name in ("SIGTERM", "SIGHUP"):
        # Windows has no SIGHUP, and only the main thread may set a handler.
        with suppress(AttributeError, ValueError):
            number = getattr(signal, name)
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, lambda received, _: sys.exit(128 + received))
                caught.append(number)
    try:
        yield
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_DFL)
