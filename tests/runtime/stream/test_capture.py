"""The capture's rules on scripted results, and then its promises on drawn clips."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from palm_compiler.data.drawn import draw_hand, draw_scene
from palm_compiler.evaluation.clips import laid_over, noisy
from palm_runtime import OptionError, Palm, Problem
from palm_runtime.bundle.stream_spec import StreamSpec
from palm_runtime.cli.video import recording
from palm_runtime.stream.capture import Capture
from palm_runtime.stream.states import CaptureState
from palm_runtime.stream.tracker import Step

STEADY = StreamSpec().steady_frames
SQUARE = np.array([[0, 0], [100, 0], [100, 100], [0, 100]], np.float32)
NO_HAND = Step(Palm((Problem.NO_HAND,)))


def step(quality=0.5, x=0, problems=(), side="left", hand=1, looks=None, judged=True):
    corners = SQUARE + np.float32([x, 0])
    palm = Palm(problems, 1.0, corners, None, corners, side, quality=quality, hand_id=hand)
    return Step(palm, np.eye(9)[looks or hand], judged)


def scripted(**options):
    tracker = SimpleNamespace(step=lambda step, *_: step, reset=lambda: None, spec=StreamSpec())
    return Capture(tracker, **options)


def feed(capture, steps):
    return [capture.update(each) for each in steps]


def test_the_best_steady_frame_is_returned_once_there_are_enough():
    capture, good = scripted(), step(0.8)
    results = feed(capture, [step(), step(), good, *[step()] * (STEADY - 3)])
    assert not any(results) and capture.best is None and capture.hint == "Hold still."
    assert capture.update(step()) is good.palm is capture.best and capture.hint == "Captured."
    better = step(0.9)
    assert capture.update(better) is better.palm


def test_states_and_progress():
    capture, seen = scripted(steady_frames=2), []
    for each in [NO_HAND, step(problems=(Problem.TOO_FAR,)), *[step()] * 3, NO_HAND, step()]:
        capture.update(each)
        seen.append(f"{capture.state} {capture.progress:g}")
    assert ", ".join(seen) == (
        "waiting 0, adjusting 0, holding 0.5, captured 1, done 1, waiting 0, done 1"
    )


@pytest.mark.parametrize(
    "odd", [step(0.9, x=10), step(0.9, problems=(Problem.CUT_OFF,)), step(0.9, judged=False)]
)
def test_a_moving_unusable_or_unjudged_frame_never_wins(odd):
    steady = step()
    assert feed(scripted(), [steady, steady, odd, *[steady] * STEADY, odd])[-1] is steady.palm


def test_a_hand_that_keeps_moving_is_not_captured():
    assert not any(feed(scripted(), [step(x=5 * index) for index in range(40)]))


def test_a_side_can_be_insisted_on():
    capture = scripted(side="right")
    assert not any(feed(capture, [step()] * 20)) and capture.hint_key == CaptureState.WRONG_SIDE
    assert feed(capture, [step(side="right", hand=2)] * 20)[-1].side == "right"


@pytest.mark.parametrize(
    "options", [{"side": "Left"}, {"steady_frames": 0}, {"steady_frames": 2.5}]
)
def test_a_bad_option_is_named(finder, options):
    with pytest.raises(OptionError, match=next(iter(options))):
        finder.capture(**options)


@pytest.mark.parametrize(
    "second", [step(hand=2), step(looks=2), step(looks=2, problems=(Problem.BLURRED,))]
)
def test_the_next_hand_never_gets_the_last_one_s_capture(second):
    """Even when the tracker takes the two for one hand."""
    capture, first = scripted(), step(0.9)
    feed(capture, [first] * (STEADY + 1))
    results = feed(capture, [second] * (STEADY + 1))
    assert first.palm not in results and (results[-1] is second.palm) == second.palm.usable
    assert capture.best is first.palm
    capture.reset()
    assert capture.best is capture.update(second) is None


def test_the_hint_is_the_most_useful_one_and_has_a_key():
    capture = scripted()
    capture.update(step(problems=(Problem.TOO_FAR, Problem.TOO_DARK)))
    assert capture.hint_key is Problem.TOO_FAR and capture.hint == Problem.TOO_FAR.hint
    capture.update(Step(Palm((Problem.NO_HAND, Problem.TOO_DARK))))
    assert capture.hint_key is Problem.TOO_DARK
    assert all(state.hint and state not in list(Problem) for state in CaptureState)


@pytest.fixture(scope="module")
def people(finder):
    """Ten pictures of usable palms, all at one place, size and side, before one background."""
    room, pictures = draw_scene(0, (640, 480)), []
    first = draw_hand(8, length=340, angle=0, centre=320 + 240j, side="left")[1]
    for seed in range(40):
        drawn = draw_hand(
            seed, length=340, angle=0, centre=320 + 240j, side="left", background=room
        )
        picture = laid_over(*drawn, first, (640, 480))[0]
        if finder.find(picture).usable and len(pictures) < 10:
            pictures.append(picture)
    assert len(pictures) == 10
    return pictures


def test_ten_people_give_one_new_capture_each_and_never_another_s_palm(finder, people):
    bystander = draw_hand(3, (240, 480), length=130, angle=0, centre=120 + 240j)[0]
    capture, rng = finder.capture(), np.random.default_rng(0)
    for index, picture in enumerate(people):
        frames = [np.hstack((picture, bystander))] * 45
        frames[28:30] = [frames[0] * 0] * 2
        frames[33] = np.hstack((picture * 0, bystander))
        frames = frames[33:34] * 3 * (index % 3 == 1) + frames + frames[:1] * 3
        own, states = [], []
        for frame in frames:
            palm = capture.update(noisy(frame, 2, rng))
            own.append(capture.latest)
            states.append(capture.state)
            assert palm is None or palm in own
        assert states.count(CaptureState.CAPTURED) == 1 and states[-1] == CaptureState.DONE


def test_a_person_who_comes_back_later_is_captured_again(finder, people):
    capture, away = finder.capture(), [people[0] * 0] * StreamSpec().forget_frames
    frames = [people[0]] * 12 + away + [people[0]] * 12
    assert sum(bool(capture.update(f)) and capture.state == "captured" for f in frames) == 2


def test_what_is_returned_was_judged_on_that_very_frame(finder, people, monkeypatch):
    judged, judge, rng = [], finder.describer.judge, np.random.default_rng(0)
    monkeypatch.setattr(finder.describer, "judge", lambda *a: judged.append(a[2][1]) or judge(*a))
    capture = finder.capture()
    palms = [capture.update(noisy(people[0], 3, rng)) for _ in range(50)][STEADY:]
    assert len(judged) < 10
    assert all(any(palm.roi is roi for roi in judged) for palm in palms)


def test_a_slow_fade_between_two_people_ends_with_the_second(finder, people):
    capture, seen = finder.capture(), []
    for share in [0] * 10 + [*np.linspace(0, 1, 60)] + [1] * 10:
        palm = capture.update(cv2.addWeighted(people[0], 1 - share, people[2], share, 0))
        seen.append(capture.latest)
    assert palm in seen[10 + 30 :]


def test_the_queue_example_saves_one_roi_a_person(people, tmp_path, monkeypatch):
    with recording(tmp_path / "queue.avi", 30) as append:
        for picture in np.repeat(people[:3], 14, axis=0):
            append(picture)
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path / "queue.avi"), str(tmp_path / "rois")])
    runpy.run_path(str(Path(__file__).parents[3] / "examples/queue_of_people.py"))
    assert [cv2.imread(str(path)).shape for path in tmp_path.glob("rois/*")] == [(128, 128, 3)] * 3


def test_a_first_frame_is_kept_only_if_the_hand_then_stays_put():
    first, later, carried = step(0.9), step(x=10), step(judged=False)
    assert feed(scripted(), [first, *[carried] * STEADY])[-1] is first.palm
    moved = [first, step(x=10, judged=False), *[later] * STEADY]
    assert feed(scripted(), moved)[-1] is later.palm
