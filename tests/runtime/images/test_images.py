import base64
import io
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageFile, features

from buffers import blobs, difference, jpeg, saved
from palm_runtime.errors import FrameError, ImageError
from palm_runtime.images.frame import Frame
from palm_runtime.images.reading import as_frame, read_image

PICTURE = blobs(90, 70)
HAS_AVIF = "avif" in features.modules and features.check("avif")
TAGGED = ["JPEG", "PNG", "WEBP", "TIFF", *["AVIF"] * HAS_AVIF]
SUFFIXES = (".jpg", ".png", ".webp", ".tif", ".bmp")


def encoded(suffix, picture=PICTURE, *options):
    return cv2.imencode(suffix, picture, options)[1].tobytes()


@pytest.fixture
def decodes(monkeypatch):
    """The shape of each picture that Pillow decodes."""
    shapes, prepare = [], ImageFile.ImageFile.load_prepare

    def spy(image):
        shapes.append(image.size[::-1])
        prepare(image)

    monkeypatch.setattr(ImageFile.ImageFile, "load_prepare", spy)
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
    assert as_frame(data).size == (90, 70)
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
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("lenient", [False, True])
def test_truncated_files_are_refused(suffix, kept, lenient, tmp_path, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", lenient)
    data, path = encoded(suffix), tmp_path / f"half{suffix}"
    path.write_bytes(data[: max(int(len(data) * kept), 14)])
    with pytest.raises(ImageError, match=rf"half\{suffix}: .*truncated"):
        read_image(path)


def test_huge_pictures_are_refused_before_decoding(decodes):
    png, jpg = encoded(".png"), encoded(".jpg")
    header = b"IHDR" + struct.pack(">II", 30000, 20000) + png[24:29]
    at = jpg.index(b"\xff\xc0") + 5
    for data in (
        png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:],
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
        (io.StringIO("text"), "mode 'rb'"),
        (io.BytesIO(), "open file: the file is empty"),
        pytest.param(b"\xff\xd8\xff\x00" + bytes(10**7), "damaged", id="endless header"),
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


@pytest.mark.parametrize("format", TAGGED)
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_container_is_turned_upright_however_it_is_given(format, orientation):
    data = saved(PICTURE, format, orientation)
    loaded, opened = Image.open(io.BytesIO(data)), Image.open(io.BytesIO(data))
    loaded.load()
    for source in (data, io.BytesIO(data), opened, loaded, opened):
        assert difference(as_frame(source).colour((90, 70)), Frame(PICTURE).colour((90, 70))) < 3


def test_webp_exif_may_start_with_its_name():
    data = saved(PICTURE, "WEBP", 7)
    exif = b"Exif\0\0" + data[data.rindex(b"EXIF") + 8 :].removeprefix(b"Exif\0\0")
    body = data[8 : data.rindex(b"EXIF") + 4] + struct.pack("<I", len(exif)) + exif
    assert difference(read_image(b"RIFF" + struct.pack("<I", len(body)) + body), PICTURE) < 4


def test_exif_may_follow_xmp():
    data, xmp = jpeg(PICTURE, 6), b"http://ns.adobe.com/xap/1.0/\0<x:xmpmeta/>"
    segment = b"\xff\xe1" + struct.pack(">H", len(xmp) + 2) + xmp
    assert difference(read_image(data[:2] + segment + data[2:]), PICTURE) < 3


@pytest.mark.filterwarnings("ignore:.*EXIF")
def test_broken_exif_leaves_the_picture_as_stored():
    assert difference(read_image(jpeg(PICTURE, exif=b"Exif\0\0nonsense")), PICTURE) < 3


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("bits", [8, 10, 11, 12, 14, 16])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_a_sensor_s_bits_in_a_16_bit_file(suffix, bits, channels):
    picture = PICTURE[..., [1, 1, 1]] if channels == 1 else PICTURE
    low = np.random.default_rng(0).integers(0, 1 << bits - 8, picture.shape, np.uint16)
    deep = np.dstack((picture.astype(np.uint16) << bits - 8 | low, np.full((70, 90), 65535, "u2")))
    np.testing.assert_array_equal(read_image(encoded(suffix, deep[..., :channels])), picture)


@pytest.mark.parametrize("factor", [256, 257])
def test_a_dark_picture_widened_to_16_bits_stays_dark(factor):
    dark = PICTURE // 8
    assert difference(read_image(encoded(".png", dark.astype(np.uint16) * factor)), dark) == 0


def bigtiff(pixels, changes=()):
    bits, length = 8 * pixels.itemsize, pixels.nbytes
    tags = {256: 90, 257: 70, 258: bits, 259: 1, 262: 1, 273: 16, 278: 70, 279: length}
    tags = dict(sorted({**tags, **dict(changes)}.items()))
    entries = b"".join(struct.pack("<HHQQ", tag, 4, 1, value) for tag, value in tags.items())
    data = struct.pack("<2sHHHQ", b"II", 43, 8, 0, 16 + length) + pixels.tobytes()
    return data + struct.pack("<Q", len(tags)) + entries + bytes(8)


def test_bigtiff_and_tiffs_that_pillow_would_misread():
    grey = PICTURE[..., 0]
    for data in (bigtiff(grey), bigtiff((255 - grey).astype("<u2") * 257, {262: 0})):
        np.testing.assert_array_equal(read_image(data)[..., 0], grey)
    with pytest.raises(ImageError, match="plane by plane"):
        read_image(bigtiff(PICTURE.astype("<u2"), {262: 2, 277: 3, 284: 2}))


def test_twelve_bits_of_grey_with_alpha():
    grey = PICTURE[..., 0]
    rows = np.dstack((grey.astype(int) * 16 + 3, grey * 0 + 255)).astype(">u2")
    chunks = (
        b"IHDR" + struct.pack(">IIBB3x", 90, 70, 16, 4),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)),
        b"IEND",
    )
    body = b"".join((len(c) - 4).to_bytes(4) + c + zlib.crc32(c).to_bytes(4) for c in chunks)
    np.testing.assert_array_equal(read_image(b"\x89PNG\r\n\x1a\n" + body)[..., 0], grey)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "RGBX", "P", "CMYK", "YCbCr", "L", "LA", "I"])
