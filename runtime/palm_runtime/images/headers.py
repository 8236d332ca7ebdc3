"""Reads a picture's size from its header, which OpenCV cannot do without decoding it."""

import re
from struct import error as StructError
from struct import unpack_from

from palm_runtime.errors import ImageError

JPEG = b"\xff\xd8\xff"
MAX_SEGMENTS = 10_000
_JPEG_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xff]")
_JPEG_SCAN = 0xDA


def stored_size(data: bytes, name: str) -> tuple[int, int]:
    """(width, height) before any EXIF rotation. Raises ImageError for what we do not decode."""
    try:
        if data.startswith(JPEG):
            return _jpeg(data)
        if data.startswith(b"\x89PNG"):
            return _png(data)
        if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
            return _webp(data)
        if data.startswith((b"II*\0", b"MM\0*")):
            return _tiff(data)
        if data.startswith(b"BM"):
            width, height = unpack_from("<HH" if data[14] == 12 else "<ii", data, 18)
            return width, abs(height)
    except (StructError, LookupError, EOFError):
        raise ImageError(f"{name}: the file is truncated or damaged; copy it again") from None
    if not data:
        raise ImageError(f"{name}: the file is empty; copy it again")
    if data[4:8] == b"ftyp" and data[8:11] in (b"hei", b"hev", b"mif", b"msf", b"avi"):
        raise ImageError(f"{name}: HEIC and AVIF pictures are unsupported; convert it to JPEG")
    raise ImageError(f"{name}: not a JPEG, PNG, WebP, TIFF or BMP picture; convert it to one")


def _jpeg(data: bytes) -> tuple[int, int]:
    at, sizes = 2, []
    for _ in range(MAX_SEGMENTS):
        marker = _JPEG_MARKER.search(data, at)
        if marker is None:
            break
        kind, at = marker[0][1], marker.end()
        if kind in _JPEG_FRAMES:
            sizes.append(unpack_from(">HH", data, at + 3))
        # Some OpenCV versions fill the rest of a truncated JPEG with grey and report success.
        if kind == _JPEG_SCAN and data.rfind(b"\xff\xd9", at) >= 0:
            height, width = sizes[0]
            return width, height
        at += unpack_from(">H", data, at)[0]
        if kind == _JPEG_SCAN:
            break
    raise EOFError


def _png(data: bytes) -> tuple[int, int]:
    if data.rfind(b"IEND") < 0:
        raise EOFError
    return unpack_from(">II", data, 16)


def _webp(data: bytes) -> tuple[int, int]:
    if data[12:16] == b"VP8X":
        width, height = (unpack_from("<I", data, at)[0] & 0xFFFFFF for at in (24, 27))
        return width + 1, height + 1
    if data[12:16] == b"VP8L":
        (bits,) = unpack_from("<I", data, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    width, height = unpack_from("<HH", data, 26)
    return width & 0x3FFF, height & 0x3FFF


def _tiff(data: bytes) -> tuple[int, int]:
    order = "<" if data.startswith(b"II") else ">"
    (start,) = unpack_from(order + "I", data, 4)
    values: dict[int, int] = {}
    for index in range(unpack_from(order + "H", data, start)[0]):
        at = start + 2 + 12 * index
        tag, kind = unpack_from(order + "HH", data, at)
        values.setdefault(tag, unpack_from(order + ("H" if kind == 3 else "I"), data, at + 8)[0])
    return values[256], values[257]
