"""Seeded pictures of a palm on clutter, with exact labels. No accuracy figure comes from them."""

from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from palm_compiler.data.anatomy import random_anatomy
from palm_compiler.data.coco import write_coco
from palm_compiler.data.errors import DataError
from palm_compiler.data.masks import encode_mask
from palm_compiler.data.paint import CORNER, paint_clutter, paint_hand
from palm_compiler.data.photo import Hand, Photo
from palm_runtime.images.reading import write_image

_MAX_SCALE = 800  # pixels a hand length; a larger hand is this one enlarged
_MIDDLE = 0.04 - 0.46j  # of the hand, in the anatomy's coordinates
_EMPTY_EVERY = 5


def draw_hand(
    seed: int,
    size: tuple[int, int] = (640, 480),
    *,
    length: float | None = None,
    angle: float | None = None,
    centre: complex | None = None,
    side: Literal["left", "right"] | None = None,
    background: np.ndarray | tuple[int, int, int] | None = None,
) -> tuple[np.ndarray, Hand]:
    """A BGR picture of `size` (width, height) and its labels. The seed chooses what is not given.

    `length` is in pixels from the wrist to the middle fingertip, `angle` in degrees clockwise from
    fingers up, `centre` the middle of the hand as x + iy, and `background` a BGR colour or picture.
    The same seed is the same person's hand, whatever the other arguments.
    """
    rng = np.random.default_rng([seed, 0])
    share, turn, coin, *slide = rng.uniform(size=5)
    length = (0.5 + 0.3 * share) * min(size) if length is None else length
    angle = 360 * turn if angle is None else angle
    side = side or ("left" if coin < 0.5 else "right")
    if centre is None:
        room = np.maximum(np.array(size) - 1.25 * length, 0)
        centre = complex(*((np.array(size) - 1) / 2 + room * (np.array(slide) - 0.5)))
    pose = length * np.exp(1j * np.radians(angle))

    def placed(points: np.ndarray) -> np.ndarray:
        points = points - _MIDDLE
        return centre + pose * (points if side == "right" else -points.conj())

    anatomy = random_anatomy(rng)
    scale = int(np.clip(round(length, -1), 20, _MAX_SCALE))
    canvas = paint_hand(anatomy, scale, rng)
    origin, right, down = placed(CORNER + np.array([0, 1, 1j]) / scale)
    columns = np.array([right - origin, down - origin, origin])
    matrix = np.array([columns.real, columns.imag])
    # Repeating the canvas's last row carries the forearm out of the picture.
    layer = cv2.warpAffine(canvas, matrix, size, borderMode=cv2.BORDER_REPLICATE)
    cover = layer[..., 3].astype(np.float32) / 255
    behind = np.empty((size[1], size[0], 3), np.uint8)
    behind[:] = draw_scene(seed, size) if background is None else background
    picture = cv2.blendLinear(cv2.cvtColor(layer, cv2.COLOR_BGRA2BGR), behind, cover, 1 - cover)
    to_wrist = canvas[: round(-CORNER.imag * scale) + 1, :, 3]
    mask = cv2.warpAffine(to_wrist, matrix, size) > 127
    return picture, Hand(placed(anatomy.points), encode_mask(mask), side)


def draw_scene(seed: int, size: tuple[int, int] = (640, 480)) -> np.ndarray:
    """The BGR clutter that `draw_hand` puts behind the hand of this seed."""
    return paint_clutter(size, np.random.default_rng([seed, 1]))


def write_drawn_set(
    folder: Path, count: int, seed: int = 0, size: tuple[int, int] = (320, 240)
) -> list[Photo]:
    """Write `count` pictures, every fifth without a hand, and their COCO file."""
    labels = folder / "annotations.json"
    if labels.exists():
        raise DataError(f"{labels}: exists already; choose another folder, or delete this one")
    photos = []
    for index, own in enumerate(np.random.default_rng(seed).integers(2**62, size=count).tolist()):
        path = folder / "images" / f"drawn-{seed}-{index:04}.jpg"
        empty = index % _EMPTY_EVERY == _EMPTY_EVERY - 1
        picture, hand = (draw_scene(own, size), None) if empty else draw_hand(own, size)
        write_image(path, picture)
        photos.append(Photo(path, size, hand, "drawn", scene="empty" if empty else "open_hand"))
    write_coco(labels, photos)
    return photos
