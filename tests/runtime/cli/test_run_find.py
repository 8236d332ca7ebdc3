import json
import subprocess
import sys
import threading
from pathlib import Path

import cv2
import numpy as np
import pytest

from palm_compiler.data.drawn import draw_hand, draw_scene
from palm_runtime.cli import main
from palm_runtime.cli.batch import MAX_WORKERS, Picture, each_picture, list_pictures
from palm_runtime.files import write_atomically
from palm_runtime.images.reading import read_image, write_image


@pytest.fixture(scope="module")
def image():
    return draw_hand(8, length=340, angle=10, centre=320 + 240j, side="left")[0]


def run(capsys, *arguments):
    status = main(["find", *map(str, arguments)])
    return status, *capsys.readouterr()


def names(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def test_one_photo_gives_the_library_s_result(finder, image, tmp_path, capsys):
    photo, out = tmp_path / "mão 手.PNG", tmp_path / "out put"
    write_image(photo, image)
    status, lines, _ = run(capsys, photo, "--out", out, "--mask", "--json")
    palm, line = finder.find(image, mask=True), json.loads(lines)
    assert status == 0
    assert sorted(line.pop("files").values()) == [str(out / name) for name in names(out)]
    assert line == {"path": str(photo), **palm.to_dict()}
    assert (line["usable"], line["side"]) == (True, "left")
    mask, drawn, roi = (read_image(out / name) for name in names(out))
    np.testing.assert_array_equal(roi[..., 0], palm.roi)
    np.testing.assert_array_equal(mask[..., 0], palm.mask)
    x, y = palm.valleys[0].round().astype(int)
    assert np.abs(drawn[y, x] - np.array([0, 230, 255])).max() < 50


def test_bad_photos_do_not_stop_a_folder(image, tmp_path, capsys):
    jpeg = cv2.imencode(".jpg", image)[1].tobytes()
    files = {"a.heic": b"\0\0\0\x18ftypheic", "b.jpg": jpeg[:2000], "c.JPG": jpeg, "._c.JPG": b"x"}
    for name, content in {**files, "notes.txt": b"x"}.items():
        write_atomically(tmp_path / name, content)
    write_image(tmp_path / "d.png", draw_scene(0, (640, 480)))
    status, lines, _ = run(capsys, tmp_path, "--json")
    heic, cut, good, empty = map(json.loads, lines.splitlines())
    assert status == 1 and "HEIC" in heic["error"] and "truncated" in cut["error"]
    assert good["usable"] and empty["problems"] == ["no_hand"] and empty["valleys"] is None
    status, lines, errors = run(capsys, tmp_path)
    assert status == 1 and len(errors.splitlines()) == 2
    assert [line.split(": ")[1] for line in lines.splitlines()] == [
        "left palm, usable",
        "no_hand. Show your open hand to the camera.",
    ]
    assert len(names(tmp_path)) == 6  # nothing is written without --out


def test_outputs_never_overwrite_each_other_or_become_inputs(image, tmp_path, capsys):
    for name in ("a/x.jpg", "a/x.png", "a/deeper/x.jpg", "b/X.jpg", "b/x-2.jpg"):
        write_image(tmp_path / name, image)
    out = tmp_path / "a" / "out"
    for _ in range(2):
        status, lines, _ = run(capsys, tmp_path / "a", tmp_path / "b", "--out", out)
        assert status == 0 and len(lines.splitlines()) == 5
        assert len({name.lower() for name in names(out)}) == 10


def test_outputs_beside_their_photos_do_not_become_inputs(image, tmp_path, capsys):
    write_image(tmp_path / "deeper/x.jpg", image)
    for _ in range(2):
        assert main(["segment", str(tmp_path), "--out", str(tmp_path)]) == 0
        status, lines, _ = run(capsys, tmp_path, "--out", tmp_path, "--mask")
        assert (status, len(lines.splitlines()), len(names(tmp_path))) == (0, 2, 5)


def test_a_missing_path_and_an_empty_folder_are_errors(tmp_path, capsys):
    status, lines, errors = run(capsys, tmp_path, tmp_path / "gone\x1b[2J.jpg")
    assert (status, lines) == (1, "") and "\x1b" not in errors
    assert "no pictures in this folder" in errors and "No such file" in errors


def test_wrong_usage_is_status_2(capsys):
    status, _, errors = run(capsys, "x.jpg", "--roi-size", 0)
    assert status == 2 and "roi_size" in errors
    done = subprocess.run([sys.executable, "-m", "palm_runtime", "fnd"], capture_output=True)
    assert done.returncode == 2 and b"find" in done.stderr


def test_a_process_held_to_one_core_starts_no_threads(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {3}, raising=False)
    monkeypatch.setattr("os.cpu_count", lambda: 8)
    pictures = list_pictures(Path(f"{i}.jpg") for i in range(4))
    done = each_picture(lambda _: threading.get_ident(), pictures)
    assert {thread for _, thread in done} == {threading.get_ident()}


def test_a_batch_keeps_its_order_and_stays_just_ahead(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1}, raising=False)
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    pictures = list_pictures(Path(f"{i}.jpg") for i in range(60))
    started, pair = [], threading.Barrier(2)

    def work(picture: Picture):
        started.append(picture)
        pair.wait(10)  # passes only if two run at once
        return picture.path

    for index, (picture, result) in enumerate(each_picture(work, pictures)):
        assert result == picture.path == pictures[index].path
        assert len(started) <= index + 1 + 2 * MAX_WORKERS
