"""Checking, splitting, completing and drafting labels, and resuming a build."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from palm_compiler.cli import main
from palm_compiler.data import check
from palm_compiler.data.coco import write_coco
from palm_compiler.data.complete import complete, name_skipped
from palm_compiler.data.drawn import draw_hand, write_drawn_set
from palm_compiler.data.errors import DataError
from palm_compiler.data.fingerprint import fingerprint
from palm_compiler.data.load import load_photos, read_labels
from palm_compiler.data.masks import encode_mask
from palm_compiler.data.metrics import mask_scores, valley_error
from palm_compiler.data.photo import POINTS, Hand, Photo
from palm_compiler.data.split import split
from palm_compiler.data.table import HEADER
from palm_compiler.model.checkpoint import load_checkpoint
from palm_compiler.training.recipe import load_recipe
from palm_compiler.training.resume import Steps
from palm_compiler.training.train import train
from palm_runtime import OptionError
from palm_runtime.images.reading import write_image


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")
    write_drawn_set(folder, 20, seed=7)
    return folder


@pytest.fixture
def photos(drawn, tmp_path):
    """A copy of the drawn set in tmp_path; every fifth photo is hand-free."""
    shutil.copytree(drawn, tmp_path, dirs_exist_ok=True)
    return load_photos([tmp_path])


def changed(photo, **hand):
    return replace(photo, hand=replace(photo.hand, **hand))


def swapped(photo, order):
    return changed(photo, points=photo.hand.points[[*order, *range(4, len(POINTS))]])


def valleys_only(photo):
    if photo.hand is None:
        return photo
    points = np.where(np.arange(len(POINTS)) < 4, photo.hand.points, np.nan)
    return replace(photo, hand=Hand(points))


def test_the_split_keeps_people_and_copies_together():
    def photo(name, source, group=None):
        return Photo(Path(name), (1, 1), None, source, group)

    photos = [photo(f"p{i}.jpg", "people", str(i % 20)) for i in range(200)]
    photos += [photo(f"{i % 50}_jpg.rf.{i:x}.jpg", "roboflow") for i in range(150)]
    photos += [photo(f"s{i}.jpg", "one person", "x") for i in range(30)]
    training, validation = split(photos)
    assert [p.source for p in validation] == ["people"] * 20 + ["roboflow"] * 18
    families = [
        {p.group or p.path.name.split(".")[0] for p in side} for side in (training, validation)
    ]
    assert not families[0] & families[1]
    assert split(photos[::-1])[1] == validation[::-1]
    assert split(photos, seed=1)[1] != validation


def test_every_fault_is_reported_at_once_with_its_file(photos, tmp_path):
    photos[0].path.unlink()
    photos[1].path.write_bytes(photos[1].path.read_bytes()[:900])
    photos[2] = replace(valleys_only(photos[2]), size=(640, 480))
    photos[3] = changed(photos[3], points=photos[3].hand.points + 400)
    photos[5] = swapped(photos[5], [0, 2, 1, 3])
    photos[6] = swapped(photos[6], [3, 2, 1, 0])
    photos[7] = changed(photos[7], points=photos[7].hand.points / 320)
    photos[8] = changed(photos[8], outline=encode_mask(~photos[8].hand.mask()))
    write_coco(tmp_path / "annotations.json", [*photos[:11], valleys_only(photos[10])])
    with pytest.raises(DataError) as raised:
        check.checked_split([tmp_path])
    causes = {0: "no picture", 1: "truncated", 2: "say 640x480", 3: "outside", 5: "A, C, B, D"}
    causes |= {6: "D, C, B, A", 7: "in pixels", 8: "misses the palm", 10: "labelled twice"}
    *faults, last = raised.value.faults
    assert "too few photos" in last
    assert len(faults) == len(causes)
    for index, cause in causes.items():
        assert any(photos[index].path.name in fault and cause in fault for fault in faults)


def test_a_common_fault_does_not_hide_a_rare_one():
    text = str(DataError(*(f"{i}.jpg: missing; add it" for i in range(500)), "x.jpg: odd; fix it"))
    assert text.endswith("19.jpg: missing; add it\n  and 480 more like it\n  x.jpg: odd; fix it")


def test_a_rare_wrong_label_is_left_out_by_name(photos, tmp_path, monkeypatch):
    write_coco(tmp_path / "annotations.json", [swapped(photos[0], [1, 0, 2, 3]), *photos[1:]])
    with pytest.raises(DataError, match="wrong order"):
        check.checked_split([tmp_path])
    monkeypatch.setattr(check, "TOLERATED", 0.1)
    said = []
    training, validation = check.checked_split([tmp_path], say=said.append)
    assert {p.path for p in training + validation} == {p.path for p in photos[1:]}
    assert photos[0].path.name in said[0]


def test_a_copy_of_a_training_photo_does_not_validate(photos, tmp_path):
    training, validation = split(photos)
    shutil.copy(training[0].path, validation[0].path)
    said = []
    kept = check.checked_split([tmp_path, tmp_path], say=said.append)[1]
    assert [p.path for p in kept] == [p.path for p in validation[1:]]
    assert f"{validation[0].path}: duplicates {training[0].path}" in said[0]


def test_one_persons_photos_still_get_a_validation(photos, tmp_path):
    write_coco(tmp_path / "annotations.json", [replace(photo, group="me") for photo in photos])
    said = []
    assert [len(side) for side in check.checked_split([tmp_path], say=said.append)] == [17, 3]
    assert "one person's" in said[0]


def test_the_training_set_passes_its_checks(data):
    training, validation = check.checked_split([data / "train"])
    assert len(training) + len(validation) > 0.99 * len(load_photos([data / "train"]))


def test_the_fingerprint_sees_pictures_and_labels_but_not_folders(drawn, photos):
    before = fingerprint(photos)
    assert before == fingerprint(load_photos([drawn]))
    assert before != fingerprint(
        [changed(photos[0], points=photos[0].hand.points + 1), *photos[1:]]
    )
    shutil.copy(photos[1].path, photos[0].path)
    assert before != fingerprint(photos)


def test_four_points_are_completed_and_never_moved(photos, finder):
    said = []
    done = complete([*map(valleys_only, photos)], said.append)
    assert "joints of 16 hands and the masks of 16" in said[0]
    columns = [POINTS.index(name) for name in finder.spec.cascade.points]
    errors, overlaps = [], []
    for true, ours in ((a.hand, b.hand) for a, b in zip(photos, done, strict=True) if a.hand):
        assert np.array_equal(ours.points[:4], true.points[:4])
        span = abs(true.points[0] - true.points[3])
        errors.append(np.abs(ours.points - true.points)[columns].mean() / span)
        overlaps.append(mask_scores(ours.mask(), true)[1])
    assert np.mean(errors) < 0.06
    assert np.mean(overlaps) > 0.85
    assert complete(photos, pytest.fail) == photos


def test_a_hand_that_was_skipped_in_labelling_is_named(photos):
    said = []
    hand, wall = (replace(photos[index], hand=None, source="") for index in (0, 4))
    name_skipped([hand, wall, *photos[1:4]], said.append)
    assert said[0].splitlines()[1:] == [f"  {hand.path}"]


def test_a_recipes_joint_that_no_label_has_is_named(photos):
    recipe = load_recipe("paper")
    cascade = replace(recipe.cascade, points=(*recipe.cascade.points, "index_base"))
    with pytest.raises(OptionError, match="label index_base"):
        train(replace(recipe, cascade=cascade), complete([valleys_only(photos[0])]))


@pytest.mark.parametrize("form", ["labelme", "coco"])
def test_photos_with_labels_in_any_format_get_no_draft(photos, tmp_path, capsys, form):
    write_coco(tmp_path / "annotations.json", photos[2:])
    (tmp_path / "mine.csv").write_text(f"{HEADER}\n{photos[1].path.name}")
    assert main(["label", str(tmp_path), "--format", form, "--bundle", "default"]) == 0
    assert "19 had labels already" in capsys.readouterr().out
    assert len(check.checked_photos([tmp_path], pytest.fail)) == 20

    (tmp_path / "annotations.json").write_text("{")
    before = set(tmp_path.rglob("*"))
    assert main(["label", str(tmp_path), "--format", form]) == 1
    assert set(tmp_path.rglob("*")) == before


def test_a_photo_whose_label_name_is_taken_is_named_on_every_run(tmp_path, capsys):
    for name in "a.jpg", "a.png":
        write_image(tmp_path / name, draw_hand(0, (320, 240))[0])
    for _ in range(2):
        assert main(["label", str(tmp_path)]) == 1
        assert "a.png: a.json is not its label" in capsys.readouterr().err


@pytest.mark.parametrize("form", ["labelme", "coco"])
def test_drafts_read_back_and_are_never_overwritten(tmp_path, capsys, form):
    folder, truth = tmp_path / "own", {}
    for seed in range(4):
        picture, truth[f"{seed}.jpg"] = draw_hand(seed, background=(90, 70, 50))
        write_image(folder / f"person {seed % 2}" / f"{seed}.jpg", picture)
    write_image(folder / "wall.jpg", np.full((240, 320), 99, np.uint8))
    command = ["label", str(folder), "--format", form, "--by-person"]
    assert main(command) == 0
    lines = capsys.readouterr().out.splitlines()[:5]
    assert lines == sorted(lines, key=lambda line: line[:6])
    assert "wall.jpg" in lines[0]

    labels = read_labels([folder])
    assert "wall.jpg" in labels.notes[0]  # no hand was found: unfinished, not hand-free
    assert [photo.group for photo in labels.photos] == ["person 0"] * 2 + ["person 1"] * 2
    for photo in labels.photos:
        assert valley_error(photo.hand.points, truth[photo.path.name].points) < 0.1
        assert mask_scores(photo.hand.mask(), truth[photo.path.name])[1] > 0.75

    corrected = {
        file: json.dumps(json.loads(file.read_text()), indent=5) for file in folder.rglob("*.json")
    }
    for file, text in corrected.items():
        file.write_text(text)
    shutil.copy(folder / "person 0" / "0.jpg", folder / "new.jpg")
    (folder / "broken.jpg").write_bytes(b"not a picture")
    assert main(command) == 1
    output = capsys.readouterr()
    assert "broken.jpg" in output.err
    assert "5 had labels already" in output.out
    assert all(file.read_text() == text for file, text in corrected.items())
    assert len(load_photos([folder])) == 5


def test_parts_that_cannot_be_borrowed_are_refused_before_any_training(photos):
    model, recipe = load_checkpoint("default"), load_recipe()
    maskless = replace(model, spec=replace(model.spec, mask=None))
    other = replace(recipe, cascade=replace(recipe.cascade, stages=recipe.cascade.stages[1:]))
    for wanted, start, cause in [
        (recipe, maskless, r"has no \[mask\]"),
        (other, model, r"has another \[cascade\]"),
        (other, None, "Fewer than 20 .* add more such photos"),
    ]:
        with pytest.raises(OptionError, match=cause):
            train(wanted, photos, start, steps=lambda name, fit: pytest.fail(name))


def test_steps_resume_only_the_same_build(tmp_path):
    model, fitted = load_checkpoint("default"), []

    def run(key):
        steps = Steps(tmp_path / "steps", key, say=lambda text: None)
        assert steps("cascade", lambda: fitted.append(key) or model).spec == model.spec
        return steps

    for key in "a", "a", "b":
        run(key)
    assert fitted == ["a", "b"]
    for file in (tmp_path / "steps").iterdir():
        file.write_bytes(b"damaged")
    run("a").clear()
    assert fitted == ["a", "b", "a"]
    assert not (tmp_path / "steps").exists()
