"""Decodes picture files with Pillow, whose process-wide settings it neither needs nor changes."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

import numpy as np

from palm_runtime.errors import ImageError
from palm_runtime.images.jpeg import Damaged, strict_ending
from palm_runtime.images.layouts import MAX_SIDE
from palm_runtime.images.pillow import (
    MOST_SENSOR_BITS,
    eight_bits,
    orientation,
    stored_pixels,
    upright,
)
from palm_runtime.images.planes import Size

MAX_PIXELS = 120_000_000
# Pillow's formats and plugins. HEIF is there only if the program has registered pillow-heif.
PLUGINS = {
    "JPEG": "Jpeg",
    "PNG": "Png",
    "WEBP": "WebP",
    "BMP": "Bmp",
    "TIFF": "Tiff",
    "AVIF": "Avif",
    "HEIF": None,
}
_MAX_HEADER_READS = 200_000
_GREY_AND_ALPHA = "LA;16B"  # has no other byte order; read as RGBA, its low byte is the green
_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


class EncodedPicture:
    """A picture file in memory, checked against the limits but not yet decoded.

    `name` is for messages. Every failure is an ImageError.
    """

    def __init__(self, data: bytes, name: str) -> None:
        self.name = name
        with decoding_errors(name):
            self._format, self._plugin = _identify(data, name)
            file = _StrictFile(data)
            image = self._plugin(file)
            start = file.tell()  # in a JPEG, where the coded pixels begin
            self.stored_size: Size = image.size
            check_size(self.stored_size, name)
            self._orientation = orientation(image) if self.is_jpeg else None
            self._data = data
            self._ending = strict_ending(data, image, start, self._trial) if self.is_jpeg else None

    @property
    def is_jpeg(self) -> bool:
        return self._format == "JPEG"

    @property
    def size(self) -> Size:
        """A JPEG's upright (width, height)."""
        width, height = self.stored_size
        return (height, width) if (self._orientation or 1) > 4 else (width, height)

    def decode(self, level: int = 0, grey: bool = False) -> np.ndarray:
        """Upright uint8 BGR, or [height, width] if the file is grey.

        A JPEG can be decoded at 1/2**level of its size, up to level 3, and straight to grey.
        """
        with decoding_errors(self.name):
            with self._open(_StrictFile(self._data, self._ending), level, grey) as image:
                tiles = list(image.tile)
                pixels = stored_pixels(image)
                turn = self._orientation or orientation(image)
            del image  # frees Pillow's copy
            if pixels.ndim == 3 and _has_two_bytes(tiles):
                pixels = self._with_low_bytes(pixels, tiles)
            return upright(pixels, turn)

    def _open(self, file: "_StrictFile", level: int = 0, grey: bool = False) -> Any:
        image = self._plugin(file)
        file.decoding = True
        if self.is_jpeg:
            width, height = (max(side >> level, 1) for side in image.size)
            image.draft("L" if grey else None, (width, height))
        return image

    def _trial(self, data: bytes) -> bytes | None:
        with suppress(Damaged):
            return self._open(_StrictFile(data)).tobytes()
        return None

    def _with_low_bytes(self, high: np.ndarray, tiles: list[Any]) -> np.ndarray:
        """Of 16-bit colour Pillow keeps the high bytes, too few of a sensor's 10 to 14 bits.

        Decoding again in the opposite byte order gives the low bytes.
        """
        if high.max() >> (MOST_SENSOR_BITS - 8):
            return high
        with self._open(_StrictFile(self._data)) as image:
            image.tile = [_other_byte(tile) for tile in tiles]
            low = stored_pixels(image)
        low = low[..., 1:2] if _raw_mode(tiles[0]) == _GREY_AND_ALPHA else low
        return eight_bits(high.astype(np.uint16) << 8 | low)


def check_size(size: Size, name: str) -> None:
    """Raise ImageError for a (width, height) past the limits."""
    width, height = size
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise ImageError(
            f"{name}: {width}x{height} is too large (the limit is {MAX_PIXELS // 10**6} "
            f"megapixels, {MAX_SIDE} a side); scale it down"
        )


