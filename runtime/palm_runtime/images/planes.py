"""Views of a camera buffer's pixels. Nothing here copies the buffer or converts all of it."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

Size = tuple[int, int]
Resample = Callable[[np.ndarray], np.ndarray]
NEUTRAL = 128  # the chroma of grey
# Video range keeps luma in 16..235 and chroma in 16..240.
_LUMA_GAIN, _LUMA_FLOOR, _CHROMA_GAIN = 255 / 219, 16, 255 / 224
_TO_GREY = {
    "bgr": cv2.COLOR_BGR2GRAY,
    "rgb": cv2.COLOR_RGB2GRAY,
    "bgra": cv2.COLOR_BGRA2GRAY,
    "rgba": cv2.COLOR_RGBA2GRAY,
    "yuyv": cv2.COLOR_YUV2GRAY_YUYV,
}


class Planes(NamedTuple):
    """A buffer's pixels, as uint8 views.

    `main` is [h, w] luma if `order` is "grey", and else [h, w, channels] in that order, such as
    "bgr". `chroma` is a YUV buffer's (V, U) planes. `video_range` says that luma runs 16 to 235.
    """

    main: np.ndarray
    order: str = "grey"
    chroma: tuple[np.ndarray, np.ndarray] | None = None
    video_range: bool = False

    def luma(self, pixels: np.ndarray) -> np.ndarray:
        """The luma [h, w] of `pixels`, a crop or resized copy of `main`, in the buffer's range."""
        if self.order == "yuyv":
            return cv2.extractChannel(pixels, 0)
        return pixels if self.order == "grey" else cv2.cvtColor(pixels, _TO_GREY[self.order])

    def full_range(self, luma: np.ndarray) -> np.ndarray:
        """Luma from the buffer's range to 0..255."""
        if not self.video_range:
            return luma
        return cv2.addWeighted(luma, _LUMA_GAIN, luma, 0, -_LUMA_FLOOR * _LUMA_GAIN)

    def colour(self, resample: Resample, resample_chroma: Resample) -> np.ndarray:
        """uint8 full-range YCrCb [h, w, 3] of a resized or warped copy of the picture.

        `resample` makes that copy of `main`, and `resample_chroma` of each chroma plane.
        """
        pixels = resample(self.main)
        if self.order[:3] in ("bgr", "rgb"):
            code = cv2.COLOR_BGR2YCrCb if self.order[0] == "b" else cv2.COLOR_RGB2YCrCb
            return cv2.cvtColor(pixels, code)
        luma = self.full_range(self.luma(pixels))
        if self.chroma is None:
            return cv2.merge([luma, *[np.full_like(luma, NEUTRAL)] * 2])
        chroma = [resample_chroma(plane) for plane in self.chroma]
        if self.video_range:
            offset = NEUTRAL * (1 - _CHROMA_GAIN)
            chroma = [cv2.addWeighted(plane, _CHROMA_GAIN, plane, 0, offset) for plane in chroma]
        return cv2.merge([luma, *chroma])


def shrink(pixels: np.ndarray, level: int) -> np.ndarray:
    """The picture at 1/2**level of its size, without the rows and columns left over.

    Each pixel is the mean of the middle 2x2 of its block. Level 1 is thus an exact area mean, and
    the same on every platform.
    """
    height, width = pixels.shape[:2]
    size = max(width >> level, 1), max(height >> level, 1)
    method = cv2.INTER_AREA if level == 1 else cv2.INTER_LINEAR
    return cv2.resize(pixels[: size[1] << level, : size[0] << level], size, interpolation=method)


def pick(plane: np.ndarray, size: Size) -> np.ndarray:
    """`plane` resized to `size` by nearest neighbour. OpenCV would copy an interleaved plane."""
    return plane[_middles(plane.shape[0], size[1])].take(_middles(plane.shape[1], size[0]), axis=1)


@lru_cache(maxsize=32)
def _middles(length: int, count: int) -> np.ndarray:
    """The index at the middle of each of `count` equal parts of `length`."""
    return np.arange(length, 2 * length * count, 2 * length) // (2 * count)
