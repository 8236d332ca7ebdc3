"""Picks a finder's worst cases, and draws each with its label and prediction."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from palm_compiler.data.metrics import hand_axis
from palm_compiler.evaluation.scoring import Finder, Record
from palm_compiler.evaluation.views import load_scene, view
from palm_compiler.geometry import whole_pixels

CASES = 10
SIDE = 360
# BGR. Sky blue and orange stay apart for colour-blind readers.
LABEL, PREDICTION = (255, 200, 60), (0, 140, 255)
_SHIFT = 4  # OpenCV draws at sixteenths of a pixel


@dataclass(frozen=True)
class Case:
    record: Record
    caption: str
    jpeg: bytes


def worst_cases(finder: Finder, records: Sequence[Record]) -> dict[str, list[Case]]:
    """Titled galleries, worst first, with one view of a photo in each. None is empty."""
    found = sorted((r for r in records if r.scored and r.found), key=lambda r: -r.error)
    missed = [r for r in records if r.scored and not r.found]
    false = sorted((r for r in records if r.found and not r.hand), key=lambda r: not r.usable)
    refused = sorted((r for r in records if r.located and not r.usable), key=lambda r: r.view)
    ious = {r: r.mask[1] for r in records if r.mask and r.found}
    masks = _one_each(sorted(ious, key=ious.__getitem__))
    galleries = {
        "Largest errors": [_case(r, f"error {r.error:.3f}") for r in _one_each(found)],
        "Missed hands": [_case(r, "missed") for r in _one_each(missed)],
        "Refused hands": [_case(r, "refused") for r in _one_each(refused)],
        "False hands": [_case(r, "false hand") for r in _one_each(false)],
        "Worst masks": [_case(r, f"IoU {ious[r]:.3f}", masks_by=finder) for r in masks],
    }
    return {title: cases for title, cases in galleries.items() if cases}


def _one_each(records: Iterable[Record]) -> list[Record]:
    """The first record of each photo, for the first CASES photos."""
    first: dict[object, Record] = {}
    for record in records:
        first.setdefault(record.photo.path, record)
    return list(first.values())[:CASES]


def _case(record: Record, caption: str, masks_by: Finder | None = None) -> Case:
    """Draw the labelled and found valleys, or with `masks_by` the two masks' outlines."""
    image, hand = view(record.photo, *load_scene(record.photo), record.view)
    box = _box(record, image.shape) if record.found else np.s_[0:, 0:]
    scale = SIDE / max(image[box].shape[:2])

    def shrunk(picture: np.ndarray) -> np.ndarray:
        height, width = picture[box].shape[:2]
        size = math.ceil(width * scale), math.ceil(height * scale)
        method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        return cv2.resize(picture[box], size, interpolation=method)

    canvas = shrunk(image)
    if masks_by and hand:
        predicted = masks_by.find(image, mask=True).mask
        for mask, colour in (hand.mask(), LABEL), (predicted, PREDICTION):
            if mask is not None:
                edges = cv2.findContours(shrunk(mask) >> 7, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
                cv2.drawContours(canvas, edges[0], -1, colour, 2, cv2.LINE_AA)
    else:
        corner = complex(box[1].start, box[0].start) - (0.5 + 0.5j)
        label = hand.points[:4] if hand else None
        for valleys, colour, radius in (label, LABEL, 9), (record.valleys, PREDICTION, 4):
            if valleys is not None:
                _draw_valleys(canvas, (valleys - corner) * scale - (0.5 + 0.5j), colour, radius)
    if record.found:
        caption += f", {', '.join(record.problems) or 'usable'}"
    return Case(record, caption, cv2.imencode(".jpg", canvas)[1].tobytes())


def _box(record: Record, shape: tuple[int, ...]) -> tuple[slice, slice]:
    """Rows and columns around label and prediction; the whole picture if there is no label."""
    if record.hand is None or record.valleys is None or not record.scored:
        return np.s_[0:, 0:]
    points = np.concatenate((record.hand.points[:4], record.valleys))
    margin = 0.5 * abs(hand_axis(record.hand))
    rows, columns = (
        slice(int(np.clip(at.min() - margin, 0, end - 1)), int(np.clip(at.max() + margin, 1, end)))
        for at, end in ((points.imag, shape[0]), (points.real, shape[1]))
    )
    return rows, columns


def _draw_valleys(canvas: np.ndarray, valleys: np.ndarray, colour: tuple, radius: int) -> None:
    """Draw the valleys joined from A to D, so that a mirrored or turned fit shows."""
    points = whole_pixels(valleys * 2**_SHIFT)
    cv2.polylines(canvas, [points], False, colour, 2, cv2.LINE_AA, _SHIFT)
    for point in points.tolist():
        cv2.circle(canvas, point, radius << _SHIFT, colour, 2, cv2.LINE_AA, _SHIFT)
