"""Runs each example, and the snippets of the runtime's pages."""

import re
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from buffers import likeness
from camera_formats import encode
from palm_compiler.data.drawn import draw_hand, draw_scene
from palm_compiler.evaluation.clips import clip
from palm_runtime.cli.video import recording
from palm_runtime.images.reading import read_image, write_image

ROOT = Path(__file__).parents[2]


def drawn(seed):
    return draw_hand(seed, length=340, angle=10, centre=320 + 240j, side="left")


@pytest.fixture(scope="module")
def frames():
    return [image for image, _ in clip(*drawn(8), 14, speed=0.2, noise=1)]


@pytest.fixture
def run(frames, tmp_path, monkeypatch, capsys):
    """Runs an example in a folder that holds photo.jpg and clip.avi, and gives what it printed."""
    monkeypatch.chdir(tmp_path)
    write_image(Path("photo.jpg"), frames[0])
    with recording(Path("clip.avi"), 30) as append:
        for image in frames:
            append(image)

    def run_example(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run_example


def assert_saved_roi(finder):
    saved, expected = read_image("roi.png")[..., 0], finder.find("photo.jpg").roi
    assert likeness(saved, expected) > 0.7  # mirrored, turned or 10 pixels off, it is under 0.2


@pytest.mark.parametrize(("name", "source"), [("photo.py", "photo.jpg"), ("webcam.py", "clip.avi")])
def test_photo_and_webcam(run, finder, name, source):
    assert "left palm" in run(name, source, "roi.png")
    assert_saved_roi(finder)


def test_no_hand_ends_with_the_hint(run):
    write_image(Path("empty.jpg"), draw_scene(0, (640, 480)))
    with pytest.raises(SystemExit, match="Show your open hand"):
        run("photo.py", "empty.jpg", "roi.png")


def test_raspberry_pi(run, finder, frames, monkeypatch):
    class Picamera2:
        """Delivers YUV420 as picamera2 does: (height * 3 / 2, stride), with padded rows."""

        def __enter__(self):
            return self

        def __exit__(self, *_):
            pass

        def create_preview_configuration(self, main):
            assert main["format"] == "YUV420"
            return {"main": main}

        def configure(self, configuration):
            self.size = configuration["main"]["size"]

        def camera_configuration(self):
            return {"main": {"size": self.size, "stride": self.size[0] + 32}}

        def start(self):
            self.images = (cv2.resize(image, self.size) for image in frames)

        def capture_array(self):
            return encode(np.pad(next(self.images), ((0, 0), (0, 32), (0, 0))), "i420")

    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=Picamera2))
    assert "left palm" in run("raspberry_pi.py", "roi.png")
    assert_saved_roi(finder)


def test_android_planes(run, finder):
    shown = run("android_planes.py", "photo.jpg")
    valleys = np.array(re.findall(r"[\d.]+", shown), float).reshape(4, 2)
    assert "left palm" in shown and np.abs(valleys - finder.find("photo.jpg").valleys).max() < 5


def test_enrol_and_verify(run, frames):
    write_image(Path("again.jpg"), np.rot90(frames[-1]))
    write_image(Path("other.jpg"), drawn(5)[0])
    assert run("enrol_and_verify.py", "photo.jpg", "again.jpg").startswith("same palm")
    assert run("enrol_and_verify.py", "photo.jpg", "other.jpg").startswith("different palms")
    write_image(Path("third.jpg"), drawn(7)[0])
    several = run("enrol_and_verify.py", "other.jpg", "photo.jpg", "third.jpg", "again.jpg")
    assert several.startswith("same palm as photo.jpg")
    alone = run("enrol_and_verify.py", "photo.jpg", "again.jpg")
    assert several.split("threshold")[1] != alone.split("threshold")[1]


@pytest.mark.parametrize("page", ["api.md", "camera.md"])
def test_the_snippets_of_a_page_run(run, frames, page, monkeypatch):
    open_video = cv2.VideoCapture
    monkeypatch.setattr(cv2, "VideoCapture", lambda _: open_video("clip.avi"))
    names = {"data": encode(frames[0], "nv21").tobytes()}
    for snippet in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S):
        exec(snippet, names)
    assert names["palm"].usable
