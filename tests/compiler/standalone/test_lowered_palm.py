"""The ROI and the masks, lowered, against the runtime's."""

import numpy as np
import pytest

from bundles import built_in
from lowering import columns, hand, lowered, same_pixels
from palm_compiler.standalone import mask, roi, segmenter
from palm_compiler.standalone.engine import Engine
from palm_runtime import Frame
from palm_runtime.mask.guided import CoarseMask, hand_mask
from palm_runtime.mask.segmenter import SegmenterSpec, patch_features, segment
from palm_runtime.palm.roi import cut_roi

SPEC = built_in().spec
ENGINE = Engine(built_in().graphs)


def iou(one, other):
    return np.count_nonzero(one & other) / np.count_nonzero(one | other)


@pytest.mark.parametrize("geometry", ["default", "valleys", "paper"])
def test_corners_are_the_runtimes(finder, geometry):
    placer = finder.describer.placer
    run = lowered(
        lambda shape, flipped: roi.roi_corners(placer, shape, geometry, flipped),
        shape=np.zeros((2, 1), np.float32),
        flipped=np.array([False]),
    )
    for side in "left", "right":
        shape = finder.locator.find(Frame(hand(side=side))).shape
        for flipped in False, True:
            (ours,) = run(shape=columns(shape), flipped=np.array([flipped]))
            expected = placer.corners(shape, geometry, flipped)
            np.testing.assert_allclose(ours, columns(expected), atol=0.01)


@pytest.mark.parametrize("pixels", ["rgb", "yuv"])
def test_the_roi_is_the_runtimes_at_any_scale_and_place(pixels):
    square, image = np.array([0, 1, 1 + 1j, 1j]), hand(size=(641, 479))
    cut = lowered(lambda frame, at: roi.cut_roi(frame, at, 64), pixels, at=columns(square))
    for origin, side in (
        (300 + 200j, 30j),
        (300 + 100j, 60 + 80j),
        (200 + 50j, 290 + 40j),
        (-30 - 20j, 100 + 10j),  # partly outside
        (600 + 440j, 70),
        (2000, 100),  # wholly outside
    ):
        corners = origin + side * square
        expected = cut_roi(same_pixels(image, pixels), corners, 64)
        assert np.abs(np.int16(cut(image, at=columns(corners))[0]) - expected).mean() < 0.5


@pytest.mark.parametrize("side", ["left", "right"])
def test_the_coarse_margins_are_the_runtimes(finder, side):
    frame = Frame(hand(side=side))
    shape = finder.locator.find(frame).shape

    def step(frame, shape):
        return mask.coarse_margins(frame, shape, SPEC.mask, ENGINE)[2]

    (ours,) = lowered(step, "bgr", shape=columns(shape))(frame)
    expected = CoarseMask(frame, shape, SPEC.mask, finder.engine).margins()
    assert np.corrcoef(ours.ravel(), expected.ravel())[0, 1] > 0.99
    assert iou(ours > 0, expected > 0) > 0.97


@pytest.mark.parametrize(("rotation", "centre"), [(0, None), (90, 100 + 240j), (270, 500 + 380j)])
def test_the_mask_is_upright_and_near_the_runtimes(finder, rotation, centre):
    frame = Frame(hand(length=300, angle=0, centre=centre), rotation=rotation)
    shape = finder.locator.find(frame).shape

    def step(frame, shape):
        return mask.hand_mask(frame, shape, SPEC.mask, ENGINE)

    (ours,) = lowered(step, "yuv", shape=columns(shape))(frame)
    assert set(np.unique(ours)) == {0, 255}
    assert iou(ours, frame.upright_image(hand_mask(frame, shape, SPEC.mask, finder.engine))) > 0.94


@pytest.mark.parametrize("spec", [SegmenterSpec(), SegmenterSpec(8, 3, (2, 9, 10, 6), False)])
def test_the_segmenters_features_are_the_runtimes(spec):
    picture = np.random.default_rng(0).integers(0, 256, (24, 36, 3), np.uint8)
    planes = np.float32(picture.transpose(2, 0, 1)[None])
    (ours,) = lowered(lambda planes: segmenter.patch_features(planes, spec), planes=planes)()
    np.testing.assert_allclose(ours[0].transpose(1, 2, 0), patch_features(picture, spec), rtol=1e-4)


def test_the_segmenters_mask_is_the_runtimes(finder):
    frame = Frame(hand(background=(200, 120, 40)))
    (ours,) = lowered(lambda frame: segmenter.segment(frame, SPEC.segmenter, ENGINE), "bgr")(frame)
    assert iou(ours, segment(frame, SPEC.segmenter, finder.engine)) > 0.97
