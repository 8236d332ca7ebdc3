"""The exported model against the Python runtime, and its speed against MediaPipe Hands.

Each row's figures are those of docs/export.md. Run `speed` and `opening` on an idle machine;
`instructions` needs the emulators of docs/emulation.md.
"""

import argparse
import subprocess
import sys
from collections.abc import Callable
from functools import cache

import cv2
import numpy as np

import accuracy as accuracy_rows
import standalone_speed
import tracking as tracking_rows
from harness import ROOT, parser, save_json
from palm_compiler.evaluation.scoring import score, summarise
from palm_compiler.evaluation.table import decimal, percent, text_table
from palm_compiler.evaluation.views import VIEWS
from palm_compiler.standalone import descriptors
from palm_compiler.standalone.export import build, export
from palm_compiler.standalone.layouts import argument
from palm_compiler.standalone.options import Options
from palm_compiler.standalone.stream_model import ExportedStreams
from palm_runtime import PalmFinder
from palm_runtime.bundle.reader import read_bundle
from palm_runtime.engine import onnxruntime
from palm_runtime.locate.descriptors import patch_reach
from peer import add_peer_option
from photo_sets import photos, shuffled, spread_palms

Table = list[list[str]]
SIFT_CELL, SIFT_PATCHES = 3, 200  # a photo


class Contest:
    """The runtime, and the models that are exported from the same bundle."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.finder = args, PalmFinder(args.bundle)
        self.model: Callable[[Options], ExportedStreams] = cache(
            lambda options: ExportedStreams(export(read_bundle(args.bundle), options))
        )


def sift(contest: Contest) -> Table:
    reach, rng = patch_reach(SIFT_CELL), np.random.default_rng(0)
    side, gaps = 2 * reach + 1, []
    patches = argument(np.float32, SIFT_PATCHES, side, side)
    model = build({"patches": patches}, {"sift": descriptors.sift(patches, SIFT_CELL)})
    session, opencv = onnxruntime.InferenceSession(model), cv2.SIFT.create(0, 1, 0.04, 10, 0.1)
    middles = range(reach, SIFT_PATCHES * side, side)
    keypoints = [cv2.KeyPoint(reach, y, SIFT_CELL / 1.5, 0) for y in middles]
    for photo in photos(contest.args.data, "test-phone")[: contest.args.most]:
        grey = cv2.resize(cv2.cvtColor(photo.pixels(), cv2.COLOR_BGR2GRAY), (160, 160))
        corners = rng.integers(0, 160 - side, (SIFT_PATCHES, 2))
        cut = np.array([grey[y : y + side, x : x + side] for x, y in corners])
        ours = session.run(None, {"patches": cut.astype(np.float32)})[0]
        gaps.append(np.abs(ours - opencv.compute(cut.reshape(-1, side), keypoints)[1]))
    figures = [f"{np.size(gaps):,}", f"{np.mean(np.equal(gaps, 0)):.2%}", f"{np.max(gaps):.0f}"]
    return [["SIFT values", "Equal to OpenCV's", "Largest difference, of 255"], figures]


def accuracy(contest: Contest) -> Table:
    """Every row of accuracy.py. A pair of figures is the runtime's, then the exported model's."""
    args, finders = contest.args, (contest.finder, contest.model(Options("rgb")))
    rows = [["Runtime / exported", "Views", "Located", "Mean error", "Usable but wrong"]]
    rows[0] += ["False hands", "`usable` agrees"]
    overall: list[bool] = []
    for table in accuracy_rows.TABLES.values():
        for name, listed, change in table(args.data):
            records = [score(f, listed[: args.most], args.views, change=change) for f in finders]
            summaries = [*map(summarise, records)]
            agreed = [one.usable == other.usable for one, other in zip(*records, strict=True)]
            overall += agreed
            pairs = (
                [percent(each.located) for each in summaries],
                [decimal(each.mean_error) for each in summaries],
                [percent(each.usable_but_wrong) for each in summaries],
                [percent(each.false_hands) for each in summaries],
            )
            rows.append(
                [
                    name,
                    str(len(records[0])),
                    *map(" / ".join, pairs),
                    percent(float(np.mean(agreed))),
                ]
            )
    return [*rows, ["all", str(len(overall)), *"----", percent(float(np.mean(overall)))]]


def tracking(contest: Contest) -> Table:
    """The rows of tracking.py, for the runtime and for a stream model that is given planes."""
    args, both = contest.args, (contest.finder, contest.model(Options("yuv", stream=True)))
    listed = [p for name in ("test-phone", "test-rooms") for p in photos(args.data, name)]
    listed = shuffled(spread_palms(listed))[: args.most]
    columns = {
        name: [tracking_rows.measure(streams, listed, speed) for streams in both]
        for name, speed in tracking_rows.SPEEDS.items()
    }
    names = dict.fromkeys(name for pair in columns.values() for name in pair[0])
    return [["Runtime / exported", *columns]] + [
        [name, *(" / ".join(each.get(name, "-") for each in pair) for pair in columns.values())]
        for name in names
    ]


def mask(contest: Contest) -> Table:
    args, rows = contest.args, [["Mask, test-phone", "IoU"]]
    listed = photos(args.data, "test-phone")[: args.most]
    for name, finder in (
        ("runtime", contest.finder),
        ("exported", contest.model(Options(mask=True))),
    ):
        rows.append([name, decimal(summarise(score(finder, listed, args.views, True)).mask_iou)])
    return rows


def speed(contest: Contest) -> Table:
    still, stream = contest.model(Options("rgb")), contest.model(Options("yuv", stream=True))
    return standalone_speed.calls(contest.args, still, stream)


def opening(contest: Contest) -> Table:
    options = {"still": Options(), "with --mask": Options(mask=True)}
    options["--pixels yuv --stream"] = Options("yuv", stream=True)
    models = {name: contest.model(each) for name, each in options.items()}
    return standalone_speed.opening(contest.args, models)


def instructions(contest: Contest) -> Table:
    command = [sys.executable, str(ROOT / "targets/emulation/instructions.py")]
    command += ["--machines", "cortex-a53", "--contenders", "exported"]
    command += ["--bundle", str(contest.args.bundle)] if contest.args.bundle else []
    titles, _, *lines = subprocess.check_output(command, text=True).splitlines()
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in (titles, *lines)]


ROWS = {row.__name__: row for row in (sift, accuracy, tracking, mask, speed, opening, instructions)}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    options.add_argument("--views", type=int, choices=range(1, VIEWS + 1), default=VIEWS)
    options.add_argument("--most", type=int, help="use only this many photos of each set")
    options.add_argument("--rounds", type=int, choices=range(1, 100), default=3, metavar="N")
    add_peer_option(options)
    args = options.parse_args()
    cv2.setNumThreads(1)
    contest, tables = Contest(args), {}
    for name in args.rows:
        tables[name] = ROWS[name](contest)
        print(text_table(tables[name]), end="\n\n", flush=True)
    save_json(args.json, tables)


if __name__ == "__main__":
    main()
