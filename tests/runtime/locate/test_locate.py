import numpy as np
import pytest

from palm_compiler.data.drawn import draw_hand
from palm_compiler.data.metrics import as_complex, valley_error
from palm_compiler.evaluation.close_ups import close_up, scanned
from palm_runtime import Frame, PalmFinder, Problem
from palm_runtime.locate.pose import other_hand
from palm_runtime.locate.search import plan


def test_the_built_in_model_finds_drawn_hands(finder):
    usable = 0
    for seed in range(40):
        picture, hand = draw_hand(seed)
        palm = finder.find(picture)
        assert palm.found, seed
        assert valley_error(as_complex(palm.valleys), hand.points) < 0.1, seed
        usable += palm.usable and palm.side == hand.side
    assert usable >= 32


@pytest.mark.parametrize("small", [150, 230])
@pytest.mark.parametrize("seed", range(3))
def test_the_larger_of_two_hands_wins(finder, seed, small):
    large, hand = draw_hand(seed, (400, 480), length=310, angle=0, centre=200 + 240j)
    other = draw_hand(seed + 9, (300, 480), length=small, angle=0, centre=150 + 240j)[0]
    assert finder.find(other).found
    palm = finder.find(np.hstack((large, other)))
    assert valley_error(as_complex(palm.valleys), hand.points) < 0.1


def test_min_hand_sets_how_far_the_search_goes(finder):
    picture = draw_hand(1, (1280, 960), length=85, centre=500 + 400j)[0]
    assert not finder.find(picture).found
    assert PalmFinder(min_hand=0.08).find(picture).found


@pytest.mark.parametrize("size", [(4000, 3000), (30000, 40), (16000, 1000), (9000, 9000)])
def test_the_search_s_work_does_not_grow_with_the_picture(finder, size):
    def cells(size):
        passes = plan(finder.spec.search, size, None)
        return sum(level.rows * level.columns for part in passes for level in part.levels)

    assert cells(size) < 2 * cells((640, 480))


def test_a_doubtful_fit_is_found_but_not_usable(finder):
    frame = Frame(draw_hand(3, length=330, centre=320 + 240j)[0])
    fit = finder.locator.find(frame)
    assert finder.describer.describe(frame, fit).usable
    doubtful = finder.describer.describe(frame, fit._replace(margin=finder.spec.judge.sure / 2))
    assert doubtful.found and doubtful.problems == (Problem.UNVERIFIED,)


def test_a_finger_like_line_beside_the_hand_makes_no_wrong_roi_usable(finder):
    errors = []
    for angle in range(0, 360, 10):
        picture, hand = draw_hand(3, length=340, angle=angle, centre=320 + 240j, side="left")
        if (palm := finder.find(picture)).usable:
            errors.append(valley_error(as_complex(palm.valleys), hand.points))
    assert len(errors) > 24 and max(errors) < 0.1


@pytest.mark.parametrize("change", [close_up, scanned])
def test_a_palm_that_fills_the_picture_is_located(finder, change):
    located = 0
    for seed in range(20):
        picture, hand = change(*draw_hand(seed, length=380, centre=320 + 240j))
        palm = finder.find(picture)
        located += palm.found and valley_error(as_complex(palm.valleys), hand.points) < 0.1
    assert located >= 17


def test_the_other_hand_mirrors_the_thumb_and_reverses_the_gaps():
    assert other_hand([-3 + 5j, 0j, 1 - 1j, 2 + 0j]) == [5 + 5j, 2, 1 - 1j, 0]


@pytest.mark.parametrize(
    ("rival", "swapped", "sure"), [(-1, False, True), (0, False, False), (3, True, True)]
)
def test_a_close_up_is_also_tried_as_the_other_hand(finder, monkeypatch, rival, swapped, sure):
    picture = close_up(*draw_hand(2, length=380, centre=320 + 240j, side="left"))[0]
    refine = finder.locator.refine

    def scripted(frame, shape, mirrored):
        fit = refine(frame, shape, mirrored)
        return fit._replace(margin=rival + 1 if rival >= 0 else -1) if mirrored else fit

    assert finder.locator.is_sure(finder.locator.find(Frame(picture)))
    monkeypatch.setattr(finder.locator, "refine", scripted)
    fit = finder.locator.find(Frame(picture))
    assert fit.accepted and finder.locator.is_sure(fit) == sure
    assert not sure or fit.mirrored == swapped
