import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from buffers import FORMATS, difference
from camera_formats import encode
from palm_compiler.data.drawn import draw_hand
from palm_runtime import Frame
from palm_runtime.palm.bends import measure
from palm_runtime.palm.features import LENGTH, describe_patch
from palm_runtime.palm.patch import PalmPatch, sample_patch
from palm_runtime.palm.roi import cut_roi, roi_corners

IMAGE, HAND = draw_hand(8, length=340, angle=25, centre=320 + 240j, side="left")
CORNERS = roi_corners(HAND.points[:4], "valleys", flipped=False)
PATCH = sample_patch(Frame(IMAGE), CORNERS, mirrored=False)


def test_the_patch_holds_the_roi():
    assert PATCH.grey.shape == (72, 56) and PATCH.colour.shape == (18, 14, 3)
    assert difference(PATCH.grey[20:68, 4:52], cut_roi(Frame(IMAGE), CORNERS, 48)) < 1


def test_the_other_hand_gives_the_same_patch():
    corners = roi_corners(639 - HAND.points[:4].conj(), "valleys", flipped=False)
    other = sample_patch(Frame(IMAGE[:, ::-1]), corners, mirrored=True)
    assert difference(other.grey, PATCH.grey) < 0.3 and difference(other.colour, PATCH.colour) < 0.3


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "grey"])
def test_every_format_gives_the_same_patch(name):
    patch = sample_patch(Frame(encode(IMAGE, name), name), CORNERS, mirrored=False)
    assert difference(patch.grey, PATCH.grey) < 1 and difference(patch.colour, PATCH.colour) < 1


@pytest.mark.parametrize("shift", [0, 300, -330j, -900 + 900j])
def test_interleaved_chroma_reads_as_planar_does_past_the_edge_too(shift):
    frames = (Frame(encode(IMAGE, name), name) for name in ("nv21", "i420"))
    one, other = (sample_patch(frame, CORNERS + shift, False).colour for frame in frames)
    assert np.abs(one - other.astype(int)).max() <= 1


def test_bends_are_those_of_plain_filters():
    def halved(plane):
        return (plane[::2, ::2] + plane[1::2, ::2] + plane[::2, 1::2] + plane[1::2, 1::2]) / 4

    fine = 60 * np.log((PATCH.grey + 12.0) / 140)
    half = halved(fine)
    closed = ndimage.grey_closing(half, 3, mode="nearest")
    chroma = [
        60 * (PATCH.colour[..., i] - 128.0) / (140 * np.exp(halved(half) / 60)) for i in (1, 2)
    ]
    expected = []
    for plane in (fine, half, halved(half), closed, halved(closed), *chroma):
        for step in np.array([(0, 1), (1, -1), (1, 0), (1, 1)]):
            bend = (np.roll(plane, step, (0, 1)) + np.roll(plane, -step, (0, 1)) - 2 * plane) ** 2
            while len(bend) > 18:
                bend = halved(bend)
            expected.append(bend[1:-1, 1:-1].ravel())
    bends = measure(PATCH)[0]
    np.testing.assert_allclose(bends, expected, rtol=1e-3, atol=1e-3)


def test_brightness_is_in_grey_levels():
    grey = cv2.resize(PATCH.grey[20:68, 4:52], (12, 12), interpolation=cv2.INTER_AREA)
    assert describe_patch(PATCH)[1:] == pytest.approx(np.percentile(grey, [75, 50]), abs=1.5)


@given(st.lists(st.sampled_from([0, 1, 128, 255]), min_size=1, max_size=9), st.floats(0, 1e5))
def test_any_patch_has_finite_features(levels, side):
    levels = np.array(levels, np.uint8)
    patch = PalmPatch(np.resize(levels, (72, 56)), np.resize(levels, (18, 14, 3)), side)
    described = describe_patch(patch).features
    assert described.shape == (1, LENGTH) and described.dtype == np.float32
    assert np.isfinite(described).all()
