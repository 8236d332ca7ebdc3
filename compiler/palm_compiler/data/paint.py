"""Paints a hand's skin, and the clutter behind it."""

import cv2
import numpy as np

from palm_compiler.data.anatomy import Anatomy

# The canvas of a hand, in hand lengths: its top left corner, width and height.
CORNER, _EXTENT = -0.65 - 1.15j, np.array([1.5, 1.6])
_RELIEF_SCALE = 120  # pixels a hand length at which light is computed
_PALE, _DARK = np.array([178, 194, 236]), np.array([62, 88, 140])  # palms, BGR
_BLOOD = np.array([1.15, 1.15, 0.85])  # shadows on skin keep more red than blue


def paint_hand(anatomy: Anatomy, scale: int, rng: np.random.Generator) -> np.ndarray:
    """BGRA uint8 at `scale` pixels a hand length, a multiple of 10; pixel 0 lies at CORNER."""
    size = _canvas(scale)
    light = cv2.resize(_light(anatomy, rng), size)
    creases = _creases(anatomy, scale, 0.4 + 0.0013 * scale)
    light *= 1 - creases * (rng.uniform(0.25, 0.4) * min(1, scale / 250))
    light += 0.012 * _noise(rng, size, 130)
    tone = (_PALE + rng.uniform() * (_DARK - _PALE)) * rng.uniform(0.96, 1.04, 3)
    shades = tone * (np.arange(256)[:, None] / 200) ** _BLOOD
    palette = np.clip(shades, 0, 255).astype(np.uint8)[:, None]
    skin = cv2.applyColorMap(cv2.convertScaleAbs(light, alpha=200), palette)
    cuff = round((rng.uniform(0.22, 0.6) - CORNER.imag) * scale)
    sleeve = light[cuff:, :, None] * rng.uniform(20, 200) * rng.uniform(0.6, 1.1, 3)
    skin[cuff:] = np.clip(sleeve, 0, 255)
    return np.dstack([skin, _coverage(anatomy.outline, scale)])


def paint_clutter(size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """BGR uint8: a wall with boxes, discs and bars, a little out of focus."""
    shrink = min(1, 480 / max(size))
    width, height = small = (max(1, round(size[0] * shrink)), max(1, round(size[1] * shrink)))
    corners = _colour(rng) * rng.uniform(0.75, 1.15, (2, 2, 1))
    wall = cv2.resize(np.clip(corners, 0, 255).astype(np.uint8), small)
    for _ in range(rng.integers(4, 22)):
        centre = (rng.uniform(0, width), rng.uniform(0, height))
        sides = max(small) * rng.uniform(0.05, 0.45, 2) * rng.choice([1, 1, 0.08], 2)
        box = (centre, tuple(sides), rng.choice([0, rng.uniform(0, 180)]))
        if rng.uniform() < 0.3:
            cv2.ellipse(wall, box, _colour(rng).tolist(), -1, cv2.LINE_AA)
        else:
            outline = cv2.boxPoints(box).astype(np.int32)
            cv2.fillConvexPoly(wall, outline, _colour(rng).tolist(), cv2.LINE_AA)
    wall = cv2.GaussianBlur(wall, (0, 0), rng.uniform(0.5, 2))
    grain = 1 + 0.04 * _noise(rng, small, 9) + 0.015 * _noise(rng, small, 150)
    return cv2.resize(cv2.convertScaleAbs(wall * grain[..., None]), size)


def _light(anatomy: Anatomy, rng: np.random.Generator) -> np.ndarray:
    """Shading, float32 [height, width] and about 1 on the palm, of the hand as a lit relief."""
    size = _canvas(_RELIEF_SCALE)
    inside = (_coverage(anatomy.outline, _RELIEF_SCALE) > 40).astype(np.uint8)
    depth = cv2.distanceTransform(inside, cv2.DIST_L2, 5) / _RELIEF_SCALE
    rim = 0.06
    height = rim * np.sqrt(1 - (1 - np.minimum(depth / rim, 1)) ** 2)
    x, y = np.meshgrid(*(np.arange(side, dtype=np.float32) / _RELIEF_SCALE for side in size))
    place = x + 1j * y + CORNER
    # The ball of the thumb, the heel, and the hollow between them.
    mounds = (0.15 - 0.15j, 0.13, 0.05), (-0.15 - 0.14j, 0.12, 0.03), (-0.3j, 0.13, -0.025)
    for centre, radius, rise in mounds:
        height += rise * np.exp(-((np.abs(place - centre) / radius) ** 2))
    furrows = _creases(anatomy, _RELIEF_SCALE, 1.6)
    height -= 0.03 * furrows
    down, right = np.gradient(cv2.GaussianBlur(height, (0, 0), 1.1), 1 / _RELIEF_SCALE)
    lamp = rng.uniform(-0.45, 0.45, 2).tolist()
    lit = (1 - lamp[0] * right - lamp[1] * down) / np.sqrt(1 + right**2 + down**2)
    contrast = rng.uniform(0.35, 0.6)
    light = 1 + contrast * (np.maximum(lit, 0) - 1) + 0.02 * _noise(rng, size, 16)
    light -= 0.3 * furrows
    return (light * (1 - 0.12 * np.clip(place.imag / 0.06, 0, 1))).astype(np.float32)


def _creases(anatomy: Anatomy, scale: int, blur: float) -> np.ndarray:
    """The lines' depth, 0 to 1, blurred by a sigma in pixels."""
    lines = np.zeros(_canvas(scale)[::-1], np.uint8)
    for curve, depth in sorted(anatomy.creases, key=lambda crease: crease[1]):
        width = max(1, round(0.0035 * depth * scale))
        cv2.polylines(lines, [_fixed(curve, scale)], False, (255 * depth,), width, cv2.LINE_AA, 4)
    return cv2.GaussianBlur(lines, (0, 0), blur).astype(np.float32) / 255


def _coverage(outline: np.ndarray, scale: int) -> np.ndarray:
    """How much of each pixel the outline covers, 0 to 255."""
    # fillPoly takes in every pixel that an edge touches, so it works on a finer grid.
    size, fine = _canvas(scale), 4
    grid = np.zeros((size[1] * fine, size[0] * fine), np.uint8)
    centred = outline + (1 + 1j) * (fine - 1) / (2 * fine * scale)
    cv2.fillPoly(grid, [_fixed(centred, fine * scale)], (255,), shift=4)
    for _ in range(2):
        grid = np.asarray(cv2.resize(grid, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return grid


def _canvas(scale: int) -> tuple[int, int]:
    return round(_EXTENT[0] * scale), round(_EXTENT[1] * scale)


def _fixed(curve: np.ndarray, scale: int) -> np.ndarray:
    """Canvas pixels [n, 2] with four fractional bits."""
    return np.rint(((curve - CORNER) * scale * 16).view(float)).astype(np.int32).reshape(-1, 2)


def _noise(rng: np.random.Generator, size: tuple[int, int], cells: int) -> np.ndarray:
    """Smooth noise of about unit size, float32 [height, width], with `cells` bumps a side."""
    grid = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(grid, size, interpolation=cv2.INTER_CUBIC)


def _colour(rng: np.random.Generator) -> np.ndarray:
    return np.clip(rng.uniform(30, 225) + rng.normal(0, rng.choice([6, 28]), 3), 0, 255)
