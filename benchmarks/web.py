"""Times a tracked frame in Chromium against the same exported model run natively.

Both have one thread and take 640x480 RGBA pixels of a drawn, moving hand. They take turns at the
clip. It needs what .ci/web installs.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from harness import ROOT, save_json, seconds
from palm_compiler.data.drawn import draw_hand
from palm_compiler.evaluation.clips import clip
from palm_compiler.packaging.onnxruntime_web import pinned
from palm_compiler.packaging.web import site_models
from palm_compiler.standalone.export import export
from palm_compiler.standalone.inputs import Inputs, inputs_of
from palm_compiler.standalone.model import ExportedModel
from palm_compiler.standalone.options import Options
from palm_runtime import Frame
from palm_runtime.bundle.reader import read_bundle

sys.path.append(str(ROOT / "targets/web"))
from run_in_browser import WEB, frames_site, has_tools

FRAMES, WIDTH, HEIGHT = 61, 640, 480
WARM_ROUNDS = 10  # Chromium optimises WebAssembly only once it has run for a while
LIMIT = 4


def play_natively(model: ExportedModel, frames: list[Inputs]) -> float:
    """The mean milliseconds of a frame after the first."""
    first = model.next_state(model.run(frames[0] | model.first_state()))

    def play() -> None:
        state = first
        for frame in frames[1:]:
            state = model.next_state(model.run(frame | state))

    return 1000 * seconds(play) / (len(frames) - 1)


def race(model: ExportedModel, frames: list[Inputs], folder: Path, rounds: int) -> dict:
    (folder / "model.onnx").write_bytes(model.data)
    for index, frame in enumerate(frames):
        frame["image"].tofile(folder / f"{index}.image")
    (folder / "frames.txt").write_text("".join(f"{i} {WIDTH}\n" for i in range(len(frames))))
    with (
        frames_site(folder) as address,
        subprocess.Popen(
            ["node", WEB / "tests/time_frames.js", address],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as browser,
    ):
        assert browser.stdin and browser.stdout
        version, native, web = browser.stdout.readline().strip(), [], []
        for _ in range(WARM_ROUNDS + rounds):
            print(file=browser.stdin, flush=True)
            web.append(json.loads(browser.stdout.readline()))
            native.append(play_natively(model, frames))
        browser.stdin.close()
    return {
        "chromium": version,
        "onnxruntime_web": pinned()["version"],
        "tracked": web[-1]["tracked"],
        "native_ms": median(native[WARM_ROUNDS:]),
        "browser_ms": median(each["milliseconds"] for each in web[WARM_ROUNDS:]),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bundle", type=Path, help="default: the built-in one")
    parser.add_argument("--model", type=Path, help="a site's stream.onnx, in place of an export")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    args = parser.parse_args()
    if not has_tools():
        sys.exit("Node.js, Chromium or node_modules is missing: run .ci/web")
    options = site_models(Options())["stream"]
    model = ExportedModel(args.model or export(read_bundle(args.bundle), options))
    scenes = clip(*draw_hand(1, length=340, angle=10), FRAMES, (WIDTH, HEIGHT))
    frames = [inputs_of(Frame(image), "rgba") for image, _ in scenes]
    with tempfile.TemporaryDirectory() as scratch:
        figures = race(model, frames, Path(scratch), args.rounds)
    ratio = figures["browser_ms"] / figures["native_ms"]
    print(
        "Chromium {chromium}, onnxruntime-web {onnxruntime_web}: {browser_ms:.2f} ms a frame; "
        "natively {native_ms:.2f} ms".format(**figures)
    )
    print(f"{ratio:.1f}x (limit {LIMIT}x); a hand in {figures['tracked']} of {FRAMES - 1} frames")
    save_json(args.json, figures | {"ratio": ratio})
    return int(ratio > LIMIT or figures["tracked"] < FRAMES - 1)


if __name__ == "__main__":
    sys.exit(main())
