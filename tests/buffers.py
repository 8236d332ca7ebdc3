"""A BGR picture as cameras and phones deliver it."""

import io

import cv2
import numpy as np
from PIL import Image

from camera_formats import planes
from palm_runtime.images.frame import Frame

FORMATS = ("bgr", "rgb", "bgra", "rgba", "grey", "yuyv", "nv21", "nv12", "i420")
# What a camera does to an upright picture before it tags it with each EXIF orientation.
_STORED = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: a[::-1, ::-1].swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def padded(rows, stride):
    """Rows `stride` bytes apart, with nothing after the last."""
    rows = rows.reshape(len(rows), -1)
    block = np.full((len(rows), stride), 77, np.uint8)
    block[:, : rows.shape[1]] = rows
    return block.tobytes()[: block.size - (stride - rows.shape[1])]


def android(bgr, pixel_stride, padding=24):
    """Strided planes in video range, so that they hold the very bytes of OpenCV's NV21."""
    y, u, v = planes(bgr)
    y_stride, uv_stride = y.shape[1] + padding, u.shape[1] * pixel_stride + padding
    if pixel_stride == 2:
        both = padded(np.dstack((v, u)), uv_stride)
        chroma = both[1:], both[:-1]
    else:
        chroma = padded(u, uv_stride), padded(v, uv_stride)
    strides = {"y_stride": y_stride, "uv_stride": uv_stride, "uv_pixel_stride": pixel_stride}
    size = y.shape[::-1]
    return Frame.from_planes(padded(y, y_stride), *chroma, size, full_range=False, **strides)


def saved(bgr, format, orientation=1, **options):
    """A file's bytes, stored turned and tagged with `orientation`."""
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    stored = np.ascontiguousarray(_STORED[orientation](bgr[..., ::-1]))
    options = (
        {"tiffinfo": exif, **options} if format == "TIFF" else {"exif": exif.tobytes(), **options}
    )
    Image.fromarray(stored).save(file, format, **options)
    return file.getvalue()


def jpeg(bgr, orientation=1, **options):
    return saved(bgr, "JPEG", orientation, quality=95, **options)


def blobs(width, height, seed=0):
    """A smooth, colourful picture."""
    coarse = np.random.default_rng(seed).integers(30, 226, (6, 8, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_LINEAR)


def likeness(roi, other):
    """The correlation of two ROIs' creases, forgiving a pixel or two of shift."""
    one, two = (
        cv2.GaussianBlur(each.astype(float), (0, 0), 3)
        - cv2.GaussianBlur(each.astype(float), (0, 0), 12)
        for each in (roi, other)
    )
    return np.corrcoef(one.ravel(), two.ravel())[0, 1]


def difference(one, other):
    assert one.shape == other.shape
    return np.abs(one.astype(int) - other).mean()
