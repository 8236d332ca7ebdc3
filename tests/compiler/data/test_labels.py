"""Each label format, as its programs and spreadsheets save it."""

import base64
import json
import struct

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as rle

from palm_compiler.data import labelfile
from palm_compiler.data.check import checked_photos
from palm_compiler.data.errors import DataError
from palm_compiler.data.fingerprint import fingerprint
from palm_compiler.data.load import load_photos, read_labels
from palm_compiler.data.masks import covers, encode_mask, from_rle
from palm_compiler.data.photo import VALLEYS
from palm_compiler.data.table import HEADER

XY = [[56.5, 48.0], [38.0, 22.25], [24.0, 22.0], [11.0, 30.0]]
POINTS = [complex(*xy) for xy in XY]
NAME = "Hånd 1.jpg"
ROW = f"{NAME},56.5,48,38,22.25,24,22,11,30"
BOX = [[10, 20], [60, 20], [60, 55], [10, 55]]
MASK = np.zeros((60, 80), np.uint8)
MASK[20:55, 10:60] = 255


def save(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        content = cv2.imencode(file.suffix, content)[1].tobytes()
    elif not isinstance(content, bytes):
        content = (content if isinstance(content, str) else json.dumps(content)).encode()
    file.write_bytes(content)
    return file


def coco(names=VALLEYS, xy=XY, image=None, **annotation):
    keypoints = [value for point in xy for value in (*point, 2)]
    return {
        "categories": [{"id": 0, "name": "hands"}, {"id": 1, "name": "hand", "keypoints": names}],
        "images": [{"id": 0, "file_name": NAME, "width": 80, "height": 60} | (image or {})],
        "annotations": [{"image_id": 0, "category_id": 1, "keypoints": keypoints} | annotation],
    }


def labelme(*shapes, names=VALLEYS, **top):
    points = [
        {"label": name, "points": [xy], "shape_type": "point"}
        for name, xy in zip(names, XY, strict=False)
    ]
    size = {"imageWidth": 80, "imageHeight": 60}
    return {"shapes": [*points[::-1], *shapes], "imagePath": NAME, **size, **top}


@pytest.fixture
def folder(tmp_path):
    save(tmp_path / NAME, MASK)
    return tmp_path


def test_every_format_gives_the_same_data_set(tmp_path):
    plain_runs = [10 * 60 + 20, *[35, 25] * 49, 35, 5 + 20 * 60]
    patch = base64.b64encode(cv2.imencode(".png", np.ones((35, 50), np.uint8))[1]).decode()
    painted = {"label": "hand", "shape_type": "mask", "points": [[10, 20], [59, 54]], "mask": patch}
    polygon = [np.ravel(BOX).tolist()]
    layouts = [
        {"a.json": coco(image={"group": "p1"}, segmentation=encode_mask(MASK))},
        {"a.json": coco(attributes={"person": "p1"}, segmentation=polygon)},
        {
            "a.json": coco(
                image={"group": "p1"}, segmentation={"size": [60, 80], "counts": plain_runs}
            )
        },
        {"a.json": labelme({"label": "Hand", "points": BOX, "shape_type": "polygon"}, person="p1")},
        {"a.json": labelme(painted, person="p1")},
        {"a.csv": f"{HEADER},person\n{ROW},p1", "masks/Hånd 1.png": MASK},
        {"a.csv": f"{HEADER},person,mask\n{ROW},p1,m.png", "m.png": MASK // 255},
        {  # CVAT
            "annotations/person_keypoints_default.json": coco(
                attributes={"person": "p1", "occluded": False}, segmentation=[]
            ),
            "annotations/instances_default.json": coco([], [], segmentation=polygon),
            f"images/default/{NAME}": MASK,
        },
    ]
    prints = set()
    for index, files in enumerate(layouts):
        for name, content in (files if len(files) > 2 else files | {NAME: MASK}).items():
            save(tmp_path / str(index) / name, content)
        (photo,) = checked_photos([tmp_path / str(index)], pytest.fail)
        assert photo.hand.points[:4].tolist() == POINTS
        assert (photo.group, photo.hand.side, photo.size) == ("p1", "right", (80, 60))
        assert np.array_equal(photo.hand.mask(), MASK)
        prints.add(fingerprint([photo]))
    assert len(prints) == 1
    assert len(load_photos([tmp_path / "0", tmp_path / "5" / "a.csv"])) == 2


SEMICOLONS = f"{HEADER.replace(',', ';')}\n{NAME};56,5;48;38;22,25;24;22;11;30"
SAME = {
    "semicolons.csv": SEMICOLONS,
    "tabs.tsv": f"{HEADER}\n{ROW}".replace(",", "\t"),
    "excel.CSV": f"\ufeffsep=;\r\nMy hands;;\r\n\r\n{SEMICOLONS}\r\n;;;;;;;;\r\n",
    "wide.csv": f"{HEADER},facing\n{ROW},\uff30alm.".replace("56.5", "\uff15\uff16\uff0e\uff15"),
    "case.csv": f"{HEADER}\n{ROW}".upper(),
    "quoted.csv": f'{HEADER}\n{NAME},"56,5",48,38,"22,250",24,22,11,30',
    "windows.csv": f"{HEADER}\nC:\\Users\\me\\photos\\{ROW}",
    "order.csv": "Valley D x,Valley D y,note,Image,xa,ya,B.x,B.y,c_x (px),c_y (px)\n"
    f"11,30,ok, {NAME} ,56.5,48,38,22.25,24,22",
    "by-name.json": coco(["D", "nail", "Valley C", "b", "valley-a"], [XY[3], [1, 1], *XY[2::-1]]),
    "numbered.json": coco(["2", "1", "3", "4"], [XY[1], XY[0], *XY[2:]]),
    "unnamed.json": coco([]),
    "bom.json": "\ufeff" + json.dumps(labelme()),
    "utf16.json": json.dumps(coco()).encode("utf-16"),
    "labels/apart.json": labelme(imagePath=f"..\\{NAME}"),
}


@pytest.mark.parametrize("name", SAME)
def test_files_as_people_save_them(folder, name):
    save(folder / name, SAME[name])
    (photo,) = load_photos([folder])
    assert photo.path.resolve() == (folder / NAME).resolve()
    assert photo.hand.points[:4].tolist() == POINTS
    assert np.isnan(photo.hand.points[4:]).all()


REFUSED = [
    ("a.csv", f"{HEADER}\n{ROW}".encode("cp1252"), "not UTF-8"),
    ("a.csv", ROW, "no header"),
    ("a.csv", f"{HEADER[:-4]}\n{ROW}", "lacks d_y"),
    ("a.csv", f"{HEADER},ax\n{ROW},1", "two columns"),
    ("a.csv", f"{HEADER}\n{ROW.replace('56.5', '56,5')}", "line 2: more cells"),
    ("a.csv", f"{HEADER}\n{NAME},1.234,48,38,22,24,22,11,30", "thousands or decimals"),
    ("a.csv", f"{HEADER}\n{ROW[:-3]}", "valley_d has only one"),
    ("a.csv", f"{HEADER}\n{ROW}x", "'30x' is not a number"),
    ("a.csv", f"{HEADER}\n{ROW}e999", "not a number"),
    ("a.csv", f"{HEADER}\nx{ROW}", "no picture 'xH"),
    ("a.csv", f'{HEADER}\n"{ROW}', "quotes"),
    ("a.csv", f"{HEADER},facing\n{ROW},bak", "did you mean 'back'"),
    ("a.json", "{", "not valid JSON"),
    ("a.json", "[" * 100_000, "nested too deeply"),
    ("a.json", coco([], []), "none of its labels is a skeleton"),
    ("a.json", [{"data": {}}], "neither COCO nor LabelMe"),
    ("a.json", coco(["nose", "ear", "eye", "chin"]), "no category has the keypoints"),
    ("a.json", coco(xy=XY[:3]), "x, y and v for each"),
    ("a.json", coco(xy=[[None, 1], *XY[1:]]), "a keypoint is not a number"),
    ("a.json", coco(image_id=7), "annotated id 7"),
    ("a.json", coco(image={"width": 10**6}), "not a picture's size"),
    ("a.json", coco(segmentation={"size": [60, 80], "counts": "09"}), "does not fill"),
    ("a.json", coco(segmentation=encode_mask(MASK.T)), "mask is 60x80"),
    ("a.json", coco(segmentation=[[0, 0, 1e9, 0, 5, 5]]), "far outside"),
    ("a.json", labelme(names=["valey_a", "b", "c", "d"]), "did you mean 'valley_a'"),
    ("a.json", labelme(names="aacd"), "marked twice"),
]


@pytest.mark.parametrize(("name", "content", "cause"), REFUSED, ids=[row[2] for row in REFUSED])
def test_a_refusal_names_the_file_and_the_cause(folder, name, content, cause):
    save(folder / name, content)
    with pytest.raises(DataError, match=f"{name}.*{cause}"):
        load_photos([folder])


def test_a_picture_is_not_taken_for_a_table(folder):
    with pytest.raises(DataError, match="a picture, not labels"):
        load_photos([folder / NAME])


@pytest.mark.parametrize("person", ["Zoe\u0308 1", "Zoë\xa01", "Zoë  1", "Zoë \uff11"])
def test_names_that_look_alike_are_one_person(folder, person):
    (photo,) = load_photos([save(folder / "a.csv", f"{HEADER},person\n{ROW},{person}")])
    assert photo.group == "Zoë 1"


def test_an_oversized_file_is_refused(folder, monkeypatch):
    monkeypatch.setattr(labelfile, "MAX_BYTES", 10)
    with pytest.raises(DataError, match="divide it"):
        load_photos([save(folder / "a.json", coco())])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", f"{HEADER}\n{NAME},,,,,,,,"),
        ("a.json", coco() | {"annotations": []}),
        ("a.json", labelme(names=[])),
        ("a.json", labelme(flags={"no_hand": True})),
    ],
)
def test_no_points_means_no_hand(folder, name, content):
    (photo,) = load_photos([save(folder / name, content)])
    assert (photo.hand, photo.scene) == (None, "empty")


