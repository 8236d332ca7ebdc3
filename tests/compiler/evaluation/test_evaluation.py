"""The metrics against cases worked out by hand, and labels against the pixels they move with."""

import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest
from pycocotools import mask as rle

from palm_compiler.data.drawn import draw_hand
from palm_compiler.data.metrics import (
    axis_from_valleys,
    hand_axis,
    like_left_palm,
    mask_scores,
    valley_errors,
)
from palm_compiler.data.photo import POINTS, Hand, Photo
from palm_compiler.data.pictures import each_photo
from palm_compiler.evaluation import degrade
from palm_compiler.evaluation.breakdown import breakdown
from palm_compiler.evaluation.compare import compare, in_words
from palm_compiler.evaluation.scoring import Record, score, summarise
from palm_compiler.evaluation.table import summary_rows, summary_table
from palm_compiler.evaluation.views import VIEWS, load_scene, view
from palm_runtime import Problem

# An upright left palm whose |AD| is 100.
VALLEYS = np.array([40 + 140j, 70 + 70j, 95 + 72j, 120 + 80j])
JOINTS = {"wrist": 90 + 180j, "middle_base": 90 + 80j, "middle_tip": 90 + 10j}
PHOTO = Photo(Path("set/a.png"), (160, 200), None)


def labelled(joints=JOINTS, mask=None, **fields):
    points = np.array([*VALLEYS, *(joints.get(name, np.nan) for name in POINTS[4:])])
    outline = None if mask is None else rle.encode(np.asfortranarray(mask))
    return Hand(points, outline, **fields)


def record(error, name="a", hand=None, problems=()):
    valleys = None if error is None else VALLEYS + 100 * error
    photo = replace(PHOTO, path=Path(name))
    hand, usable = hand or labelled(side="left"), valleys is not None and not problems
    return Record(photo, 0, hand, valleys, problems, usable, "left", None)


def rows(top, bottom):
    mask = np.zeros((200, 160), np.uint8)
    mask[top:bottom] = 1
    return mask


def test_error_is_over_the_labels_span():
    found = VALLEYS + np.array([30 + 40j, 0, -2, 1j])
    assert valley_errors(found, VALLEYS) == pytest.approx([0.5, 0, 0.02, 0.01])


@pytest.mark.parametrize(
    ("joints", "found", "accuracy", "iou"),
    [
        (JOINTS, rows(71, 171), 1, 1),  # rows past 170 lie beyond the line across the wrist
        (JOINTS, rows(51, 200), 151 / 171, 100 / 120),
        (JOINTS, None, 71 / 171, 0),
        ({}, rows(71, 171), 171 / 200, 100 / 129),
    ],
)
def test_mask_scores(joints, found, accuracy, iou):
    assert mask_scores(found, labelled(joints, rows(71, 200))) == pytest.approx((accuracy, iou))


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("angle", [0, 100, 230])
def test_valleys_alone_give_the_hands_axis_and_side(side, angle):
    hand = draw_hand(3, (160, 160), angle=angle, side=side)[1]
    bare = Hand(np.concatenate((hand.points[:4], np.full(21, np.nan))))
    assert abs(hand_axis(bare) / hand_axis(hand) - 1) < 0.3
    assert like_left_palm(bare) == (side == "left")


def dotted():
    image = np.zeros((200, 160, 3), np.uint8)
    for point in VALLEYS:
        cv2.circle(image, (int(point.real), int(point.imag)), 4, (255, 255, 255), -1)
    return image, labelled(mask=image[..., 0] >> 7, side="left")


def assert_on_dots(image, hand):
    dots = cv2.connectedComponentsWithStats(image[..., 0] >> 7)[3][1:] @ [1, 1j]
    assert np.abs(hand.points[:4, None] - dots).min(axis=1).max() < 0.45
    assert like_left_palm(hand) == (hand.side == "left")


