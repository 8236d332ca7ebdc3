"""The exported model as a whole: its results, its contract, and wrong input."""

import re
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest

from buffers import likeness
from bundles import built_in
from lowering import exported, hand
from palm_compiler.bundling.parity import valley_gap
from palm_compiler.data.drawn import draw_scene
from palm_compiler.data.load import load_photos
from palm_compiler.standalone.check import both, check_exported
from palm_compiler.standalone.export import export, reference
from palm_compiler.standalone.inputs import inputs_of
from palm_compiler.standalone.options import Options
from palm_runtime import Frame, FrameError, Problem
from palm_runtime.engine import onnxruntime
from palm_runtime.result import advice

DOCS = (Path(__file__).parents[3] / "docs/export.md").read_text()


def assert_alike(expected, palm):
    assert (palm.found, palm.side, palm.problems) == (
        expected.found,
        expected.side,
        expected.problems,
    )
    assert valley_gap(expected, palm) < 0.02
    if expected.found:
        span = np.linalg.norm(expected.valleys[0] - expected.valleys[3])
        np.testing.assert_allclose(palm.roi_corners, expected.roi_corners, atol=0.03 * span)
        assert likeness(palm.roi, expected.roi) > 0.9
        assert (palm.score, palm.quality) == pytest.approx(
            (expected.score, expected.quality), abs=0.06
        )


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


@pytest.mark.parametrize("pixels", ["rgb", "rgba", "bgr", "grey", "yuv"])
def test_every_layout_gives_the_runtimes_palm(finder, pixels):
    expected, palm = both(finder, exported(pixels=pixels), hand(length=340))
    assert expected.usable
    assert_alike(expected, palm)


