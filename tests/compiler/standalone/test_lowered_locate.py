"""Each step of locating a hand, lowered, against the runtime's."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from bundles import built_in
from lowering import columns, hand, lowered, same_pixels, sign
from palm_compiler.standalone import cascade, channels, descriptors, locator, mosaic, plan, search
from palm_compiler.standalone.engine import Engine
from palm_runtime.locate.cascade import Cascade, one_hand
from palm_runtime.locate.channels import channels as runtime_channels
from palm_runtime.locate.descriptors import Patches, patch_reach
from palm_runtime.locate.mosaic import mosaic as runtime_mosaic
from palm_runtime.locate.search import CloseUpSpec
from palm_runtime.locate.search import plan as runtime_plan

SPEC = built_in().spec
ENGINE = Engine(built_in().graphs)


@pytest.mark.parametrize("cell", [2, 2.4, 2.5, 2.8, 3, 3.3, 4, 8])
def test_sift_is_within_one_of_opencvs(cell):
    reach, rng = patch_reach(cell), np.random.default_rng(round(cell))
    side, grey = 2 * reach + 1, cv2.cvtColor(hand(), cv2.COLOR_BGR2GRAY)
    patches = [grey[y : y + side, x : x + side] for x, y in rng.integers(0, 400, (60, 2))]
    edge = np.tile(np.where(np.arange(side) < reach, 255, 0), (side, 1))
    patches += [
        edge,
        edge.T,
        255 - edge,
        255 - edge.T,
        edge * 0,
        *rng.integers(0, 256, (5, side, side)),
    ]
    patches = np.array(patches, np.uint8)
    keypoints = [
        cv2.KeyPoint(reach, reach + row * side, cell / 1.5, 0) for row in range(len(patches))
    ]
    expected = cv2.SIFT_create(0, 1, 0.04, 10, 0.1).compute(np.vstack(patches), keypoints)[1]
    (ours,) = lowered(
        lambda patches: descriptors.sift(patches, cell), patches=np.float32(patches)
    )()
    assert np.abs(ours - expected).max() <= 1
    assert (ours == expected).mean() > 0.98


def test_channels_are_the_runtimes():
    picture = cv2.cvtColor(cv2.resize(hand(), (82, 62)), cv2.COLOR_BGR2YCrCb)
    grey, redness = picture[..., 0].copy(), cv2.resize(picture[..., 1], (20, 15))
    run = lowered(channels.channels, grey=np.float32(grey), redness=np.float32(redness))
    np.testing.assert_allclose(run()[0][0], runtime_channels(grey, redness), atol=1e-4)


@pytest.mark.parametrize("min_hand", [None, 0.05, 0.9])
@pytest.mark.parametrize("close_up", [None, CloseUpSpec(14, 2.4, 1.3, 12, -0.5, 0.1)])
def test_the_plan_is_the_runtimes_for_any_size(min_hand, close_up):
    spec = replace(SPEC.search, close_up=close_up)
    run = lowered(lambda frame: plan.plan(spec, frame, min_hand)[1:], "grey")
    for size in (640, 480), (64, 64), (16, 16), (480, 641), (1920, 1080), (4032, 3024), (20, 9000):
        table, rows = run(np.zeros(size[::-1], np.uint8))
        passes = runtime_plan(spec, size, min_hand)
        assert len(rows) == len(passes)
        for (start, end, rank, is_close_up), expected in zip(rows, passes, strict=True):
            levels = [(at.real, at.imag, *rest) for at, *rest in expected.levels]
            np.testing.assert_allclose(table[start:end], levels, atol=0.01)
            assert expected.spec.hits + rank * spec.hits_step == expected.most_hits
            assert is_close_up == bool(expected.suffix)


def _first_pass(frame):
    return plan.plan(SPEC.search, frame, None).search_pass(search.constant([0]))


# From colour, the runtime rounds luma twice and the model once. From grey, the pixels are the same.
@pytest.mark.parametrize(("pixels", "limit"), [("grey", 0.004), ("bgr", 0.03)])
@pytest.mark.parametrize("gain", [1, 0.3])
def test_the_mosaic_is_the_runtimes(gain, pixels, limit):
    image = np.uint8(hand() * gain)
    (ours,) = lowered(lambda frame: mosaic.mosaic(frame, _first_pass(frame).levels), pixels)(image)
    levels = runtime_plan(SPEC.search, (640, 480), None)[0].levels
    expected = runtime_mosaic(same_pixels(image, pixels), levels)
    assert np.abs(ours[0] - expected).mean(axis=(1, 2)).max() < limit
    assert np.abs((ours[0] - expected).mean(axis=(1, 2))).max() < 0.005  # no bias


def test_hits_are_the_runtimes_for_the_same_mosaic(finder, monkeypatch):
    frame, first = same_pixels(hand(), "bgr"), runtime_plan(SPEC.search, (640, 480), None)[0]
    cells = first.cells(frame)[None]
    monkeypatch.setattr(search, "mosaic", lambda *_: search.constant(cells))

    def step(frame):
        return search.hits(_first_pass(frame), frame, ENGINE)

    axes, origins, signs, features, _ = lowered(step, "bgr")(hand())
    templates, windows, expected = (part[::-1] for part in first.hits(frame, finder.engine))
    np.testing.assert_allclose(features, expected, atol=1e-5)
    poses = [first.pose(*pair) for pair in zip(templates, windows, strict=True)]
    middles = np.array([pose.to_picture(0j) for pose in poses])
    np.testing.assert_allclose(origins, columns(middles), atol=0.01)
    ends = np.array([pose.to_picture(1 + 0j) for pose in poses])
    np.testing.assert_allclose(axes, columns(ends - middles), atol=0.01)
    assert (signs < 0).tolist() == [pose.mirrored for pose in poses]


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("aligned", [True, False])
def test_stages_of_any_patches_see_the_runtimes_features(finder, side, aligned):
    valleys = "valley_a", "valley_d"
    stages = (
        (Patches(40, 3, valleys), Patches(90, 2, (), ((0.1, 0.2),))),
        (Patches(300, 3, valleys[:1], ((0, 0), (-0.1, 0))), Patches(60, 2, valleys)),
        (Patches(120, 4, valleys),),
    )
    spec, image = replace(SPEC.cascade, stages=stages, aligned=aligned), hand(side=side)
    frame = same_pixels(image, "grey")
    fit, update = finder.locator.find(frame), np.full((1, 2 * len(spec.points)), 0.01, np.float32)
    mirrored = fit.mirrored and aligned
    expected = Cascade(spec).descend(one_hand(frame, fit.shape, mirrored), lambda *_: update)

    def step(frame, shape, way):
        return cascade.Cascade(spec).descend(frame, shape, way, lambda *_: search.constant(update))

    shape, features, length, _ = lowered(
        step, "grey", shape=columns(fit.shape), way=sign(mirrored)
    )(image)
    moved = expected.hands.shapes[0]
    np.testing.assert_allclose(shape, columns(moved.conj() if mirrored else moved), atol=0.01)
    assert length == pytest.approx(abs(expected.axes.item(0, 0)), rel=1e-4)
    assert np.corrcoef(features[0], expected.features[0])[0, 1] > 0.99


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_fit_from_four_valleys_is_the_runtimes(finder, side):
    image, ours = hand(side=side), locator.Locator(SPEC, ENGINE)
    frame = same_pixels(image, "bgr")
    valleys = finder.locator.find(frame).shape[:4] + 5 - 4j
    start, mirrored = finder.locator.start_from(valleys)
    expected = finder.locator.refine(frame, start, mirrored)

    def step(frame, valleys):
        start, way = ours.start_from(valleys)
        fit = ours.refine(frame, start, way)
        return start, fit.shape, fit.mirrored, fit.margin

    first, shape, is_mirrored, margin = lowered(step, "bgr", valleys=columns(valleys))(image)
    np.testing.assert_allclose(first, columns(start), atol=0.01)
    np.testing.assert_allclose(shape[:, :4], columns(expected.shape[:4]), atol=2)
    assert is_mirrored == mirrored
    assert margin == pytest.approx(expected.margin, abs=0.15)
