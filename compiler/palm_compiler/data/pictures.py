"""The pictures that labels name: finding them, their size, and working through them."""

# ruff: noqa: PTH113

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from os.path import isfile  # unlike Path.is_file, it never raises
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from palm_compiler.data.errors import DataError
from palm_compiler.data.photo import Photo
from palm_runtime.cli.batch import Picture, each_picture
from palm_runtime.errors import PalmError
from palm_runtime.images.reading import as_frame

T = TypeVar("T")
LARGE_PIXELS = 13_000_000  # just above a phone's usual photo


class PictureFolders:
    """Looks up file names in some folders as Windows would: either slash, any letter case."""

    def __init__(self, *folders: Path) -> None:
        self._folders = folders
        self._listings: dict[Path, dict[str, str]] = {}

    def find(self, name: str) -> Path | None:
        """The file of that name in the first folder that has one.

        A name that leads out of the folders (an absolute path, a URL, or one starting with "..")
        may be from another machine. If it is no file here, its longest end that is one counts.
        """
        written = PureWindowsPath(name.strip())
        if Path(written.as_posix()).is_absolute() and isfile(written.as_posix()):
            return Path(written.as_posix())
        tails = [] if written.anchor else [written.parts]
        if written.anchor or "://" in name or written.parts[:1] == ("..",):
            ends = (written.parts[start:] for start in range(1, len(written.parts)))
            tails += [end for end in ends if ".." not in end]
        for parts in tails:
            for folder in self._folders:
                if found := self._descend(folder, parts):
                    return found
        return None

    def require(self, name: str, advice: str | None = None) -> Path:
        """`find`, or a DataError that ends with `advice`."""
        if found := self.find(name):
            return found
        advice = advice or "put it there, correct its name, or remove its label"
        raise DataError(f"no picture {name!r:.200} in {self._folders[0]}; {advice}")

    def _descend(self, path: Path, parts: Sequence[str]) -> Path | None:
        if not isfile(exact := path.joinpath(*parts)):
            for part in parts:
                path /= self._listing(path).get(_folded(part), part)
            exact = path
        if not isfile(exact):
            return None
        return exact.parent.resolve() / exact.name if ".." in exact.parts else exact

    def _listing(self, folder: Path) -> dict[str, str]:
        if folder not in self._listings:
            try:
                names = [child.name for child in folder.iterdir()]
            except (OSError, ValueError):
                names = []
            self._listings[folder] = {_folded(name): name for name in sorted(names)}
        return self._listings[folder]


def each_photo(
    work: Callable[[Photo], T], photos: Sequence[Photo]
) -> Iterator[tuple[Photo, T | PalmError]]:
    """Each photo with its result or error, in order. Photos need distinct paths.

    They are shared among the cores, except that large ones go one at a time, to bound memory.
    """
    by_path = {photo.path: photo for photo in photos}
    for large, run in groupby(photos, lambda photo: photo.size[0] * photo.size[1] > LARGE_PIXELS):
        pictures = [Picture(photo.path, photo.path) for photo in run]
        for batch in [[picture] for picture in pictures] if large else [pictures]:
            for picture, result in each_picture(lambda each: work(by_path[each.path]), batch):
                yield by_path[picture.path], result


def upright_size(path: Path) -> tuple[int, int]:
    """(width, height) after EXIF rotation. Decodes the picture, once, so damage shows too."""
    status = path.stat()
    return _decoded_size(path, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=1 << 16)
def _decoded_size(path: Path, *version: int) -> tuple[int, int]:
    return as_frame(path).size


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
