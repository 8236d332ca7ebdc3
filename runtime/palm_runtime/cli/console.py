"""Errors, notes and progress, all on standard error."""

import sys

from palm_runtime.errors import PalmError

# How many pictures make a run long enough to show progress: on a terminal, and in a log.
_LONG_ON_TERMINAL, _LONG_IN_LOG = 10, 50


def printable(text: str) -> str:
    """`text` with control characters and undecodable bytes of file names spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def complain(program: str, error: PalmError | str) -> None:
    """Print an error, keeping its own line breaks."""
    lines = map(printable, str(error).split("\n"))
    print(f"{program}:", "\n".join(lines), file=sys.stderr)


def note(text: str) -> None:
    """Print something that the user should know, but that is no failure."""
    complain("note", text)


class Progress:
    """Counts finished pictures: in place on a terminal, and else in a line for each tenth."""

    def __init__(self, total: int) -> None:
        self._total, self._shown = total, ""
        self._on_terminal = sys.stderr is not None and sys.stderr.isatty()

    def show(self, done: int) -> None:
        total = self._total
        text = f"{done}/{total} pictures ({done * 100 // total}%)"
        if self._on_terminal:
            if total >= _LONG_ON_TERMINAL:
                self._shown = text
                print(text, end="\r", file=sys.stderr, flush=True)
        elif total >= _LONG_IN_LOG and done * 10 // total > (done - 1) * 10 // total:
            print(text, file=sys.stderr)

    def clear(self) -> None:
        """Wipe the count from the terminal, before anything else is printed."""
        if self._shown:
            print(" " * len(self._shown), end="\r", file=sys.stderr, flush=True)
            self._shown = ""