def test_what_is_passed_over_is_named(folder):
    save(folder / "a.json", labelme({"label": "hnad", "points": BOX}))
    save(folder / "b.json", labelme(names=[], flags={"no_hand": False}))
    save(folder / "c.csv", "name,age")
    labels = read_labels([folder])
    assert (len(labels.photos), labels.faults) == (1, [])
    for note, cause in zip(labels.notes, ("'hnad'", "tick no_hand", "no header"), strict=True):
        assert cause in note


def test_of_two_hands_the_larger_counts(folder):
    document = coco(xy=(np.array(XY) / 2).tolist())
    document["annotations"] += coco()["annotations"]
    (photo,) = load_photos([save(folder / "a.json", document)])
    assert photo.hand.points[:4].tolist() == POINTS


def test_labels_lie_on_the_exif_rotated_picture(tmp_path):
    tiff = b"II*\0" + struct.pack("<IHHHIII", 8, 1, 0x112, 3, 1, 6, 0)
    stored = cv2.imencode(".jpg", np.rot90(MASK))[1].tobytes()
    exif = b"\xff\xe1" + struct.pack(">H", len(tiff) + 8) + b"Exif\0\0" + tiff
    save(tmp_path / NAME, stored[:2] + exif + stored[2:])
    for name, content in ("a.csv", f"{HEADER}\n{ROW}"), ("b.json", coco()), ("c.json", labelme()):
        (photo,) = checked_photos([save(tmp_path / name, content)])
        assert np.array_equal(photo.pixels()[..., 0] > 127, MASK > 0)
        assert photo.hand.points[:4].tolist() == POINTS
    with pytest.raises(DataError, match="EXIF"):
        checked_photos([save(tmp_path / "d.json", coco(image={"width": 60, "height": 80}))])


