import cv2
import numpy as np
import pytest

from palm_compiler.cli import main
from palm_compiler.data.check import checked_photos
from palm_compiler.data.drawn import draw_hand, draw_scene
from palm_compiler.data.metrics import as_complex, valley_error
from palm_compiler.data.photo import POINTS

WRIST, TIP = POINTS.index("wrist"), POINTS.index("middle_tip")


def at(mask, points):
    return mask[np.rint(points.imag).astype(int), np.rint(points.real).astype(int)]


def test_a_seed_fixes_the_picture():
    first, again, other = (draw_hand(seed, (160, 120))[0] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(("side", "thumb"), [("right", 1), ("left", -1)])
def test_options_fix_the_pose(side, thumb):
    _, hand = draw_hand(3, length=200, angle=90, centre=300 + 200j, side=side)
    assert hand.points[TIP] - hand.points[WRIST] == pytest.approx(200)
    assert abs(hand.points[[WRIST, TIP]].mean() - (300 + 200j)) < 15
    assert np.sign(hand.points[POINTS.index("thumb_tip")].imag - 200) == thumb


@pytest.mark.parametrize("seed", range(12))
def test_valleys_are_the_deepest_points_of_the_masks_gaps(seed):
    _, hand = draw_hand(seed, (600, 600), length=400)
    mask, joints = hand.mask(), hand.points[5:].reshape(5, 4)
    assert at(mask, joints).all()
    axes = (joints[:, 3] - joints[:, 0]) / np.abs(joints[:, 3] - joints[:, 0])
    for valley, pair in zip(hand.points[:4], axes[:-1] + axes[1:], strict=True):
        outwards = pair / abs(pair)
        assert not at(mask, valley + outwards * np.arange(2, 30)).any()
        assert at(mask, valley + outwards * (-1.5 + 1j * np.arange(-15, 16))).all()


def test_the_mask_is_the_painted_hand_without_its_forearm():
    (dark, hand), (light, _) = (draw_hand(4, angle=0, background=(v, v, v)) for v in (0, 255))
    painted = cv2.absdiff(dark, light)[..., 0] < 128
    mask, wrist = hand.mask() > 0, round(hand.points[WRIST].imag)
    assert (painted != mask)[: wrist - 1].sum() < 0.001 * mask.sum()
    assert painted[wrist + 2 :].any()
    assert not mask[wrist + 2 :].any()


def test_the_built_in_model_finds_drawn_hands_and_not_their_clutter(finder):
    located = 0
    for seed in range(1000, 1030):
        picture, hand = draw_hand(seed)
        palm = finder.find(picture)
        right = palm.usable and palm.side == hand.side
        located += right and valley_error(as_complex(palm.valleys), hand.points) < 0.1
    assert located >= 27
    assert sum(finder.find(draw_scene(seed)).found for seed in range(30)) <= 1


def test_draw_writes_a_sound_data_set_once(tmp_path, capsys):
    assert main(["draw", str(tmp_path), "--count", "10"]) == 0
    photos = checked_photos([tmp_path], pytest.fail)
    assert [photo.scene for photo in photos].count("empty") == 2
    assert sum(bool(p.hand and np.isfinite(p.hand.points).all()) for p in photos) == 8
    assert main(["draw", str(tmp_path)]) == 1
    assert "exists already" in capsys.readouterr().err
    assert main(["draw", str(tmp_path / "none"), "--count", "0"]) == 2
