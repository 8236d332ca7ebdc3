"""The smallest host of an exported model: runs a folder of raw frames, and prints a line for each.

    run_frames.py FOLDER

It needs only numpy and onnxruntime. docs/emulation.md describes the folder and the lines.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it must be set before the import

import onnxruntime

NUMBERS = ("found", "usable", "side", "hint", "score", "quality")


def run_frames(folder: Path) -> Iterator[str]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(str(folder / "model.onnx"), options)
    shapes = {each.name: each.shape for each in session.get_inputs()}
    names = [output.name for output in session.get_outputs()]
    state = {"state": np.zeros(shapes["state"], np.float32)} if "state" in shapes else {}
    for line in (folder / "frames.txt").read_text().splitlines():
        name, *numbers = line.split()
        layout = np.array([*map(int, numbers)], np.int32)
        inputs: dict[str, np.ndarray]
        if "image" in shapes:
            pixels = np.fromfile(folder / f"{name}.image", np.uint8)
            inputs = {"image": pixels.reshape(layout[1], layout[0], *shapes["image"][2:])}
        else:
            planes = {plane: np.fromfile(folder / f"{name}.{plane}", np.uint8) for plane in "yuv"}
            inputs = {**planes, "layout": layout}
        outputs = dict(zip(names, session.run(names, inputs | state), strict=True))
        if state:
            state["state"] = outputs["next_state"]
        values = [*(outputs[key] for key in NUMBERS), outputs["roi"].mean()]
        yield " ".join([name, *(f"{float(x):g}" for x in [*values, *outputs["valleys"].ravel()])])


if __name__ == "__main__":
    print("\n".join(run_frames(Path(sys.argv[1]))))
