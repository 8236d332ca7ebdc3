"""Draws busy backgrounds that the photos lack: stripes, checks and heaps of plain shapes.

Pictures are uint8 BGR [h, w, 3], and sizes are (width, height).
"""

import cv2
import numpy as np

from palm_compiler.geometry import similarity, whole_pixels
from palm_compiler.training.augment import Size, random_tilt

_BAND = 2, 40  # the typical width of a stripe, in pixels
_TEXEL = 4  # pixels of a tile across such a stripe
_HEAP = 0.4  # the share of patterns that are heaps
_BOX = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])
_SKIN = np.array([0.62, 0.75, 1.0])


def pattern(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random pattern of the size of `photo`, which shows through it a little as its texture."""
    size = photo.shape[1], photo.shape[0]
    drawn = _heap(photo, rng) if rng.random() < _HEAP else _tiled(size, rng)
    texture = 0.5 * rng.random() ** 2
    return cv2.addWeighted(drawn, 1 - texture, photo, texture, 0)


def _tiled(size: Size, rng: np.random.Generator) -> np.ndarray:
    """Stripes or checks, on a leaning plane at any angle."""
    counts = rng.choice([2, 2, 3, 6]), rng.choice([1, 1, 1, 2, 3])
    across, down = (
        np.arange(count).repeat(np.ceil(_TEXEL * rng.lognormal(0, 0.5, count)).astype(int))
        for count in counts
    )
    tile = _colours(counts[0], rng)[np.add.outer(down, across) % counts[0]]
    turn = rng.random() if rng.random() < 0.6 else rng.integers(4) / 4 + rng.normal(0, 0.01)
    gain = _TEXEL / np.exp(rng.uniform(*np.log(_BAND))) * np.exp(2j * np.pi * turn)
    reach = max(size)
    lean = random_tilt(rng, 30) @ similarity(1 / reach, -complex(*size) / 2 / reach)
    matrix = similarity(gain * reach, complex(*rng.uniform(0, 50, 2))) @ lean
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(tile, matrix, size, flags=flags, borderMode=cv2.BORDER_WRAP)


def _heap(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Boxes and rounded bars over `photo`, large ones first, as a cluttered room has them."""
    picture, count = photo.copy(), int(rng.integers(10, 90))
    height, width = photo.shape[:2]
    lengths = np.sort(max(height, width) * 0.07 / rng.uniform(0.07, 1, count) ** 0.9)[::-1]
    # Furniture and shelves are mostly square to one another.
    turns = rng.random() + np.where(rng.random(count) < 0.6, 0, rng.random(count))
    halves = lengths / 2 * np.exp(2j * np.pi * turns) * 1j ** rng.integers(2, size=count)
    middles = rng.random((count, 2)) @ [width, 1j * height]
    for middle, half, colour in zip(middles, halves, _colours(count, rng).tolist(), strict=True):
        thin = rng.uniform(0.15, 1) ** 2
        corners = whole_pixels(middle + half * (_BOX.real + 1j * thin * _BOX.imag))
        if rng.random() < 0.6:
            cv2.fillConvexPoly(picture, corners, colour, cv2.LINE_AA)
        else:
            start, end = corners[:2].tolist()
            cv2.line(picture, start, end, colour, 1 + int(abs(half) * thin), cv2.LINE_AA)
    return picture


def _colours(count: int, rng: np.random.Generator) -> np.ndarray:
    """uint8 [count, 3]: by turns darker and lighter, and grey, coloured or like skin."""
    contrast = rng.uniform(0.1, 1)
    turns = np.resize([-1, 1], count) * rng.uniform(0.5, 1, count)
    greys = 128 + 127 * (contrast * turns + (1 - contrast) * rng.uniform(-0.8, 0.8))
    tints = np.where(rng.random((count, 1)) < 0.2, _SKIN, 1)
    colours = greys[:, None] * tints + rng.normal(0, 45 * rng.random() ** 2, (count, 3))
    return np.asarray(colours.clip(0, 255), np.uint8)
