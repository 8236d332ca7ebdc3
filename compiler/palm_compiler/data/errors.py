"""Faults in a data set, reported together."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from palm_runtime.errors import PalmError

MAX_LISTED = 20


class DataError(PalmError):
    """Labels or photos that cannot be used. Each of `faults` names its file."""

    def __init__(self, *faults: str) -> None:
        self.faults = faults
        several = f"{len(faults)} faults in the data:\n{listed(faults, MAX_LISTED)}"
        super().__init__(faults[0] if len(faults) == 1 else several)


def listed(lines: Sequence[str], limit: int = 5) -> str:
    """The lines indented, at most `limit` of each kind, so a common fault hides no rare one."""
    kinds: dict[str, list[str]] = {}
    for line in lines:  # lines of one kind end in the same advice, after "; "
        kinds.setdefault(line.rpartition("; ")[2] if "; " in line else "", []).append(line)
    shown = []
    for kind in kinds.values():
        shown += kind[:limit] + [f"and {len(kind) - limit} more like it"] * (len(kind) > limit)
    return "\n".join(f"  {line}" for line in shown)


@contextmanager
def noting(faults: list[str], where: object = None) -> Iterator[None]:
    """Add the block's PalmError to `faults`, after `where`, so that the next item is still read."""
    try:
        yield
    except PalmError as error:
        found = error.faults if isinstance(error, DataError) else [str(error)]
        faults.extend(fault if where is None else f"{where}: {fault}" for fault in found)


@contextmanager
def parsing(faults: list[str], where: object) -> Iterator[None]:
    """Like `noting`, and also turns the errors of indexing ill-formed JSON into faults."""
    with noting(faults, where):
        try:
            yield
        except KeyError as error:
            raise DataError(f"{error!s:.60} is missing; export the labels again") from None
        except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
            raise DataError(f"malformed ({error!s:.100}); export the labels again") from None
