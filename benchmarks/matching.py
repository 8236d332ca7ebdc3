"""What the ROI and `quality` are worth to a matcher, a plain competitive code.

Only two people have several photos of one palm, one in the test sets and one in `train`. So the
error rates compare the geometries, and say little of a real system's.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import get_args

import numpy as np
from sklearn.metrics import roc_curve

import spoilers
from harness import parser, save_json
from palm_compiler.data.metrics import as_complex
from palm_compiler.data.photo import Hand, Photo
from palm_compiler.evaluation import degrade
from palm_compiler.evaluation.clips import noisy
from palm_compiler.evaluation.table import Rows, text_table
from palm_compiler.evaluation.views import VIEWS, Scene, load_scene, turn_matrix, warp_whole
from palm_compiler.geometry import resized
from palm_compiler.training.palms import matcher
from palm_runtime import PalmFinder
from palm_runtime.palm.roi import Geometry
from photo_sets import DARK_SKIN, hand_of, photos
from refusals import hands_and_scenery, large_palms

FALSE_ACCEPTS = 0.001
PEOPLE = "person_1", "subhih"  # the groups that are known to be one person each
COPIES = 12  # mildly spoilt ones of each palm


def corner_scatter(finder: PalmFinder, palms: list[Photo]) -> float:
    """The mean distance of the ROI's corners from their median over turned copies, in ROI sides."""
    scatters = []
    for photo in palms:
        image, hand = load_scene(photo)
        assert hand
        seen = []
        for turn in range(VIEWS):
            picture, moved = warp_whole(image, replace(hand, outline=None), turn_matrix(47 * turn))
            if moved and (corners := finder.find(picture).roi_corners) is not None:
                b, d = moved.points[[1, 3]]
                seen.append((as_complex(corners) - b) / (d - b))
        if seen:
            middle = np.median(np.real(seen), axis=0) + 1j * np.median(np.imag(seen), axis=0)
            scatters.append(np.abs(seen - middle).mean() / abs(middle[1] - middle[0]))
    return float(np.mean(scatters))


def equal_error_rate(finder: PalmFinder, palms: list[Photo]) -> str:
    """Over the pairs of found palms of one side that hold one of PEOPLE."""
    found = [(p, roi) for p in palms if (roi := finder.find(p.path).roi) is not None]
    codes = np.array([matcher.encode(roi) for _, roi in found])
    known = np.array([photo.group in PEOPLE for photo, _ in found])
    sides = np.array([hand_of(photo).side for photo, _ in found])
    pairs = np.triu((sides[:, None] == sides) & (known[:, None] | known), 1)
    distances = np.array([matcher.distance(code, codes) for code in codes])[pairs]
    same = (known[:, None] & known)[pairs]
    accepts, hits, _ = roc_curve(same, -distances)
    return f"{np.maximum(accepts, 1 - hits).min():.1%} ({same.sum()} genuine pairs)"


def mildly_spoilt(image: np.ndarray, hand: Hand | None, rng: np.random.Generator) -> Scene:
    """One or two faults, each short of what the judges must refuse."""

    def reduced(image: np.ndarray, hand: Hand | None) -> Scene:
        factor = min(rng.uniform(64, 100) / spoilers.labelled_roi(hand)[1], 1)
        assert hand
        return resized(image, factor)[0], replace(hand, points=hand.points * factor, outline=None)

    faults = [
        partial(spoilers.defocused, share=rng.uniform(0.01, 0.035)),
        partial(spoilers.shaken, share=rng.uniform(0.03, 0.12)),
        partial(spoilers.leant, degrees=rng.uniform(10, 35)),
        partial(degrade.exposed, gain=np.exp(rng.uniform(-1.1, 0.35))),
        reduced,
        lambda image, hand: (noisy(image, rng.uniform(2, 10), rng), hand),
        partial(spoilers.compressed, low=15, high=60),
    ]
    for index in np.sort(rng.permutation(len(faults))[: rng.integers(1, 3)]):
        image, hand = faults[index](image, hand)
    return noisy(image, 1.5, rng), hand


def attempts(finder: PalmFinder, photo: Photo, rng: np.random.Generator) -> Iterator[tuple]:
    """For each spoilt copy that is found: its distance from the photo, quality and usability."""
    scene = load_scene(photo)
    if (enrolled := finder.find(scene[0]).roi) is None:
        return
    code = matcher.encode(enrolled)
    for _ in range(COPIES):
        palm = finder.find(mildly_spoilt(*scene, rng)[0])
        if palm.roi is not None:
            yield matcher.distance(code, matcher.encode(palm.roi)), palm.quality, palm.usable


def rejections(finder: PalmFinder, palms: list[Photo]) -> Rows:
    """At the distance that passes FALSE_ACCEPTS of the pairs of palms from different sources."""
    found = [(p.source, roi) for p in palms if (roi := finder.find(p.path).roi) is not None]
    sources = np.array([source for source, _ in found])
    codes = np.array([matcher.encode(roi) for _, roi in found])
    strangers = np.array([matcher.distance(c, codes) for c in codes])[sources[:, None] != sources]
    limit, rng = np.quantile(strangers, FALSE_ACCEPTS), np.random.default_rng(0)
    tried = np.array([each for photo in palms for each in attempts(finder, photo, rng)])
    rows = [["False rejections of mildly spoilt copies", "all", "without the worst tenth"]]
    for name, (distances, qualities, _) in ("found", tried.T), ("usable", tried[tried[:, 2] > 0].T):
        best = qualities >= np.quantile(qualities, 0.1)
        rates = [f"{(each > limit).mean():.1%}" for each in (distances, distances[best])]
        rows.append([f"{len(distances)} {name}", *rates])
    return rows


def main() -> None:
    args = parser(__doc__).parse_args()
    finder = partial(PalmFinder, args.bundle, roi_size=matcher.SIZE)
    palms = large_palms(hands_and_scenery(args.data, validation=False)[0], 64)
    named, trained = (
        [photo for photo in listed if photo.source == DARK_SKIN or photo.group in PEOPLE]
        for listed in (palms, large_palms(photos(args.data, "train"), 64))
    )
    geometries = [["ROI", "corners' scatter", "equal error rate", "the same on `train`"]]
    for name in get_args(Geometry):
        own = finder(roi_geometry=name)
        rates = [equal_error_rate(own, each) for each in (named, trained)]
        geometries.append([name, f"{corner_scatter(own, palms):.2%}", *rates])
    quality = rejections(finder(), palms)
    print(text_table(geometries), text_table(quality), sep="\n\n")
    save_json(args.json, {"geometries": geometries, "quality": quality})


if __name__ == "__main__":
    main()
