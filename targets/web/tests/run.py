"""Builds the site and drawn inputs, serves them, and runs the browser tests on them.

    run.py [--screenshots DIR] [--site DIR] [TEST.js...]

The expected results come from the site's own models, run from Python.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from palm_compiler.data.drawn import draw_hand
from palm_compiler.evaluation.clips import clip
from palm_compiler.packaging.web import write_site
from palm_compiler.standalone.stream_model import ExportedStreams
from palm_runtime import Palm
from palm_runtime.bundle.reader import read_bundle
from palm_runtime.images.reading import write_image

sys.path.append(str(Path(__file__).resolve().parents[1]))
from run_in_browser import WEB, serving

SIZE, WALL = (640, 480), (150, 128, 104)
DIMMING, PORTRAIT = 6, slice(140, 500)  # the columns that the scripted camera shows upright
ORIENTATION, TURNED_LEFT = 0x0112, 6  # in EXIF


def scene(seed: int, length: float = 380) -> tuple:
    return draw_hand(
        seed, SIZE, length=length, angle=8, centre=320 + 240j, side="left", background=WALL
    )


def easy_seed(still: ExportedStreams, stream: ExportedStreams) -> int:
    """The first drawn hand that Python takes as the tests need, so that they suit any weights."""
    for seed in range(20):
        image, capture = scene(seed)[0], stream.capture()
        dark = still.find(image // DIMMING), stream.find((image // DIMMING)[:, PORTRAIT])
        refused = all(palm.found and not palm.usable for palm in dark)
        if refused and still.find(image).usable and any(capture.update(image) for _ in range(25)):
            return seed
    sys.exit("Python captures none of the drawn hands, or refuses none in the dark")


def write_clip(path: Path, frames: list[np.ndarray]) -> None:
    """A video as Chromium's fake camera takes it."""
    planes = (cv2.cvtColor(frame, cv2.COLOR_BGR2YUV_I420).tobytes() for frame in frames)
    header = "YUV4MPEG2 W{} H{} F30:1 Ip A1:1 C420jpeg\n".format(*SIZE).encode()
    path.write_bytes(header + b"".join(b"FRAME\n" + each for each in planes))


def described(palm: Palm) -> dict:
    assert palm.roi is not None
    return palm.to_dict() | {"roi": palm.roi.ravel().tolist()}


def write_inputs(folder: Path, site: Path) -> None:
    still, stream = (ExportedStreams(site / f"{name}.onnx") for name in ("still", "stream"))
    seed = easy_seed(still, stream)
    hand, labels = scene(seed)
    empty, dark = np.full_like(hand, WALL), hand // DIMMING
    pictures = {"hand.png": hand, "empty.png": empty, "dark.png": dark, "tiny.png": hand[:8, :8]}
    pictures["huge.jpg"] = cv2.resize(hand, (8000, 6000))
    for name, picture in pictures.items():
        write_image(folder / name, picture)
    exif = Image.Exif()
    exif[ORIENTATION] = TURNED_LEFT
    Image.fromarray(np.rot90(hand[..., ::-1])).save(folder / "turned.jpg", exif=exif, quality=95)
    held = [frame for frame, _ in clip(hand, labels, 90, SIZE, speed=0.1, noise=1)]
    write_clip(folder / "clip.y4m", [empty] * 10 + held)

    capture = stream.capture()
    captured = next(filter(None, map(capture.update, held)))
    expected = {
        "hand": described(still.find(hand)),
        "captured": described(captured),
        "dark": still.find(dark).to_dict(),
    }
    (folder / "expected.json").write_text(json.dumps(expected))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", nargs="*", default=sorted(WEB.glob("tests/*.test.js")))
    parser.add_argument("--screenshots", type=Path, help="save each screen in this folder")
    parser.add_argument("--site", type=Path, help="take the models and onnxruntime from this site")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        # Below the server's root, as on most hosts, so that an absolute path would fail.
        site, inputs = Path(scratch, "site"), Path(scratch, "inputs")
        if args.site:
            shutil.copytree(args.site, site)
            shutil.copytree(WEB / "site", site, dirs_exist_ok=True)
        else:
            write_site(read_bundle(), site)
        write_inputs(inputs, site)
        with serving(Path(scratch)) as address:
            settings = {"SITE": f"{address}site/", "FILES": scratch}
            settings["SCREENSHOTS"] = str(args.screenshots or "")
            command = ["node", "--test", "--test-concurrency=1", "--test-reporter=spec"]
            return subprocess.call([*command, *args.tests], env=os.environ | settings)


if __name__ == "__main__":
    sys.exit(main())
