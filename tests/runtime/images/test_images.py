import struct

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from buffers import blobs, difference, jpeg
from palm_runtime.errors import FrameError, ImageError
from palm_runtime.files import WriteError, replacing, write_atomically
from palm_runtime.images.frame import Frame
from palm_runtime.images.headers import stored_size
from palm_runtime.images.reading import as_frame, read_image

PICTURE = blobs(90, 70)
SUFFIXES = (".jpg", ".png", ".webp", ".tif", ".bmp")


def encoded(suffix, picture=PICTURE, *options):
    return cv2.imencode(suffix, picture, options)[1].tobytes()


@pytest.fixture
def decodes(monkeypatch):
    """The shape of each picture that OpenCV decodes."""
    shapes, decode = [], cv2.imdecode

    def spy(data, flags):
        pixels = decode(data, flags)
        shapes.append(pixels.shape[:2])
        return pixels

    monkeypatch.setattr(cv2, "imdecode", spy)
    return shapes


@pytest.mark.parametrize(
    "data",
    [
        *map(encoded, SUFFIXES),
        encoded(".jpg", PICTURE, cv2.IMWRITE_JPEG_PROGRESSIVE, 1),
        encoded(".jpg") + b"the video of a motion photo",
        encoded(".webp", PICTURE, cv2.IMWRITE_WEBP_QUALITY, 95),
        encoded(".webp", np.dstack((PICTURE, PICTURE[..., 0])), cv2.IMWRITE_WEBP_QUALITY, 95),
        encoded(".png", PICTURE.astype(np.uint16) * 257),
        encoded(".png", np.dstack((PICTURE, PICTURE[..., 0]))),
    ],
    ids=lambda data: f"{len(data)} bytes",
)
def test_formats_give_their_size_and_bgr(data):
    assert stored_size(data, "") == (90, 70)
    assert difference(read_image(data), PICTURE) < 4


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientations_by_path_and_by_bytes(orientation, tmp_path):
    path = tmp_path / "mão 手 1.JPG"
    path.write_bytes(jpeg(PICTURE, orientation))
    for source in (path, str(path), path.read_bytes(), bytearray(path.read_bytes())):
        assert difference(read_image(source), PICTURE) < 3


@pytest.mark.parametrize(
    ("size", "orientation"),
    [*(((1803, 1001), turn) for turn in range(1, 9)), ((1802, 1801), 6), ((1800, 1800), 6)],
)
def test_a_big_jpeg_reads_like_its_pixels(size, orientation):
    picture = blobs(*size)
    lazy, plain = as_frame(jpeg(picture, orientation)), Frame(picture)
    matrix = np.array([[9, -5, 700], [5, 9, 100.0]])
    assert lazy.size == size
    for read in (
        lambda frame: frame.grey(3),
        lambda frame: frame.colour((40, 30)),
        lambda frame: frame.warp(matrix, (40, 30), colour=True),
        lambda frame: frame.crop(0, 500, 300, 700, 400),
    ):
        assert difference(read(lazy), read(plain)) < 1.5


def test_a_big_jpeg_is_decoded_no_finer_than_asked(decodes):
    frame = as_frame(encoded(".jpg", blobs(4000, 3000)))
    frame.grey(2), frame.grey(4), frame.colour((9, 9)), frame.crop(2, 0, 0, 50, 50)
    assert decodes == [(750, 1000)]
    frame.grey(1), frame.crop(1, 0, 0, 50, 50)
    assert decodes == [(750, 1000), (1500, 2000)]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("kept", [0.01, 0.5, 0.95])
def test_truncated_files_are_refused(suffix, kept, tmp_path):
    data, path = encoded(suffix), tmp_path / f"half{suffix}"
    path.write_bytes(data[: max(int(len(data) * kept), 14)])
    with pytest.raises(ImageError, match=rf"half\{suffix}: .*truncated"):
        read_image(path)


def test_huge_pictures_are_refused_before_decoding(decodes):
    png, jpg = encoded(".png"), encoded(".jpg")
    at = jpg.index(b"\xff\xc0") + 5
    for data in (
        png[:16] + struct.pack(">II", 30000, 20000) + png[24:],
        jpg[:at] + struct.pack(">HH", 20000, 30000) + jpg[at + 4 :],
    ):
        with pytest.raises(ImageError, match="30000x20000 is too large"):
            as_frame(data)
    assert not decodes


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"", "empty"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC.*convert it to JPEG"),
        pytest.param(encoded(".tif", np.ones((8, 8), np.float32)), "floating point", id="float"),
        (b"<html>", "not a JPEG, PNG"),
        ("missing.jpg", "missing.jpg: cannot be read .No such file"),
        ("nul\0.jpg", "cannot be read"),
        (".", "not a file"),
        (None, "is None; check that the camera"),
        (7, "not int"),
    ],
)
def test_unreadable_input_names_its_cause(source, message):
    with pytest.raises(ImageError, match=message):
        as_frame(source)


@pytest.mark.parametrize("shape", [(12,), (3, 8, 8), (8, 8, 2), (1, 8, 8, 3), (0, 8, 3)])
def test_arrays_that_are_no_picture_are_refused(shape):
    with pytest.raises(FrameError, match="expected"):
        as_frame(np.zeros(shape, np.uint8))


@settings(max_examples=200)
@given(st.sampled_from(SUFFIXES), st.integers(0, 200), st.integers(0, 255))
def test_a_damaged_header_gives_a_picture_or_a_named_error(suffix, at, value):
    data = bytearray(encoded(suffix))
    data[at] = value
    try:
        assert read_image(data).shape[2] == 3
    except ImageError as error:
        assert str(error).startswith("image bytes: ")


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    path = tmp_path / "new folder" / "roi.png"
    write_atomically(path, b"old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_bytes(b"half")
        raise KeyboardInterrupt
    assert [(file, file.read_bytes()) for file in path.parent.iterdir()] == [(path, b"old")]
    with pytest.raises(WriteError, match="below: cannot be written"):
        write_atomically(path / "below", b"")
