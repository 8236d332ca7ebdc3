"""How often each problem is reported, and how often a wrong ROI passes as usable."""

from collections import Counter
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from harness import parser, save_json
from palm_compiler.data.photo import Hand, Photo
from palm_compiler.evaluation import degrade
from palm_compiler.evaluation.scoring import Record, score
from palm_compiler.evaluation.table import Rows, text_table
from palm_compiler.evaluation.views import Change, Scene, warp
from palm_runtime import Frame, PalmFinder, Problem
from palm_runtime.images.reading import write_image
from palm_runtime.palm.draw import draw_palm
from photo_sets import photos, spread_palms
from refusals import HAND_SETS, row, share
from spoilers import labelled_roi

TILE, COLUMNS = 320, 3


def slid(image: np.ndarray, hand: Hand | None, direction: complex) -> Scene:
    """Slide the picture until the middle of the valleys lies a twentieth inside an edge."""
    assert hand
    height, width = image.shape[:2]
    way = complex(width - 1, height - 1) / 2 - hand.points[:4].mean()
    dx = (way.real + 0.45 * width * direction.real) * abs(direction.real)
    dy = (way.imag + 0.45 * height * direction.imag) * abs(direction.imag)
    return warp(image, hand, np.array([[1, 0, dx], [0, 1, dy], [0, 0, 1]]), (width, height))


CHANGES: dict[str, list[Change | None]] = {
    "as it is": [None],
    "grey": [degrade.grey],
    "blurred, 0.5% of hand length": [partial(degrade.blurred, sigma=0.005)],
    "blurred, 1.5%": [partial(degrade.blurred, sigma=0.015)],
    "values x 0.4": [partial(degrade.exposed, gain=0.4)],
    "values x 0.15": [partial(degrade.exposed, gain=0.15)],
    "values x 1.5": [partial(degrade.exposed, gain=1.5)],
    "values x 2.5": [partial(degrade.exposed, gain=2.5)],
    "slid to each edge": [partial(slid, direction=1j**turn) for turn in range(4)],
}


def large_enough(finder: PalmFinder, record: Record) -> bool:
    return labelled_roi(record.hand)[1] >= finder.spec.quality.min_side


def gap_verdicts(records: list[Record]) -> dict[str, str]:
    """`fingers_together` on the found palms, by whether their labels show the valleys B and D."""
    palms = [
        (r.hand, r.problems) for r in records if r.found and r.hand and r.hand.facing == "palm"
    ]
    return {
        f"fingers_together on found palms that show {name}": share(
            Problem.FINGERS_TOGETHER in problems
            for hand, problems in palms
            if np.isfinite(hand.points[[1, 3]]).sum() == gaps
        )
        for name, gaps in (("B and D", 2), ("neither", 0))
    }


def unlabelled_verdicts(finder: PalmFinder, data: Path) -> dict[str, str]:
    """On the video of a back, frame by frame and tracked, and on the infrared palms."""
    video, frames = cv2.VideoCapture(str(data / "clips" / "back-counting.mp4")), []
    while (frame := video.read()[1]) is not None:
        frames.append(frame)
    infrared = [finder.find(path) for path in sorted((data / "infrared").glob("*.jpg"))]
    found = [palm for palm in infrared if palm.found]
    counts = Counter(problem for palm in found for problem in palm.problems)
    return {
        "the back's video: usable frames": share(finder.find(each).usable for each in frames),
        "the back's video: usable, tracked": share(
            palm.usable for palm in map(finder.tracker().update, frames)
        ),
        "infrared: found": share(palm.found for palm in infrared),
        "infrared: usable, of those found": share(palm.usable for palm in found),
        "infrared: problems": ", ".join(f"{name} {count}" for name, count in counts.most_common()),
    }


def verdicts(
    finder: PalmFinder, crops: list[Record], phone: list[Record], empty: list[Record]
) -> dict[str, str]:
    def flagged(problem: Problem, facing: str, fingers: str | None = None) -> str:
        hands = ((r.hand, r.problems) for r in crops if r.found and r.hand)
        return share(
            problem in problems
            for hand, problems in hands
            if hand.facing == facing and fingers in (None, hand.fingers)
        )

    back = Problem.BACK_OF_HAND
    return {
        "test-crops: found spread backs with back_of_hand": flagged(back, "back", "spread"),
        "test-crops: found closed backs with back_of_hand": flagged(back, "back", "together"),
        "test-crops: found palms with back_of_hand": flagged(back, "palm"),
        "test-crops: backs usable, size aside": share(
            r.found and set(r.problems) <= {Problem.TOO_FAR, Problem.TOO_CLOSE}
            for r in crops
            if r.hand and r.hand.facing == "back"
        ),
        "test-phone: usable, of those large enough": share(
            r.usable for r in phone if large_enough(finder, r)
        ),
        "test-phone: side right, of located": share(
            r.side == r.hand.side for r in phone if r.hand and r.located
        ),
        "test-phone in grey: located": share(
            r.located for r in score(finder, [r.photo for r in phone], 1, change=degrade.grey)
        ),
        "test-empty: usable": share(r.usable for r in empty),
    }


def spoilt(finder: PalmFinder, listed: list[Photo]) -> Rows:
    rows = [["All spread test hands", "usable", "usable, error over 0.1", "commonest problems"]]
    for name, changes in CHANGES.items():
        records = [r for change in changes for r in score(finder, listed, 1, change=change)]
        rows.append(row(name, records))
    return rows


def refusal_sheet(finder: PalmFinder, records: list[Record]) -> np.ndarray:
    """Each refused photo with its verdict, beside its ROI."""
    rows = max(-(-len(records) // COLUMNS), 1)
    sheet = np.full((rows * TILE, COLUMNS * 2 * TILE, 3), 60, np.uint8)
    for index, record in enumerate(records):
        frame = Frame(record.photo.pixels())
        palm = finder.find(frame)
        top, left = index // COLUMNS * TILE, index % COLUMNS * 2 * TILE
        roi = [] if palm.roi is None else [cv2.merge([palm.roi] * 3)]
        for offset, picture in enumerate([draw_palm(frame, palm), *roi]):
            scale = (TILE - 4) / max(picture.shape)
            tile = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            sheet[top:, left + offset * TILE :][: len(tile), : tile.shape[1]] = tile
    return sheet


def main() -> None:
    options = parser(__doc__)
    options.add_argument(
        "--refusals",
        type=Path,
        metavar="DIR",
        help="draw test-phone's refusals in DIR/refusals.png",
    )
    args = options.parse_args()
    finder = PalmFinder(args.bundle)
    sets = {name: photos(args.data, name) for name in (*HAND_SETS, "test-empty")}
    scored = {name: score(finder, listed, 1) for name, listed in sets.items()}
    phone = scored["test-phone"]
    figures = verdicts(finder, scored["test-crops"], phone, scored["test-empty"])
    figures |= gap_verdicts([record for records in scored.values() for record in records])
    figures |= unlabelled_verdicts(PalmFinder(args.bundle, ignore=[Problem.TOO_FAR]), args.data)
    rows = spoilt(finder, [photo for name in HAND_SETS for photo in spread_palms(sets[name])])
    print(text_table([["Verdict", "Share"], *map(list, figures.items())]), end="\n\n")
    print(text_table(rows))
    save_json(args.json, {"verdicts": figures, "spoilt": rows})
    if args.refusals:
        refused = [r for r in phone if not r.usable and large_enough(finder, r)]
        write_image(args.refusals / "refusals.png", refusal_sheet(finder, refused))
        for record in refused:
            print(record.photo.path.name, *record.problems)


if __name__ == "__main__":
    main()
