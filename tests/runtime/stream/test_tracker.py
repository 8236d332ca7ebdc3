import cv2
import numpy as np
import pytest

from camera_formats import encode
from palm_compiler.data.drawn import draw_hand, draw_scene
from palm_compiler.data.metrics import LOCATED, as_complex, valley_error
from palm_compiler.evaluation.clips import clip, noisy
from palm_runtime import Frame, Problem
from palm_runtime.palm.quality import Verdict
from palm_runtime.stream.follower import Follower


@pytest.fixture(scope="module")
def scene():
    return draw_hand(8, length=340, angle=10, centre=320 + 240j, side="left")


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


def test_one_faint_valley_does_not_wander_off(finder):
    tracker, gaps = finder.tracker(), []
    for image, hand in clip(*draw_hand(2, length=340, angle=10), 16, seed=2):
        pair = tracker.update(image), finder.find(image)
        gaps.append([abs(as_complex(palm.valleys) - hand.points[:4]).max() for palm in pair])
    tracked, found = np.max(gaps, axis=0)
    assert tracked < found + 2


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
    palms = [tracker.step(scene[0], judge=True).palm for _ in range(20)]
    assert {palm.side for palm in palms} == {"right" if back else "left"}
    refused = [Problem.BACK_OF_HAND in palm.problems for palm in palms]
    assert all(refused) if back else sum(refused) == 1 and palms[-1].usable


def beside(near=None):
    """A distant hand on the left of the frame, and perhaps a nearer one on the right."""
    far = draw_hand(8, (400, 480), length=170, angle=0, centre=200 + 240j)[0]
    other = near and draw_hand(5, (400, 480), length=near, angle=0, centre=200 + 240j)[0]
    return np.hstack((far, draw_scene(0, (400, 480)) if near is None else other))


@pytest.mark.parametrize("before", [1, 7, 13, 20])
def test_a_clearly_nearer_hand_takes_over_within_15_frames(finder, before):
    tracker, alone, both = finder.tracker(), beside(), beside(near=320)
    first = [tracker.update(alone) for _ in range(before)][-1]
    palms = [tracker.update(both) for _ in range(40)][14:]
    assert first.valleys[:, 0].max() < 400 < min(palm.valleys[:, 0].min() for palm in palms)
    assert len({palm.hand_id for palm in palms} - {first.hand_id}) == 1


def test_an_id_outlasts_motion_a_cover_and_dropped_frames_but_not_an_absence(finder, scene):
    tracker, frames = finder.tracker(), [image for image, _ in clip(*scene, 40, speed=2)]
    frames[10:13] = [frames[0] * 0] * 3
    frames[20] = cv2.GaussianBlur(frames[20], (0, 0), 4)
    frames[30] = cv2.circle(frames[30], (320, 300), 25, (40, 40, 40), -1)
    assert {tracker.update(image).hand_id for image in frames} == {None, 1}
    for _ in range(tracker.spec.forget_frames):
        tracker.update(frames[10])
    assert tracker.update(frames[-1]).hand_id == 2
    tracker.reset()
    assert tracker.update(frames[-1]).hand_id == 3


def spoil(image, corners, how):
    """The picture with only the inside of the ROI changed."""
    inside = corners.mean(axis=0) + (corners - corners.mean(axis=0)) * [
        0.8,
        0.4 + 0.6 * (how == "blur"),
    ]
    where = cv2.fillConvexPoly(np.zeros(image.shape[:2], np.uint8), inside.astype(np.int32), 1)
    changed = {"blur": cv2.GaussianBlur(image, (0, 0), 6), "shade": image // 10 * 8}.get(how, 90)
    return np.where(where[..., None], changed, image).astype(np.uint8)


@pytest.mark.parametrize("how", ["card", "shade", "blur"])
def test_a_verdict_is_carried_only_while_the_palm_looks_the_same(finder, scene, monkeypatch, how):
    calls, judge, rng = [], finder.describer.judge, np.random.default_rng(0)
    monkeypatch.setattr(finder.describer, "judge", lambda *a: calls.append(a) or judge(*a))
    tracker = finder.tracker()
    palm = [tracker.update(noisy(scene[0], 3, rng)) for _ in range(6)][-1]
    assert palm.usable and len(calls) == 1
    spoilt = Frame(noisy(spoil(scene[0], palm.roi_corners, how), 3, rng))
    palm = tracker.update(spoilt)
    assert calls[-1][0] is spoilt and palm.quality == judge(*calls[-1]).quality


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
