"""Checks a data set before fitting, and reports all that is wrong with it at once."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np

from palm_compiler import Say
from palm_compiler.data.anatomy import MEAN_VALLEYS
from palm_compiler.data.errors import DataError, listed
from palm_compiler.data.fingerprint import content_digest, label_digest
from palm_compiler.data.labelfile import Labels
from palm_compiler.data.load import read_labels
from palm_compiler.data.masks import covers
from palm_compiler.data.photo import POINTS, VALLEYS, Hand, Photo
from palm_compiler.data.pictures import each_photo, upright_size
from palm_compiler.data.split import split
from palm_runtime.errors import PalmError
from palm_runtime.files import protect_inputs

FEWEST_HANDS = 10
# Any large set has a few wrong labels. Up to this share they are left out; more stop the build.
TOLERATED = 0.01
_ORDERS = np.array(list(permutations(range(4))))
_BETTER_ORDER = 1.3  # how many times closer to the mean valleys another order must come
_MISSHAPEN = 0.4  # Procrustes distance from the mean valleys; 99% of real labels are under 0.23
_FEWEST_PIXELS = 4  # from A to D


def checked_photos(
    paths: Sequence[Path], say: Say = print, outputs: Sequence[Path | None] = ()
) -> list[Photo]:
    """The photos to score on, less any with a doubtful label. One DataError lists every fault.

    `outputs` are files that the caller will write. None may be a file that the labels name.
    """
    labels = read_labels(paths)
    pictures = [photo.path for photo in labels.photos] + labels.unfinished
    protect_inputs(outputs, pictures + labels.mask_files)
    doubtful = _check(labels)
    _report(labels, say)
    return [photo for photo in labels.photos if photo.path not in doubtful]


def checked_split(
    paths: Sequence[Path], seed: int = 0, say: Say = print
) -> tuple[list[Photo], list[Photo]]:
    """(train, validation) of the checked photos, with no picture on both sides."""
    labels = read_labels(paths)
    doubtful = _check(labels)
    hands = sum(bool(photo.hand and photo.hand.has_valleys) for photo in labels.photos)
    if hands < FEWEST_HANDS and (labels.photos or not labels.faults):
        labels.faults.append(
            f"{', '.join(map(str, paths))}: too few photos, {hands} with all four valleys; "
            f"label at least {FEWEST_HANDS}, and better 50 to adapt or 300 to start afresh"
        )
    sides = split(labels.photos, seed)
    if hands >= FEWEST_HANDS and not any(photo.hand for photo in sides[1]):
        say("The hands are one person's, so validation says little about other people's.")
        sides = split([replace(photo, group=None) for photo in labels.photos], seed)
    doubtful |= {photo.path for photo in labels.photos if photo.hand and _is_unfinished(photo.hand)}
    train, validation = ([photo for photo in side if photo.path not in doubtful] for side in sides)
    trained = {content_digest(photo): photo for photo in train}
    unseen = []
    for photo in validation:
        if twin := trained.get(content_digest(photo)):
            labels.notes.append(
                f"{photo.path}: duplicates {twin.path}, which is in training; remove one"
            )
        else:
            unseen.append(photo)
    _report(labels, say)
    empty = sum(photo.hand is None for photo in train + unseen)
    hand_free = f"; {empty} of them have no points, and count as showing no open hand"
    counts = f"{len(train)} photos to train on and {len(unseen)} to validate on"
    say(f"{counts}{hand_free if empty else ''}.")
    return train, unseen


def _report(labels: Labels, say: Say) -> None:
    if labels.notes:
        say(f"Left out:\n{listed(labels.notes)}")
    if labels.faults:
        raise DataError(*labels.faults)


def _check(labels: Labels) -> set[Path]:
    """Add to the faults and notes, drop repeated photos, and return the paths not to use."""
    _drop_repeats(labels)
    broken, doubts = {}, {}
    for photo, size in each_photo(lambda photo: upright_size(photo.path), labels.photos):
        if isinstance(size, PalmError):
            broken[photo.path] = str(size)
        elif size != photo.size:
            broken[photo.path] = f"{photo.path}: {_size_fault(photo.size, size)}"
        elif photo.hand and (doubt := _doubt(photo.hand, size)):
            doubts[photo.path] = f"{photo.path}: {doubt}"
        elif photo.hand and _is_unfinished(photo.hand):
            missing = ", ".join(photo.hand.missing_valleys)
            labels.notes.append(f"{photo.path}: lacks {missing}; mark all four valleys")
    labels.faults += broken.values()
    hands = sum(photo.hand is not None for photo in labels.photos)
    stop = labels.faults or len(doubts) > TOLERATED * hands
    (labels.faults if stop else labels.notes).extend(doubts.values())
    return broken.keys() | doubts.keys()


def _is_unfinished(hand: Hand) -> bool:
    """Whether a hand has too few points to train on or to measure an error on."""
    return not hand.has_valleys and not hand.has_joints


def _drop_repeats(labels: Labels) -> None:
    """Keep one label of each photo, and add a fault where two differ."""
    first: dict[Path, Photo] = {}
    for photo in labels.photos:
        earlier = first.setdefault(photo.path.resolve(), photo)
        if earlier is not photo and label_digest(earlier) != label_digest(photo):
            labels.faults.append(
                f"{photo.path}: labelled twice, differently; remove one label, or give --data "
                "the one label file to use"
            )
    labels.photos = list(first.values())


def _size_fault(declared: tuple[int, int], size: tuple[int, int]) -> str:
    sizes = f"is {size[0]}x{size[1]}, but its labels say {declared[0]}x{declared[1]}"
    if declared == size[::-1]:
        return f"{sizes}; they ignore its EXIF rotation, or it was turned: label it as it is shown"
    return f"{sizes}; use the picture that was labelled, or scale the labels"


def _doubt(hand: Hand, size: tuple[int, int]) -> str | None:
    """What is wrong with a hand's label in a picture of `size` (width, height), or None."""
    width, height = size
    for index, point in enumerate(hand.points.tolist()):
        # Fingertips and the wrist may leave the picture. Some programs put its far edge at `width`.
        slack = 1 if index < len(VALLEYS) else max(size)
        x, y = point.real, point.imag
        if x < -slack or y < -slack or x > width + slack or y > height + slack:
            return (
                f"{POINTS[index]} ({x:g}, {y:g}) is outside the {width}x{height} picture; "
                "move it, or remove it if it does not show"
            )
    if not hand.has_valleys:
        return None
    valleys = hand.points[:4]
    if np.abs(valleys - valleys[0]).max() < _FEWEST_PIXELS:
        return "the valleys lie on one spot; give them in pixels, not as shares of the picture"
    distances = _shape_distances(valleys[_ORDERS])
    if distances[0] > _BETTER_ORDER * distances.min() and distances.min() < _MISSHAPEN:
        order = ", ".join("ABCD"[index] for index in _ORDERS[distances.argmin()])
        return f"valleys in the wrong order: from the thumb they read {order}; rename them"
    if distances[0] > _MISSHAPEN:
        return "the valleys do not lie as on a hand; check their places and their order"
    if hand.outline and not covers(hand.outline, valleys.mean()):
        return "the mask misses the palm; check that it is this photo's, and the hand is not black"
    return None


def _shape_distances(valleys: np.ndarray) -> np.ndarray:
    """Procrustes distances [n], 0 to 1, of valleys [n, 4] from the mean of either hand."""
    shapes = np.vstack([MEAN_VALLEYS, valleys])
    shapes -= shapes.mean(axis=1, keepdims=True)
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
    likeness = np.maximum(np.abs(shapes[1:] @ shapes[0]), np.abs(shapes[1:] @ shapes[0].conj()))
    return np.sqrt(np.maximum(1 - likeness**2, 0))