@given(arrays(np.uint8, st.tuples(*[st.integers(1, 40)] * 2), elements=st.integers(0, 1)))
def test_rle_is_read_as_pycocotools_writes_it(mask):
    outline = from_rle(encode_mask(mask), mask.shape[::-1])
    assert np.array_equal(rle.decode(outline), mask)
    assert [covers(outline, 1j * y) for y in range(len(mask))] == mask[:, 0].tolist()


def places(value):
    keys = value if isinstance(value, dict) else range(len(value) if type(value) is list else 0)
    return [place for key in keys for place in [(value, key), *places(value[key])]]


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_any_damage_to_json_gives_a_photo_or_a_message(folder, data):
    polygon = {"label": "hand", "points": BOX}
    whole = [coco(segmentation=encode_mask(MASK)), coco(segmentation=[BOX]), labelme(polygon)]
    document = json.loads(json.dumps(data.draw(st.sampled_from(whole))))
    spots = places(document)
    holder, key = spots[data.draw(st.integers(0, len(spots) - 1))]
    junk = [None, "", "\0", "x" * 5000, -1, 1e300, float("nan"), [], [[]], {}, {"a": 1}, True]
    holder[key] = data.draw(st.sampled_from(junk))
    labels = read_labels([save(folder / "a.json", document)])
    assert len(labels.photos) + len(labels.faults) == 1
