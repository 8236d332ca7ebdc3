"""Reads pictures from files and encoded bytes."""

import copy
import os
import stat
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from palm_runtime.errors import FrameError, ImageError
from palm_runtime.files import write_atomically
from palm_runtime.images.frame import Frame, scaled
from palm_runtime.images.headers import JPEG, stored_size
from palm_runtime.images.layouts import MAX_SIDE, flag
from palm_runtime.images.planes import Size

Encoded = str | os.PathLike[str] | bytes | bytearray | memoryview
Image = np.ndarray | Frame | Encoded

SUFFIXES = frozenset((".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp"))
MAX_PIXELS = 120_000_000
MAX_BYTES = 400_000_000
# A JPEG is first decoded to at least this long side, which holds a close-up's ROI.
DECODED_SIDE = 900
_COLOUR = (
    cv2.IMREAD_COLOR,
    cv2.IMREAD_REDUCED_COLOR_2,
    cv2.IMREAD_REDUCED_COLOR_4,
    cv2.IMREAD_REDUCED_COLOR_8,
)
_GREY = (cv2.IMREAD_GRAYSCALE, cv2.IMREAD_REDUCED_GRAYSCALE_2, cv2.IMREAD_REDUCED_GRAYSCALE_4)


def read_image(source: Encoded) -> np.ndarray:
    """A file or encoded bytes as upright BGR uint8."""
    data, name, _ = _open(source)
    return _decode(data, name)


def write_image(path: Path, image: np.ndarray) -> None:
    """Save grey or BGR pixels, in the format that the suffix names."""
    write_atomically(path, cv2.imencode(path.suffix, image)[1].tobytes())


def as_frame(image: Image, mirrored: bool = False) -> Frame:
    """A Frame of a BGR, BGRA or grey array, a file or encoded bytes.

    `mirrored` says that the picture shows a mirror image. A Frame that says so itself stays so.
    """
    frame = image if isinstance(image, Frame) else _new_frame(image)
    if mirrored is not False and flag(mirrored, "mirrored"):
        frame = copy.copy(frame)
        frame.mirrored = True
    return frame


def _new_frame(image: np.ndarray | Encoded) -> Frame:
    if isinstance(image, np.ndarray):
        channels = image.shape[2] if image.ndim == 3 else 1
        if image.ndim not in (2, 3) or channels not in (1, 3, 4):
            raise FrameError(
                f"expected a BGR (height, width, 3) or grey (height, width) array, not shape "
                f"{image.shape}; describe any other buffer with Frame"
            )
        return Frame(image, {1: "grey", 3: "bgr", 4: "bgra"}[channels])
    data, name, size = _open(image)
    level = min((max(size) // DECODED_SIDE).bit_length() - 1, len(_COLOUR) - 1)
    # The reduced picture's shape must tell whether EXIF turned it.
    if level > 0 and data.startswith(JPEG) and not 0 < abs(size[0] - size[1]) < 1 << level:
        return _BigJpeg(data, name, size, level)
    return Frame(_decode(data, name))


class _BigJpeg(Frame):
    """Decoded at 1/2**level, and again in grey if a step needs finer; full-size coordinates."""

    def __init__(self, data: bytes, name: str, size: Size, level: int) -> None:
        self._data, self._name, self._level = data, name, level
        self._first = Frame(_decode(data, name, _COLOUR[level]))
        self._finer: dict[int, Frame] = {}
        width, height = self._first.buffer_size
        self.buffer_size = size if (width > height) == (size[0] > size[1]) else (size[1], size[0])
        self.rotation, self.mirrored = 0, False

    def _holding(self, level: int) -> tuple[Frame, int]:
        """A decoded frame, and which of its levels is our `level`."""
        if level >= self._level:
            return self._first, level - self._level
        finest = min(self._finer, default=self._level)
        if level < finest:
            finest = level
            self._finer[level] = Frame(_decode(self._data, self._name, _GREY[level]), "grey")
        return self._finer[finest], level - finest

    def grey(self, level: int) -> np.ndarray:
        frame, inner = self._holding(level)
        width, height = (max(side >> level, 1) for side in self.buffer_size)
        return frame.grey(inner)[:height, :width]

    def crop(self, level: int, left: int, top: int, right: int, bottom: int) -> np.ndarray:
        frame, inner = self._holding(level)
        return frame.crop(inner, left, top, right, bottom)

    def window(self, points: Sequence[complex], margin: float) -> tuple[Frame, complex]:
        return self, 0j

    def colour(self, size: Size) -> np.ndarray:
        return self._first.colour(size)

    def _warp_colour(self, matrix: np.ndarray, size: Size) -> np.ndarray:
        return self._first._warp_colour(scaled(matrix, 0.5**self._level), size)


def _open(source: Encoded) -> tuple[bytes, str, Size]:
    """The encoded bytes, a name for messages, and the stored size, checked against the limits."""
    if isinstance(source, bytes | bytearray | memoryview):
        data, name = bytes(source), "image bytes"
    elif isinstance(source, str | os.PathLike):
        data, name = _read(Path(source)), os.fspath(source)
    elif source is None:
        raise ImageError("the picture is None; check that the camera or file gave OpenCV one")
    else:
        raise ImageError(
            f"expected a uint8 array, a path, encoded bytes or a Frame, not {type(source).__name__}"
        )
    width, height = stored_size(data, name)
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise ImageError(
            f"{name}: {width}x{height} is too large (the limit is {MAX_PIXELS // 10**6} "
            f"megapixels, {MAX_SIDE} a side); scale it down"
        )
    return data, name, (width, height)


def _read(path: Path) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ImageError(f"{path}: not a file; give the path of one picture")
        if status.st_size > MAX_BYTES:
            raise ImageError(f"{path}: too large (over {MAX_BYTES // 10**6} MB); scale it down")
        return path.read_bytes()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise ImageError(f"{path}: cannot be read ({cause}); check the path") from None


def _decode(data: bytes, name: str, flags: int = cv2.IMREAD_COLOR) -> np.ndarray:
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise ImageError(
            f"{name}: the picture is truncated, damaged, or of a kind that OpenCV cannot decode, "
            "such as floating point; copy it again, or export it as JPEG or PNG"
        )
    return pixels
