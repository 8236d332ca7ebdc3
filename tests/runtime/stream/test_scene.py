"""When a tracker searches a scene that has no hand."""

import cv2
import numpy as np
import pytest

from palm_compiler.data.drawn import draw_hand, draw_scene
from palm_compiler.evaluation.clips import noisy
from palm_runtime import Frame, Problem

ROOM = draw_scene(0, (640, 480))


@pytest.mark.parametrize(("sigma", "flicker"), [(0, 0), (3, 0), (8, 0), (3, 4)])
def test_noise_and_flicker_wake_no_search(finder, searches, sigma, flicker):
    tracker, rng = finder.tracker(), np.random.default_rng(0)
    tracker.update(noisy(ROOM, sigma, rng))
    searches.clear()
    for index in range(40):
        tracker.update(cv2.add(noisy(ROOM, sigma, rng), (flicker * (-1) ** index,) * 3))
    assert not searches


def test_a_slow_sweep_covers_every_search_pass(finder, searches):
    tracker, frame = finder.tracker(), Frame(ROOM)
    tracker.update(frame)
    whole = searches.copy()
    searches.clear()
    for _ in range(tracker.spec.sweep_every * tracker.spec.search_turns):
        tracker.update(frame)
    assert len(whole) > 1 and sorted(searches) == whole


@pytest.mark.parametrize(("length", "speed"), [(130, 1), (130, 400), (340, 3), (340, 50)])
def test_an_entering_hand_is_found_within_three_frames_of_being_whole(finder, length, speed):
    image, hand = draw_hand(5, length=length, angle=0, centre=320 + 240j, background=ROOM)
    mask, rng, tracker = hand.mask() > 0, np.random.default_rng(0), finder.tracker()
    left, _, width, _ = cv2.boundingRect(hand.mask())
    for _ in range(15):
        tracker.update(noisy(ROOM, 3, rng))
    for shown in [*range(width // 2, width, speed), width, width, width]:
        frame, part = ROOM.copy(), np.s_[:, left + width - shown : left + width]
        np.copyto(frame[:, :shown], image[part], where=mask[part][..., None])
        palm = tracker.update(noisy(frame, 3, rng))
    assert palm.found


def test_the_light_going_out_is_reported_at_once_and_for_good(finder):
    tracker = finder.tracker()
    assert [tracker.update(ROOM).problems for _ in range(12)][-1] == (Problem.NO_HAND,)
    assert all(Problem.TOO_DARK in tracker.update(ROOM // 20).problems for _ in range(20))


def blinking(picture, index):
    """With a screen in the top left corner."""
    return cv2.rectangle(picture.copy(), (20, 20), (90, 70), (255 * (index % 2),) * 3, -1)


def test_only_the_surroundings_of_a_change_are_searched(finder, monkeypatch):
    tracker, cells, run = finder.tracker(), [], finder.engine.run

    def counting(name, features):
        cells.append(features[0, 0].size if name.startswith("search") else 0)
        return run(name, features)

    monkeypatch.setattr(finder.engine, "run", counting)
    tracker.update(blinking(ROOM, 0))
    whole, cells[:] = sum(cells), []
    for index in range(1, 1 + tracker.spec.search_turns):
        tracker.update(blinking(ROOM, index))
    assert 0 < sum(cells) < 0.7 * whole


@pytest.mark.parametrize("centre", [90 + 130j, 550 + 390j, 320 + 240j])
def test_a_small_hand_is_found_beside_a_blinking_screen_or_far_from_it(finder, centre):
    image, hand = draw_hand(5, length=140, angle=0, centre=centre, background=ROOM)
    entered, tracker = np.where(hand.mask()[..., None], image, ROOM), finder.tracker()
    assert not any(tracker.update(blinking(ROOM, index)).found for index in range(13))
    assert [tracker.update(blinking(entered, index)).found for index in range(13, 16)][-1]


def test_light_that_has_drifted_hides_no_change(finder, searches):
    tracker, grey = finder.tracker(), np.full((480, 640), 100, np.uint8)
    for level in range(9):
        tracker.update(grey + level)
    searches.clear()
    tracker.update(cv2.circle(grey + 8, (300, 200), 30, 140, -1))
    assert searches
