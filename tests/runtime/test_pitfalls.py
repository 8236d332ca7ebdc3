"""Faults that users of hand trackers and palmprint tools run into, on the built-in bundle."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from buffers import FORMATS, android, difference, jpeg
from camera_formats import encode
from palm_compiler.data.drawn import draw_hand, draw_scene
from palm_compiler.data.load import load_photos
from palm_compiler.data.metrics import LOCATED, as_complex, valley_error
from palm_compiler.evaluation.views import turn_matrix, warp, warp_whole
from palm_runtime import Frame, OptionError, PalmFinder, Problem
from palm_runtime.palm.roi import cut_roi

NEAR = 0.02  # in |AD|: two results for one hand
SCENE = draw_hand(8, length=340, angle=10, centre=320 + 240j, side="left")


@pytest.fixture(scope="module")
def scene():
    return SCENE


@pytest.fixture(scope="module")
def plain(finder, scene):
    palm = finder.find(scene[0])
    assert palm.usable and palm.side == "left"
    return palm


@pytest.fixture(scope="module")
def real(data):
    return [(photo.pixels(), photo.hand) for photo in load_photos([data / "test-phone"])[::8]]


def points(palm):
    return as_complex(palm.valleys)


def assert_same_palm(palm, plain, to_scene=lambda points: points):
    """The verdict and valleys of the plain scene, and the ROI that its pixels give there."""
    valleys = to_scene(points(palm))
    assert (palm.problems, palm.side) == (plain.problems, plain.side)
    assert valley_error(valleys, points(plain)) < NEAR
    corners = to_scene(as_complex(palm.roi_corners))
    assert np.abs(corners - as_complex(plain.roi_corners)).max() < 5
    expected = cut_roi(Frame(SCENE[0]), corners, 128)
    assert difference(palm.roi, expected) < 1


def shifted(image, hand, by, size):
    return warp(image, hand, np.array([[1, 0, by.real], [0, 1, by.imag], [0, 0, 1]]), size)


def tight_crops(image, hand):
    xy = np.stack((hand.points.real, hand.points.imag), axis=1)
    low, span = np.nanmin(xy, axis=0), np.nanmax(xy, axis=0) - np.nanmin(xy, axis=0)
    for margin in (0.5, 0.25, 0.1, 0):
        size = (span * (1 + 2 * margin)).astype(int).tolist()
        yield shifted(image, hand, -complex(*(low - margin * span).round()), size)


def leaving(finder, image, hand):
    """What `find` and a tracker say as the hand slides over each edge, checked for safety."""
    height, width = image.shape[:2]
    palms = []
    for way in (width, -width, height * 1j, -height * 1j):
        tracker = finder.tracker()
        for part in np.arange(0, 0.7, 0.035):
            picture, moved = shifted(image, hand, way * part, (width, height))
            for palm in (finder.find(picture), tracker.update(picture)):
                palms.append(palm)
                if palm.usable:
                    assert valley_error(points(palm), moved.points) < 1.5 * LOCATED
                    assert ((palm.roi_corners >= 0) & (palm.roi_corners < (width, height))).all()
                    assert palm.side == hand.side
    return palms


def test_tight_crops_keep_the_valleys_or_say_why(finder, scene):
    for image, hand in tight_crops(*scene):
        palm = finder.find(image)
        excused = {Problem.TOO_CLOSE, Problem.CUT_OFF} & set(palm.problems)
        assert excused or valley_error(points(palm), hand.points) < LOCATED


def test_tight_crops_of_real_hands(finder, real):
    results = [(finder.find(image), hand) for each in real for image, hand in tight_crops(*each)]
    located = [p.found and valley_error(points(p), h.points) < LOCATED for p, h in results]
    assert np.mean(located) > 0.95


def test_a_hand_that_leaves_keeps_its_side_and_is_not_usable(finder, scene):
    palms = leaving(finder, *scene)
    assert {Problem.CUT_OFF, Problem.NO_HAND} <= {each for palm in palms for each in palm.problems}
    assert {palm.side for palm in palms} == {"left", None}


def test_real_hands_that_leave_seldom_change_side_and_never_when_usable(finder, real):
    sides = [
        palm.side == hand.side
        for image, hand in real[::4]
        for palm in leaving(finder, image, hand)
        if palm.found
    ]
    assert len(sides) > 100 and np.mean(sides) > 0.98


def test_an_empty_scene_has_no_hand(finder):
    for seed in range(5):
        palm = finder.find(draw_scene(seed, (640, 480)), mask=True)
        assert palm.problems == (Problem.NO_HAND,) and not palm.usable
        assert palm.valleys is palm.roi is palm.roi_corners is palm.side is palm.mask is None


def test_faces_and_fists_are_no_hand(finder, data):
    palms = [finder.find(photo.path) for photo in load_photos([data / "test-empty"])]
    assert np.mean([palm.found for palm in palms]) <= 0.01
    assert not any(palm.usable for palm in palms)


def test_backs_do_not_pass_as_palms(finder, data):
    backs = [p for p in load_photos([data / "test-crops"]) if p.hand.facing == "back"]
    found = [palm for photo in backs if (palm := finder.find(photo.path)).found]
    assert len(found) > 10
    assert np.mean([Problem.BACK_OF_HAND in palm.problems for palm in found]) >= 0.9
    assert all(set(palm.problems) - {Problem.TOO_FAR, Problem.TOO_CLOSE} for palm in found)


def test_no_frame_of_a_back_s_video_is_usable(data):
    finder = PalmFinder(ignore=[Problem.TOO_FAR])
    video, tracker = cv2.VideoCapture(str(data / "clips" / "back-counting.mp4")), finder.tracker()
    palms = []
    while (frame := video.read()[1]) is not None:
        palms += finder.find(frame), tracker.update(frame)
    assert any(palm.found for palm in palms) and not any(palm.usable for palm in palms)


def test_a_mirror_gives_the_other_side_unless_declared(finder, scene, plain):
    image = scene[0][:, ::-1]
    other, declared = finder.find(image), finder.find(Frame(image, mirrored=True))
    assert other.side == "right" and abs(other.score - plain.score) < 0.1
    np.testing.assert_array_equal(other.valleys, declared.valleys)
    assert_same_palm(declared, plain, lambda points: 639 - points.conj())
    assert difference(other.roi[:, ::-1], declared.roi) < 0.5


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_quarter_turns_give_the_same_palm(finder, scene, plain, turns):
    image = np.rot90(scene[0], turns)
    frame = Frame(image, rotation=90 * turns)
    turned, declared = finder.find(image), finder.find(frame, mask=True)
    assert_same_palm(turned, plain, frame.to_upright)
    assert_same_palm(declared, plain)
    assert np.abs(declared.roi_corners - plain.roi_corners).max() < 8
    assert np.mean(declared.mask == scene[1].mask()) > 0.93


@pytest.mark.parametrize("degrees", range(11, 360, 47))
def test_any_angle_works(finder, scene, degrees):
    image, hand = warp_whole(*scene, turn_matrix(degrees))
    assert valley_error(points(finder.find(image)), hand.points) < LOCATED


@pytest.mark.parametrize("colour", [(255, 255, 255), (130, 160, 205)], ids=["white", "skin"])
def test_plain_backgrounds(finder, colour):
    found = []
    for seed in range(10):
        image, hand = draw_hand(seed)
        image[hand.mask() == 0] = colour
        palm = finder.find(image)
        found.append(palm.found and valley_error(points(palm), hand.points) < LOCATED)
    assert sum(found) >= 8


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (lambda image: image // 6, Problem.TOO_DARK),
        (lambda image: image * 0, Problem.TOO_DARK),
        (lambda image: image | 255, Problem.TOO_BRIGHT),
        (lambda image: cv2.GaussianBlur(image, (0, 0), 4), Problem.BLURRED),
        (
            lambda image: cv2.resize(image, (280, 210), interpolation=cv2.INTER_AREA),
            Problem.TOO_FAR,
        ),
    ],
)
def test_a_spoilt_picture_names_its_problem(finder, scene, spoil, problem):
    assert problem in finder.find(spoil(scene[0])).problems


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_palm(finder, scene, plain, name):
    assert_same_palm(finder.find(Frame(encode(scene[0], name), name)), plain)


def test_android_planes_give_what_nv21_gives(finder, scene):
    packed = finder.find(Frame(encode(scene[0], "nv21"), "nv21"))
    for pixel_stride in (1, 2):
        np.testing.assert_array_equal(finder.find(android(scene[0], pixel_stride)).roi, packed.roi)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_by_path_and_by_bytes(finder, scene, plain, orientation, tmp_path):
    path = tmp_path / "photo.jpg"
    path.write_bytes(jpeg(scene[0], orientation))
    assert_same_palm(finder.find(path), plain)
    np.testing.assert_array_equal(finder.find(path).roi, finder.find(path.read_bytes()).roi)


def test_twelve_megapixels_give_full_size_coordinates(finder, scene, plain):
    image = cv2.resize(scene[0], (4000, 3000), interpolation=cv2.INTER_CUBIC)
    for source in (image, jpeg(image, 6)):
        palm = finder.find(source, mask=True)
        assert_same_palm(palm, plain, lambda points: (points + 0.5 + 0.5j) / 6.25 - 0.5 - 0.5j)
        assert palm.mask.shape == (3000, 4000)


def test_infrared_like_and_swapped_channels_still_show_the_hand(finder, scene):
    image, hand = scene
    for picture in (image[..., 2], image[..., 2:], image[..., ::-1]):
        palm = finder.find(picture, mask=True)
        assert palm.problems == (Problem.NO_HAND,) or valley_error(points(palm), hand.points) < 0.1
    assert finder.find(image[..., 2]).usable


@pytest.mark.parametrize("shape", [(1, 1), (2, 3, 3), (1, 5000), (3000, 9, 3), (33, 33, 4)])
def test_tiny_and_thin_pictures_have_no_hand(finder, shape):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    for find in (finder.find, finder.tracker().update):
        assert find(image, mask=True).problems[0] == Problem.NO_HAND


def test_a_result_does_not_alias_or_alter_the_buffer(finder, scene):
    buffer = encode(scene[0], "grey")
    buffer.flags.writeable = False
    palm = finder.find(buffer, mask=True)
    assert not any(np.shares_memory(buffer, array) for array in (palm.roi, palm.mask))


def test_threads_can_share_a_finder(finder):
    images = [draw_hand(seed)[0] for seed in range(4)] * 15
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda image: finder.find(image, mask=True), images))
    alone = [finder.find(image, mask=True) for image in images[:4]] * 15
    for one, other in zip(together, alone, strict=True):
        np.testing.assert_array_equal(one.valleys, other.valleys)
        np.testing.assert_array_equal(one.mask, other.mask)


def test_nothing_spins_between_frames(scene):
    tracker, idle = PalmFinder(threads=2).tracker(), []
    for _ in range(5):
        tracker.update(scene[0])
        start = time.process_time()
        time.sleep(0.1)
        idle.append(time.process_time() - start)
    assert min(idle) < 0.02


def test_the_library_leaves_opencv_s_threads_alone(scene):
    program = (
        "import cv2, numpy; cv2.setNumThreads(3); from palm_runtime import PalmFinder;"
        "PalmFinder().find(numpy.zeros((99, 99), 'uint8')); print(cv2.getNumThreads())"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"3"


def test_roi_options(scene, plain):
    palm = PalmFinder(roi_size=200, roi_geometry="paper").find(scene[0])
    side = np.linalg.norm(palm.roi_corners[1] - palm.roi_corners[0])
    assert palm.roi.shape == (200, 200) and palm.problems == plain.problems
    assert side == pytest.approx(np.linalg.norm(palm.valleys[1] - palm.valleys[3]), rel=1e-4)


@pytest.mark.parametrize("option", [{"roi_size": 0}, {"roi_geometry": "papr"}, {"min_hand": 40}])
def test_a_bad_option_is_named(option):
    with pytest.raises(OptionError, match=next(iter(option))):
        PalmFinder(**option)
