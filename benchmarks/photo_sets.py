"""The photos that the benchmarks run on, and the ways to choose among them."""

from pathlib import Path

import cv2
import numpy as np

from palm_compiler.data.load import load_photos
from palm_compiler.data.photo import Hand, Photo
from palm_compiler.data.split import split
from palm_compiler.evaluation.clips import noisy
from palm_compiler.evaluation.views import Change
from palm_runtime.files import write_atomically

PAPER_PHOTOS = 356  # the training set of Wang and others
STILL_SIDE = 640  # the long side of a timed photo
# The photos carry no label of skin tone; this source shows dark skin throughout.
DARK_SKIN = "human-palm-images"

# A row of a table: its name, its photos, and what is done to each.
Trial = tuple[str, list[Photo], Change | None]


def photos(data: Path, name: str) -> list[Photo]:
    return load_photos([data / name])


def training(data: Path) -> list[Photo]:
    """`train`, less its validation photos."""
    return split(photos(data, "train"))[0]


def spread_palms(listed: list[Photo]) -> list[Photo]:
    return [p for p in listed if p.hand and p.hand.has_valleys and p.hand.facing == "palm"]


def masked(listed: list[Photo]) -> list[Photo]:
    return [photo for photo in listed if photo.hand and photo.hand.outline]


def by_skin(data: Path) -> dict[str, list[Photo]]:
    """The spread palms of `test-crops`, in two groups."""
    palms = spread_palms(photos(data, "test-crops"))
    return {
        "dark skin": [photo for photo in palms if photo.source == DARK_SKIN],
        "other sources": [photo for photo in palms if photo.source != DARK_SKIN],
    }


def evenly(listed: list[Photo], count: int) -> list[Photo]:
    return listed[:: len(listed) // count][:count]


def shuffled(listed: list[Photo]) -> list[Photo]:
    """In the same order every time."""
    return [listed[index] for index in np.random.default_rng(0).permutation(len(listed))]


def hand_of(photo: Photo) -> Hand:
    assert photo.hand, f"{photo.path} has no labelled hand"
    return photo.hand


def resized(photo: Photo, long_side: int = STILL_SIDE) -> np.ndarray:
    scale = long_side / max(photo.size)
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return cv2.resize(photo.pixels(), None, fx=scale, fy=scale, interpolation=method)


def write_twelve_megapixels(photo: Photo, path: Path) -> tuple[int, int]:
    """Save the photo enlarged and with sensor noise, as a phone's JPEG. Returns its size."""
    large = resized(photo, round(max(photo.size) * np.sqrt(12e6 / np.prod(photo.size))))
    large = noisy(large, 3, np.random.default_rng(0))
    write_atomically(path, cv2.imencode(".jpg", large, (cv2.IMWRITE_JPEG_QUALITY, 92))[1].tobytes())
    return large.shape[1], large.shape[0]
