import cv2
import numpy as np
import pytest

from palm_compiler.evaluation.clips import noisy
from palm_runtime import Frame, Problem
from palm_runtime.locate.locator import Fit
from palm_runtime.palm.quality import PalmJudge, QualitySpec, empty_problems
from palm_runtime.palm.roi import Cut, cut_roi, roi_corners

SPEC = QualitySpec()
VALLEYS = np.array([220 + 290j, 260 + 150j, 315 + 135j, 380 + 150j])
PALM = np.s_[150:330, 230:410]


def problems(frame, valleys, spec, geometry="default"):
    judge, fit = PalmJudge(spec, None, None), Fit(valleys, False, 1, 400, None)
    corners, wanted = (roi_corners(valleys, each, False) for each in ("default", geometry))
    verdict = judge.judge(frame, fit, Cut(corners, cut_roi(frame, corners, 128)))
    return judge.framing(frame, fit, corners, wanted) + list(verdict.problems[:-1])


def skin(level=150):
    """A plain picture with creases, whose ROI at VALLEYS is 140 pixels wide."""
    picture, rng = np.full((480, 640, 3), level, np.uint8), np.random.default_rng(0)
    for start, end in rng.integers(0, 640, (150, 2, 2)).tolist():
        cv2.line(picture, start, end, (level * 0.85,) * 3, 2, cv2.LINE_AA)
    return picture


def blurred(picture):
    return noisy(cv2.GaussianBlur(picture, (0, 0), 5), 2, np.random.default_rng(0))


def inset(room, palm):
    room[PALM] = palm[PALM]
    return room


@pytest.mark.parametrize(
    ("picture", "valleys", "expected"),
    [
        (skin(), VALLEYS, []),
        (skin(60), VALLEYS, []),
        (noisy(skin(), 4, np.random.default_rng(0)), VALLEYS, []),
        (inset(skin(10), skin()), VALLEYS, []),
        (inset(skin(255), skin()), VALLEYS, []),
        (inset(blurred(skin()), skin()), VALLEYS, []),
        (inset(skin(), skin(25)), VALLEYS, ["too_dark"]),
        (inset(skin(), skin(253)), VALLEYS, ["too_bright"]),
        (inset(skin(), blurred(skin())), VALLEYS, ["blurred"]),
        (cv2.GaussianBlur(skin(), (41, 1), 6), VALLEYS, ["blurred"]),
        (skin(), VALLEYS * 63.9 / 140, ["too_far"]),
        (skin(), VALLEYS * 64.1 / 140, []),
        (skin(), (VALLEYS - 320 - 220j) * 2.2 + 320 + 240j, ["too_close"]),
        (skin(), VALLEYS - 221, ["cut_off"]),
        (skin(), VALLEYS + 171j, ["cut_off"]),
        (skin(), VALLEYS + 168j, []),
        (skin(25), VALLEYS / 3 - 46j, ["cut_off", "too_far", "too_dark"]),
    ],
)
def test_without_svms_formulas_judge_the_palm(picture, valleys, expected):
    assert problems(Frame(picture), valleys, SPEC) == expected


def test_cut_off_follows_the_chosen_square():
    frame, valleys = Frame(skin()), VALLEYS + 150j
    assert problems(frame, valleys, SPEC) == []
    assert problems(frame, valleys, SPEC, "paper") == [Problem.CUT_OFF]


@pytest.mark.parametrize(("level", "more"), [(4, ["too_dark"]), (128, []), (255, ["too_bright"])])
def test_an_empty_frame_names_bad_light(level, more):
    picture = np.full((48, 64), level, np.uint8)
    assert empty_problems(Frame(picture, "grey"), SPEC) == ("no_hand", *more)
    picture[:, :20] = 128
    assert empty_problems(Frame(picture, "grey"), SPEC) == ("no_hand",)


@pytest.mark.parametrize(
    ("valleys", "expected"),
    [
        (VALLEYS - 221, []),
        (VALLEYS - 261, ["cut_off"]),
        (VALLEYS - 136j, ["cut_off"]),
        (VALLEYS + 171j, ["cut_off"]),
        ((VALLEYS - 320 - 220j) * 2.4 + 320 + 240j, []),
        ((VALLEYS - 320 - 220j) * 2.4 + 320 + 300j, ["cut_off", "too_close"]),
    ],
)
def test_the_built_in_model_needs_only_the_roi_and_three_valleys(finder, valleys, expected):
    frame, corners = Frame(skin()), roi_corners(valleys, "default", False)
    fit = Fit(valleys, False, 1, 400, None)
    assert finder.describer.palm_judge.framing(frame, fit, corners, corners) == expected
