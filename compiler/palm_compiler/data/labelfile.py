"""Reads and writes label files, and holds the result of reading them."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from palm_compiler.data.errors import DataError
from palm_compiler.data.photo import Photo
from palm_runtime.files import write_atomically

MAX_BYTES = 256 << 20


@dataclass
class Labels:
    """The photos that were read. `faults` stop a command; `notes` name what was left out."""

    photos: list[Photo] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unfinished: list[Path] = field(default_factory=list)  # photos whose draft has no points yet
    mask_files: list[Path] = field(default_factory=list)  # those read beside the label files

    def leave_out(self, photo: Path, advice: str) -> None:
        self.unfinished.append(photo)
        self.notes.append(f"{photo}: {advice}")


def read_limited(file: Path) -> bytes:
    try:
        if not file.is_file():
            raise DataError(f"{file}: no such file or folder; check the path")
        if file.stat().st_size > MAX_BYTES:
            raise DataError(f"{file}: over {MAX_BYTES >> 20} MB; divide it into several files")
        return file.read_bytes()
    except OSError as error:
        raise DataError(f"{file}: cannot be read ({error.strerror}); check the path") from None


def read_json(file: Path) -> Any:
    try:
        return json.loads(read_limited(file))
    except UnicodeError:
        raise DataError(f"{file}: not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise DataError(f"{file}: nested too deeply to be labels; export it again") from None
    except ValueError as error:
        raise DataError(f"{file}: not valid JSON ({error}); export it again") from None


def write_json(file: Path, document: Any, indent: int | None = None) -> None:
    write_atomically(file, json.dumps(document, indent=indent, allow_nan=False).encode())