@pytest.mark.parametrize("size", [(160, 120), (333, 517), (1920, 1080), (4032, 3024)])
def test_one_file_takes_any_size(finder, size):
    expected, palm = both(
        finder, exported(pixels="rgb"), cv2.resize(hand(size=(480, 480 * size[1] // size[0])), size)
    )
    assert expected.found
    assert_alike(expected, palm)


@pytest.mark.parametrize(
    "size", [(16, 16), (64, 64), (17, 4000), (32766, 16), (65, 67), (801, 803)]
)
@pytest.mark.parametrize("pixels", ["rgb", "yuv"])
def test_noise_of_any_shape_has_no_hand(size, pixels):
    noise = np.random.default_rng(0).integers(0, 256, (size[1], size[0], 3), np.uint8)
    assert exported(pixels=pixels).find(noise).problems == (Problem.NO_HAND,)


@pytest.mark.parametrize("rotation", [90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_planes_may_be_turned_and_mirrored(finder, rotation, mirrored):
    frame = Frame(hand(length=340), rotation=rotation, mirrored=mirrored)
    assert_alike(*both(finder, exported(pixels="yuv"), frame))


def test_planar_chroma_gives_what_interleaved_does():
    model = exported(pixels="yuv")
    inputs = inputs_of(Frame(hand()), "yuv")
    planar = inputs | {"u": inputs["u"][::2].copy(), "v": inputs["v"][::2].copy()}
    planar["layout"] = np.int32([640, 480, 640, 320, 1, 0, 0])
    np.testing.assert_array_equal(model.run(planar)["roi"], model.run(inputs)["roi"])


@pytest.mark.parametrize(
    ("problem", "image"),
    [
        (Problem.NO_HAND, lambda: draw_scene(3)),
        (Problem.TOO_DARK, lambda: np.zeros((480, 640, 3), np.uint8)),
        (Problem.TOO_BRIGHT, lambda: np.full((480, 640, 3), 255, np.uint8)),
        (Problem.TOO_DARK, lambda: hand(length=340) // 8),
        (Problem.TOO_FAR, lambda: hand(length=130, background=(90, 60, 30))),
        (Problem.BLURRED, lambda: cv2.GaussianBlur(hand(length=340), (0, 0), 5)),
        (Problem.CUT_OFF, lambda: hand(length=340, angle=0, centre=320 + 400j)),
    ],
)
def test_problems_and_the_hint_are_the_runtimes(finder, problem, image):
    model, expected = exported(pixels="bgr"), finder.find(image())
    outputs = model.run({"image": image()})
    assert problem in expected.problems
    assert model.palm(outputs).problems == expected.problems
    assert not outputs["usable"]
    assert model.metadata["hints"].split("\n")[outputs["hint"]] == advice(expected)


def test_the_larger_of_two_hands_is_found(finder):
    plain = {"background": (90, 60, 30), "angle": 0, "size": (400, 480)}
    image = np.hstack([hand(2, length=230, **plain), hand(1, length=330, **plain)])
    expected, palm = both(finder, exported(pixels="rgb"), image)
    assert palm.valleys[:, 0].min() > 400
    assert_alike(expected, palm)


def test_options_are_palm_finders():
    options = {"roi_size": 50, "roi_geometry": "paper", "ignore": ("too_far",), "min_hand": 0.1}
    model, image = exported(**options), hand(length=130, background=(90, 60, 30))
    expected, palm = both(reference(built_in(), Options(**options)), model, image)
    assert_alike(expected, palm)
    assert palm.roi.shape == (50, 50)
    assert palm.ignored == expected.ignored == (Problem.TOO_FAR,)
    assert model.options == Options(**options)


def test_masks_have_the_upright_size_with_or_without_a_hand():
    model = exported(pixels="yuv", mask=True)
    assert all(check.passed for check in check_exported(model, built_in()))
    for image, found in (hand(), True), (draw_scene(3), False):
        mask = model.run(inputs_of(Frame(image, rotation=90), "yuv"))["mask"]
        assert (mask.shape, mask.any()) == ((640, 480), found)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"y": -1}, "Y plane is too short"),
        ({"u": -1}, "U or V plane is too short"),
        ({"v": 0}, "U or V plane is too short"),
        ({0: 15}, "each side"),
        ({1: -480}, "each side"),
        ({1: 481}, "too short"),
        ({2: 639}, "Y row stride"),
        ({2: 2**31 - 1}, "Y plane is too short"),
        ({3: 320}, "U and V row stride"),
        ({4: 0}, "pixel stride"),
        ({5: 45}, "rotation"),
        ({6: 2}, "mirrored"),
    ],
)
def test_wrong_planes_give_an_error_that_names_the_cause(change, cause):
    inputs = inputs_of(Frame(hand()), "yuv")
    for key, value in change.items():
        if isinstance(key, str):
            inputs[key] = inputs[key][:value]
        else:
            inputs["layout"][key] = value
    with pytest.raises(FrameError, match=cause):
        exported(pixels="yuv").run(inputs)


@pytest.mark.parametrize(
    "shape", [(480, 640, 4), (480, 640), (3, 480, 640), (8, 640, 3), (0, 0, 3)]
)
def test_a_wrong_picture_gives_an_error(shape):
    with pytest.raises(FrameError):
        exported(pixels="rgb").run({"image": np.zeros(shape, np.uint8)})


def test_the_file_is_standard_small_and_holds_each_weight_once():
    data = exported(pixels="yuv", mask=True).data
    model = onnx.load_from_string(data)
    assert [(each.domain, each.version) for each in model.opset_import] == [("", 13)]
    assert not any(node.domain for node in nodes_of(model.graph))
    assert len(data) < 1_000_000
    bodies = [each.g for node in nodes_of(model.graph) for each in node.attribute]
    tables = [table for graph in (model.graph, *bodies) for table in graph.initializer]
    assert max(Counter(t.raw_data for t in tables if len(t.raw_data) > 999).values()) == 1
    # onnxruntime's builds for the web leave out the kernels for other types.
    types = {table.data_type for table in tables}
    types |= {n.attribute[0].i for n in nodes_of(model.graph) if n.op_type == "Cast"}
    allowed = {"BOOL", "INT8", "UINT8", "INT32", "INT64", "FLOAT", "FLOAT16"}
    assert set(map(onnx.TensorProto.DataType.Name, types)) <= allowed


@pytest.mark.parametrize(
    "options", [{"pixels": "rgb"}, {"pixels": "yuv", "stream": True, "mask": True}]
)
def test_opening_and_running_print_no_warning(capfd, options):
    model = exported(**options)
    session = onnxruntime.InferenceSession(model.data)
    for image in hand(), draw_scene(3), hand(size=(333, 251)):
        session.run(None, inputs_of(Frame(image), model.options.pixels) | model.first_state())
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "options", [{"pixels": "rgb"}, {"pixels": "yuv", "stream": True, "mask": True}]
)
def test_onnxruntime_has_only_constants_to_fold(capfd, options):
    """Any other optimiser that finds work adds up to a fifth to the time to open the model."""
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 1
    onnxruntime.InferenceSession(exported(**options).data, settings)
    outcomes = re.findall(r"GraphTransformer (\w+) modified: (\d)", capfd.readouterr().err)
    if not outcomes:
        pytest.skip("this onnxruntime does not log its optimisers")
    assert {name for name, changed in outcomes if changed == "1"} == {"ConstantFolding"}


@pytest.mark.parametrize("options", [{"pixels": "rgb"}, {"pixels": "yuv", "stream": True}])
def test_every_output_of_a_split_is_read(options):
    """onnxruntime 1.15 wrote an unread one over another tensor, from a session's second run on."""
    graph = onnx.load_from_string(exported(**options).data).graph
    nodes = list(nodes_of(graph))
    graphs = [graph, *(each.g for node in nodes for each in node.attribute)]
    read = {name for node in nodes for name in node.input}
    read.update(value.name for each in graphs for value in each.output)
    parts = {name for node in nodes if node.op_type == "Split" for name in node.output}
    assert parts and parts <= read


def test_exporting_twice_gives_the_same_file():
    assert export(built_in(), Options()) == exported(pixels="rgb").data


def test_the_docs_list_every_input_output_and_key():
    model = exported(pixels="yuv", mask=True)
    session, listed = model.session, set(re.findall(r"`(\w+)`", DOCS))
    names = {each.name for each in (*session.get_inputs(), *session.get_outputs())}
    assert names | set(model.metadata) <= listed
    assert model.metadata["bundle"] == built_in().digest
    assert [each.name for each in exported(pixels="rgb").session.get_inputs()] == ["image"]


def test_usable_agrees_with_the_runtime_on_real_photos(data):
    photos = load_photos([data / "test-phone", data / "test-rooms"])
    checks = check_exported(exported(pixels="rgb"), built_in(), photos)
    assert [str(check) for check in checks if not check.passed] == []
