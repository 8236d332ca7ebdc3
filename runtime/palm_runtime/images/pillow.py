"""Turns a Pillow image into upright 8-bit pixels. Importing this module does not import Pillow."""

from contextlib import suppress
from typing import TYPE_CHECKING

import cv2
import numpy as np

if TYPE_CHECKING:
    from PIL.Image import Image

_ORIENTATION, _BITS, _PHOTOMETRIC, _PLANAR = 274, 258, 262, 284  # tags of EXIF and TIFF
_WHITE_IS_ZERO = 0
# For each EXIF orientation: whether to swap the axes, and then cv2.flip's code.
_UNDO = {2: (0, 1), 3: (0, -1), 4: (0, 0), 5: (1, None), 6: (1, 1), 7: (1, -1), 8: (1, 0)}
_STRIP_PIXELS = 1 << 16
_TO_BGR = cv2.COLOR_RGBA2BGR
MOST_SENSOR_BITS = 14


def orientation(image: "Image") -> int:
    """The EXIF orientation, 1 to 8, that the image's pixels still need once they are loaded."""
    if image.format != "TIFF":  # Pillow turns those itself
        with suppress(Exception):  # as viewers do, show a photo with broken EXIF as it is stored
            value = image.getexif().get(_ORIENTATION)
            return int(value) if value in _UNDO else 1
    return 1


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Stored pixels, turned and flipped as their EXIF orientation says."""
    swap, flip = _UNDO.get(orientation, (0, None))
    pixels = cv2.transpose(pixels) if swap else pixels
    return pixels if flip is None else cv2.flip(pixels, flip, pixels)


def stored_pixels(image: "Image") -> np.ndarray:
    """uint8 BGR [height, width, 3] or grey [height, width], without alpha and not yet upright."""
    tags = getattr(image, "tag_v2", {})  # a TIFF's, for two kinds that Pillow misreads
    if tags.get(_PLANAR) == 2 and len(image.getbands()) > 1 and 16 in tags.get(_BITS, ()):
        raise ValueError("16-bit colour stored plane by plane")
    image.load()
    if image.mode == "F":
        raise ValueError("floating point pixels have no fixed range")
    if image.mode.startswith("I"):
        values = eight_bits(np.asarray(image))
        return 255 - values if tags.get(_PHOTOMETRIC) == _WHITE_IS_ZERO else values
    width, height = image.size
    grey = image.mode in ("1", "L", "LA")
    pixels = np.empty((height, width) if grey else (height, width, 3), np.uint8)
    # In strips, since Pillow makes two more copies of all that it hands over.
    rows = max(_STRIP_PIXELS // width, 1)
    for top in range(0, height, rows):
        part = pixels[top : top + rows]
        strip = image if rows >= height else image.crop((0, top, width, top + len(part)))
        if grey:
            part[:] = np.asarray(strip if strip.mode == "L" else strip.convert("L"))
        else:
            strip = strip if strip.mode in ("RGB", "RGBA") else strip.convert("RGBA")
            # Pillow stores four bytes a pixel, and OpenCV is the quicker to reorder them.
            stored = strip.tobytes("raw", "RGBX" if strip.mode == "RGB" else "RGBA")
            cv2.cvtColor(np.ndarray((len(part), width, 4), np.uint8, stored), _TO_BGR, part)
    return pixels


def eight_bits(values: np.ndarray) -> np.ndarray:
    """16-bit values as uint8. Sensors save 10 to 14 bits in such files, so those are scaled up."""
    brightest = int(values.max())
    if values.min() < 0 or brightest >> 16:
        raise ValueError("its pixels are signed or have over 16 bits")
    bits = max(brightest.bit_length(), 8)
    if bits > MOST_SENSOR_BITS or _widened(values):
        bits = 16
    return (values >> bits - 8).astype(np.uint8)


def _widened(values: np.ndarray) -> bool:
    """Whether these are 8-bit values times 256 or 257: a dark picture, and no sensor's."""
    return not (values & 255).any() or not (values % 257).any()
