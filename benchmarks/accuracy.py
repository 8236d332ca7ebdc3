"""Accuracy on every test set, in eight views a photo, also degraded and by skin tone.

With --peer, MediaPipe Hands is scored instead, with valleys regressed from its joints. The labels
derive partly from it, and only hands that it found were labelled.
"""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

import cv2

from harness import parser, save_json
from palm_compiler.evaluation import degrade
from palm_compiler.evaluation.scoring import Finder, score, summarise
from palm_compiler.evaluation.table import group_rows, text_table
from palm_compiler.evaluation.views import VIEWS
from palm_runtime import PalmFinder
from peer import PeerFinder, Worker, add_peer_option, peer_python
from photo_sets import Trial, by_skin, photos, spread_palms


def sets(data: Path) -> Iterator[Trial]:
    for name in "test-phone", "test-rooms", "test-far", "test-people":
        yield name, photos(data, name), None
    yield "test-crops, spread palms", spread_palms(photos(data, "test-crops")), None


def empty(data: Path) -> Iterator[Trial]:
    yield "test-empty", photos(data, "test-empty"), None


def degraded(data: Path) -> Iterator[Trial]:
    for name, change in {
        "fingertips cut off": degrade.fingertips_cut,
        "tilted by 30 degrees": degrade.tilted,
        "a quarter of the exposure": degrade.exposed,
        "grey": degrade.grey,
    }.items():
        yield f"test-phone, {name}", photos(data, "test-phone"), change


def skin(data: Path) -> Iterator[Trial]:
    groups = by_skin(data)
    for name, change in {
        "as taken": None,
        "a quarter of the exposure": degrade.exposed,
        "twice the exposure": partial(degrade.exposed, gain=2),
        "on white": degrade.on_plain,
        "on its own colour": partial(degrade.on_plain, colour=None),
    }.items():
        for group, listed in groups.items():
            yield f"{group}, {name}", listed, change


TABLES = {table.__name__: table for table in (sets, empty, degraded, skin)}


def measure(finder: Finder, data: Path, tables: list[str], views: int) -> dict[str, dict]:
    figures: dict[str, dict] = {}
    titles = ["Located", "Mean error", "False hands"]
    if isinstance(finder, PalmFinder):  # the peer has no notion of usable
        titles += ["Usable but wrong", "False hands, usable"]
    for table in tables:
        summaries = {
            name: summarise(score(finder, listed, views, change=change))
            for name, listed, change in TABLES[table](data)
        }
        rows = group_rows({name: [summary] for name, summary in summaries.items()}, titles)
        print(text_table(rows), end="\n\n", flush=True)
        figures |= {name: asdict(summary) for name, summary in summaries.items()}
    return figures


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--rows", nargs="+", choices=TABLES, default=list(TABLES))
    options.add_argument("--views", type=int, choices=range(1, VIEWS + 1), default=VIEWS)
    options.add_argument("--peer", choices=("lite", "full"), help="score this MediaPipe model")
    add_peer_option(options)
    args = options.parse_args()
    cv2.setNumThreads(1)
    if args.peer:
        with Worker(peer_python(args.peer_env), args.peer) as worker:
            finder = PeerFinder(worker, spread_palms(photos(args.data, "train")))
            figures = measure(finder, args.data, args.rows, args.views)
    else:
        figures = measure(PalmFinder(args.bundle), args.data, args.rows, args.views)
    save_json(args.json, figures)


if __name__ == "__main__":
    main()
