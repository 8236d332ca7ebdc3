"""The mask: accuracy and IoU by set and by skin tone, and its time as pictures grow.

A miss counts as an empty mask. Each photo is scored as it is, unless --views asks for more.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from harness import parser, save_json, seconds
from palm_compiler.evaluation import degrade
from palm_compiler.evaluation.scoring import score, summarise
from palm_compiler.evaluation.table import decimal, percent, text_table
from palm_compiler.evaluation.views import VIEWS
from palm_runtime import PalmFinder
from photo_sets import Trial, by_skin, evenly, photos

LONG_SIDES = (640, 1280, 2000, 4000)
TIMED_PHOTOS, REPEATS = 8, 5


def sets(data: Path) -> Iterator[Trial]:
    for name in "test-phone", "test-people", "test-rooms":
        yield name, photos(data, name), None
    yield "test-phone, grey", photos(data, "test-phone"), degrade.grey
    for group, listed in by_skin(data).items():
        yield f"test-crops, {group}", listed, None


def accuracy(finder: PalmFinder, data: Path, views: int) -> dict[str, dict]:
    figures, rows = {}, [["", "Views", "Missed", "Accuracy", "IoU", "IoU of hands found"]]
    for name, listed, change in sets(data):
        records = score(finder, listed, views, masks=True, change=change)
        whole, found = summarise(records), summarise([r for r in records if r.found])
        figures[name] = {
            "views": whole.masks,
            "missed": whole.masks - found.masks,
            "accuracy": whole.mask_accuracy,
            "iou": whole.mask_iou,
            "iou_found": found.mask_iou,
        }
        counts = str(whole.masks), str(whole.masks - found.masks)
        ious = decimal(whole.mask_iou, 3), decimal(found.mask_iou, 3)
        rows.append([name, *counts, percent(whole.mask_accuracy), *ious])
    print(text_table(rows), end="\n\n", flush=True)
    return figures


def growth(finder: PalmFinder, data: Path) -> dict[str, list[float]]:
    """Median ms on test-phone photos scaled to each size, padded to 4:3."""
    calls: dict[str, Callable[[np.ndarray], object]] = {
        "find": finder.find,
        "find, mask=True": partial(finder.find, mask=True),
        "segment": finder.segment,
    }
    images = [photo.pixels() for photo in evenly(photos(data, "test-phone"), TIMED_PHOTOS)]
    figures, rows = {}, [["Picture", "Megapixels", *(f"{name} (ms)" for name in calls)]]
    for side in LONG_SIDES:
        times = []
        for image in (fitted(image, side) for image in images):
            if finder.find(image, mask=True).found:
                each = [partial(call, image) for call in calls.values()]
                times += [list(map(seconds, each)) for _ in range(REPEATS)]
        name = f"{side}x{side * 3 // 4}"
        figures[name] = (1000 * np.median(times, axis=0)).tolist()
        rows.append([name, f"{side**2 * 0.75e-6:.1f}", *(f"{ms:.2f}" for ms in figures[name])])
    print(text_table(rows))
    return figures


def fitted(image: np.ndarray, side: int) -> np.ndarray:
    if image.shape[0] > image.shape[1]:
        image = cv2.rotate(image, cv2.ROTATE_90_CLOCKWISE)
    height = side * 3 // 4
    scale = min(side / image.shape[1], height / image.shape[0])
    image = cv2.resize(image, None, fx=scale, fy=scale)
    below, beside = height - image.shape[0], side - image.shape[1]
    return cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_REPLICATE)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--views", type=int, choices=range(1, VIEWS + 1), default=1)
    options.add_argument("--only", choices=("accuracy", "growth"))
    args = options.parse_args()
    cv2.setNumThreads(1)
    finder, figures = PalmFinder(args.bundle), dict[str, dict]()
    if args.only != "growth":
        figures["accuracy"] = accuracy(finder, args.data, args.views)
    if args.only != "accuracy":
        figures["growth"] = growth(finder, args.data)
    save_json(args.json, figures)


if __name__ == "__main__":
    main()
