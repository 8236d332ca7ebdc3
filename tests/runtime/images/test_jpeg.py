import io

import cv2
import numpy as np
import pytest
from PIL import Image

from buffers import blobs, difference, jpeg
from palm_runtime.errors import ImageError
from palm_runtime.images.reading import as_frame, read_image

END = b"\xff\xd9"
GRAIN = np.random.default_rng(0).integers(0, 20, (240, 320, 3), np.uint8)
PHOTO = blobs(320, 240) + GRAIN
ON_BLACK = cv2.copyMakeBorder(PHOTO[:64, :96], 400, 400, 400, 400, cv2.BORDER_CONSTANT)
KINDS = {
    "plain": (),
    "optimised": (cv2.IMWRITE_JPEG_OPTIMIZE, 1),
    "restarts": (cv2.IMWRITE_JPEG_RST_INTERVAL, 4),
    "progressive": (cv2.IMWRITE_JPEG_PROGRESSIVE, 1),
}


def encoded(kind, picture=PHOTO):
    return cv2.imencode(".jpg", picture, KINDS[kind])[1].tobytes()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("picture", [PHOTO, PHOTO[..., 0], ON_BLACK], ids=["photo", "grey", "flat"])
@pytest.mark.parametrize(
    "ending", [END, b"", END[:1], bytes(999) + END, END + bytes(999) + b"video" + END], ids=len
)
def test_a_whole_picture_is_read_however_it_ends(kind, picture, ending):
    data = encoded(kind, picture)
    expected = np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))[..., ::-1]
    np.testing.assert_array_equal(read_image(data[:-2] + ending), expected)


def test_a_plain_backdrop_may_be_coded_as_zeros():
    data = encoded("optimised", ON_BLACK)
    assert bytes(512) in data and difference(read_image(data), ON_BLACK) < 1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("kept", [0.1, 0.3, 0.5, 0.7, 0.97])
@pytest.mark.parametrize("ending", [b"", END, bytes(10**5)], ids=["nothing", "marker", "zeros"])
def test_a_picture_that_is_cut_short_is_refused(kind, kept, ending):
    data = encoded(kind)
    cut = data[: int(len(data) * kept)] + ending
    if kind == "progressive" and ending == END and len(cut) > data.rindex(b"\xff\xda"):
        # The one cut that is not told: it takes only the lowest bit of some detail.
        assert np.corrcoef(read_image(cut).ravel(), read_image(data).ravel())[0, 1] > 0.995
        return
    with pytest.raises(ImageError, match="truncated"):
        as_frame(cut)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("at", [0.2, 0.35, 0.5, 0.65, 0.9])
def test_a_hole_of_zeros_is_refused(kind, at):
    data = bytearray(encoded(kind))
    start = int(len(data) * at)
    data[start : start + 512] = bytes(512)
    with pytest.raises(ImageError, match="damaged"):
        as_frame(data)


def test_a_hole_is_told_from_a_plain_backdrop():
    data = bytearray(encoded("optimised", ON_BLACK))
    start = len(data) // 2
    data[start : start + 512] = bytes(512)
    with pytest.raises(ImageError, match="damaged"):
        as_frame(data)


def test_a_thumbnail_s_end_marker_is_not_the_picture_s():
    thumbnail = encoded("optimised", ON_BLACK[:16, :16])
    data = jpeg(PHOTO)
    data = data[:2] + b"\xff\xe5" + (len(thumbnail) + 2).to_bytes(2) + thumbnail + data[2:]
    assert difference(read_image(data), PHOTO) < 6
    with pytest.raises(ImageError, match="truncated"):
        read_image(data[: len(data) // 2])


def test_an_mpo_gives_its_first_picture():
    file, first = io.BytesIO(), Image.fromarray(PHOTO[..., ::-1].copy())
    first.save(file, "MPO", save_all=True, append_images=[first.rotate(180)], quality=95)
    assert difference(read_image(file), PHOTO) < 6
