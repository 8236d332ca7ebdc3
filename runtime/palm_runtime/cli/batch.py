"""Works through files and folders of pictures, on several cores."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from palm_runtime.cli.console import note
from palm_runtime.cli.saving import is_output
from palm_runtime.errors import ImageError, PalmError
from palm_runtime.files import identity, real_path
from palm_runtime.images.reading import SUFFIXES

T = TypeVar("T")
MAX_WORKERS = 4  # each holds one decoded picture
# Phones save these too: they get an error each rather than silence.
_LISTED = SUFFIXES | {".heic", ".heif", ".hif"}
# Other kinds of picture, which often lie beside a JPEG of the same: they are named as skipped.
_UNREAD = re.compile(
    r"\.(gif|jp2|j2k|jxl|p[bgpn]m|psd|dcm|dng|cr[23]|nef|arw|raf|orf|rw2|raw)", re.I
)
_NAMES_SHOWN = 10


class Picture(NamedTuple):
    """A picture file to work on.

    `name` is a relative path, unique in its batch, from which its outputs are named. `error` is set
    for a folder that is empty or cannot be listed.
    """

    path: Path
    name: Path
    error: PalmError | None = None


def list_pictures(paths: Iterable[Path], skip: Path | None = None) -> list[Picture]:
    """Each file, and the pictures below each folder, less hidden ones and earlier outputs.

    `skip` is the output folder, which is left out unless it is itself given.
    """
    pictures, taken = [], dict[str, int]()
    for given in paths:
        # os.path.isdir, unlike Path.is_dir, does not raise on an impossible name.
        is_folder = os.path.isdir(given)  # noqa: PTH112
        for picture in _walk(given, skip) if is_folder else [Picture(given, Path(given.name))]:
            name = picture.name
            while (key := str(name).casefold()) in taken:
                taken[key] += 1
                name = name.parent / f"{name.stem}-{taken[key]}{name.suffix}"
            taken[key] = 1
            pictures.append(picture._replace(name=name))
    return pictures


def _walk(top: Path, skip: Path | None) -> list[Picture]:
    """The pictures below a folder, in order of name. Links are followed, each folder only once."""
    found: list[Picture] = []
    passed_over: list[Path] = []
    # Following a link to a folder above `top` would bring in all that lies beside it.
    seen = {identity(path) for path in (top, *real_path(top).parents, skip or top)}

    def refuse(path: Path, reason: str) -> None:
        found.append(Picture(path, Path(path.name), ImageError(f"{path}: {reason}")))

    def unlisted(error: OSError) -> None:
        refuse(Path(error.filename), f"cannot be listed ({error.strerror}); check its permissions")

    def enter(path: Path) -> bool:
        key = identity(path)
        if key in seen or (path.is_symlink() and _is_listed_below(real_path(path), real_path(top))):
            passed_over.extend([path] * path.is_symlink())
            return False
        seen.add(key)
        return True

    for folder, folders, files in os.walk(top, onerror=unlisted, followlinks=True):
        folders[:] = [name for name in _visible(folders) if enter(Path(folder, name))]
        for path in (Path(folder, name) for name in _visible(files)):
            if path.suffix.lower() in _LISTED:
                found += [Picture(path, path.relative_to(top))] * (not is_output(path))
            elif _UNREAD.fullmatch(path.suffix) or not os.path.exists(path):  # noqa: PTH110
                passed_over.append(path)
    if passed_over:
        names = ", ".join(str(path.relative_to(top)) for path in passed_over[:_NAMES_SHOWN])
        more = len(passed_over) - _NAMES_SHOWN
        names += f" and {more} more" * (more > 0)
        note(f"{top}: skipped {names} (an unsupported kind, or a link that is broken or repeats)")
    if not found:
        refuse(top, f"no pictures in this folder; expected {', '.join(sorted(SUFFIXES))}")
    return found


def _visible(names: list[str]) -> list[str]:
    return sorted(name for name in names if name[0] != ".")


def _is_listed_below(folder: Path, top: Path) -> bool:
    """Whether the walk reaches `folder` under its own name."""
    return folder.is_relative_to(top) and all(
        part[0] != "." for part in folder.relative_to(top).parts
    )


def _cores() -> int:
    """How many cores this process may use, which in a container can be fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def each_picture(
    work: Callable[[Picture], T], pictures: Sequence[Picture]
) -> Iterator[tuple[Picture, T | PalmError]]:
    """Each picture with its result or its error, in order. Only a few are ever in memory."""

    def attempt(picture: Picture) -> tuple[Picture, T | PalmError]:
        try:
            return picture, picture.error or work(picture)
        except PalmError as error:
            return picture, error

    workers = min(_cores(), MAX_WORKERS, len(pictures))
    if workers <= 1:
        yield from map(attempt, pictures)
        return
    from concurrent.futures import Future, ThreadPoolExecutor  # one photo starts sooner without

    pending: deque[Future[tuple[Picture, T | PalmError]]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for picture in pictures:
            pending.append(pool.submit(attempt, picture))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