@contextmanager
def decoding_errors(name: str) -> Iterator[None]:
    """Turn whatever Pillow raises on a bad file, which can be nearly anything, into ImageError."""
    try:
        yield
    except ImageError:
        raise
    except ImportError as error:
        raise ImageError(f"{name}: reading files needs Pillow; run pip install pillow") from error
    except MemoryError:
        raise ImageError(f"{name}: too large for the free memory; scale it down") from None
    except Damaged:
        raise ImageError(f"{name}: the file is truncated or damaged; copy it again") from None
    except Exception as error:
        raise ImageError(
            f"{name}: the picture is truncated, damaged or of an unsupported kind ({error!s:.80}); "
            "copy it again, or export it as JPEG or PNG"
        ) from error


class _StrictFile(io.BytesIO):
    """Raises Damaged where Pillow would carry on.

    That is at the file's end, if the program has set LOAD_TRUNCATED_IMAGES, and in an endless
    header, which Pillow reads byte by byte. `ending` is where to stop decoding and what to give
    last, which spares a copy of the file.
    """

    def __init__(self, data: bytes, ending: tuple[int, bytes] | None = None) -> None:
        super().__init__(data)
        self.decoding, self.header_reads = False, 0
        self.stop, self.tail = ending or (len(data), b"")

    def read(self, size: int | None = -1, /) -> bytes:
        if not self.decoding:
            self.header_reads += 1
            if self.header_reads > _MAX_HEADER_READS:
                raise Damaged
            return super().read(size)
        left = max(self.stop - self.tell(), 0)
        data = super().read(left if size is None or size < 0 else min(size, left))
        if size and not data:
            data, self.tail = self.tail, b""
            if not data:
                raise Damaged
        return data


def _identify(data: bytes, name: str) -> tuple[str, Any]:
    """The format's name, and the plugin that opens it.

    Image.open would import plugins that the file does not need, which slows a program's start,
    and would warn of photos that are within our limits.
    """
    from PIL import Image
    from PIL.JpegImagePlugin import JpegImageFile

    for format, module in PLUGINS.items():
        if module:
            with suppress(ImportError):
                import_module(f"PIL.{module}ImagePlugin")
        plugin, accepts = Image.OPEN.get(format, (None, None))
        # A plugin that was built without its codec answers with text.
        if accepts and accepts(data[:16]) is True and (format != "AVIF" or b"avif" in data[:64]):
            # Of a JPEG with further pictures (MPO, or a phone's gain map), only the first matters.
            return format, JpegImageFile if format == "JPEG" else plugin
    if not data:
        raise ImageError(f"{name}: the file is empty; copy it again")
    if data[4:8] == b"ftyp" and b"avif" in data[:64]:
        raise ImageError(f"{name}: AVIF needs Pillow 11.3 or later; upgrade, or convert it to JPEG")
    if data[4:8] == b"ftyp" and data[8:11] in (b"hei", b"hev", b"mif", b"msf"):
        raise ImageError(f"{name}: HEIC pictures are unsupported; convert it to JPEG")
    raise ImageError(f"{name}: not a JPEG, PNG, WebP, AVIF, TIFF or BMP picture; convert it to one")


def _raw_mode(tile: Any) -> str:
    return str(tile[3][0] if isinstance(tile[3], tuple) else tile[3])


def _has_two_bytes(tiles: list[Any]) -> bool:
    return bool(tiles) and _raw_mode(tiles[0])[:-1].endswith(";16")


def _other_byte(tile: Any) -> Any:
    """Pillow's instruction for decoding a part of a file, with the byte order reversed."""
    mode = _raw_mode(tile)
    mode = "RGBA" if mode == _GREY_AND_ALPHA else mode[:-1] + _OTHER_BYTE[mode[-1]]
    arguments = (mode, *tile[3][1:]) if isinstance(tile[3], tuple) else mode
    return tile._replace(args=arguments) if hasattr(tile, "args") else (*tile[:3], arguments)
