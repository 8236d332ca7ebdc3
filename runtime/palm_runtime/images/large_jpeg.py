"""A Frame that decodes a large JPEG only as finely as the pipeline's steps ask."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from palm_runtime.images.decoding import EncodedPicture
from palm_runtime.images.frame import Frame, scaled, warp_level
from palm_runtime.images.planes import Planes, Size

# A JPEG is first decoded to at least this long side, which holds a close-up's ROI.
DECODED_SIDE = 900
_COARSEST = 3  # libjpeg can decode at 1/2, 1/4 and 1/8


def first_level(picture: EncodedPicture) -> int:
    """The level at which to decode a picture first: 0 for full size, 1 for half, and so on."""
    if not picture.is_jpeg:
        return 0
    room = min(max(picture.size) // DECODED_SIDE, min(picture.size))
    return min(max(room.bit_length() - 1, 0), _COARSEST)


class LargeJpeg(Frame):
    """Decoded at 1/2**level, and again if a step needs finer. Coordinates are full-size."""

    def __init__(self, picture: EncodedPicture, level: int) -> None:
        self._picture, self._level = picture, level
        self._first = self._decode(level, grey=False)
        # Decoded frames by level: one set for luma, which is quicker to decode, and one for colour.
        self._decoded = {grey: {level: self._first} for grey in (True, False)}
        self.buffer_size, self.rotation, self.mirrored = picture.size, 0, False

    @cached_property
    def planes(self) -> Planes:  # type: ignore[override]
        """All the pixels, at the cost of decoding them. The pipeline never asks for this."""
        return self._holding(0, grey=False)[0].planes

    @property
    def coarse_planes(self) -> Planes:
        return self._first.planes

    def _decode(self, level: int, grey: bool) -> Frame:
        pixels = self._picture.decode(level, grey)
        return Frame(pixels, "grey" if pixels.ndim == 2 else "bgr")

    def _holding(self, level: int, grey: bool = True) -> tuple[Frame, int]:
        """A decoded frame that is at least as fine as `level`, and the level that it has."""
        if level >= self._level:
            return self._first, self._level
        decoded = self._decoded[grey]
        if level < min(decoded):
            decoded[level] = self._decode(level, grey)
        return decoded[min(decoded)], min(decoded)

    def grey(self, level: int) -> np.ndarray:
        frame, held = self._holding(level)
        width, height = (max(side >> level, 1) for side in self.buffer_size)
        return frame.grey(level - held)[:height, :width]

    def crop(self, level: int, left: int, top: int, right: int, bottom: int) -> np.ndarray:
        frame, held = self._holding(level)
        return frame.crop(level - held, left, top, right, bottom)

    def window(self, points: Sequence[complex], margin: float) -> tuple[Frame, complex]:
        return self, 0j

    def colour(self, size: Size) -> np.ndarray:
        return self._first.colour(size)

    def thumbnail(self, size: Size) -> np.ndarray:
        return self._first.thumbnail(size)

    def _warp_colour(self, matrix: np.ndarray, size: Size) -> np.ndarray:
        frame, held = self._holding(warp_level(matrix), grey=False)
        return frame._warp_colour(scaled(matrix, 0.5**held), size)
