import tracemalloc

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from buffers import FORMATS, android, blobs, difference, padded
from camera_formats import encode, planes
from palm_runtime.errors import FrameError
from palm_runtime.images.frame import Frame

PICTURE = blobs(160, 120)
TURN = np.array([[1.7, -1.0, 60], [1.0, 1.7, 10]])


def readings(frame):
    """Every way in which the pipeline reads a frame."""
    return [
        frame.crop(1, 0, 0, 9, 7),
        *(frame.grey(level) for level in range(4)),
        frame.colour((40, 30)),
        frame.thumbnail((40, 30)),
        frame.warp(TURN, (24, 20), colour=True),
    ]


def assert_equal(frame, other):
    for one, two in zip(readings(frame), readings(other), strict=True):
        np.testing.assert_array_equal(one, two)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_shows_the_same_picture(name):
    plain = cv2.cvtColor(encode(PICTURE, name), cv2.COLOR_GRAY2BGR) if name == "grey" else PICTURE
    frame = Frame(encode(PICTURE, name), name)
    assert frame.size == (160, 120)
    for one, two in zip(readings(frame), readings(Frame(plain)), strict=True):
        assert difference(one, two) < 1.5


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "i420"])
def test_flat_and_padded_buffers_equal_the_array(name):
    array = encode(PICTURE, name)
    stride = array[0].size + 13
    assert_equal(Frame(array.tobytes(), name, (160, 120)), Frame(array, name))
    assert_equal(Frame(padded(array, stride), name, (160, 120), stride=stride), Frame(array, name))


def test_padded_i420_has_half_the_stride_in_its_chroma():
    y, u, v = planes(PICTURE)
    data = padded(y, 192) + bytes(32) + padded(np.vstack((u, v)), 96)
    assert_equal(
        Frame(data, "i420", (160, 120), stride=192), Frame(encode(PICTURE, "i420"), "i420")
    )


@pytest.mark.parametrize("pixel_stride", [1, 2])
@pytest.mark.parametrize("padding", [0, 24])
def test_android_planes_equal_packed_nv21(pixel_stride, padding):
    assert_equal(android(PICTURE, pixel_stride, padding), Frame(encode(PICTURE, "nv21"), "nv21"))


def test_planes_may_be_arrays():
    packed = Frame(encode(PICTURE, "nv21"), "nv21", full_range=True)
    assert_equal(Frame.from_planes(*planes(PICTURE)), packed)


def test_android_planes_are_full_range():
    y, v, u = cv2.split(cv2.cvtColor(PICTURE, cv2.COLOR_BGR2YCrCb))
    half = [cv2.resize(plane, (80, 60), interpolation=cv2.INTER_AREA) for plane in (u, v)]
    android, plain = Frame.from_planes(y, *half), Frame(PICTURE)
    assert difference(android.grey(0), plain.grey(0)) < 0.1
    assert difference(android.warp(TURN, (24, 20), True), plain.warp(TURN, (24, 20), True)) < 0.5


