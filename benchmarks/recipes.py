"""The other recipes beside the built-in bundle: size, speed and accuracy.

A recipe is trained first, which takes minutes, unless --built holds NAME.palm already.
"""

from functools import partial
from pathlib import Path

import cv2
import numpy as np

from harness import CACHE, parser, save_json, seconds
from palm_compiler.bundling.build import build
from palm_compiler.evaluation.scoring import score, summarise
from palm_compiler.evaluation.table import decimal, percent, text_table
from palm_compiler.graphs.target import load_target
from palm_compiler.training.recipe import load_recipe
from palm_runtime import PalmFinder
from palm_runtime.bundle.reader import read_bundle
from photo_sets import photos, resized

ROUNDS = 7


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--recipes", nargs="+", default=["linear", "tiny"], metavar="NAME")
    options.add_argument("--built", type=Path, default=CACHE, metavar="DIR")
    args = options.parse_args()
    paths = {"default": args.bundle} | {name: args.built / f"{name}.palm" for name in args.recipes}
    for name in args.recipes:
        if not paths[name].exists():
            build(load_recipe(name), [args.data / "train"], paths[name], load_target())
    cv2.setNumThreads(1)
    finders = {name: PalmFinder(path) for name, path in paths.items()}
    phone, rooms, empty = (
        photos(args.data, f"test-{name}") for name in ("phone", "rooms", "empty")
    )
    means = mean_seconds(finders, [resized(photo) for photo in phone])
    titles = ["Recipe", "Bytes", "Speed-up", "Located, phone", "Mean error", "Located, rooms"]
    rows = [[*titles, "False hands"]]
    for name, finder in finders.items():
        near, far, none = (summarise(score(finder, listed)) for listed in (phone, rooms, empty))
        cost = [f"{read_bundle(paths[name]).size:,}", f"{means['default'] / means[name]:.2f}x"]
        accuracy = [percent(near.located), decimal(near.mean_error), percent(far.located)]
        rows.append([name, *cost, *accuracy, percent(none.false_hands)])
    print(text_table(rows))
    save_json(args.json, rows)


def mean_seconds(finders: dict[str, PalmFinder], images: list[np.ndarray]) -> dict[str, float]:
    """Each finder's mean time for `find`; a picture's time is its median over the rounds."""
    times = {name: np.empty((ROUNDS, len(images))) for name in finders}
    for turn, index in np.ndindex(ROUNDS, len(images)):
        # The later ones find the picture in the cache, so they take turns to go first.
        for name in np.roll(list(finders), turn + index).tolist():
            times[name][turn, index] = seconds(partial(finders[name].find, images[index]))
    return {name: np.median(each, axis=0).mean() for name, each in times.items()}


if __name__ == "__main__":
    main()
