"""Makes a Frame, or plain pixels, of whatever a caller gives as a picture."""

import copy
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Union

import cv2
import numpy as np

from palm_runtime.errors import FrameError
from palm_runtime.images.decoding import MAX_PIXELS, EncodedPicture, check_size, decoding_errors
from palm_runtime.images.frame import Frame
from palm_runtime.images.large_jpeg import LargeJpeg, first_level
from palm_runtime.images.layouts import flag
from palm_runtime.images.pillow import orientation, stored_pixels, upright
from palm_runtime.images.sources import Encoded, read_source

if TYPE_CHECKING:
    from pathlib import Path

    import PIL.Image

__all__ = ["MAX_PIXELS", "SUFFIXES", "Encoded", "Image", "as_frame", "read_image", "write_image"]

Image = Union[np.ndarray, Frame, Encoded, "PIL.Image.Image"]

_ARRAY_FORMATS: dict[tuple[int, ...], str] = {(): "grey", (1,): "grey", (3,): "bgr", (4,): "bgra"}
_JPEG_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".mpo")
SUFFIXES = frozenset((*_JPEG_SUFFIXES, ".png", ".webp", ".avif", ".tif", ".tiff", ".bmp", ".dib"))


def read_image(source: Encoded) -> np.ndarray:
    """A path, an open binary file or encoded bytes as upright BGR uint8 [height, width, 3]."""
    pixels = EncodedPicture(*read_source(source)).decode()
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR) if pixels.ndim == 2 else pixels


def write_image(path: "Path", image: np.ndarray) -> None:
    """Save grey or BGR pixels, in the format that the suffix names."""
    from palm_runtime.files import write_atomically  # only now, since start-up time counts

    write_atomically(path, cv2.imencode(path.suffix, image)[1].tobytes())


def as_frame(image: Image, mirrored: bool = False) -> Frame:
    """A Frame of a BGR, BGRA or grey array, a Pillow image, or anything that `read_image` takes.

    `mirrored` says that the picture shows a mirror image. A Frame that says so itself stays so.
    """
    if isinstance(image, np.ndarray):
        frame = _array_frame(image)
    else:
        frame = image if isinstance(image, Frame) else _decoded_frame(image)
    if mirrored is not False and flag(mirrored, "mirrored"):
        frame = copy.copy(frame)
        frame.mirrored = True
    return frame


def _decoded_frame(image: Any) -> Frame:
    pillow = sys.modules.get("PIL.Image")  # whoever holds a Pillow image has imported it
    if pillow and hasattr(pillow, "Image") and isinstance(image, pillow.Image):
        return _pillow_frame(image)
    return _encoded_frame(*read_source(image))


def _array_frame(pixels: np.ndarray) -> Frame:
    format = _ARRAY_FORMATS.get(pixels.shape[2:]) if pixels.ndim > 1 else None
    if format is None:
        raise FrameError(
            f"expected a BGR (height, width, 3) or grey (height, width) array, not shape "
            f"{pixels.shape}; describe any other buffer with Frame"
        )
    return Frame(pixels, format)


def _encoded_frame(data: bytes, name: str) -> Frame:
    picture = EncodedPicture(data, name)
    level = first_level(picture)
    return LargeJpeg(picture, level) if level else _array_frame(picture.decode())


def _pillow_frame(image: "PIL.Image.Image") -> Frame:
    name = str(getattr(image, "filename", "") or "Pillow image")
    with decoding_errors(name):
        check_size(image.size, name)
        if data := _undecoded_file(image):
            return _encoded_frame(data, name)
        return _array_frame(upright(stored_pixels(image), orientation(image)))


def _undecoded_file(image: Any) -> bytes | None:
    """The file behind an image that is only opened, which then reads just as its path does."""
    if image.format not in ("JPEG", "MPO", "PNG", "TIFF") or image.tell() or image.decoderconfig:
        return None
    if image.tile and image.fp:
        with suppress(ValueError):  # the file is closed, as loading will report
            position = image.fp.tell()
            data = read_source(image.fp)[0]
            image.fp.seek(position)
            return data
    return None
