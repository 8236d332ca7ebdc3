"""Works through files and folders of pictures, on several cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from palm_runtime.errors import ImageError, PalmError
from palm_runtime.images.reading import SUFFIXES

T = TypeVar("T")
MAX_WORKERS = 4  # each holds one decoded picture
# Phones save these too: they get an error each rather than silence.
_LISTED = SUFFIXES | {".heic", ".heif", ".avif"}
# What palm-run writes for a photo.
_OUTPUTS = (".roi.png", ".mask.png", ".overlay.jpg", ".segment.png")


class Picture(NamedTuple):
    """`name` is a relative path, unique in its batch, for naming what is made from `path`."""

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


def is_output(path: Path) -> bool:
    """Whether the name is one that palm-run gives to what it writes, such as 1.jpg.roi.png."""
    return path.name.endswith(_OUTPUTS)


def _walk(top: Path, skip: Path | None) -> list[Picture]:
    found: list[Picture] = []
    skipped = skip and skip.resolve()

    def refuse(path: Path, reason: str) -> None:
        found.append(Picture(path, Path(path.name), ImageError(f"{path}: {reason}")))

    def unlisted(error: OSError) -> None:
        refuse(Path(error.filename), f"cannot be listed ({error.strerror}); check its permissions")

    for folder, folders, files in os.walk(top, onerror=unlisted):
        folders[:] = sorted(
            name for name in folders if name[0] != "." and Path(folder, name).resolve() != skipped
        )
        for path in (Path(folder, name) for name in sorted(files) if name[0] != "."):
            if path.suffix.lower() in _LISTED and not is_output(path):
                found.append(Picture(path, path.relative_to(top)))
    if not found:
        refuse(top, f"no pictures in this folder; expected {', '.join(sorted(SUFFIXES))}")
    return found


def each_picture(
    work: Callable[[Picture], T], pictures: Sequence[Picture]
) -> Iterator[tuple[Picture, T | PalmError]]:
    """Each picture with its result or its error, in order. Only a few are ever in memory."""

    def attempt(picture: Picture) -> tuple[Picture, T | PalmError]:
        try:
            return picture, picture.error or work(picture)
        except PalmError as error:
            return picture, error

    workers = min(os.cpu_count() or 1, MAX_WORKERS, len(pictures))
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
