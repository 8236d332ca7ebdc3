"""The tiny recipe beside the built-in bundle: size, speed and accuracy on test-phone.

Give --bundle a build of the tiny recipe. Without it, one is trained first, which takes minutes.
"""

from functools import partial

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
    args = parser(__doc__).parse_args()
    tiny = args.bundle or CACHE / "tiny.palm"
    if not args.bundle:
        build(load_recipe("tiny"), [args.data / "train"], tiny, load_target())
    cv2.setNumThreads(1)
    paths, test = {"default": None, "tiny": tiny}, photos(args.data, "test-phone")
    finders = {name: PalmFinder(path) for name, path in paths.items()}
    images = [resized(photo) for photo in test]
    times = {name: np.empty((ROUNDS, len(images))) for name in finders}
    for turn, index in np.ndindex(ROUNDS, len(images)):
        # Whichever goes second finds the picture in the cache, so they take turns.
        for name in sorted(finders, reverse=bool((turn + index) % 2)):
            times[name][turn, index] = seconds(partial(finders[name].find, images[index]))
    means = {name: np.median(each, axis=0).mean() for name, each in times.items()}
    rows = [["Recipe", "Bytes", "find, mean ms", "Speed-up", "Located", "Mean error"]]
    for name, finder in finders.items():
        summary = summarise(score(finder, test))
        speed = [f"{means[name] * 1000:.2f}", f"{means['default'] / means[name]:.2f}x"]
        accuracy = [percent(summary.located), decimal(summary.mean_error)]
        rows.append([name, f"{read_bundle(paths[name]).size:,}", *speed, *accuracy])
    print(text_table(rows))
    save_json(args.json, rows)


if __name__ == "__main__":
    main()
