"""The capture's rules, on scripted results."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from palm_runtime import Palm, Problem
from palm_runtime.stream.capture import STEADY_FRAMES, Capture

TEXTURE = np.random.default_rng(0).integers(60, 200, (128, 128), np.uint8)
SQUARE = np.array([[0, 0], [100, 0], [100, 100], [0, 100]], np.float32)
NO_HAND = Palm((Problem.NO_HAND,))


def palm(blur=2.0, x=0, problems=(), side="left"):
    corners = SQUARE + np.float32([x, 0])
    return Palm(problems, 1.0, corners, cv2.GaussianBlur(TEXTURE, (0, 0), blur), corners, side)


@pytest.fixture
def capture():
    return Capture(SimpleNamespace(update=lambda result, mask: result, reset=lambda: None))


def feed(capture, palms):
    return [capture.update(each) for each in palms]


def test_the_sharpest_steady_frame_is_returned_once_there_are_enough(capture):
    sharp = palm(blur=1)
    results = feed(capture, [palm(), palm(), sharp, *[palm()] * (STEADY_FRAMES - 3)])
    assert not any(results) and capture.best is None and capture.hint == "Hold still."
    assert capture.update(palm()) is sharp is capture.best and capture.hint == "Captured."
    sharper = palm(blur=0.5)
    assert capture.update(sharper) is sharper


@pytest.mark.parametrize("odd", [palm(0.5, x=10), palm(0.5, problems=(Problem.CUT_OFF,))])
def test_a_moving_or_unusable_frame_never_wins(capture, odd):
    steady = palm()
    assert feed(capture, [steady, steady, odd, *[steady] * STEADY_FRAMES])[-1] is steady


def test_a_hand_that_keeps_moving_is_not_captured(capture):
    assert not any(feed(capture, [palm(x=5 * index) for index in range(40)]))


@pytest.mark.parametrize("change", [NO_HAND, palm(x=300), palm(side="right")])
def test_the_next_hand_never_gets_the_last_one_s_capture(capture, change):
    first, second = palm(blur=1), palm(blur=2)
    feed(capture, [first] * (STEADY_FRAMES + 1))
    results = feed(capture, [change, *[second] * (STEADY_FRAMES + 1)])
    assert first not in results and results[-1] is second
    assert capture.best is first
    capture.reset()
    assert capture.best is capture.update(second) is None


def test_the_hint_is_the_most_useful_one(capture):
    capture.update(palm(problems=(Problem.TOO_FAR, Problem.TOO_DARK)))
    assert capture.hint == Problem.TOO_FAR.hint
    capture.update(Palm((Problem.NO_HAND, Problem.TOO_DARK)))
    assert capture.hint == Problem.TOO_DARK.hint
