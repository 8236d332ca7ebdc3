"""The exports of CVAT, Label Studio and X-AnyLabeling, and the drafts that they import."""

import json
from dataclasses import replace

import numpy as np
import pytest

from palm_compiler.cli import main
from palm_compiler.data.check import checked_photos
from palm_compiler.data.drafts import write_drafts
from palm_compiler.data.drawn import draw_hand
from palm_compiler.data.errors import DataError
from palm_compiler.data.load import load_photos, read_labels
from palm_compiler.data.masks import encode_mask
from palm_compiler.data.photo import VALLEYS
from palm_runtime import Problem
from palm_runtime.cli import main as palm_run
from palm_runtime.images.reading import write_image

XY = [[414, 263], [335, 194], [284, 212], [245, 251]]
LABELS = ["hand", "mask", "sleeve", "skin", "person"]
IMAGE = {"id": 1, "width": 640, "height": 480, "file_name": "h.jpg"}


def square(left, top, side):
    return [[left, top, left + side, top, left + side, top + side, left, top + side]]


DRAFT, REDRAWN, CORNER = square(280, 180, 100), square(250, 150, 200), square(0, 0, 100)


def shape(label, segmentation=(), xy=None, **more):
    keypoints = {"keypoints": [value for point in xy for value in (*point, 2)]} if xy else {}
    entry = {"image_id": 1, "category_id": LABELS.index(label), "segmentation": segmentation}
    return entry | keypoints | more


def coco(*annotations, names=VALLEYS, **image):
    categories = [{"id": index, "name": name} for index, name in enumerate(LABELS)]
    categories[0]["keypoints"] = names
    return {"categories": categories, "images": [IMAGE | image], "annotations": annotations}


def saved(folder, files, picture="h.jpg"):
    write_image(folder / picture, np.zeros((480, 640), np.uint8))
    for name, document in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(document))
    return [folder]


def cvat(folder, skeletons, shapes):
    files = {
        "annotations/person_keypoints_default.json": coco(*skeletons),
        "annotations/instances_default.json": coco(*shapes, names=[]),
    }
    return saved(folder, files, "images/default/h.jpg")


def area(photo):
    return photo.hand.outline and np.count_nonzero(photo.hand.mask())


@pytest.mark.parametrize("apart", [True, False], ids=["two files", "one file"])
@pytest.mark.parametrize(
    ("own", "shapes", "pixels"),
    [
        ([], [("mask", REDRAWN), ("sleeve", CORNER)], 40_000),
        ([], [("sleeve", CORNER)], None),
        ([], [("mask", REDRAWN), ("mask", CORNER)], 50_000),
        ([], [("mask", DRAFT), ("person", square(0, 0, 480))], 10_000),
        ([], [("person", square(0, 0, 480))], None),
        ([], [("skin", REDRAWN), ("sleeve", CORNER)], 40_000),
        ([], [("hand", square(200, 150, 150)), ("mask", REDRAWN)], 40_000),
        (DRAFT, [], 10_000),
        (DRAFT, [("hand", DRAFT)], 10_000),
        (DRAFT, [("hand", DRAFT), ("mask", REDRAWN)], 40_000),
        (DRAFT, [("hand", DRAFT), ("hand", REDRAWN)], 40_000),
    ],
)
def test_the_mask_is_the_hands_latest_outline(tmp_path, apart, own, shapes, pixels):
    skeleton, shapes = shape("hand", own, XY), [shape(*each) for each in shapes]
    if apart:
        paths = cvat(tmp_path, [skeleton], shapes)
    else:
        paths = saved(tmp_path, {"a.json": coco(skeleton, *shapes)})
    (photo,) = checked_photos(paths, pytest.fail)
    assert area(photo) == pixels


def test_another_hands_mask_is_not_this_ones(tmp_path):
    skeletons = [shape("hand", [], (np.array(XY) / 5).tolist()), shape("hand", [], XY)]
    (photo,) = load_photos(
        cvat(tmp_path, skeletons, [shape("mask", CORNER), shape("mask", REDRAWN)])
    )
    assert area(photo) == 40_000


def test_two_outlines_of_one_palm_are_both_named(tmp_path):
    paths = cvat(tmp_path, [shape("hand", [], XY)], [shape("mask", DRAFT), shape("mask", REDRAWN)])
    with pytest.raises(DataError, match=r"h.jpg: 'mask' \(10000 px\) and 'mask' \(40000 px\)"):
        load_photos(paths)


def test_an_outline_under_an_unknown_label_is_named_beside_a_draft(tmp_path):
    labels = read_labels(cvat(tmp_path, [shape("hand", DRAFT, XY)], [shape("skin", REDRAWN)]))
    assert "'skin' (40000 px)" in labels.notes[0]


def test_a_mask_without_a_skeleton_is_not_a_hand_free_photo(tmp_path):
    labels = read_labels(cvat(tmp_path, [], [shape("mask", REDRAWN)]))
    assert not labels.photos
    assert "has no points" in labels.faults[0]