def test_a_pillow_image_of_any_mode(mode):
    picture = blobs(1300, 900)  # more than one strip
    image = Image.fromarray(picture[..., ::-1].copy()).convert(mode, dither=0, palette=1)
    assert difference(as_frame(image).grey(0), Frame(picture).grey(0)) < 4


def test_a_pillow_image_is_left_as_it_was(decodes):
    image = Image.open(io.BytesIO(jpeg(blobs(1900, 1000), 6)))
    assert as_frame(image).size == (1900, 1000) and decodes == [(950, 500)]
    assert np.asarray(image).shape == (1900, 1000, 3)


def test_an_open_file_is_read_from_its_start_and_left_open():
    file = io.BytesIO()
    file.write(encoded(".png"))
    assert difference(read_image(file), read_image(file)) == 0
    file.close()
    with pytest.raises(ImageError, match="closed file"):
        read_image(file)


def test_a_stream_that_cannot_seek_is_read_to_its_end():
    class Trickle(io.RawIOBase):
        def __init__(self, data):
            self.data = io.BytesIO(data)

        def read(self, size):
            return self.data.read(min(size, 100))

    assert difference(read_image(Trickle(encoded(".png"))), PICTURE) == 0


@pytest.mark.parametrize("prefix", ["", "data:image/jpeg;base64,"])
def test_base64_is_not_echoed(prefix):
    with pytest.raises(ImageError, match="decode it to bytes") as error:
        as_frame(prefix + base64.b64encode(encoded(".jpg")).decode())
    assert len(str(error.value)) < 150


def test_a_big_jpeg_gives_colour_at_full_detail():
    picture = blobs(4000, 3000)
    picture[1000:1100, 1000:1100:4] = picture[1000:1100, 1001:1100:4] = 40, 60, 220
    data, matrix = jpeg(picture, subsampling=0), np.array([[1.0, 0, 1010], [0, 1, 1010]])
    lazy, plain = (as_frame(each).warp(matrix, (64, 64), True) for each in (data, picture))
    assert plain[..., 1].std() > 10 and difference(lazy, plain) < 2
    assert difference(as_frame(data).planes.main[::9], picture[::9]) < 2


def test_mirrored_does_not_alter_the_caller_s_frame():
    frame = Frame(PICTURE)
    assert as_frame(frame, mirrored=True).mirrored and not frame.mirrored
    assert as_frame(Frame(PICTURE, mirrored=True)).mirrored
    with pytest.raises(FrameError, match="mirrored"):
        as_frame(PICTURE, mirrored="false")


def test_pillow_is_imported_only_for_a_file_and_keeps_its_settings():
    program = """
import sys, numpy
from palm_runtime import PalmFinder
finder = PalmFinder()
finder.find(numpy.zeros((48, 64, 3), "u1"))
assert "PIL" not in sys.modules
from PIL import Image, ImageFile
Image.MAX_IMAGE_PIXELS = 10**7
finder.find(sys.stdin.buffer)
assert (Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES) == (10**7, False)
"""
    subprocess.run([sys.executable, "-c", program], input=encoded(".jpg"), check=True)
