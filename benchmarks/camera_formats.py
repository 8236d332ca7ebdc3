"""A BGR picture in each format that a camera may deliver. The tests use it too."""

import cv2
import numpy as np

_CONVERSIONS = {
    "rgb": cv2.COLOR_BGR2RGB,
    "bgra": cv2.COLOR_BGR2BGRA,
    "rgba": cv2.COLOR_BGR2RGBA,
    "grey": cv2.COLOR_BGR2GRAY,
    "i420": cv2.COLOR_BGR2YUV_I420,
}


def encode(bgr: np.ndarray, name: str) -> np.ndarray:
    """The array that OpenCV would hold for this format."""
    if name == "bgr":
        return bgr
    if name in _CONVERSIONS:
        return cv2.cvtColor(bgr, _CONVERSIONS[name])
    y, u, v = planes(bgr)
    chroma = np.dstack((v, u) if name == "nv21" else (u, v)).reshape(len(u), -1)
    return np.dstack((y, chroma.repeat(2, axis=0))) if name == "yuyv" else np.vstack((y, chroma))


def planes(bgr: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Y, and U and V at half its size."""
    height, width = bgr.shape[:2]
    i420 = encode(bgr, "i420")
    u, v = i420[height:].reshape(2, height // 2, width // 2)
    return i420[:height], u, v
