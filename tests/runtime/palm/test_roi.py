import numpy as np
import pytest

from buffers import blobs, difference
from palm_compiler.training.shapes import roi_spec
from palm_runtime.images.frame import Frame
from palm_runtime.palm.roi import RoiPlacer, RoiSpec, cut_roi, roi_corners

LEFT_PALM = np.array([80 + 170j, 100 + 100j, 125 + 90j, 160 + 100j])
SQUARE = np.array([0, 1, 1 + 1j, 1j])


@pytest.mark.parametrize(
    ("geometry", "top_left", "side"), [("valleys", 95 + 110j, 70), ("paper", 95 + 140j, 60)]
)
@pytest.mark.parametrize("turn", [1, 1j, np.exp(4j)])
def test_the_square_follows_its_definition(geometry, top_left, side, turn):
    corners = roi_corners(LEFT_PALM * turn, geometry, flipped=False)
    np.testing.assert_allclose(corners, (top_left + side * SQUARE) * turn)


def test_a_mirror_is_undone_only_if_declared():
    picture, valleys = blobs(300, 260), 299 - LEFT_PALM.conj()
    plain = cut_roi(Frame(picture), roi_corners(LEFT_PALM, "valleys", False), 128)
    for flipped, expected in ((True, plain), (False, plain[:, ::-1])):
        roi = cut_roi(Frame(picture[:, ::-1]), roi_corners(valleys, "valleys", flipped), 128)
        assert difference(roi, expected) < 0.1


@pytest.mark.parametrize("step", [1, 2, 4, 8])
def test_an_aligned_square_is_the_mean_of_its_source_pixels(step):
    picture = np.random.default_rng(0).integers(0, 256, (1500, 2000), np.uint8)
    frame = Frame(picture, "grey")
    frame.grey(2), frame.grey(3)  # sampled sparsely, so not fit for the ROI
    roi = cut_roi(frame, 63.5 + 31.5j + 128 * step * SQUARE, 128)
    source = picture[32:, 64:][: 128 * step, : 128 * step]
    assert difference(roi, source.reshape(128, step, 128, step).mean(axis=(1, 3))) < 0.6


@pytest.mark.parametrize("step", [1.5, 1.9, 3, 3.8, 7])
@pytest.mark.parametrize("spec", [RoiSpec(), roi_spec(())])
def test_stripes_too_fine_for_the_roi_fade_and_coarse_ones_stay(step, spec):
    def contrast(period):
        stripes = 128 + 100 * np.sin(2 * np.pi * np.arange(1400) / (period * step))
        frame = Frame(np.tile(stripes.astype(np.uint8), (1400, 1)), "grey")
        return (
            cut_roi(frame, 300 + 50j + 128 * step * np.exp(0.2j) * SQUARE, 128, spec).std() / 70.7
        )

    assert contrast(1.35) < 0.25
    assert contrast(8) > 0.8


def test_outside_the_picture_is_black():
    frame = Frame(np.full((100, 100), 200, np.uint8), "grey")
    roi = cut_roi(frame, -32.5 + 9.5j + 64 * SQUARE, 64)
    assert (roi[:, :32] == 0).all() and (roi[:, 32:] == 200).all()
    assert not cut_roi(frame, -900 + 64 * SQUARE, 64).any()


def whole_palm(finder):
    cascade = finder.locator.cascade
    return RoiPlacer(finder.spec.roi, cascade.spec), 400 * cascade.mean + 300 + 250j


def test_the_default_square_on_the_mean_shape_follows_its_definition(finder):
    placer, shape = whole_palm(finder)
    across = shape[3] - shape[1]
    centre = (shape[1] + shape[3]) / 2 + 0.65j * across
    expected = centre + 7 / 6 * across * (SQUARE - 0.5 - 0.5j)
    np.testing.assert_allclose(placer.corners(shape, "default"), expected, atol=0.01)
    np.testing.assert_allclose(
        placer.corners(shape.conj(), "default", True), expected.conj(), atol=0.01
    )
    pictured = placer.corners(shape.conj(), "default")
    np.testing.assert_allclose(pictured, expected.conj()[[1, 0, 3, 2]], atol=0.01)


def test_the_default_square_is_the_weighted_affine_fit(finder):
    placer, mean = whole_palm(finder)
    shape = mean + np.random.default_rng(0).normal(0, 9, (len(mean), 2)) @ [1, 1j]
    unit, roots = finder.locator.cascade.mean, np.sqrt(finder.spec.roi.weights)
    rows = np.vstack((np.c_[np.ones(len(unit)), unit, unit.conj()] * roots[:, None], [0, 0, 0.4]))
    origin, a, b = np.linalg.lstsq(rows, np.r_[shape * roots, 0], rcond=None)[0]
    square = placer.corners(unit, "default")
    expected = origin + a * square + b * square.conj()
    np.testing.assert_allclose(placer.corners(shape, "default"), expected, atol=0.01)


def test_an_error_in_one_valley_moves_the_default_square_less(finder):
    placer, shape = whole_palm(finder)
    moved = shape + 6 * (np.arange(len(shape)) == 1)
    default, valleys = (
        np.abs(placer.corners(moved, geometry) - placer.corners(shape, geometry)).mean()
        for geometry in ("default", "valleys")
    )
    assert default < valleys / 2
