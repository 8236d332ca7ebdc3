"""Locating in other framings: close-ups, a vein scanner's view, and two hands side by side.

Each picture is made from the spread palms of a test set.
"""

from functools import partial

import cv2
import numpy as np

from harness import parser, save_json
from palm_compiler.data.metrics import LOCATED, as_complex, valley_error
from palm_compiler.data.photo import Photo
from palm_compiler.evaluation.close_ups import close_up, scanned
from palm_compiler.evaluation.scoring import score, summarise
from palm_compiler.evaluation.table import decimal, percent, text_table
from palm_compiler.geometry import apply, resized
from palm_runtime import PalmFinder
from photo_sets import hand_of, photos, shuffled, spread_palms

SEEDS, HEIGHT = 4, 480


def both_located(finder: PalmFinder, pair: tuple[Photo, Photo]) -> bool:
    """Whether `find_all` locates the two hands, and nothing else, with the photos side by side."""
    pictures, labels, left = [], [], 0
    for photo in pair:
        picture, matrix = resized(photo.pixels(), HEIGHT / photo.size[1])
        pictures.append(picture)
        labels.append(apply(matrix, hand_of(photo).points) + left)
        left += picture.shape[1]
    palms = finder.find_all(np.hstack(pictures))
    found = [as_complex(palm.valleys) for palm in palms if palm.valleys is not None]
    return len(found) == 2 and all(
        min(valley_error(valleys, label) for valleys in found) < LOCATED for label in labels
    )


def main() -> None:
    args = parser(__doc__).parse_args()
    cv2.setNumThreads(1)
    finder, rows = PalmFinder(args.bundle), [["", "Pictures", "Located", "Mean error"]]
    for name in "test-phone", "test-crops":
        palms = spread_palms(photos(args.data, name))
        for title, change in {"close-up": close_up, "vein scanner": scanned}.items():
            changes = (partial(change, seed=seed) for seed in range(SEEDS))
            seen = summarise([r for each in changes for r in score(finder, palms, 1, change=each)])
            figures = [str(seen.hands), percent(seen.located), decimal(seen.mean_error)]
            rows.append([f"{name}, {title}", *figures])
        mixed = shuffled(palms)
        both = [both_located(finder, pair) for pair in zip(palms, mixed, strict=True)]
        rows.append(
            [f"{name}, both of two hands", str(len(both)), percent(sum(both) / len(both)), "-"]
        )
    print(text_table(rows))
    save_json(args.json, rows)


if __name__ == "__main__":
    main()
