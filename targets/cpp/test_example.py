"""palm.cpp as a user runs it. It needs a compiler, so only .ci/cpp runs this."""

import subprocess
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pytest
from example import HERE, build, numbers

from palm_compiler.packaging.android_planes import planes_model
from palm_compiler.standalone.export import export
from palm_compiler.standalone.model import ExportedModel
from palm_compiler.standalone.options import Options
from palm_runtime.bundle.reader import read_bundle

HAND = cv2.imread(str(HERE.parent.parent / "examples/hand.jpg"))
program = cache(build)


@cache
def model(pixels, stream=False):
    return export(read_bundle(), Options(pixels, stream))


def run(folder, data, frames, *arguments):
    (folder / "model.onnx").write_bytes(data)
    command = [program(), "model.onnx", *map(str, arguments)]
    done = subprocess.run(command, input=frames, cwd=folder, capture_output=True)
    return done.returncode, done.stdout.decode().splitlines(), done.stderr.decode()


def nv12(image):
    luma, red, blue = cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb))
    return luma.tobytes() + np.dstack([blue, red])[::2, ::2].tobytes()


@pytest.mark.parametrize("pixels", ["bgr", "grey", "yuv"])
def test_a_frame_of_odd_size_gives_the_palm_that_python_does(tmp_path, pixels):
    image = HAND[1:, 1:]
    raw = {"bgr": image, "grey": cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)}.get(pixels)
    frame = nv12(image) if raw is None else raw.tobytes()
    status, (line,), _ = run(tmp_path, model(pixels), frame, *image.shape[1::-1], "roi-")
    expected = ExportedModel(model(pixels)).find(image)
    valleys = np.array(numbers(line)[-8:], float).reshape(4, 2)
    assert status == 0 and expected.usable
    assert np.abs(valleys - expected.valleys).max() < 3
    assert cv2.absdiff(cv2.imread(str(tmp_path / "roi-0.pgm"), 0), expected.roi).mean() < 4


def test_a_stream_saves_one_roi_for_each_hand_and_none_unasked(tmp_path):
    frames = nv12(HAND) * 20 + nv12(np.full_like(HAND, 128)) * 3 + nv12(HAND[:, ::-1].copy()) * 20
    _, lines, _ = run(tmp_path, model("yuv", True), frames, *HAND.shape[1::-1])
    assert len(lines) == 43 and lines[19].endswith("# Captured.") and "found=0" in lines[22]
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]
    run(tmp_path, model("yuv", True), frames, *HAND.shape[1::-1], "roi-")
    rois = [cv2.imread(str(path), 0) for path in tmp_path.glob("roi-*.pgm")]
    assert len(rois) == 2 and all(roi.std() > 1 for roi in rois)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "MODEL WIDTH HEIGHT"),
        (("640x480", 480), "bad frame side: 640x480"),
        ((-1, 480), "bad frame side: -1"),
        ((8, 8), "each side must have"),
        ((999, 999), "the last frame is short"),
        ((*HAND.shape[1::-1], "missing/roi"), "cannot write missing/roi0.pgm"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, arguments, cause):
    status, _, error = run(tmp_path, model("bgr"), HAND.tobytes(), *arguments)
    assert status == 1 and cause in error


def test_another_model_is_refused(tmp_path):
    status, _, error = run(tmp_path, planes_model(), b"", 64, 64)
    assert status == 1 and "not a model from palm-compile export" in error


def test_the_example_stays_short():
    assert len(Path(HERE, "palm.cpp").read_text().splitlines()) < 120
