"""Writes the pictures that palm-run makes of a photo or video, and keeps them from being mixed up.

Two people's photos can share a name. So each file carries a comment that identifies its source,
by checksums of the source's path and content, and a later run reads it before replacing the file.
"""

import os
import re
import zlib
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from palm_runtime.errors import ImageError
from palm_runtime.files import WriteError, real_path, replacing, write_errors

ENDINGS = {
    "overlay": ".overlay.jpg",
    "roi": ".roi.png",
    "mask": ".mask.png",
    "segment": ".segment.png",
}
_COMMENT = re.compile(rb"palm-run source ([0-9a-f]{8}) ([0-9a-f]{8})")
_COMMENT_WITHIN = 128  # bytes from a file's start
_CHECKSUMMED = 1 << 24  # bytes from a source's start
_PNG_HEADER, _JPEG_HEADER = 33, 20  # bytes, as OpenCV writes them


class Source(NamedTuple):
    """Checksums of the path and of the content of a photo or video."""

    path: int
    content: int

    @classmethod
    def of_file(cls, path: Path) -> "Source":
        try:
            with path.open("rb") as file:
                content = zlib.crc32(file.read(_CHECKSUMMED))
        except OSError as error:
            raise ImageError(f"{path}: cannot be read ({error.strerror}); check the path") from None
        return cls(zlib.crc32(os.fsencode(real_path(path))), content)

    @classmethod
    def of_camera(cls, name: str) -> "Source":
        """The source for a camera, whose content never equals an earlier run's."""
        return cls(zlib.crc32(os.fsencode(name)), int.from_bytes(os.urandom(4)))


class Saved(NamedTuple):
    """The files written, by their keys in ENDINGS, and what to tell of any that they replaced."""

    files: dict[str, str]
    note: str | None = None


def output_path(stem: Path, kind: str) -> Path:
    """Such as out/hand.jpg.roi.png, for the stem out/hand.jpg and a key of ENDINGS."""
    return Path(f"{stem}{ENDINGS[kind]}")


def is_output(path: Path) -> bool:
    """Whether the name is one that palm-run gives to what it writes, such as 1.jpg.roi.png."""
    return path.name.endswith(tuple(ENDINGS.values()))


def save(
    stem: Path, source: Source, pictures: Mapping[str, np.ndarray | None], overwrite: bool = False
) -> Saved:
    """Write `pictures`, keyed as ENDINGS is. An earlier run's file for one that is None is removed.

    Nothing changes if a file cannot be written, or as `check_earlier` raises.
    """
    earlier = check_earlier(stem, source, overwrite)
    new = {kind: pixels for kind, pixels in pictures.items() if pixels is not None}
    others = [kind for kind, made in earlier.items() if not made or made.content != source.content]
    stale = [
        kind
        for kind, made in earlier.items()
        if kind not in new and (kind in pictures or (made and kind in others))
    ]
    for kind in stale:
        if not earlier[kind] and not overwrite:
            raise _in_the_way(output_path(stem, kind), "is of unknown origin")
    with ExitStack() as stack:
        for kind, pixels in new.items():
            draft = stack.enter_context(replacing(output_path(stem, kind)))
            draft.write_bytes(_encoded(pixels, draft.suffix, source))
        for kind in stale:
            with write_errors(output_path(stem, kind)):
                output_path(stem, kind).unlink(missing_ok=True)
    lost = [output_path(stem, kind).name for kind in others if kind in new or kind in stale]
    note = f"{stem.parent}: replaced {', '.join(lost)}, which may have shown another picture"
    return Saved({kind: str(output_path(stem, kind)) for kind in new}, note if lost else None)


def check_earlier(stem: Path, source: Source, overwrite: bool) -> dict[str, Source | None]:
    """The source of each file that has this stem already; None if the file does not say.

    Unless `overwrite` is set, raises WriteError if one came from another path and another content.
    """
    earlier: dict[str, Source | None] = {}
    for kind in ENDINGS:
        path = output_path(stem, kind)
        with write_errors(path):
            if not path.is_file():
                continue
            with path.open("rb") as file:
                found = _COMMENT.search(file.read(_COMMENT_WITHIN))
        made = earlier[kind] = Source(int(found[1], 16), int(found[2], 16)) if found else None
        if made and made.path != source.path and made.content != source.content and not overwrite:
            raise _in_the_way(path, "was made from another file of the same name")
    return earlier


def _in_the_way(path: Path, why: str) -> WriteError:
    return WriteError(f"{path} {why}; choose another --out, or add --overwrite")


def _encoded(pixels: np.ndarray, suffix: str, source: Source) -> bytes:
    """A PNG or JPEG with the comment, which OpenCV cannot write, put in after its header."""
    data = cv2.imencode(suffix, pixels)[1].tobytes()
    text = b"palm-run source %08x %08x" % source
    if suffix == ".png":
        chunk = b"tEXtComment\0" + text
        comment = (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
        return data[:_PNG_HEADER] + comment + data[_PNG_HEADER:]
    comment = b"\xff\xfe" + (len(text) + 2).to_bytes(2) + text
    return data[:_JPEG_HEADER] + comment + data[_JPEG_HEADER:]
