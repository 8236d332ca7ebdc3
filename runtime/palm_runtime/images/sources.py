"""Gets a picture file's bytes from a path, an open file or memory."""

import os
import stat
from typing import IO, Any

from palm_runtime.errors import ImageError

Encoded = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]

MAX_BYTES = 400_000_000
_CHUNK = 1 << 24
_LONGEST_SHOWN_PATH = 400


def read_source(source: Encoded) -> tuple[bytes, str]:
    """The encoded bytes, and a name for messages."""
    if isinstance(source, bytes | bytearray | memoryview):
        _check_length(len(source), "image bytes")
        return bytes(source), "image bytes"
    if isinstance(source, str | os.PathLike):
        return _read_path(os.fsdecode(source)), os.fsdecode(source)
    if hasattr(source, "read"):
        name = getattr(source, "name", None)
        name = name if isinstance(name, str) else "open file"
        return _read_file(source, name), name
    if source is None:
        raise ImageError("the picture is None; check that the camera or file gave OpenCV one")
    raise ImageError(
        "expected a uint8 array, a path, an open binary file, encoded bytes, a Pillow image or a "
        f"Frame, not {type(source).__name__}"
    )


def _read_path(path: str) -> bytes:
    # Importing pathlib would take longer than decoding a small photo does.
    try:
        status = os.stat(path)  # noqa: PTH116
        if not stat.S_ISREG(status.st_mode):
            raise ImageError(f"{path}: not a file; give the path of one picture")
        _check_length(status.st_size, path)
        with open(path, "rb") as file:  # noqa: PTH123
            return file.read()
    except (OSError, ValueError) as error:
        # Such text is often the picture itself, which has no place in a log.
        if len(path) > _LONGEST_SHOWN_PATH or path.startswith("data:"):
            raise ImageError(
                f"{path[:24]!r}... ({len(path)} characters) is not the path of a file; "
                "if it is base64, decode it to bytes"
            ) from None
        cause = getattr(error, "strerror", error)
        raise ImageError(f"{path}: cannot be read ({cause}); check the path") from None


def _read_file(file: Any, name: str) -> bytes:
    """From its start, as Pillow reads it, or from where it stands if it cannot seek."""
    chunks, length = [], 0
    try:
        if not isinstance(file.read(0), bytes):
            raise ImageError(f"{name}: expected a file that gives bytes; open it with mode 'rb'")
        if hasattr(file, "seekable") and file.seekable():
            file.seek(0)
        while chunk := file.read(_CHUNK):
            chunks.append(chunk)
            _check_length(length := length + len(chunk), name)
    except (OSError, ValueError, TypeError) as error:
        raise ImageError(f"{name}: cannot be read ({error}); open it with mode 'rb'") from None
    return b"".join(chunks)


def _check_length(length: int, name: str) -> None:
    if length > MAX_BYTES:
        raise ImageError(f"{name}: too large (over {MAX_BYTES // 10**6} MB); scale it down")
