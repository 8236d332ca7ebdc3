"""A stream model against the runtime's capture, frame by frame."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from palm_compiler.data.drawn import draw_hand, draw_scene
from palm_compiler.data.metrics import as_complex, valley_error
from palm_compiler.evaluation.clips import clip, noisy
from palm_compiler.standalone.export import export, reference
from palm_compiler.standalone.inputs import inputs_of
from palm_compiler.standalone.options import Options
from palm_compiler.standalone.stream_model import ExportedStreams
from palm_runtime import Frame, OptionError
from palm_runtime.bundle.reader import read_bundle
from palm_runtime.engine import onnxruntime

ROOM = draw_scene(0, (640, 480))
SCENE = draw_hand(8, length=340, angle=10, centre=320 + 240j, side="left")
FIRST = SCENE[0]
SECOND = draw_hand(5, length=340, angle=10, centre=320 + 240j, side="left")[0]
RIGHT = draw_hand(5, length=340, angle=10, centre=320 + 240j, side="right")[0]
FAR = draw_hand(3, (240, 480), length=130, angle=0, centre=120 + 240j)[0]
BLACK = ROOM * 0
BOTH, ALONE = np.hstack((FIRST, FAR)), np.hstack((ROOM, FAR))

STORIES = {
    "a swap": [FIRST] * 12 + [SECOND] * 12,
    "dropped frames": [FIRST] * 5 + [BLACK] + [FIRST] * 8 + [BLACK] * 3 + [FIRST] * 3,
    "an absence": [FIRST] * 10 + [ROOM] * 22 + [FIRST] * 10,
    "a bystander": [ALONE] * 3 + [BOTH] * 24 + [ALONE] + [BOTH] * 14,
    "a blurred frame": [FIRST] * 12 + [cv2.GaussianBlur(FIRST, (0, 0), 6)] + [FIRST] * 3,
    "a new size": [FIRST] * 10 + [BOTH] * 10,
    "a still scene": [ROOM] * 15 + [ROOM // 20] * 12 + [FIRST] * 2,
}


@pytest.fixture(scope="module")
def model():
    return ExportedStreams(export(read_bundle(), Options("bgr", stream=True)))


def story(capture, frames):
    rng, told, seen = np.random.default_rng(0), [], []
    for frame in frames:
        palm = capture.update(noisy(frame, 2, rng))
        seen.append(capture.latest)
        told.append((capture.state, capture.latest.hand_id, capture.hint, palm is not None))
        if palm:  # it is a frame of the hand in view
            source = [each for each in seen if np.array_equal(each.roi, palm.roi)][-1]
            assert source.hand_id == capture.latest.hand_id and source.usable
            assert (palm.side, palm.score, palm.quality) == (
                source.side,
                source.score,
                source.quality,
            )
            assert np.array_equal(palm.valleys, source.valleys)
            assert np.array_equal(palm.roi_corners, source.roi_corners)
    return told


@pytest.mark.parametrize("name", STORIES)
def test_states_ids_and_hints_are_the_runtime_s(finder, model, name):
    assert story(model.capture(), STORIES[name]) == story(finder.capture(), STORIES[name])


def test_a_moving_hand_is_followed_as_closely_as_by_the_runtime(finder, model):
    def error(tracker):
        frames = clip(*SCENE, 40, speed=2)
        return np.mean(
            [valley_error(as_complex(tracker.update(i).valleys), h.points) for i, h in frames]
        )

    assert error(model.tracker()) < error(finder.tracker()) + 0.005


def test_a_captured_palm_is_checked_again_as_soon_as_it_changes(model):
    capture = model.capture()
    for _ in range(14):
        capture.update(FIRST)
    judged, middle = capture.latest, capture.latest.roi_corners.mean(axis=0).astype(int)
    capture.update(FIRST)
    assert capture.latest.quality == judged.quality
    capture.update(cv2.circle(FIRST.copy(), middle, 20, (60, 60, 60), -1))
    assert capture.latest.quality != judged.quality


def test_a_still_scene_is_not_searched_but_an_entering_hand_is_found(model):
    """Without a search, the state changes in its counters alone."""
    image, hand = draw_hand(5, length=160, background=ROOM)
    empty = np.where(cv2.dilate(hand.mask(), np.ones((9, 9)))[..., None], ROOM, image)
    rng, states = np.random.default_rng(0), [model.first_state()]
    for picture in [empty] * 20 + [image] * 3:
        outputs = model.run(inputs_of(Frame(noisy(picture, 3, rng)), "bgr") | states[-1])
        states.append(model.next_state(outputs))
    assert np.count_nonzero(states[1]["state"] != states[20]["state"]) <= 3
    assert outputs["found"]


def test_the_capture_s_options_on_android_s_planes():
    options = Options("yuv", stream=True, roi_size=64, steady_frames=2, side="right")
    model = ExportedStreams(export(read_bundle(), options))
    capture, seen = model.capture(), []
    for picture in [FIRST] * 3 + [RIGHT] * 4:
        palm = capture.update(Frame(np.rot90(picture).copy(), rotation=90))
        seen.append((capture.state, capture.progress))
    assert seen == [("wrong_side", 0)] * 3 + [
        ("holding", 0),
        ("holding", 0.5),
        ("captured", 1),
        ("done", 1),
    ]
    assert palm.side == "right" and palm.roi.shape == (64, 64)
    assert (model.options.steady_frames, model.options.side) == (2, "right")


def test_the_capture_s_options_need_a_stream():
    with pytest.raises(OptionError, match="--stream"):
        export(read_bundle(), Options(side="left"))


def test_a_bundle_without_a_verifier_searches_every_frame_as_the_runtime_does():
    bundle = read_bundle()
    # Nothing smooths these fits, and in both the noise alone moves one in 30 by the usual step.
    stream = replace(bundle.spec.stream, steady_step=2 * bundle.spec.stream.steady_step)
    manifest = replace(bundle.manifest, model=replace(bundle.spec, judge=None, stream=stream))
    bundle, options = (
        replace(bundle, manifest=manifest),
        Options("bgr", True, ignore=("unverified",)),
    )
    model, finder = ExportedStreams(export(bundle, options)), reference(bundle, options)
    told = story(model.capture(), [FIRST] * 12)
    assert told == story(finder.capture(), [FIRST] * 12) and told[-1][0] == "done"


def test_a_stream_may_change_to_any_size(model):
    tracker, rng = model.tracker(), np.random.default_rng(0)
    for size in (64, 64), (4000, 3000), (64, 2000), (640, 480):
        assert not tracker.update(rng.integers(0, 256, (*size[::-1], 3), np.uint8)).found
    large = cv2.resize(FIRST, (4000, 3000))
    assert all(tracker.update(large).hand_id == 1 for _ in range(3))


def test_the_page_names_everything_and_its_loop_runs(model, tmp_path, monkeypatch):
    page, session = (Path(__file__).parents[3] / "docs/export.md").read_text(), model.session
    names = [each.name for each in session.get_inputs() + session.get_outputs()]
    assert [name for name in [*names, *model.metadata] if f"`{name}`" not in page] == []
    monkeypatch.chdir(tmp_path)
    Path("stream.onnx").write_bytes(model.data)
    enrolled, loop = [], page.split("## Streams")[1].split("```")[1].removeprefix("python")
    frames = STORIES["a swap"]
    exec(loop, {"np": np, "onnxruntime": onnxruntime, "frames": frames, "enrol": enrolled.append})
    assert [roi.shape for roi in enrolled] == [(128, 128)] * 2