def test_a_skeleton_grouped_with_its_mask_keeps_the_order_of_its_names(tmp_path):
    grouped = shape("mask", REDRAWN, XY[::-1], attributes={"back_of_hand": True})
    (photo,) = checked_photos(saved(tmp_path, {"a.json": coco(grouped, names=VALLEYS[::-1])}))
    assert photo.hand.points[:4].tolist() == [complex(*xy) for xy in XY]
    assert (area(photo), photo.hand.facing) == (40_000, "back")


def test_an_export_without_pictures_names_the_switch(tmp_path):
    paths = cvat(tmp_path, [shape("hand", [], XY)], [])
    (tmp_path / "images/default/h.jpg").unlink()
    with pytest.raises(DataError, match="Save images"):
        load_photos(paths)


@pytest.mark.parametrize(
    "name", ["../../store/upload/4/h.jpg", "/data/upload/4/h.jpg", "s3://bucket/4/h.jpg"]
)
def test_label_studios_paths_lead_to_its_images_folder(tmp_path, name):
    document = coco(shape("hand", [], XY), file_name=name, width=None, height=None)
    (photo,) = checked_photos(saved(tmp_path, {"result.json": document}, "images/h.jpg"))
    assert photo.path == tmp_path / "images/h.jpg"


def test_a_missing_photo_is_not_taken_from_another_folder(tmp_path):
    with pytest.raises(DataError, match="no picture 'p02/h"):
        load_photos(saved(tmp_path, {"a.json": coco(shape("hand", [], XY), file_name="p02/h.jpg")}))


@pytest.mark.parametrize("counts", [None, ["9600", "288000", "9600"]], ids=["compressed", "plain"])
def test_numbers_as_text_are_read(tmp_path, counts):
    mask = np.zeros((480, 640), np.uint8)
    mask[:, 20:620] = 1
    rle = {"size": ["480", "640"], "counts": counts or encode_mask(mask)["counts"]}
    document = coco(shape("hand", rle, np.array(XY, str).tolist()), width="640.0", height="480")
    (photo,) = checked_photos(saved(tmp_path, {"a.json": document}), pytest.fail)
    assert photo.hand.outline == encode_mask(mask)


def boxed(valleys):
    corners = [[200, 50], [500, 50], [500, 450], [200, 450]]
    shapes = [{"label": "hand", "points": corners, "shape_type": "rectangle"}]
    shapes += [{"label": VALLEYS[at], "points": [XY[at]], "shape_type": "point"} for at in valleys]
    return {"h.json": {"flags": {}, "shapes": shapes, "imagePath": "h.jpg"}}


def test_a_box_round_the_points_is_ignored(tmp_path):
    (photo,) = checked_photos(saved(tmp_path, boxed(range(4))), pytest.fail)
    assert (photo.hand.has_valleys, photo.hand.outline) == (True, None)
    said = []
    checked_photos(saved(tmp_path, boxed([1, 2, 3])), said.append)
    assert said == [f"Left out:\n  {photo.path}: lacks valley_a; mark all four valleys"]
    with pytest.raises(DataError, match="has no points"):
        load_photos(saved(tmp_path, boxed([])))


@pytest.fixture
def own(tmp_path):
    write_image(tmp_path / "h.jpg", draw_hand(0, background=(90, 70, 50))[0])
    return tmp_path


def test_drafted_polygons_have_a_label_and_a_file_of_their_own(own, capsys):
    assert main(["label", str(own), "--format", "coco"]) == 0
    assert "instances_annotations.json" in capsys.readouterr().out
    points, masks = (json.loads(file.read_text()) for file in sorted(own.glob("*.json")))
    (skeleton,), (polygon,) = points["annotations"], masks["annotations"]
    assert [each["categories"][0]["name"] for each in (points, masks)] == ["hand", "mask"]
    assert (skeleton["segmentation"], len(polygon["segmentation"])) == ([], 1)
    assert skeleton["id"] != polygon["id"]
    (photo,) = checked_photos([own], pytest.fail)
    assert area(photo) == pytest.approx(polygon["area"], rel=0.05)


@pytest.mark.parametrize("form", ["labelme", "coco"])
@pytest.mark.parametrize(
    ("problem", "fields"),
    [
        (Problem.BACK_OF_HAND, ("back", "spread")),
        (Problem.FINGERS_TOGETHER, ("palm", "together")),
        (Problem.BLURRED, ("palm", "spread")),
    ],
)
def test_a_draft_is_ticked_as_the_finder_saw_it(own, finder, monkeypatch, form, problem, fields):
    palm = replace(finder.find(own / "h.jpg"), problems=(problem,))
    monkeypatch.setattr(type(finder), "find", lambda *_, **__: palm)
    write_drafts(own, finder, form)
    (photo,) = load_photos([own])
    assert (photo.hand.facing, photo.hand.fingers) == fields


def test_only_photos_get_drafts(own):
    assert palm_run(["find", str(own), "--out", str(own), "--mask"]) == 0
    assert len(list(own.iterdir())) > 3
    assert main(["label", str(own)]) == 0
    assert [photo.path.name for photo in load_photos([own])] == ["h.jpg"]
    assert len(list(own.glob("*.json"))) == 1
