import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from palm_compiler.data.drawn import draw_hand, write_drawn_set
from palm_compiler.data.load import load_photos
from palm_compiler.data.metrics import mask_scores
from palm_compiler.model.reference import ReferenceEngine
from palm_compiler.training.segmenter import SegmenterRecipe, fit_segmenter
from palm_runtime import Frame, PalmError
from palm_runtime.cli import main
from palm_runtime.mask.segmenter import SegmenterSpec, patch_features, segment, working_picture

L3, E3, S3 = [1, 2, 1], [-1, 0, 1], [-1, 2, -1]
# Equation 2, in its order.
MASKS = [np.outer(first, second) for first in (L3, E3, S3) for second in (L3, E3, S3)]


def paper_features(ycrcb, size):
    """Equations 3 and 4, pixel by pixel: [rows, columns, 11]."""
    y, cr, cb = (np.pad(ycrcb[..., i].astype(int), 1, "reflect") for i in range(3))
    filters = [*((y, mask) for mask in MASKS), (cb, MASKS[0]), (cr, MASKS[0])]
    height, width = ycrcb.shape[:2]
    sums = np.zeros((height // size, width // size, 11))
    for n, (plane, mask) in enumerate(filters):
        for row, column in np.ndindex(height, width):
            window = plane[row : row + 3, column : column + 3]
            sums[row // size, column // size, n] += abs((window * mask[::-1, ::-1]).sum())
    return sums


@given(st.integers(0, 999), st.integers(2, 5), st.integers(1, 4), st.integers(1, 4))
def test_all_eleven_features_follow_the_papers_formulas(seed, size, rows, columns):
    picture = np.random.default_rng(seed).integers(0, 256, (rows * size, columns * size, 3), "u1")
    spec = SegmenterSpec(patch_size=size, features=tuple(range(1, 12)), neighbours=False)
    expected = paper_features(picture, size)
    np.testing.assert_allclose(patch_features(picture, spec), expected, rtol=1e-5)


def test_a_patch_has_the_papers_five_features_and_its_neighbours_colours():
    picture = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)
    plain, found = paper_features(picture, 4), patch_features(picture, SegmenterSpec())
    for row, column in np.ndindex(3, 4):
        expected = [*plain[row, column, [0, 3, 6, 9, 10]]]
        for down, right in (-1, 0), (1, 0), (0, -1), (0, 1):
            expected += [
                *plain[np.clip(row + down, 0, 2), np.clip(column + right, 0, 3), [0, 9, 10]]
            ]
        np.testing.assert_allclose(found[row, column], expected, rtol=1e-5)


def test_features_10_and_11_are_cb_and_cr():
    spec = SegmenterSpec(features=(10, 11), neighbours=False)
    blue = working_picture(Frame(np.full((30, 40, 3), (255, 0, 0), np.uint8)), spec)
    cb, cr = patch_features(blue, spec)[0, 0] / (16 * spec.patch_size**2)
    assert (cb, cr) == pytest.approx((255, 107), abs=1)  # JPEG's YCbCr of pure blue


@pytest.mark.parametrize("centres", [0, 16])
def test_fitting_learns_drawn_hands(tmp_path, centres):
    photos = write_drawn_set(tmp_path, 50, size=(160, 120))
    recipe = SegmenterRecipe(samples=3000, centres=centres)
    spec, models = fit_segmenter(photos, recipe, 0)
    count = len(models["segmenter"].coefficients)
    assert count == centres if centres else count > 100
    scores = []
    for seed in range(8):
        image, hand = draw_hand(seed, (160, 120))
        scores.append(mask_scores(segment(Frame(image), spec, ReferenceEngine(models)), hand)[1])
    assert np.mean(scores) > 0.45


def test_fitting_needs_a_mask():
    with pytest.raises(PalmError, match="no photo has a mask"):
        fit_segmenter([], SegmenterRecipe(), 0)


@pytest.mark.parametrize("shape", [(1, 1), (1, 900, 3), (701, 3, 3), (97, 131)])
def test_any_picture_gets_a_mask_of_its_size(finder, shape):
    mask = finder.segment(np.random.default_rng(0).integers(0, 256, shape, np.uint8))
    assert (mask.shape, mask.dtype) == (shape[:2], np.uint8)
    assert set(np.unique(mask)) <= {0, 255}


def test_the_command_goes_on_past_a_bad_file(finder, tmp_path, capsys):
    image, _ = draw_hand(1, background=(200, 120, 40))
    cv2.imwrite(str(tmp_path / "hand.png"), image)
    (tmp_path / "bad.jpg").write_text("no picture")
    assert main(["segment", str(tmp_path), "--out", str(tmp_path / "out"), "--json"]) == 1
    bad, good = map(json.loads, capsys.readouterr().out.splitlines())
    assert "bad.jpg" in bad["error"]
    written = cv2.imread(str(tmp_path / "out" / "hand.png.segment.png"), cv2.IMREAD_UNCHANGED)
    assert np.array_equal(written, finder.segment(image))
    assert 0 < good["share"] == pytest.approx((written > 0).mean())


def test_it_beats_calling_everything_background_on_phone_photos(finder, data):
    photos = load_photos([data / "test-phone"])[::4]
    found = [mask_scores(finder.segment(photo.pixels()), photo.hand)[0] for photo in photos]
    assert np.mean(found) > np.mean([mask_scores(None, photo.hand)[0] for photo in photos])
