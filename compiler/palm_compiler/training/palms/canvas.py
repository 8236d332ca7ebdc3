"""A picture of a hand while it is being altered, and drawing in its ROI's coordinates."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from palm_compiler.geometry import whole_pixels

_NOISE_SIDE = 1024
_SUBPIXEL_BITS = 3


@dataclass
class Canvas:
    """`picture` is BGR uint8, `hand` its mask (0 to 255), and `corners` the ROI's, complex [4].

    ROI coordinates are complex too: 0 is the ROI's top left corner and 1 + 1j its bottom right.
    """

    picture: np.ndarray
    hand: np.ndarray
    corners: np.ndarray
    rng: np.random.Generator

    @property
    def size(self) -> tuple[int, int]:
        return self.picture.shape[1], self.picture.shape[0]

    @property
    def side(self) -> float:
        """The ROI's side, in pixels."""
        first, second, _, last = self.corners.tolist()
        return (abs(second - first) + abs(last - first)) / 2

    def place(self, points: np.ndarray) -> np.ndarray:
        """Complex points from ROI coordinates to pixels."""
        first, second, _, last = self.corners.tolist()
        return first + points.real * (second - first) + points.imag * (last - first)

    def polygon(self, points: np.ndarray) -> np.ndarray:
        """The uint8 mask of a polygon in ROI coordinates."""
        mask = np.zeros_like(self.hand)
        cv2.fillPoly(mask, [self._fixed(points)], (255,), cv2.LINE_AA, _SUBPIXEL_BITS)
        return mask

    def strokes(self, curves: np.ndarray, width: float) -> np.ndarray:
        """The uint8 mask of curves [n, points] in ROI coordinates, `width` of its side wide."""
        mask, pixels = np.zeros_like(self.hand), max(round(width * self.side), 1)
        lines = list(self._fixed(curves))
        cv2.polylines(mask, lines, False, (255,), pixels, cv2.LINE_AA, _SUBPIXEL_BITS)
        return mask

    def share(self, mask: np.ndarray) -> float:
        """How much of the ROI a uint8 mask covers, 0 to 1."""
        return cv2.mean(mask, self.polygon(np.array([0, 1, 1 + 1j, 1j])))[0] / 255

    def colour(self) -> np.ndarray:
        """The hand's mean BGR."""
        return np.array(cv2.mean(self.picture, self.hand)[:3])

    def soften(self, picture: np.ndarray, sigma: float) -> np.ndarray:
        """A Gaussian blur whose sigma is a share of the ROI's side."""
        pixels = max(sigma * self.side, 0.1)
        if pixels < 2.5:
            return cv2.GaussianBlur(picture, (0, 0), pixels)
        box = (round(2.45 * pixels) | 1,) * 2  # two boxes are close to it, and far quicker
        return cv2.blur(cv2.blur(picture, box), box)

    def blotches(self, scale: float) -> np.ndarray:
        """float32 smooth noise with a spread near 1, its blotches `scale` ROI sides wide."""
        cells = [max(round(length / (scale * self.side)), 1) + 1 for length in self.size[::-1]]
        grid = self.rng.standard_normal(cells, np.float32)
        return cv2.resize(grid, self.size, interpolation=cv2.INTER_CUBIC)

    def noise(self) -> np.ndarray:
        """float32 white noise with a spread of 1. Do not write to it."""
        width, height = self.size
        slab = _noise(_NOISE_SIDE * (max(self.size) // _NOISE_SIDE + 1))
        top, left = self.rng.integers(0, (len(slab) - height, len(slab) - width))
        return slab[top : top + height, left : left + width]

    def ramp(self, turn: float) -> np.ndarray:
        """float32 distances from the ROI's middle along the angle `turn`, in ROI sides."""
        middle, way = self.corners.mean(), np.exp(1j * turn) / self.side
        across = (np.arange(self.size[0]) - middle.real) * way.real
        down = (np.arange(self.size[1]) - middle.imag) * way.imag
        return np.add.outer(down, across, dtype=np.float32)

    def lay(self, layer: np.ndarray, mask: np.ndarray) -> None:
        """Paint BGR uint8 `layer` over the picture, through a uint8 mask."""
        share = mask * np.float32(1 / 255)
        self.picture = cv2.blendLinear(layer, self.picture, share, 1 - share)

    def light(self, gain: np.ndarray) -> None:
        """Multiply the picture by float32 [height, width]."""
        self.picture = cv2.multiply(self.picture, cv2.merge((gain,) * 3), dtype=cv2.CV_8U)

    def _fixed(self, points: np.ndarray) -> np.ndarray:
        placed = self.place(points) * 2**_SUBPIXEL_BITS
        return whole_pixels(placed)


def tinted(shade: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """BGR uint8: float32 `shade` [height, width] times a BGR colour."""
    shade = cv2.max(shade, 0)  # type: ignore[call-overload]
    return cv2.merge([cv2.convertScaleAbs(shade, alpha=float(level)) for level in colour])


def grey_of(picture: np.ndarray) -> np.ndarray:
    """float32 luma of BGR uint8."""
    return cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY).astype(np.float32)


@cache
def _noise(side: int) -> np.ndarray:
    """A fixed field of white noise to crop from: new noise for each picture would be slow."""
    return np.random.default_rng(0).standard_normal((side, side), np.float32)
