"""The palm's judges, lowered, against the runtime's."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from lowering import columns, hand, lowered, same_pixels, sign
from palm_compiler.standalone import features, patch, quality, roi
from palm_compiler.standalone.engine import Engine
from palm_compiler.standalone.locator import Locator
from palm_runtime import Frame, PalmFinder
from palm_runtime.bundle.reader import read_bundle
from palm_runtime.palm.features import describe_patch
from palm_runtime.palm.patch import sample_patch
from palm_runtime.palm.quality import PalmJudge

FORMAT_1 = Path(__file__).parents[2] / "fixtures/format-1/small.palm"
SQUARE = np.array([0, 1, 1 + 1j, 1j])


@pytest.mark.parametrize("pixels", ["rgb", "yuv"])
@pytest.mark.parametrize("mirrored", [False, True])
def test_the_patch_is_the_runtimes(pixels, mirrored):
    run = lowered(
        patch.sample_patch, pixels, corners=columns(SQUARE), mirrored=np.array([mirrored])
    )
    for corners in 300 + 200j + (50 + 30j) * SQUARE, 400 + 20j + (20 + 220j) * SQUARE:
        grey, chroma, side = run(hand(), corners=columns(corners))
        expected = sample_patch(same_pixels(hand(), pixels), corners, mirrored)
        # Sampling may round a level apart, and so may making luma from colour.
        assert np.abs(grey - expected.grey).max() <= (2 if pixels == "rgb" else 1)
        assert abs((grey - expected.grey).mean()) < 0.5  # the runtime's double rounding leans up
        assert np.abs(chroma.T - expected.colour[..., 1:].reshape(-1, 2)).mean() < 0.2
        assert side == pytest.approx(expected.side)


@pytest.mark.parametrize("side", [60, 200])
def test_features_are_the_runtimes_for_the_same_patch(side):
    seen = sample_patch(Frame(hand()), 250 + 200j + side * SQUARE, False)
    arrays = seen.grey, seen.colour[..., 1:].reshape(-1, 2).T, [seen.side]
    ours = lowered(
        lambda **parts: features.describe_patch(patch.PalmPatch(**parts)),
        **dict(zip(patch.PalmPatch._fields, map(np.float32, arrays), strict=True)),
    )()
    for part, expected in zip(ours, describe_patch(seen), strict=True):
        np.testing.assert_allclose(part, expected, atol=2e-3)


@pytest.mark.parametrize(
    ("path", "changes"), [(None, None), (None, {"fit_length": 0}), (FORMAT_1, None)]
)
def test_readings_are_the_runtimes_for_the_same_fit(path, changes):
    bundle, finder = read_bundle(path), PalmFinder(path)
    spec, engine = bundle.spec.quality, Engine(bundle.graphs)
    spec = replace(spec, svms=replace(spec.svms, **changes)) if changes else spec
    for image in hand(side="left"), cv2.GaussianBlur(hand(side="right"), (0, 0), 3):
        frame = same_pixels(image, "yuv")
        fit = finder.locator.find(frame)
        cut = finder.describer.cut(frame, fit)
        expected = PalmJudge(spec, bundle.spec.judge, finder.engine).read(frame, fit, cut)

        def step(frame, corners, grey, fit=fit):
            parts = columns(fit.shape), sign(fit.mirrored), fit.margin, fit.length, fit.features
            judge = quality.PalmJudge(spec, bundle.spec.judge, engine)
            return judge.read(
                frame, Locator(bundle.spec, engine).pack(*parts), roi.Cut(corners, grey)
            )

        run = lowered(step, "yuv", corners=columns(cut.corners), grey=np.float32(cut.pixels))
        ours = np.ravel(run(image))
        # A margin that the bundle cannot see is far below any limit, in both.
        np.testing.assert_allclose(ours.clip(-100), np.clip(expected, -100, None), atol=0.05)
