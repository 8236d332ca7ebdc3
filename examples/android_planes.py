"""Read Android's YUV_420_888 planes: python examples/android_planes.py PHOTO

`to_frame` is the part for an app. The rest lays a photo out as a sideways sensor would.
"""

import sys
from typing import NamedTuple

import cv2
import numpy as np

from palm_runtime import Frame, PalmFinder
from palm_runtime.images import read_image


class Plane(NamedTuple):
    """An android.media.Image.Plane: getBuffer(), getRowStride() and getPixelStride()."""

    buffer: bytes
    row_stride: int
    pixel_stride: int


def to_frame(planes: list[Plane], size: tuple[int, int], rotation_degrees: int) -> Frame:
    y, u, v = planes
    return Frame.from_planes(
        y.buffer,
        u.buffer,
        v.buffer,
        size,
        y_stride=y.row_stride,
        uv_stride=u.row_stride,
        uv_pixel_stride=u.pixel_stride,
        rotation=rotation_degrees,
    )


def sensor_planes(picture: np.ndarray) -> list[Plane]:
    """Padded rows, and U and V as two views of one interleaved block."""
    padded = cv2.copyMakeBorder(picture, 0, 0, 0, 64 - picture.shape[1] % 64, cv2.BORDER_CONSTANT)
    ycrcb, stride = cv2.cvtColor(padded, cv2.COLOR_BGR2YCrCb), padded.shape[1]
    luma, vu = ycrcb[..., 0].tobytes(), ycrcb[::2, ::2, 1:].tobytes()
    return [Plane(luma, stride, 1), Plane(vu[1:], stride, 2), Plane(vu[:-1], stride, 2)]


if len(sys.argv) != 2:
    sys.exit(__doc__)
sideways = cv2.rotate(read_image(sys.argv[1]), cv2.ROTATE_90_COUNTERCLOCKWISE)
tracker = PalmFinder().tracker()
palm = tracker.update(to_frame(sensor_planes(sideways), sideways.shape[1::-1], 90))
if not palm.usable:
    sys.exit(palm.problems[0].hint)
print(f"{palm.side} palm, valleys at {palm.valleys.round().tolist()}")
