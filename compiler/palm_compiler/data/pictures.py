"""Finds the picture that a label file names, and its size."""

# ruff: noqa: PTH113

import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from os.path import isfile  # unlike Path.is_file, it never raises
from pathlib import Path, PureWindowsPath

from palm_compiler.data.errors import DataError
from palm_runtime.images.reading import as_frame


class PictureFolders:
    """Looks names up under some folders as Windows would: either slash, any letter case."""

    def __init__(self, *folders: Path) -> None:
        self._folders = folders
        self._listings: dict[Path, dict[str, str]] = {}

    def find(self, name: str) -> Path | None:
        written = PureWindowsPath(name.strip())
        tails = [written.parts]
        if written.anchor:
            if Path(written.as_posix()).is_absolute() and isfile(written.as_posix()):
                return Path(written.as_posix())
            # The labels were made on another machine, or the folder has moved.
            tails = [written.parts[start:] for start in range(1, len(written.parts))]
        for parts in tails:
            for folder in self._folders:
                if found := self._descend(folder, parts):
                    return found
        return None

    def require(self, name: str) -> Path:
        if found := self.find(name):
            return found
        raise DataError(
            f"no picture {name!r:.200} in {self._folders[0]}; "
            "put it there, correct its name, or remove its label"
        )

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


def upright_size(path: Path) -> tuple[int, int]:
    """(width, height) after EXIF rotation. Decodes the picture, once, so damage shows too."""
    status = path.stat()
    return _decoded_size(path, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=1 << 16)
def _decoded_size(path: Path, *version: int) -> tuple[int, int]:
    return as_frame(path).size


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
