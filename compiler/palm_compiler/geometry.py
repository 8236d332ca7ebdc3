"""3x3 matrices that move pictures, and the complex points x + iy that move with them."""

import cv2
import numpy as np


def apply(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Complex points through a 3x3 homography."""
    x, y, w = matrix @ np.stack((points.real, points.imag, np.ones(points.shape)))
    return (x + 1j * y) * (1 / w)  # complex division warns of the NaN of an unknown point


def similarity(gain: complex, offset: complex = 0) -> np.ndarray:
    """The 3x3 matrix of z -> gain * z + offset."""
    return np.array(
        [[gain.real, -gain.imag, offset.real], [gain.imag, gain.real, offset.imag], [0, 0, 1]]
    )


def whole_pixels(points: complex | np.ndarray) -> np.ndarray:
    """Complex points [...] as int32 (x, y) [..., 2], which OpenCV draws with."""
    return np.stack((np.real(points), np.imag(points)), axis=-1).round().astype(np.int32)


def resized(
    picture: np.ndarray, factor: float, method: int = cv2.INTER_AREA
) -> tuple[np.ndarray, np.ndarray]:
    """The picture at `factor` times its size, and the matrix into it."""
    scaled = cv2.resize(picture, None, fx=factor, fy=factor, interpolation=method)
    return scaled, similarity(factor, (factor - 1) / 2 * (1 + 1j))


def shift_inside(points: np.ndarray, size: tuple[int, int], margin: float) -> complex:
    """The least shift that puts complex `points` `margin` pixels inside a picture of `size`."""
    x, y = (
        (margin - along).max(initial=0) - (along + margin - side).max(initial=0)
        for along, side in zip((points.real, points.imag), size, strict=True)
    )
    return complex(x, y)
