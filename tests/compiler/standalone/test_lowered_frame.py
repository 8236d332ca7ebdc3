"""The exported model reads the same pixels as the runtime, from every layout."""

import numpy as np
import pytest

from buffers import blobs, difference
from lowering import columns, hand, lowered, same_pixels
from palm_compiler.standalone.frame import level_for as lowered_level_for
from palm_compiler.standalone.sampling import sample
from palm_runtime import Frame
from palm_runtime.images.frame import level_for

PIXELS = ["rgb", "rgba", "bgr", "grey", "yuv"]


def test_levels_change_at_each_power_of_two():
    steps = np.float32([0, 0.5, *(2.0**n * near for n in range(12) for near in (0.999, 1, 1.5))])
    (levels,) = lowered(lambda steps: lowered_level_for(steps), steps=steps[:, None])()
    assert levels.ravel().tolist() == [level_for(step) for step in steps]


@pytest.mark.parametrize("pixels", PIXELS)
def test_each_level_is_the_runtimes(pixels):
    grey = lowered(lambda frame, level: frame.grey(level).pixels, pixels, level=np.array([0]))
    for size in (640, 480), (333, 251), (130, 797):
        image = hand(size=size)
        for level in range(4):
            expected = same_pixels(image, pixels).grey(level)
            (ours,) = grey(image, level=np.array([level]))
            assert ours.shape == expected.shape
            assert np.abs(np.int16(ours) - expected).max() <= (
                0 if pixels in ("grey", "yuv") else 1
            )


@pytest.mark.parametrize("pixels", ["rgb", "yuv"])
@pytest.mark.parametrize("size", [(16, 16), (17, 900), (641, 479), (1920, 1080), (4001, 2999)])
def test_a_point_is_in_the_same_place_at_every_level(pixels, size):
    def step(frame, level, points):
        picture = frame.grey(level, points, 2)
        return sample(picture.pixels, picture.place(points))

    # Luma changes by two levels a pixel, so that it says where it was read.
    centre = complex(size[0] // 2, size[1] // 2)
    y, x = np.ogrid[: size[1], : size[0]]
    ramp = 128 + 2 * (x - centre.real) - 2 * (y - centre.imag)
    image = ramp.round().clip(0, 255).astype(np.uint8)
    points = np.array([0, 1.5 + 1j, -2 + 0.5j])
    read = lowered(step, pixels, level=np.array([0]), points=columns(centre + points))
    for level in range(2 if min(size) < 100 else 5):
        (values,) = read(image, level=np.array([level]))
        assert values[0] == pytest.approx(128 + 2 * points.real - 2 * points.imag, abs=0.4)


@pytest.mark.parametrize("pixels", PIXELS)
def test_colour_is_the_runtimes(pixels):
    image = blobs(333, 251)
    (ours,) = lowered(lambda frame: frame.colour([[20], [15]]), pixels)(image)
    expected = same_pixels(image, pixels).colour((20, 15))
    assert difference(ours.T.reshape(15, 20, 3), expected) < 0.5


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_points_turn_upright_and_back(rotation):
    def step(frame, points):
        upright = frame.to_upright(points)
        return upright, frame.to_buffer(upright), frame.upright_size

    frame, points = Frame(blobs(64, 48), rotation=rotation), np.array([0, 10 + 3j, 63 + 47j])
    upright, back, size = lowered(step, "yuv", points=columns(points))(frame)
    np.testing.assert_allclose(upright, columns(frame.to_upright(points)), atol=1e-4)
    np.testing.assert_allclose(back, columns(points), atol=1e-4)
    assert tuple(size.ravel()) == frame.size


@pytest.mark.parametrize("pixels", PIXELS)
def test_the_thumbnail_is_the_runtimes_and_fits_any_frame(pixels):
    thumbnail, image = lowered(lambda frame: frame.thumbnail((40, 30)), pixels), blobs(640, 480)
    expected = same_pixels(image, pixels).thumbnail((40, 30))
    assert np.abs(thumbnail(image)[0].reshape(30, 40) - expected).max() < 1.5
    for shape in (16, 16), (17, 901):
        assert thumbnail(np.full(shape, 77, np.uint8))[0] == pytest.approx(77)
