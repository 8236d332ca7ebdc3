"""Breaks the runtime on purpose, and sees that the golden cases catch each break."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from bundles import built_in
from palm_runtime import Frame, Problem, describer
from palm_runtime.describer import Describer
from palm_runtime.device import golden
from palm_runtime.engine import OnnxEngine
from palm_runtime.locate import cascade, locator, mosaic
from palm_runtime.palm import quality
from palm_runtime.palm.quality import PalmJudge
from palm_runtime.stream.capture import Capture
from palm_runtime.stream.follower import Follower
from palm_runtime.stream.identity import Identities
from palm_runtime.stream.signature import Signature
from palm_runtime.stream.tracker import Tracker


@cache
def engine():
    return OnnxEngine(built_in().graphs)


def failures():
    """The first step that differs, by case."""
    outcomes = golden.run_golden(built_in(), engine())
    return {outcome.case: outcome.stage for outcome in outcomes if not outcome.passed}


def after(owner, name, change):
    """A break that passes the function's result, and then its arguments, through `change`."""
    original = getattr(owner, name)
    return owner, name, lambda *args, **options: change(original(*args, **options), *args)


def in_result(field, change):
    def broken(palm, *_):
        value = getattr(palm, field)
        return palm if value is None else replace(palm, **{field: change(value)})

    return after(Describer, "result", broken)


def never(problem):
    return in_result("problems", lambda problems: tuple(set(problems) - {problem}))


def keeps_the_first_capture(palm, capture, *_):
    return palm and vars(capture).setdefault("first", palm)


def ignores_mirroring(palm, describer, frame, fit, *_):
    return replace(palm, side="right" if fit.mirrored else "left")


def accepts_anything(shape, follower, frame, start, *_):
    return start.shape if shape is None else shape


def softened(patch, *_):
    return patch._replace(grey=cv2.GaussianBlur(patch.grey, (3, 3), 0.6))


def only_large_pictures(grey, frame, level=0):
    return np.roll(grey, len(grey) // 50, axis=1) if max(frame.buffer_size) > 1600 else grey


# Each break, and a golden case that must notice it.
BREAKS = {
    "left and right swapped": (
        in_result("side", {"left": "right", "right": "left"}.get),
        "left hand",
    ),
    "mirroring ignored": (
        after(Describer, "result", ignores_mirroring),
        "mirror image",
    ),
    "valleys reversed": (in_result("valleys", lambda points: points[::-1]), "left hand"),
    "x and y swapped": (in_result("roi_corners", lambda points: points[:, ::-1]), "left hand"),
    "ROI flipped": (in_result("roi", np.fliplr), "right hand"),
    "ROI upside down": (in_result("roi", np.flipud), "right hand"),
    "mask inverted": (in_result("mask", np.invert), "left hand"),
    "score is the margin": (
        in_result("score", lambda s: np.arctanh(2 * s - 1)),
        "golden/right.jpg",
    ),
    "quality halved": (in_result("quality", lambda value: value / 2), "golden/right.jpg"),
    "never blurred": (never(Problem.BLURRED), "blurred"),
    "never too dark": (never(Problem.TOO_DARK), "dim"),
    "never too bright": (never(Problem.TOO_BRIGHT), "burnt out"),
    "never too far": (never(Problem.TOO_FAR), "far"),
    "no framing": ((PalmJudge, "framing", lambda *_: []), "cut off"),
    "no reason for no hand": (
        (describer, "empty_problems", lambda *_: (Problem.NO_HAND,)),
        "empty and dark",
    ),
    "wrong sharpness": (after(quality, "sample_patch", softened), "golden/left.jpg"),
    "no brightening": ((mosaic, "MAX_GAIN", 1), "dim"),
    "large pictures misread": (after(Frame, "grey", only_large_pictures), "large"),
    "only the first search pass": (after(locator, "plan", lambda passes, *_: passes[:1]), "far"),
    "a follower that accepts anything": (
        after(Follower, "follow", accepts_anything),
        "golden/left.jpg",
    ),
    "a follower that accepts nothing": (after(Follower, "follow", lambda *_: None), "tracking"),
    "a verdict that is kept for any palm": ((Signature, "matches", lambda *_: True), "tracking"),
    "one id for every hand": (after(Identities, "identify", lambda *_: 1), "tracking"),
    "a tracker that forgets": (
        after(Tracker, "update", lambda palm, tracker, *_: tracker.reset() or palm),
        "tracking",
    ),
    "a capture that never waits": (
        after(Capture, "update", lambda palm, capture, *_: capture.latest),
        "capture",
    ),
    "a capture that never ends": (after(Capture, "update", lambda *_: None), "capture"),
    "a capture of the earlier hand": (after(Capture, "update", keeps_the_first_capture), "capture"),
}


def test_the_unbroken_runtime_passes():
    assert failures() == {}


@pytest.mark.parametrize("name", BREAKS)
def test_a_deliberate_break_is_caught(monkeypatch, name):
    patch, case = BREAKS[name]
    monkeypatch.setattr(*patch)
    # Only the scene that should notice is played, since all of them take a good part of a second.
    cases = golden.read_golden(built_in())
    cases = replace(cases, scenes=tuple(scene for scene in cases.scenes if scene.name == case))
    monkeypatch.setattr(golden, "read_golden", lambda bundle: cases)
    assert case in failures()


def test_red_and_blue_swapped_show_at_the_first_step(monkeypatch):
    monkeypatch.setattr(golden, "as_frame", lambda picture: Frame(picture, "rgb"))
    assert set(failures().values()) == {"colour"}


def test_features_that_differ_are_told_from_weights_that_do(monkeypatch):
    monkeypatch.setattr(*after(cascade, "describe", lambda rows, *_: rows[:, ::-1].copy()))
    found = failures()
    assert "graphs" not in found and found["golden/left.jpg"] == "stage_0 features"
