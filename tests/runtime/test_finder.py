"""The finder's options and the result's helpers, as an app or a server calls them."""

import io
import json
import multiprocessing
import pickle
import re
from concurrent.futures import ProcessPoolExecutor
from importlib import metadata
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import palm_runtime
from palm_compiler.data.drawn import draw_hand
from palm_compiler.data.metrics import LOCATED, as_complex, valley_error
from palm_runtime import OptionError, PalmFinder, Problem, draw_palm
from palm_runtime.images.decoding import EncodedPicture
from palm_runtime.palm.quality import LIMITS

PICTURE, HAND = draw_hand(2, length=380, angle=10, centre=320 + 240j, side="left")


def test_the_public_names():
    errors = {"PalmError", "BundleError", "FrameError", "ImageError", "OptionError"}
    streams = {"Tracker", "Capture", "CaptureState"}
    others = {"PalmFinder", "Frame", "Palm", "Problem", "draw_palm", "__version__"}
    assert set(palm_runtime.__all__) == errors | streams | others
    assert palm_runtime.__version__ == metadata.version("palmedge")


def test_a_pillow_image_and_an_open_file_give_the_array_s_result(finder):
    expected = finder.find(PICTURE)
    file = io.BytesIO(cv2.imencode(".png", PICTURE)[1].tobytes())
    for image in Image.fromarray(PICTURE[..., ::-1]), file:
        assert finder.find(image).to_dict() == expected.to_dict()


def test_a_photo_declared_mirrored_gives_the_real_side_and_roi(finder):
    plain, selfie = finder.find(PICTURE), PICTURE[:, ::-1].copy()
    assert (plain.side, finder.find(selfie).side) == ("left", "right")
    for palm in finder.find(selfie, mirrored=True), *finder.find_all(selfie, mirrored=True):
        assert palm.side == "left"
        assert np.corrcoef(palm.roi.ravel(), plain.roi.ravel())[0, 1] > 0.9


@pytest.mark.parametrize("ignore", [{"too_dark"}, [Problem.TOO_DARK], "too_dark"])
def test_an_ignored_problem_leaves_a_result_usable(finder, ignore):
    dim = PICTURE // 6
    assert finder.find(dim).problems == (Problem.TOO_DARK,)
    palm = PalmFinder(ignore=ignore).find(dim)
    assert (palm.usable, palm.problems, palm.ignored) == (True, (), (Problem.TOO_DARK,))


def test_limits_replace_the_bundle_s():
    assert PalmFinder(limits={"min_side": 300}).find(PICTURE).problems == (Problem.TOO_FAR,)
    assert PalmFinder(limits={"min_brightness": 5}).find(PICTURE // 6).usable


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ignore": ["to_dark"]}, "did you mean 'too_dark'"),
        ({"ignore": ["no_hand"]}, "cannot ignore 'no_hand'"),
        ({"ignore": 3}, "cannot ignore 3"),
        ({"limits": {"min_sid": 3}}, "did you mean 'min_side'"),
        ({"limits": {"min_side": -1}}, "limits.min_side: expected 0 to"),
        ({"limits": 5}, "expected names with numbers"),
        ({"roi_colour": "yes"}, "roi_colour: expected true or false"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(OptionError, match=message):
        PalmFinder(**options)


@pytest.mark.parametrize("size", [32, 300])
def test_the_verdict_does_not_depend_on_the_roi_s_size(finder, size):
    sized = PalmFinder(roi_size=size)
    for picture in PICTURE, PICTURE // 6, cv2.GaussianBlur(PICTURE, (0, 0), 5):
        palm = sized.find(picture)
        assert palm.to_dict() == finder.find(picture).to_dict()
        assert palm.roi.shape == (size, size)


def test_a_colour_roi_is_the_picture_inside_the_corners():
    palm = PalmFinder(roi_colour=True).find(PICTURE)
    square = np.float32([[-0.5, -0.5], [127.5, -0.5], [127.5, 127.5]])
    matrix = cv2.getAffineTransform(palm.roi_corners[:3], square)
    assert np.abs(palm.roi - cv2.warpAffine(PICTURE, matrix, (128, 128)).astype(int)).mean() < 2


def test_to_dict_is_json_without_the_pictures(finder):
    palm = finder.find(PICTURE, mask=True)
    table = json.loads(json.dumps(palm.to_dict()))
    assert table["usable"] is True and table["side"] == "left" and not {"roi", "mask"} & set(table)
    np.testing.assert_allclose(table["valleys"], palm.valleys, atol=0.006)
    nothing = json.loads(json.dumps(finder.find(PICTURE * 0 + 90).to_dict()))
    assert (nothing["problems"], nothing["valleys"]) == (["no_hand"], None)


def test_find_all_gives_each_hand_once_largest_first(finder):
    drawn = [
        draw_hand(seed, (400, 480), length=length, angle=0, centre=200 + 240j)
        for seed, length in enumerate((220, 330, 270))
    ]
    palms = finder.find_all(np.hstack([picture for picture, _ in drawn]))
    for palm, place in zip(palms, (1, 2, 0), strict=True):
        label = drawn[place][1].points + 400 * place
        assert valley_error(as_complex(palm.valleys), label) < LOCATED
    assert len(finder.find_all(PICTURE)) == 1
    assert finder.find_all(PICTURE * 0) == []


def test_a_finder_pickles_with_its_options_for_a_process_pool():
    finder = PalmFinder(roi_size=64, ignore={"too_dark"})
    pictures = [PICTURE, PICTURE // 6, PICTURE * 0]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        palms = list(pool.map(finder.find, pictures))
    assert [palm.to_dict() for palm in palms] == [finder.find(p).to_dict() for p in pictures]
    assert palms[1].usable and palms[1].roi.shape == (64, 64)
    data = pickle.dumps(finder)
    assert pickle.loads(data).engine is pickle.loads(data).engine


def test_drawing_marks_the_valleys_on_a_copy(finder):
    before, palm = PICTURE.copy(), finder.find(PICTURE)
    drawn = draw_palm(PICTURE, palm)
    assert drawn.shape == PICTURE.shape and (before == PICTURE).all()
    x, y = palm.valleys[0].round().astype(int)
    assert drawn[y, x].tolist() == [0, 230, 255]


def test_the_page_lists_every_problem_with_its_hint_and_every_limit():
    page = (Path(__file__).parents[2] / "docs/api.md").read_text()
    for problem in Problem:
        assert re.search(rf"^\| `{problem}` \|.*\| {problem.hint} \|$", page, re.M), problem
    assert [name for name in LIMITS if f"`{name}`" not in page] == []


def test_a_large_jpeg_is_judged_without_decoding_it_at_full_size(finder, monkeypatch):
    large = cv2.resize(PICTURE, (4000, 3000), interpolation=cv2.INTER_CUBIC)
    levels, decode = [], EncodedPicture.decode
    monkeypatch.setattr(EncodedPicture, "decode", lambda *a: levels.append(a[1]) or decode(*a))
    palm = finder.find(cv2.imencode(".jpg", large)[1].tobytes())
    assert palm.usable and levels == [2]
