"""How often a palm is usable once it is covered, blurred or tilted, and how often when it is bare.

The palms are the spread ones whose ROI is large enough. `too_far` is ignored, so that no copy is
refused for its size. With --validation they are `train`'s held-out ones, for choosing settings.
"""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np

import spoilers
from harness import parser, save_json
from palm_compiler.data.photo import POINTS, Hand, Photo
from palm_compiler.data.split import split
from palm_compiler.evaluation import close_ups, degrade
from palm_compiler.evaluation.scoring import Record, score
from palm_compiler.evaluation.table import Rows, text_table
from palm_compiler.evaluation.views import Change, Scene, load_scene
from palm_runtime import PalmFinder, Problem
from photo_sets import evenly, masked, photos, spread_palms

HAND_SETS = ("test-phone", "test-rooms", "test-far", "test-crops", "test-people")


def share(each: Iterable[bool]) -> str:
    flags = list(each)
    return f"{np.mean(flags):.1%} ({sum(flags)}/{len(flags)})" if flags else "-"


def hands_and_scenery(data: Path, validation: bool) -> tuple[list[Photo], list[Photo]]:
    """The photos with an open hand, and those without, that training never saw."""
    if validation:
        listed = split(photos(data, "train"))[1]
    else:
        listed = [photo for name in (*HAND_SETS, "test-empty") for photo in photos(data, name)]
    return [p for p in listed if p.hand], [p for p in listed if not p.hand]


def large_palms(listed: list[Photo], min_side: float) -> list[Photo]:
    return [p for p in spread_palms(listed) if spoilers.labelled_roi(p.hand)[1] >= min_side]


def then_compressed(change: Change) -> Change:
    return lambda image, hand: spoilers.compressed(*change(image, hand))


def in_grey(change: Change) -> Change:
    return lambda image, hand: degrade.grey(*change(image, hand))


def unchanged(image: np.ndarray, hand: Hand | None) -> Scene:
    return image, hand


def changes(palms: list[Photo], scenery: list[Photo]) -> dict[str, Change]:
    """Those that should leave a palm usable come first."""
    pictures = [photo.pixels() for photo in evenly(scenery, 40)]
    thing = partial(spoilers.thing, pictures=pictures)
    return {
        "as it is": unchanged,
        "grey": degrade.grey,
        "JPEG quality 40 to 90": spoilers.compressed,
        "before stripes": spoilers.before_stripes,
        "tilted 25 degrees": partial(spoilers.leant, degrees=25),
        "close-up, ROI whole": close_ups.close_up,
        "vein scanner, ROI whole": close_ups.scanned,
        "tilted 55 degrees": partial(spoilers.leant, degrees=55),
        "under a card": spoilers.card,
        "under a piece of a photo": thing,
        "the same in grey": in_grey(thing),
        "under a strap": spoilers.strap,
        "under fingers": partial(spoilers.fingers, others=list(map(load_scene, evenly(palms, 12)))),
        "JPEG filler": spoilers.filler,
        "hard shadow": spoilers.hard_shadow,
        "patterned light": spoilers.dappled,
        "gloved": spoilers.gloved,
        "defocus of 5%, then JPEG": then_compressed(spoilers.defocused),
        "motion of 20%, then JPEG": then_compressed(spoilers.shaken),
        "JPEG quality 5": partial(spoilers.compressed, low=5, high=5),
    }


def has_whole_roi(finder: PalmFinder, record: Record) -> bool:
    """Whether a close-up holds all of the default ROI that its labels give."""
    assert record.hand
    shape = record.hand.points[[POINTS.index(name) for name in finder.spec.cascade.points]]
    corners = finder.describer.placer.corners(shape, "default")
    xy = np.stack((corners.real, corners.imag), axis=1)
    return bool(((xy >= 0) & (xy < close_ups.SIZE)).all())


def row(name: str, records: list[Record]) -> list[str]:
    counts = Counter(problem for r in records for problem in r.problems).most_common(4)
    problems = ", ".join(f"{problem} {count / len(records):.0%}" for problem, count in counts)
    wrong = share(r.usable and not r.located for r in records)
    return [name, share(r.usable for r in records), wrong, problems]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--validation", action="store_true", help="score held-out training photos")
    args = options.parse_args()
    finder = PalmFinder(args.bundle, ignore=[Problem.TOO_FAR])
    hands, scenery = hands_and_scenery(args.data, args.validation)
    palms = masked(large_palms(hands, finder.spec.quality.min_side))
    rows: Rows = [["Palms", "usable", "usable, error over 0.1", "commonest problems"]]
    for name, change in changes(palms, scenery).items():
        records = score(finder, palms, 1, change=change)
        if "ROI whole" in name:
            records = [record for record in records if has_whole_roi(finder, record)]
        rows.append(row(name, records))
    print(text_table(rows))
    save_json(args.json, rows)


if __name__ == "__main__":
    main()
