"""Builds from a team's own photos: each row runs `palm-compile build` as a user would.

scratch  356 training photos with four valleys each, in a CSV file; scored on test-phone
adapt    50 photos of one source, made grey, vignetted and soft; scored on other people's
formats  the same labels as COCO, LabelMe and CSV, which must give one data set
tenfold  the training set once, then ten times over (slow, so only when it is named)
"""

import csv
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from harness import parser, save_json
from palm_compiler.data.coco import write_coco
from palm_compiler.data.fingerprint import fingerprint
from palm_compiler.data.labelme import write_labelme
from palm_compiler.data.load import load_photos
from palm_compiler.data.metrics import hand_axis
from palm_compiler.data.photo import VALLEYS, Hand, Photo
from palm_compiler.data.split import split
from palm_compiler.data.table import HEADER
from palm_compiler.evaluation.scoring import score, summarise
from palm_compiler.evaluation.table import summary_table
from palm_compiler.evaluation.views import Change, Scene
from palm_runtime import PalmFinder
from palm_runtime.images.reading import write_image
from photo_sets import DARK_SKIN, PAPER_PHOTOS, hand_of, photos, shuffled, spread_palms

ADAPT_PHOTOS = 50
SOFTNESS = 0.012  # the blur's sigma, in hand lengths


def kiosk(image: np.ndarray, hand: Hand | None) -> Scene:
    """Grey, soft, and a third as bright in the corners, like a cheap infrared camera."""
    assert hand
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    soft = cv2.GaussianBlur(grey, (0, 0), SOFTNESS * abs(hand_axis(hand)))
    y, x = (np.linspace(-1, 1, side) for side in grey.shape)
    lit = cv2.convertScaleAbs(soft / (1 + x**2 + y[:, None] ** 2))
    return cv2.cvtColor(lit, cv2.COLOR_GRAY2BGR), hand


def paper_sized(data: Path) -> list[Photo]:
    return shuffled(spread_palms(photos(data, "train")))[:PAPER_PHOTOS]


def as_csv(folder: Path, listed: list[Photo], change: Change | None = None) -> Path:
    """Copy the photos, changed if asked, and write their four valleys and people."""
    folder.mkdir(parents=True)
    with (folder / "labels.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow([*HEADER.split(","), "person"])
        for photo in listed:
            if change:
                write_image(folder / photo.path.name, change(photo.pixels(), photo.hand)[0])
            else:
                shutil.copy(photo.path, folder)
            rows.writerow([photo.path.name, *hand_of(photo).points[:4].view(float), photo.group])
    return folder


def build(data: Path, *options: str) -> tuple[Path, dict[str, float]]:
    """The bundle, and what the whole command cost."""
    bundle = data.with_suffix(".palm")
    program = Path(sys.executable).with_name("palm-compile")
    started = time.perf_counter()
    command = subprocess.Popen([program, "build", "--data", data, "-o", bundle, *options])
    _, status, usage = os.wait4(command.pid, 0)
    if status:
        sys.exit(f"the build from {data.name} failed")
    cost = {
        "seconds": round(time.perf_counter() - started, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_gb": round(usage.ru_maxrss / 2**20, 2),
    }
    return bundle, cost


def compared(bundle: Path, listed: list[Photo], change: Change | None = None) -> dict[str, dict]:
    finders = {"built": PalmFinder(bundle), "built-in": PalmFinder()}
    found = {name: summarise(score(one, listed, change=change)) for name, one in finders.items()}
    print(summary_table(found))
    return {name: {"located": s.located, "mean_error": s.mean_error} for name, s in found.items()}


def scratch(data: Path, work: Path) -> dict:
    bundle, cost = build(as_csv(work / "scratch", paper_sized(data)))
    return cost | compared(bundle, photos(data, "test-phone"))


def adapt(data: Path, work: Path) -> dict:
    """On the one source whose labels name several people."""
    own, others = (
        spread_palms([photo for photo in side if photo.source == DARK_SKIN])
        for side in split(photos(data, "train"))
    )
    folder = as_csv(work / "adapt", shuffled(own)[:ADAPT_PHOTOS], kiosk)
    bundle, cost = build(folder, "--start-from", "default")
    return cost | compared(bundle, others, kiosk)


def formats(data: Path, work: Path) -> dict:
    folder = as_csv(work / "formats", paper_sized(data))
    listed = load_photos([folder])
    for photo in listed:
        write_labelme(photo.path.with_suffix(".json"), photo)
    (folder / "labels.csv").unlink()
    from_labelme = load_photos([folder])
    write_coco(folder / "coco.json", listed, VALLEYS)
    sets = listed, from_labelme, load_photos([folder / "coco.json"])
    return {"photos": len(listed), "same": len(set(map(fingerprint, sets))) == 1}


def tenfold(data: Path, work: Path) -> dict:
    listed, costs = photos(data, "train"), {}
    for times in 1, 10:
        folder, copies = work / f"times-{times}", []
        folder.mkdir()
        for photo in listed:
            for copy in range(times):
                path = folder / f"{copy}-{photo.path.name}"
                shutil.copy(photo.path, path)
                copies.append(replace(photo, path=path, group=photo.group or photo.path.stem))
        write_coco(folder / "annotations.json", copies)
        costs[folder.name] = {"photos": len(copies)} | build(folder)[1]
    return costs


def main() -> None:
    rows = {row.__name__: row for row in (scratch, adapt, formats, tenfold)}
    options = parser(__doc__, model=None)
    options.add_argument("--row", action="append", choices=rows, help="default: all but tenfold")
    args = options.parse_args()
    figures = {}
    for name in args.row or list(rows)[:-1]:
        with TemporaryDirectory() as work:
            figures[name] = rows[name](args.data, Path(work))
        print(name, figures[name], flush=True)
    save_json(args.json, figures)


if __name__ == "__main__":
    main()