def test_views_move_labels_with_pixels_around_the_circle():
    views = [view(PHOTO, *dotted(), index) for index in range(VIEWS)]
    for scene in views:
        assert_on_dots(*scene)
    assert [hand.side for _, hand in views] == ["left", "right"] * 4
    turns = [np.angle(1j * hand_axis(hand)) / (2 * np.pi) % 1 for _, hand in views[1:]]
    assert [int(turn * 7) for turn in turns] == [3, 6, 2, 5, 1, 4, 0]


def test_a_view_holds_the_whole_picture_on_its_mean_colour():
    image = np.full((200, 160, 3), (10, 20, 30), np.uint8)
    image[:, 80:] = 210, 220, 230
    turned = view(PHOTO, image, None, 1)[0]
    assert turned[0, 0].tolist() == [110, 120, 130]
    assert (turned[..., 0] > 160).sum() == pytest.approx(200 * 80, rel=0.01)
    assert np.array_equal(turned, view(PHOTO, image, None, 1)[0])


@pytest.mark.parametrize("change", [degrade.fingertips_cut, degrade.tilted, degrade.grey])
def test_degraded_labels_and_masks_stay_on_their_pixels(change):
    image, hand = change(*dotted())
    assert_on_dots(image, hand)
    assert np.array_equal(hand.mask() >> 7, image[..., 0] >> 7)


def test_cutting_takes_half_the_middle_finger():
    hand = degrade.fingertips_cut(*view(PHOTO, *dotted(), 3))[1]
    tip, web = hand.points[POINTS.index("middle_tip")], hand.points[1:3].mean()
    assert (tip.imag, web.imag) == pytest.approx((-30.5, 30.5), abs=0.6)


@pytest.mark.parametrize("unknown", [np.s_[:4], np.s_[4:]], ids=["valleys", "joints"])
def test_cutting_needs_only_valleys_or_only_joints(unknown):
    image, hand = draw_hand(3, (320, 320), length=200, angle=0)
    whole = degrade.fingertips_cut(image, hand)[1]
    hand.points[unknown] = np.nan
    cut = degrade.fingertips_cut(image, hand)[1]
    assert np.nanmax(np.abs((cut.points - whole.points)[[1, 2, 4]].imag)) < 15


def test_a_hand_of_unknown_size_can_be_degraded():
    image, hand = dotted()[0], Hand(np.append(VALLEYS[0], np.full(24, np.nan)))
    assert degrade.fingertips_cut(image, hand)[0] is image
    assert np.array_equal(degrade.blurred(image, hand)[0], degrade.blurred(image, None)[0])


def test_tilting_foreshortens_by_the_cosine():
    square = 79.5 + 99.5j + np.array([0, 1, 1j, 1 + 1j])
    a, b, c, _ = degrade.tilted(dotted()[0], Hand(square))[1].points
    assert ((b - a).conjugate() * (c - a)).imag == pytest.approx(np.cos(np.pi / 6), rel=0.01)


@pytest.mark.parametrize(
    ("change", "hand", "background"),
    [
        (degrade.exposed, 50, 10),
        (degrade.on_plain, 200, 255),
        (partial(degrade.on_plain, colour=None), 200, 200),
    ],
)
def test_light_and_background(change, hand, background):
    image = np.dstack([40 + 160 * rows(71, 200)] * 3)
    changed = change(image, labelled(mask=rows(71, 200)))[0]
    assert (changed[150, 80, 0], changed[10, 80, 0]) == (hand, background)


def test_summary_counts_each_kind_of_view_once():
    closed = Hand(np.full(25, complex(np.nan)), fingers="together")
    summary = summarise(
        [
            record(0.02),
            replace(record(0.04, problems=(Problem.BLURRED,)), side="right"),
            record(0.11),
            record(None, problems=(Problem.NO_HAND,)),
            record(0.5, hand=closed),
            replace(record(0, problems=(Problem.TOO_FAR,)), hand=None),
            replace(record(None), hand=None),
        ]
    )
    assert (summary.hands, summary.located, summary.usable_but_wrong) == (4, 0.5, 0.25)
    assert summary.mean_error == pytest.approx(0.03)
    assert (summary.usable, summary.side_right) == (0.5, 0.5)
    assert (summary.empty, summary.false_hands, summary.false_usable) == (2, 0.5, 0)
    assert "Mask" not in summary_table({"model": summary})


