"""`palm-compile package --target android`. .ci/android compiles and runs the module's Kotlin."""

import re
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import onnx
import pytest
from onnxruntime.tools.reduced_build_config_parser import parse_config

from palm_compiler.cli import main
from palm_compiler.data.drawn import draw_hand, draw_scene
from palm_compiler.packaging.android import TEMPLATE, string_resources
from palm_compiler.packaging.android_planes import planes_model
from palm_compiler.standalone.export import export
from palm_compiler.standalone.model import ExportedModel
from palm_compiler.standalone.options import Options
from palm_runtime import Problem
from palm_runtime.bundle.reader import read_bundle
from palm_runtime.engine import onnxruntime


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    folder = tmp_path_factory.mktemp("android")
    flags = ["--target", "android", "--side", "left", "--roi-size", "96"]
    assert main(["package", "-o", str(folder), *flags]) == 0
    return folder


@pytest.fixture(scope="module")
def model(module):
    return ExportedModel(module / "src/main/assets/palmedge/palm.onnx")


def test_the_module_holds_the_weights_once_with_the_chosen_options(module, model):
    options = model.options
    assert (options.pixels, options.stream, options.roi_size) == ("yuv", True, 96)
    assert model.metadata["side"] == "left"
    assets = sum(path.stat().st_size for path in (module / "src/main/assets").rglob("*.*"))
    assert assets < 1.1 * len(model.data)
    for name in "build.gradle", "consumer-rules.pro", "README.md", "MODEL.md":
        assert (module / name).stat().st_size


def test_a_stream_from_zeros_gives_what_a_model_for_stills_does(model):
    still = ExportedModel(export(read_bundle(), Options("yuv", roi_size=96)))
    pictures = [draw_hand(seed, length=160 + 50 * seed)[0] for seed in range(5)] + [draw_scene(0)]
    pairs = [(still.find(picture), model.find(picture)) for picture in pictures]
    assert sum(expected.found for expected, _ in pairs) >= 3
    for expected, palm in pairs:
        assert (palm.problems, palm.side) == (expected.problems, expected.side)
        if expected.found:
            assert np.abs(palm.valleys - expected.valleys).max() < 0.5


def test_each_hint_index_leads_to_its_own_sentence(module, model):
    names = (module / "src/main/kotlin/palmedge/android/Names.kt").read_text()
    root = ElementTree.parse(module / "src/main/res/values/strings.xml").getroot()
    strings = {element.get("name"): element.text for element in root}
    entries = re.findall(r"(\w+)\(R\.string\.(\w+)\)", names)
    assert [strings[key] for _, key in entries] == model.metadata["hints"].split("\n")
    assert [name for name, _ in entries[: len(Problem)]] == [problem.name for problem in Problem]


def test_a_hint_stays_text_in_the_resources():
    text = string_resources({"hint_keys": "a", "hints": '@Don\'t <b> & "go"?'})
    assert ElementTree.fromstring(text)[0].text == r"\@Don\'t <b> & \"go\"\?"


def test_the_operator_list_covers_branches_and_loops(module):
    listed = parse_config(str(module / "required_operators.config"))[0]["ai.onnx"]
    for path in module.rglob("*.onnx"):
        graph = onnx.load(path)
        used = set(re.findall(r'op_type: "(\w+)"', str(graph)))
        assert used <= listed[graph.opset_import[0].version]


@pytest.mark.parametrize(("width", "height", "padding"), [(64, 48, 0), (37, 21, 0), (50, 30, 12)])
def test_a_bitmap_becomes_the_planes_that_opencv_makes(width, height, padding):
    rows = np.random.default_rng(0).integers(0, 256, (height, 4 * width + padding), np.uint8)
    rgba = rows[:, : 4 * width].reshape(height, width, 4)
    rgba[:2, :2], rgba[:2, 2:4] = (0, 0, 255, 255), (255, 0, 0, 0)  # the extremes of Cb and Cr
    inputs = {"rgba": rows.ravel(), "layout": np.int32([width, height, rows.shape[1], 270, 1])}
    session = onnxruntime.InferenceSession(planes_model())
    y, u, v, layout = session.run(["to_y", "to_u", "to_v", "to_layout"], inputs)
    assert layout[[0, 1, 5, 6]].tolist() == [width, height, 270, 1]
    expected = cv2.cvtColor(rgba[..., :3], cv2.COLOR_RGB2YCrCb).astype(float)
    assert np.abs(y.reshape(-1, layout[2])[:height, :width] - expected[..., 0]).max() <= 1
    down, across = np.mgrid[: height // 2, : width // 2]
    means = sum(expected[2 * down + i, 2 * across + j] for i, j in np.ndindex(2, 2)) / 4
    places = down * layout[3] + across * layout[4]
    assert np.abs(np.dstack([v[places], u[places]]) - means[..., 1:]).max() <= 1.5


def test_the_library_stays_short():
    assert 0 < sum(len(path.read_text().splitlines()) for path in TEMPLATE.rglob("*.kt")) < 300


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--target android --wheels -o out", "--wheels is for a Python target"),
        ("--target android --serve", "--serve is for web"),
        ("--target android-arm64 --side left -o out", "--side is for android"),
        ("--target android", "-o is missing"),
        ("--target android --roi-size 0 -o out", "roi_size"),
        ("--target android -o .", "not empty"),
    ],
)
def test_a_refused_command_writes_nothing(tmp_path, monkeypatch, capsys, flags, cause):
    monkeypatch.chdir(tmp_path)
    Path("mine").touch()
    assert main(["package", *flags.split()]) != 0
    assert cause in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]
