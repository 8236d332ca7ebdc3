"""No command loses a file, mixes two people's outputs, or ends in a traceback."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from palm_compiler.cli import main as palm_compile
from palm_compiler.data.drawn import draw_hand, draw_scene
from palm_runtime import __version__
from palm_runtime.bundle.reader import BUILT_IN
from palm_runtime.cli import main
from palm_runtime.images.reading import read_image, write_image

HAND = draw_hand(8, length=340, angle=10, centre=320 + 240j, side="left")[0]
PALM_RUN = [sys.executable, "-m", "palm_runtime"]


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_image(Path("alice/1.jpg"), HAND)
    write_image(Path("bob/1.jpg"), draw_scene(0, (640, 480)))


def run(command):
    return main(command.split())


def contents(folder="o"):
    return {path.name: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_another_photo_s_outputs_are_replaced_only_on_request_and_then_all(capsys):
    assert run("find alice --out o --mask") == run("segment alice --out o") == 0
    alice = contents()
    assert run("find bob --out o") == run("segment bob --out o") == 1
    assert contents() == alice and capsys.readouterr().err.count("add --overwrite") == 2
    assert run("find bob --out o --overwrite") == 0
    assert list(contents()) == ["1.jpg.overlay.jpg"] and "1.jpg.roi.png" in capsys.readouterr().err


def test_the_same_photo_again_replaces_its_outputs_quietly_even_if_it_moved(capsys):
    assert run("find alice --out o --mask") == run("segment alice --out o") == 0
    Path("alice").rename("moved")
    assert run("find moved --out o --roi-size 64") == 0 and not capsys.readouterr().err
    assert sorted(contents()) == ["1.jpg.overlay.jpg", "1.jpg.roi.png", "1.jpg.segment.png"]
    assert cv2.imread("o/1.jpg.roi.png").shape == (64, 64, 3)
    for name in contents():
        with Image.open(f"o/{name}") as image:
            image.verify()


def test_a_new_photo_at_the_same_path_leaves_nothing_of_the_old(capsys):
    assert run("find alice --out o --mask") == 0
    shutil.copy("bob/1.jpg", "alice/1.jpg")
    assert run("find alice --out o") == 0
    assert list(contents()) == ["1.jpg.overlay.jpg"] and "replaced" in capsys.readouterr().err


def test_a_file_of_unknown_origin_is_never_deleted_unasked(capsys):
    write_image(Path("o/1.jpg.mask.png"), HAND)
    assert run("find alice --out o") == 1 and "unknown origin" in capsys.readouterr().err
    assert list(contents()) == ["1.jpg.mask.png"]


def test_one_failed_write_leaves_all_of_a_photo_s_outputs_as_they_were():
    assert run("find alice --out o") == 0
    before = contents()
    Path("o/1.jpg.mask.png").symlink_to("1.jpg.mask.png")
    assert run("find alice --out o --mask --roi-size 64") == 1 and contents() == before


def test_a_private_roi_stays_private():
    assert run("find alice --out o") == 0
    Path("o/1.jpg.roi.png").chmod(0o600)
    assert run("find alice --out o --roi-size 64") == 0
    assert Path("o/1.jpg.roi.png").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "command",
    [
        "check c.palm -o c.palm",
        "check --photos alice -o alice/1.jpg",
        "bench c.palm -o ./c.palm",
        "bench --photo alice/1.jpg -o bob/../alice/1.jpg",
        "find alice/1.jpg 1.jpg.roi.png --out .",
        "watch 1.jpg.roi.png --video 1.jpg.roi.png",
    ],
)
def test_no_command_writes_over_its_input(command, capsys):
    shutil.copy(BUILT_IN, "c.palm")
    write_image(Path("1.jpg.roi.png"), HAND)
    before = contents(".")
    assert run(command) == 2 and "would replace the input" in capsys.readouterr().err
    assert contents(".") == before


def test_out_at_a_loop_of_links_is_a_named_error(capsys):
    Path("o").symlink_to("o")
    assert run("find alice --out o") == 1 and "cannot be written" in capsys.readouterr().err


def test_names_that_the_terminal_cannot_show_are_spelled_out():
    for name in ("手.jpg", os.fsdecode(b"\xff.jpg")):
        shutil.copy("alice/1.jpg", Path("alice", name))
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([*PALM_RUN, "find", "alice"], capture_output=True, env=environment)
    assert (done.returncode, done.stdout.count(b"usable")) == (0, 3)
    assert rb"\u624b.jpg" in done.stdout


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_json_onto_a_full_disk_is_a_named_error():
    with Path("/dev/full").open("w") as full:
        command = [*PALM_RUN, "find", "alice", "--json"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert done.stderr == "palm-run: the output cannot be written: No space left on device\n"


def test_a_folder_s_pictures_are_read_or_named(capsys):
    for name in ("a.jfif", "b.JPE", "c.mpo", "d.gif", "e.DNG"):
        shutil.copy("alice/1.jpg", Path("alice", name))
    for link, target in {"linked": "../bob", "up": "..", "again": ".", "broken": "gone"}.items():
        Path("alice", link).symlink_to(target)
    assert run("find alice --json") == 0
    lines, notes = capsys.readouterr()
    read = [json.loads(line)["path"].removeprefix("alice/") for line in lines.splitlines()]
    assert read == ["1.jpg", "a.jfif", "b.JPE", "c.mpo", "linked/1.jpg"]
    assert "skipped again, up, broken, d.gif, e.DNG" in notes


@pytest.mark.parametrize("terminal", [False, True])
def test_a_long_folder_shows_progress_apart_from_its_results(terminal, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    for index in range(60):
        write_image(Path(f"many/{index}.png"), np.zeros((8, 8), np.uint8))
    assert run("find many --json") == 0
    lines, progress = capsys.readouterr()
    assert len([json.loads(line) for line in lines.splitlines()]) == 60
    assert "30/60 pictures (50%)" in progress and progress.count("\n") == (0 if terminal else 10)


def test_the_finder_s_options(finder, capsys):
    def found(options):
        assert run(f"find alice --json --out o {options}") == 0
        return json.loads(capsys.readouterr().out)

    plain = found("")
    assert (plain["side"], found("--mirrored")["side"]) == ("left", "right")
    strict = "--min-side 999 --min-brightness 230"
    assert found(strict)["problems"] == ["too_far", "too_dark"]
    assert found(f"{strict} --ignore too_far,too_dark --ignore blurred")["usable"]
    assert (
        found("--roi-geometry valleys")["roi_corners"]
        != found("--roi-geometry paper")["roi_corners"]
    )
    blue, _, red = read_image(found("--roi-colour")["files"]["roi"]).mean(axis=(0, 1))
    assert red > blue + 10
    assert run("find alice --ignore too_drak") == 2 and "too_dark" in capsys.readouterr().err


@pytest.mark.parametrize(("command", "name"), [(main, "palm-run"), (palm_compile, "palm-compile")])
def test_version(command, name, capsys):
    with pytest.raises(SystemExit, match="0"):
        command(["--version"])
    assert capsys.readouterr().out == f"{name} {__version__}\n"