def test_breakdown_needs_only_valleys():
    turned = Hand(labelled({}).points.conj())
    groups = breakdown([record(0, hand=labelled({})), record(0, hand=turned)])
    assert list(groups["rotation"]) == ["0°", "180°"]
    assert list(groups["side"]) == ["left palm", "right palm"]
    assert list(groups["hand size"]) == ["over 1.0"]


@pytest.mark.parametrize(
    ("errors", "verdict"),
    [((0.02, 0.021, 0.019), "new is closer"), ((0.01, 0.06, 0.04), "no clear difference")],
)
def test_comparison_is_on_views_that_both_located(errors, verdict):
    old = [record(error, name) for error, name in zip((0.04,) * 3 + (None,), "abcd", strict=True)]
    new = [record(error, name) for error, name in zip((*errors, 0.09), "abcd", strict=True)]
    comparison = compare(old, new)
    assert (comparison.both, comparison.only_first, comparison.only_second) == (3, 0, 1)
    assert comparison.error_change == pytest.approx(np.mean(errors) - 0.04)
    assert verdict in in_words(comparison, "old", "new")


@pytest.mark.parametrize("angle", [0, 45, 90, 200, 270])
def test_views_cover_the_circle_however_the_photo_was_taken(angle):
    image, hand = draw_hand(3, (64, 64), angle=angle)
    hands = [view(PHOTO, image, hand, index)[1] for index in range(1, VIEWS)]
    turns = [np.angle(axis_from_valleys(each) / axis_from_valleys(hand)) for each in hands]
    assert sorted(int(turn / (2 * np.pi) % 1 * 7) for turn in turns) == list(range(7))


def test_refusals_are_broken_down_by_problem():
    dark, both = (Problem.TOO_DARK,), (Problem.BLURRED, Problem.TOO_DARK)
    records = [record(0), record(0), record(0, problems=dark), record(0, problems=both)]
    summary = summarise([*records, record(0.5, problems=(Problem.CUT_OFF,))])
    assert summary.refusals == {"blurred": 0.25, "too_dark": 0.5}
    table = summary_rows({"clean": summarise(records[:2]), "mixed": summary})
    assert [row for row in table if "Refused" in row[0]] == [
        ["Refused: too_dark", "0.00%", "50.00%"],
        ["Refused: blurred", "0.00%", "25.00%"],
    ]


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_a_large_photo_is_scored_reduced_with_its_labels(tmp_path, monkeypatch, finder, name):
    image, hand = draw_hand(0, (1281, 962), background=(90, 70, 50))
    photo = Photo(tmp_path / name, (1281, 962), hand)
    cv2.imwrite(str(photo.path), image)
    (whole,) = score(finder, [photo], 1, masks=True)
    hand_size = whole.hand_size
    monkeypatch.setattr("palm_compiler.evaluation.views.LARGE_PIXELS", 400_000)
    assert load_scene(photo)[0].shape == (481, 640, 3)
    (reduced,) = score(finder, [photo], 1, masks=True)
    assert reduced.hand_size == pytest.approx(hand_size)
    assert reduced.error == pytest.approx(whole.error, abs=0.01)
    assert reduced.mask == pytest.approx(whole.mask, abs=0.03)


def test_large_photos_are_worked_on_one_at_a_time():
    sizes = [(64, 64)] * 2 + [(10_000, 10_000)] * 3 + [(64, 64)]
    photos = [Photo(Path(str(index)), size, None) for index, size in enumerate(sizes)]
    results = list(each_photo(lambda photo: threading.current_thread(), photos))
    assert [photo for photo, _ in results] == photos
    assert {thread for _, thread in results[2:5]} == {threading.current_thread()}
