"""What the label formats share: the names of points and fields, and their checks."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from palm_compiler.data.errors import DataError
from palm_compiler.data.masks import Outline
from palm_compiler.data.metrics import side_of
from palm_compiler.data.photo import POINTS, VALLEYS, Hand, Photo
from palm_runtime.images.layouts import MAX_SIDE
from palm_runtime.images.reading import MAX_PIXELS
from palm_runtime.schema import suggest

CHOICES = {
    "side": ("left", "right"),
    "facing": ("palm", "back"),
    "fingers": ("spread", "together", "unsure"),
    "scene": ("open_hand", "other_gesture", "empty"),
}
# Tick boxes, by their plain names, and the choice that each stands for.
_TICKS = {"backofhand": ("facing", "back"), "fingerstogether": ("fingers", "together")}
_HAND_LABEL = re.compile(r"(hand|palm)s?(mask|outline|polygon|contour)?|masks?")


def plain(name: str) -> str:
    """A name without case, spaces or punctuation: "Valley A" is "valleya"."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


POINT_INDEX = {plain(name): index for index, name in enumerate(POINTS)} | {
    name[-1]: index for index, name in enumerate(VALLEYS)
}


def is_hand_label(name: str) -> bool:
    """Whether a shape of this name outlines a hand: "hand", "Palm", "hand_mask" and so on."""
    return bool(_HAND_LABEL.fullmatch(plain(name)))


def checked_size(width: Any, height: Any) -> tuple[int, int]:
    """(width, height) in pixels from a label file's numbers, which may be written as text."""
    size = int(float(width)), int(float(height))
    if min(size) < 1 or max(size) > MAX_SIDE or size[0] * size[1] > MAX_PIXELS:
        raise DataError(f"{size[0]}x{size[1]} is not a picture's size; export the labels again")
    return size


def make_photo(
    path: Path,
    size: tuple[int, int],
    points: Mapping[int, complex],
    outline: Outline | None,
    extras: Mapping[str, Any],
) -> Photo:
    """A Photo from the parts that any label format gives.

    `points` holds x + iy by index in POINTS; none means no open hand. `extras` holds the optional
    fields, such as "person" and those of CHOICES. Other keys are ignored.
    """
    given = {plain(key): str(value).strip() for key, value in extras.items() if value is not None}
    chosen: dict[str, Any] = {key: _choice(key, given[key]) for key in CHOICES if given.get(key)}
    for tick, (key, value) in _TICKS.items():
        if given.get(tick, "").lower() in ("true", "1", "yes"):
            chosen[key] = value
    scene = chosen.pop("scene", "open_hand" if points else "empty")
    hand = None
    if points:
        shape = np.full(len(POINTS), complex(np.nan, np.nan))
        shape[list(points)] = list(points.values())
        if not (np.abs(shape[list(points)]) < 10 * MAX_SIDE).all():
            raise DataError("a point is not a number of pixels; correct it")
        hand = Hand(shape, outline, **chosen)
        hand = replace(hand, side=side_of(hand))
    elif outline:
        raise DataError("has a mask but no points; add the four valleys, or remove the mask")
    person = given.get("person") or given.get("group", "")
    # Names that look alike must be alike, or one person would be on both sides of the split.
    person = " ".join(unicodedata.normalize("NFKC", person).split())
    return Photo(path, size, hand, given.get("source", ""), person or None, scene)


def _choice(key: str, text: str) -> str:
    """The one of CHOICES[key] that `text` spells, in any case or punctuation."""
    for choice in CHOICES[key]:
        if plain(choice) == plain(text):
            return choice
    raise DataError(f"{key} {text!r:.40} is unknown; {suggest(text.lower(), CHOICES[key])}")
