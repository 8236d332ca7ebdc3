"""One picture as a camera delivers it, read at whatever resolution each step needs.

The pipeline works in the buffer's own coordinates, as complex numbers x + iy with pixel centres
at whole numbers. Only results are turned upright. Level n is the picture at 1/2**n of its size.
"""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from palm_runtime.errors import FrameError
from palm_runtime.images.layouts import android_planes, buffer_planes, flag
from palm_runtime.images.planes import Planes, Size, pick, shrink

# A big buffer is sampled straight down to this long side, so that its size hardly matters.
SAMPLED_SIDE = 800
WARP = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
_BLOCK = 16  # a window's origin is a multiple of this, so that levels 0 to 4 keep their grids
_NUMBERS = (int, float, np.integer)
_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


class Frame:
    """A view of one camera buffer, which must not change while the Frame is in use.

    `format` is bgr, rgb, bgra, rgba, grey, yuyv, nv21, nv12 or i420. Flat `data` needs `size`, the
    buffer's (width, height), and `stride`, the bytes from row to row, if rows are padded.
    `luma_rows` is the number of rows before the chroma of nv21, nv12 or i420, spare ones included.
    `rotation` is the clockwise turn in degrees that makes the picture upright. `mirrored` says
    that it shows a mirror image. YUV is video range, as in OpenCV, unless `full_range` is set.
    """

    def __init__(
        self,
        data: Any,
        format: str = "bgr",
        size: Size | None = None,
        *,
        stride: int | None = None,
        luma_rows: int | None = None,
        rotation: int = 0,
        mirrored: bool = False,
        full_range: bool = False,
    ) -> None:
        planes = buffer_planes(data, format, size, stride, luma_rows, full_range)
        self._start(planes, rotation, mirrored)

    @staticmethod
    def from_planes(
        y: Any,
        u: Any,
        v: Any,
        size: Size | None = None,
        *,
        y_stride: int | None = None,
        uv_stride: int | None = None,
        uv_pixel_stride: int = 1,
        rotation: int = 0,
        mirrored: bool = False,
        full_range: bool = True,
    ) -> "Frame":
        """Android's YUV_420_888: three buffers, with their row strides and chroma pixel stride.

        Android's cameras give full range, 0 to 255. Clear `full_range` for a decoded video.
        """
        strides = y_stride, uv_stride, uv_pixel_stride
        frame = Frame.__new__(Frame)
        frame._start(android_planes((y, u, v), size, strides, full_range), rotation, mirrored)
        return frame

    def _start(self, planes: Planes, rotation: int, mirrored: bool) -> None:
        if not isinstance(rotation, _NUMBERS) or rotation % 90:
            raise FrameError(f"expected a rotation of 0, 90, 180 or 270, not {rotation!r:.40}")
        self.rotation, self.mirrored = int(rotation) % 360, flag(mirrored, "mirrored")
        self.buffer_size: Size = planes.main.shape[1], planes.main.shape[0]
        self.planes = planes
        self._sampled_level = ((max(self.buffer_size) - 1) // SAMPLED_SIDE).bit_length()
        self._lumas: dict[int, np.ndarray] = {}  # in the buffer's range
        self._greys: dict[int, np.ndarray] = {}

    @property
    def size(self) -> Size:
        """The upright picture's (width, height)."""
        width, height = self.buffer_size
        return (height, width) if self.rotation % 180 else (width, height)

    @property
    def coarse_planes(self) -> Planes:
        """The whole buffer at whatever resolution is at hand, for steps that need few pixels."""
        return self.planes

    def to_upright(self, points: np.ndarray) -> np.ndarray:
        """Complex points from the buffer to the upright picture."""
        if not self.rotation:
            return points
        return (points - _centre(self.buffer_size)) * self._turn + _centre(self.size)

    def to_buffer(self, points: np.ndarray) -> np.ndarray:
        """Complex points from the upright picture to the buffer."""
        if not self.rotation:
            return points
        return (points - _centre(self.size)) / self._turn + _centre(self.buffer_size)

    @property
    def _turn(self) -> complex:
        return 1j ** (self.rotation // 90)

    def upright_image(self, image: np.ndarray) -> np.ndarray:
        """A picture in the buffer's orientation, turned upright."""
        return cv2.rotate(image, _TURNS[self.rotation]) if self.rotation else image

    def grey(self, level: int) -> np.ndarray:
        """uint8 luma at 1/2**level, where the buffer's p lies at (p + 0.5) / 2**level - 0.5.

        It is cached and may be the caller's own buffer: do not write to it.
        """
        grey = self._greys.get(level)
        if grey is None:
            grey = self._greys[level] = self.planes.full_range(self._luma(level))
        return grey

    def _luma(self, level: int) -> np.ndarray:
        luma, planes = self._lumas.get(level), self.planes
        if luma is None:
            if level == 0:
                luma = planes.luma(planes.main)
            elif level == 1 or level > self._sampled_level:
                luma = shrink(self._luma(level - 1), 1)
            else:
                luma = planes.luma(shrink(planes.main, level))
            self._lumas[level] = luma
        return luma

    def crop(self, level: int, left: int, top: int, right: int, bottom: int) -> np.ndarray:
        """uint8 luma of a box, given in the pixels of `level`.

        Each pixel is the mean of all the buffer's pixels under it. `grey` skips some of a large
        buffer's pixels for speed, which would alias in an ROI.
        """
        if level in self._lumas and (level <= 1 or self._sampled_level <= 1):
            return self.planes.full_range(self._lumas[level][top:bottom, left:right])
        box = self.planes.main[top << level : bottom << level, left << level : right << level]
        luma = self.planes.luma(box)
        for _ in range(level):
            luma = shrink(luma, 1)
        return self.planes.full_range(luma)

    def window(self, points: Sequence[complex], margin: float) -> tuple["Frame", complex]:
        """A grey Frame of the box `margin` pixels around `points`, and its origin in the buffer.

        Its levels are quicker to make than the whole buffer's, and have the same pixel grids.
        """
        xs, ys = [point.real for point in points], [point.imag for point in points]
        left, right = _span(min(xs) - margin, max(xs) + margin, self.buffer_size[0])
        top, bottom = _span(min(ys) - margin, max(ys) + margin, self.buffer_size[1])
        main, order, _, video_range = self.planes
        view = Frame.__new__(Frame)
        view._start(Planes(main[top:bottom, left:right], order, None, video_range), 0, False)
        return view, complex(left, top)

    def colour(self, size: Size) -> np.ndarray:
        """uint8 YCrCb [height, width, 3]: the whole buffer resized to `size`, without smoothing."""
        return self.planes.colour(
            lambda main: cv2.resize(main, size, interpolation=cv2.INTER_LINEAR),
            lambda chroma: pick(chroma, size),
        )

    def thumbnail(self, size: Size) -> np.ndarray:
        """uint8 [height, width]: the luma of `colour(size)`, to within rounding, and quicker."""
        planes = self.planes
        small = cv2.resize(planes.main, size, interpolation=cv2.INTER_LINEAR)
        return planes.full_range(planes.luma(small))

    def warp(self, matrix: np.ndarray, size: Size, colour: bool = False) -> np.ndarray:
        """A uint8 grey or YCrCb picture of `size`, sampled where `matrix` [2, 3] maps its pixels.

        The map is to buffer pixels. Outside the buffer, its edge repeats.
        """
        level = warp_level(matrix)
        grey = _warp(self.grey(level), scaled(matrix, 0.5**level), size)
        if not colour:
            return grey
        picture = self._warp_colour(matrix, size)
        picture[..., 0] = grey
        return picture

    def _warp_colour(self, matrix: np.ndarray, size: Size) -> np.ndarray:
        def warp_plane(plane: np.ndarray) -> np.ndarray:
            factors = np.divide(plane.shape[1::-1], self.buffer_size)
            return _warp(plane, scaled(matrix, factors[:, None]), size)

        return self.planes.colour(warp_plane, warp_plane)


def _span(low: float, high: float, length: int) -> tuple[int, int]:
    """Start and stop, in multiples of _BLOCK, that cover low..high within 0..length."""
    start = int(min(max(0, low), max(length - _BLOCK, 0))) // _BLOCK * _BLOCK
    return start, (int(min(max(start, high), length)) // _BLOCK + 1) * _BLOCK


def _warp(pixels: np.ndarray, matrix: np.ndarray, size: Size) -> np.ndarray:
    return cv2.warpAffine(pixels, matrix, size, flags=WARP, borderMode=cv2.BORDER_REPLICATE)


def level_for(step: float) -> int:
    """The coarsest level whose pixels are no wider than `step` buffer pixels."""
    return (int(step) >> 1).bit_length()


def warp_level(matrix: np.ndarray) -> int:
    """The level to sample for a [2, 3] map from an output's pixels to the buffer's."""
    return level_for(math.hypot(matrix[0, 0], matrix[1, 0]))


def scaled(matrix: np.ndarray, factor: float | np.ndarray) -> np.ndarray:
    """A [2, 3] map into a picture, as the map into that picture resized by `factor`."""
    return (matrix + _HALF_PIXEL) * factor - _HALF_PIXEL


_HALF_PIXEL = np.array([0, 0, 0.5])


def _centre(size: Size) -> complex:
    return complex(size[0] - 1, size[1] - 1) / 2
