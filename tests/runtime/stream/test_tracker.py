import cv2
import numpy as np
import pytest

from camera_formats import encode
from palm_compiler.data.drawn import draw_hand, draw_scene
from palm_compiler.data.metrics import LOCATED, as_complex, valley_error
from palm_compiler.evaluation.clips import clip
from palm_runtime import Frame, Problem
from palm_runtime.palm.quality import Verdict
from palm_runtime.stream.follower import Follower
from palm_runtime.stream.tracker import JUDGE_EVERY


@pytest.fixture(scope="module")
def scene():
    return draw_hand(8, length=340, angle=10, centre=320 + 240j, side="left")


@pytest.fixture
def searches(finder, monkeypatch):
    """The index of each slice of the search that runs."""
    calls, search = [], finder.locator.search
    monkeypatch.setattr(finder.locator, "search", lambda *a: calls.append(a[1]) or search(*a))
    return calls


def error(palm, hand):
    return valley_error(as_complex(palm.valleys), hand.points) if palm.found else np.inf


@pytest.mark.parametrize("speed", [1, 3])
def test_a_moving_hand_is_followed_without_search_or_lag(finder, scene, searches, speed):
    tracker, frames = finder.tracker(), list(clip(*scene, 40, speed=speed))
    tracker.update(frames[0][0])
    searches.clear()
    tracked = [error(tracker.update(image), hand) for image, hand in frames[1:]]
    assert not searches and max(tracked) < LOCATED
    plain = [error(finder.find(image), hand) for image, hand in frames[1:]]
    assert np.mean(tracked) < np.median(plain) + 0.008


def test_a_still_hand_gives_a_still_roi(finder, scene):
    tracker, frames = finder.tracker(), list(clip(*scene, 30, speed=0, noise=5))
    corners = as_complex(np.array([tracker.update(image).roi_corners for image, _ in frames]))
    a, d = frames[0][1].points[[0, 3]]
    assert np.abs(np.diff(corners[3:], axis=0)).mean() / abs(a - d) < 0.003


def test_a_long_stream_does_not_drift(finder, scene):
    tracker, frames = finder.tracker(), list(clip(*scene, 20))
    laps = [[error(tracker.update(i), h) for i, h in frames + frames[::-1]] for _ in range(8)]
    assert np.mean(laps[-1]) < np.mean(laps[0]) + 0.005


@pytest.mark.parametrize("gap", range(5))
@pytest.mark.parametrize("length", [160, 400])
def test_back_on_a_hand_within_three_frames_of_a_cut(finder, scene, gap, length):
    tracker, (image, hand) = finder.tracker(), draw_hand(5, length=length, side="right")
    for picture in [scene[0]] * 3 + [draw_scene(0, (640, 480))] * gap:
        assert tracker.update(picture).found == (picture is scene[0])
    palms = [tracker.update(image) for _ in range(3)]
    assert error(palms[-1], hand) < LOCATED and palms[-1].side == "right"


def test_a_small_hand_in_an_unchanged_scene_is_found_within_three_frames(finder):
    room = draw_scene(0, (640, 480))
    image, hand = draw_hand(5, length=160, background=room)
    empty = np.where(cv2.dilate(hand.mask(), np.ones((9, 9)))[..., None], room, image)
    for gap in (1, 2, 3):
        tracker = finder.tracker()
        assert not any(tracker.update(empty).found for _ in range(gap))
        assert min(error(tracker.update(image), hand) for _ in range(3)) < LOCATED


def test_an_abrupt_change_is_searched_at_once(finder, scene):
    for gap in (1, 2, 3):
        tracker = finder.tracker()
        palms = [tracker.update(image) for image in [scene[0] * 0] * gap + [scene[0]]]
        assert error(palms[-1], scene[1]) < LOCATED


def test_an_empty_scene_s_search_is_spread_over_frames(finder, searches):
    tracker, empty = finder.tracker(), Frame(draw_scene(0, (640, 480)))
    tracker.update(empty)
    whole = list(searches)
    searches.clear()
    for _ in range(3):
        tracker.update(empty)
    assert len(whole) > 1 and sorted(searches) == whole


def test_the_larger_hand_wins_but_a_tracker_stays_with_its_own(finder):
    small, small_hand = draw_hand(8, (400, 480), length=240, angle=0, centre=200 + 240j)
    large, _ = draw_hand(5, (400, 480), length=340, angle=0, centre=200 + 240j)
    both, tracker = np.hstack((small, large)), finder.tracker()
    assert finder.find(both).valleys[:, 0].min() > 400
    tracker.update(np.hstack((small, draw_scene(0, (400, 480)))))
    assert all(error(tracker.update(both), small_hand) < LOCATED for _ in range(40))
    tracker.reset()
    assert tracker.update(both).valleys[:, 0].min() > 400


@pytest.mark.parametrize("back", [False, True])
def test_one_odd_verdict_neither_flips_the_side_nor_passes_a_back(finder, scene, monkeypatch, back):
    verdicts = [back] * 8 + [not back] + [back] * 200
    monkeypatch.setattr(
        finder.describer, "judge", lambda *a: Verdict((Problem.BACK_OF_HAND,) * verdicts.pop(0), 1)
    )
    tracker = finder.tracker()
    palms = [tracker.update(scene[0]) for _ in range(120)][2 * JUDGE_EVERY :]
    assert {palm.side for palm in palms} == {"right" if back else "left"}
    refused = [Problem.BACK_OF_HAND in palm.problems for palm in palms]
    assert all(refused) if back else sum(refused) == 1 and palms[-1].usable


def test_a_followed_hand_is_pinned_and_another_is_refused(finder, scene):
    frame, follower = Frame(scene[0]), Follower(finder.locator.cascade, finder.engine)
    fit = finder.locator.find(frame)
    appearance, offset = follower.appearance(frame, fit), 0.015 * fit.length
    for direction in 1, 1j, -1, -1j:
        start = fit._replace(shape=fit.shape + offset * direction)
        shape = follower.follow(frame, start, appearance)
        assert np.abs(shape - fit.shape)[:4].mean() < offset / 4
    other = draw_hand(5, length=340, angle=10, centre=320 + 240j, side="left")[0]
    for picture in other, other * 0:
        assert follower.follow(Frame(picture), fit, appearance) is None


def test_a_stream_may_change_its_size_and_format(finder, scene):
    tracker = finder.tracker()
    for size, name in (((640, 480), "bgr"), ((1920, 1080), "nv21"), ((480, 640), "yuyv")):
        for image, hand in clip(*scene, 2, size):
            palm = tracker.update(Frame(encode(image, name), name), mask=True)
            assert error(palm, hand) < LOCATED and palm.mask.shape == size[::-1]
