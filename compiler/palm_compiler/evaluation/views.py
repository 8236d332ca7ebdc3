"""Turned and mirrored copies of a labelled picture."""

import math
import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as rle

from palm_compiler.data.masks import encode_mask
from palm_compiler.data.metrics import axis_from_valleys
from palm_compiler.data.photo import Hand, Photo
from palm_compiler.data.pictures import LARGE_PIXELS
from palm_compiler.geometry import apply, resized, similarity
from palm_runtime.images.decoding import EncodedPicture
from palm_runtime.images.sources import read_source

VIEWS = 8
_UPRIGHT = 15  # degrees; the valleys tell a hand's rotation no better than this

# A BGR picture with its labels, and a function that alters both.
Scene = tuple[np.ndarray, Hand | None]
Change = Callable[[np.ndarray, Hand | None], Scene]

_OTHER_SIDE: dict[str | None, Any] = {"left": "right", "right": "left", None: None}


def load_scene(photo: Photo) -> Scene:
    """The photo's pixels and label, divided in size by `reduction(photo)`."""
    factor = reduction(photo)
    if factor == 1:
        return photo.pixels(), photo.hand
    width, height = (max(side // factor, 1) for side in photo.size)
    picture = EncodedPicture(*read_source(photo.path))
    if picture.is_jpeg:  # which decodes straight to a fraction of its size
        image = picture.decode(level=factor.bit_length() - 1)
    else:
        image = resized(picture.decode(), 1 / factor)[0]
    image = np.ascontiguousarray(image[:height, :width])
    if image.ndim == 2:
        image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
    if (hand := photo.hand) is None:
        return image, None
    outline = None
    if hand.outline:
        # The decoded mask is in column order, so OpenCV takes its transpose without a copy.
        mask = resized(rle.decode(hand.outline).T, 1 / factor)[0].T
        outline = encode_mask(mask[:height, :width])
    centre = 0.5 + 0.5j
    return image, replace(hand, points=(hand.points + centre) / factor - centre, outline=outline)


def reduction(photo: Photo) -> int:
    """The least power of two that divides the photo's sides down to LARGE_PIXELS in all."""
    return 2 ** max(math.ceil(math.log(photo.size[0] * photo.size[1] / LARGE_PIXELS, 4)), 0)


def warp(image: np.ndarray, hand: Hand | None, matrix: np.ndarray, size: tuple[int, int]) -> Scene:
    """Move a picture and its labels by a 3x3 matrix onto a canvas of the picture's mean colour."""
    affine = not matrix[2, :2].any()
    move, rows = (cv2.warpAffine, matrix[:2]) if affine else (cv2.warpPerspective, matrix)
    canvas = move(image, rows, size, borderValue=cv2.mean(image))
    if hand is None:
        return canvas, None
    outline = None
    if (mask := hand.mask()) is not None:
        outline = rle.encode(np.asfortranarray(move(mask, rows, size) > 127, np.uint8))
    side = _OTHER_SIDE[hand.side] if np.linalg.det(matrix) < 0 else hand.side
    return canvas, replace(hand, points=apply(matrix, hand.points), outline=outline, side=side)


def warp_whole(image: np.ndarray, hand: Hand | None, matrix: np.ndarray) -> Scene:
    """`warp` onto the smallest canvas that holds the whole picture."""
    right, bottom = image.shape[1] - 1, image.shape[0] - 1
    corners = apply(matrix, np.array([0, right, complex(right, bottom), 1j * bottom])).round(6)
    first = complex(corners.real.min(), corners.imag.min())
    width, height = (int(np.ceil(np.ptp(along))) + 1 for along in (corners.real, corners.imag))
    return warp(image, hand, similarity(1, -first) @ matrix, (width, height))


def turn_matrix(degrees: float, mirrored: bool = False) -> np.ndarray:
    """3x3: mirror left to right, then turn clockwise about the origin."""
    return similarity(np.exp(1j * np.radians(degrees))) @ np.diag([-1 if mirrored else 1, 1, 1])


def view(photo: Photo, image: np.ndarray, hand: Hand | None, index: int) -> Scene:
    """View 0 is the picture itself. Views 1 to 7 turn the hand into each seventh of the circle.

    Odd views are mirrored. The file's name is the seed, so a photo has the same views in any
    set. Masks are scored on view 0, and the other views carry none.
    """
    if index == 0:
        return image, hand
    seed = zlib.crc32(photo.path.name.encode(errors="replace"))
    sector = 3 * index % (VIEWS - 1)  # in strides, so that a few views already span the circle
    degrees = (sector + np.random.default_rng([seed, index]).random()) * 360 / (VIEWS - 1)
    mirrored = index % 2 == 1
    if mirrored and hand and hand.has_valleys:
        # Mirroring reverses the hand's own rotation; undo that, or the views would bunch up.
        rotation = np.angle(1j * axis_from_valleys(hand), deg=True)
        degrees += 2 * rotation if abs(rotation) > _UPRIGHT else 0
    bare = hand and replace(hand, outline=None)
    return warp_whole(image, bare, turn_matrix(degrees, mirrored))