@pytest.mark.parametrize("name", ["nv21", "nv12", "i420"])
@pytest.mark.parametrize("spare", [2, 8, 16])
def test_spare_rows_after_the_luma_must_be_declared(name, spare):
    tall = encode(cv2.copyMakeBorder(PICTURE, 0, spare, 0, 0, cv2.BORDER_CONSTANT), name)
    for data in (tall, tall.tobytes(), tall.tobytes()[: -spare * 160 // 4]):
        with pytest.raises(FrameError, match="give luma_rows"):
            Frame(data, name, (160, 120), stride=160)
        frame = Frame(data, name, (160, 120), stride=160, luma_rows=120 + spare)
        assert_equal(frame, Frame(encode(PICTURE, name), name))


def test_spare_bytes_at_the_end_are_harmless():
    data, plain = encode(PICTURE, "nv21").tobytes(), Frame(encode(PICTURE, "nv21"), "nv21")
    assert_equal(Frame(data.ljust(8 * 4096), "nv21", (160, 120), stride=160), plain)
    assert_equal(Frame(data + bytes(5000), "nv21", (160, 120), luma_rows=120), plain)


@pytest.mark.parametrize("view", [np.s_[::-1], np.s_[:, ::-1], np.s_[..., ::-1], np.s_[9:, 7:-2]])
def test_any_view_of_an_array_equals_its_copy(view):
    assert_equal(Frame(PICTURE[view]), Frame(PICTURE[view].copy()))


@pytest.mark.parametrize(("full_range", "expected"), [(False, [0, 0, 255, 255]), (True, None)])
def test_yuv_is_video_range_unless_declared(full_range, expected):
    levels = [3, 16, 235, 250]
    frame = Frame(bytes(levels * 2 + [128] * 4), "nv21", (4, 2), full_range=full_range)
    assert frame.grey(0)[0].tolist() == (expected or levels)


@pytest.mark.parametrize("size", [(640, 480), (1921, 1083), (4003, 3001)])
@pytest.mark.parametrize("level", [1, 2, 3, 4])
def test_a_level_keeps_positions(size, level):
    picture = np.zeros(size[::-1], np.uint8)
    picture[64:192, 128:320] = 200
    grey = Frame(picture, "grey").grey(level)
    assert grey.shape == (size[1] >> level, size[0] >> level)
    moments = cv2.moments(grey)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    np.testing.assert_allclose((centre + 0.5) * 2**level - 0.5, [223.5, 127.5])


@pytest.mark.parametrize("name", ["bgr", "yuyv", "nv21"])
@pytest.mark.parametrize("point", [70 + 60j, 3 + 110j, -500 + 900j])
def test_a_window_is_a_part_of_each_level(name, point):
    frame = Frame(encode(PICTURE, name), name)
    view, origin = frame.window([point, point + 20], 10)
    inside = np.clip([point.real, point.imag], 0, (159, 119)) - (origin.real, origin.imag)
    assert (inside >= 0).all() and (inside < view.size).all() and view.size[0] <= 72
    for level in range(4):
        part = frame.grey(level)[int(origin.imag) >> level :, int(origin.real) >> level :]
        height, width = view.grey(level).shape
        np.testing.assert_array_equal(view.grey(level), part[:height, :width])


@pytest.mark.parametrize("rotation", [0, 90, 180, 270, -90])
def test_points_turn_with_the_picture(rotation):
    buffer = np.rot90(PICTURE[..., 0], rotation // 90)
    frame = Frame(buffer, "grey", rotation=rotation)
    assert frame.size == (160, 120)
    np.testing.assert_array_equal(frame.upright_image(frame.grey(0)), PICTURE[..., 0])
    points = np.array([0, 100 + 7j, 33 + 110j])
    upright = frame.to_upright(points)
    for at, to in zip(points, upright, strict=True):
        assert buffer[int(at.imag), int(at.real)] == PICTURE[int(to.imag), int(to.real), 0]
    np.testing.assert_allclose(frame.to_buffer(upright), points)


@pytest.mark.parametrize("name", FORMATS)
def test_a_big_buffer_is_not_copied(name):
    data = encode(blobs(1920, 1080), name).tobytes()
    tracemalloc.start()
    frame = Frame(data, name, (1920, 1080))
    frame.grey(2), frame.grey(3), frame.colour((64, 36))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(data) / 5


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((bytes(100), "nv21", (640, 480)), {}, "expected 460800 bytes for 640x480 nv21, not 100"),
        ((bytes(704 * 720), "nv21", (640, 480)), {}, "check the format, size and stride"),
        ((bytes(600), "nv21", (20, 20)), {"stride": 32}, "at least 948 bytes"),
        ((bytes(600), "nv21", (20, 20)), {"stride": 10}, "stride: expected at least 20"),
        ((bytes(600), "nv21"), {}, "needs size="),
        ((bytes(600), "nv22", (20, 20)), {}, "did you mean 'nv"),
        ((bytes(600), "grey", (0, 20)), {}, "sides of 1 to"),
        ((bytes(600), "grey", (2.5, 20)), {}, "expected size="),
        ((bytes(30), "yuyv", (5, 3)), {}, "even width"),
        (([1, 2, 3], "grey", (3, 1)), {}, "bytes or a uint8 array, not list"),
        ((PICTURE / 255,), {}, "uint8 .0 to 255., not float64"),
        ((PICTURE, "rgba"), {}, r"\(height, width, 4\)"),
        ((PICTURE, "nv21"), {}, r"\(height \* 3 / 2, width\)"),
        ((PICTURE, "nv21", (160, 120)), {}, r"\(height \* 3 / 2, width\)"),
        ((PICTURE[..., 0], "bgr"), {}, r"\(height, width, 3\)"),
        ((PICTURE, "bgr", (120, 160)), {}, "expected 160 rows"),
        ((PICTURE[None],), {}, "one bgr picture"),
        ((PICTURE,), {"mirrored": "false"}, "mirrored: expected True or False, not 'false'"),
        ((bytes(600), "nv21", (20, 20)), {"full_range": "no"}, "full_range: expected True or"),
        ((bytes(600), "nv21", (20, 20)), {"luma_rows": 8}, "luma_rows: expected at least 20 rows"),
        ((PICTURE,), {"luma_rows": 128}, "only with nv21"),
        ((PICTURE,), {"rotation": 45}, "0, 90, 180 or 270"),
    ],
)
def test_a_wrong_buffer_says_what_was_expected(arguments, options, message):
    with pytest.raises(FrameError, match=message):
        Frame(*arguments, **options)


def test_a_short_plane_is_named():
    with pytest.raises(FrameError, match="V plane"):
        Frame.from_planes(bytes(16), bytes(4), bytes(3), (4, 4))


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.sampled_from(FORMATS),
    st.tuples(st.integers(0, 9), st.integers(0, 9)),
    st.none() | st.integers(0, 40),
    st.lists(st.integers(0, 30), min_size=1, max_size=3),
)
def test_any_description_gives_a_frame_or_a_named_error(name, size, stride, shape):
    try:
        frame = Frame(np.zeros(shape, np.uint8), name, size, stride=stride)
    except FrameError as error:
        assert "expected" in str(error)
    else:
        assert frame.grey(0).shape == size[::-1]
        assert frame.grey(5).shape == (1, 1)
        assert frame.warp(TURN, (4, 3), colour=True).shape == frame.colour((4, 3)).shape
