"""Runs on an emulated machine, and prints the millions of instructions that each scene takes.

    counted.py CONTENDER SCENE...

It reads `counter`, the scenes' frames and any exported models from the working folder, where
instructions.py has put them. The last line printed is a JSON object.
"""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

STREAMS = ("tracked", "idle")
# The calls to warm up with, and to count. A stream does some work only now and then.
CALLS = {"tracked": (16, 48), "idle": (40, 120)}
FEW_CALLS = 2, 4
Call = Callable[[dict[str, np.ndarray]], Any]


def runtime(scene: str) -> Call:
    import cv2

    from palm_runtime import PalmFinder

    cv2.setNumThreads(1)
    find = PalmFinder().tracker().update if scene in STREAMS else PalmFinder().find
    return lambda frame: find(frame["bgr"], mask=scene == "mask").found


def exported(scene: str) -> Call:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(f"{scene}.onnx", options)
    names = [output.name for output in session.get_outputs()]
    shapes = {each.name: each.shape for each in session.get_inputs()}
    state = {"state": np.zeros(shapes.pop("state"), np.float32)} if scene in STREAMS else {}

    def call(frame: dict[str, np.ndarray]) -> bool:
        outputs = session.run(names, {name: frame[name] for name in shapes} | state)
        if state:
            state["state"] = outputs[names.index("next_state")]
        return outputs[names.index("found")]

    return call


def peer(scene: str) -> Call:
    from mediapipe.python.solutions.hands import Hands

    hands = Hands(static_image_mode=scene not in STREAMS, max_num_hands=1, model_complexity=0)
    return lambda frame: hands.process(frame["image"]).multi_hand_landmarks


def count(contender: str, scene: str) -> dict[str, float]:
    """The mean of a call, and the share of calls that found a hand."""
    counter = memoryview(np.memmap("counter", np.uint64, "r"))  # type: ignore[arg-type]
    frames = [dict(np.load(path)) for path in sorted(Path().glob(f"{scene}-*.npz"))]
    call = {"runtime": runtime, "exported": exported, "peer": peer}[contender](scene)
    first, calls = FEW_CALLS if contender == "peer" else CALLS.get(scene, FEW_CALLS)
    for index in range(first):
        call(frames[index % len(frames)])
    start = counter[0]
    found = sum(bool(call(frames[index % len(frames)])) for index in range(first, first + calls))
    return {"millions": (counter[0] - start) / calls / 1e6, "found": found / calls}


if __name__ == "__main__":
    print(json.dumps({scene: count(sys.argv[1], scene) for scene in sys.argv[2:]}), flush=True)
    os._exit(0)  # the peer's threads can hang an emulated process on its way out
