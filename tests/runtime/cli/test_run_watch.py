import json
from contextlib import closing

import cv2
import pytest

from palm_compiler.data.drawn import draw_hand, draw_scene
from palm_compiler.evaluation.clips import clip
from palm_runtime import Problem
from palm_runtime.cli import main
from palm_runtime.cli.video import Video, recording
from palm_runtime.images.reading import read_image


@pytest.fixture(scope="module")
def frames():
    """An empty scene, a dark hand, a slightly soft one, a sharp one, and the scene again."""
    image, hand = draw_hand(8, length=340, angle=10, centre=320 + 240j, side="left")
    sharp = [picture for picture, _ in clip(image, hand, 12, speed=0, noise=1)]
    soft, empty = [cv2.GaussianBlur(each, (0, 0), 1) for each in sharp], [draw_scene(0, (640, 480))]
    return empty * 3 + [each // 6 for each in sharp[:4]] + soft + sharp[:4] + empty * 2


def write(path, frames):
    with recording(path, 10) as append:
        for picture in frames:
            append(picture)
    return str(path)


class Camera:
    """Stands in for cv2.VideoCapture."""

    def __init__(self, frames):
        self.frames, self.released = list(frames), False

    def get(self, _):
        return 0.0

    def read(self):
        picture = self.frames.pop(0) if self.frames else None
        if picture is KeyboardInterrupt:
            raise KeyboardInterrupt
        return picture is not None, picture

    def release(self):
        self.released = True


@pytest.mark.parametrize("suffix", [".mp4", ".avi"])
def test_a_video_gives_hints_its_best_capture_and_an_annotated_copy(
    finder, frames, tmp_path, capsys, suffix
):
    source, copy = write(tmp_path / "mão 1.avi", frames), tmp_path / f"seen{suffix}"
    assert main(["watch", source, "--out", str(tmp_path), "--video", str(copy)]) == 0
    shown = capsys.readouterr().out
    hints = (Problem.NO_HAND.hint, Problem.TOO_DARK.hint, "Hold still.", "Captured.", "left palm")
    assert sorted(hints, key=shown.index) == list(hints)
    saved = read_image(tmp_path / "mão 1.avi.roi.png")[..., 0]
    soft = finder.find(frames[10]).roi
    assert cv2.Laplacian(saved, cv2.CV_32F).std() > 1.3 * cv2.Laplacian(soft, cv2.CV_32F).std()
    with closing(Video(str(copy))) as video:
        assert [picture.shape for picture in video] == [(480, 640, 3)] * len(frames)


def test_a_camera_stops_at_its_first_capture(frames, monkeypatch, tmp_path, capsys):
    camera = Camera(frames)
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: {0: camera}[number])
    assert main(["watch", "0", "--mirrored", "--out", str(tmp_path)]) == 0
    assert camera.frames and camera.released and "right palm" in capsys.readouterr().out
    assert read_image(tmp_path / "0.roi.png").shape == (128, 128, 3)


def test_ctrl_c_keeps_the_video_so_far(frames, monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(cv2, "VideoCapture", lambda _: Camera([*frames[:3], KeyboardInterrupt]))
    assert main(["watch", "0", "--out", str(tmp_path), "--video", str(tmp_path / "v.avi")]) == 1
    assert "No capture" in capsys.readouterr().out
    assert [path.name for path in tmp_path.iterdir()] == ["v.avi"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["gone.mp4"], 1, "gone.mp4: no such file"),
        (["."], 1, ".: a folder"),
        (["some://address"], 1, "no such file"),
        (["text.mp4", "--video", "v.mp4"], 1, "text.mp4: this video gives no frames"),
        (["text.mp4", "--video", "v.gif"], 2, ".mp4 or .avi"),
        (["text.mp4", "--video", "./text.mp4"], 2, "would replace the input"),
    ],
)
def test_bad_input_is_named(arguments, status, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.mp4").write_text("no video")
    assert main(["watch", *arguments]) == status
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["text.mp4"]


def test_each_person_gives_one_event_and_one_new_file(tmp_path, capsys):
    frames = []
    for seed, side in ((8, "left"), (3, "right")):
        image, hand = draw_hand(seed, length=340, angle=10, centre=320 + 240j, side=side)
        frames += [picture for picture, _ in clip(image, hand, 16, speed=0, noise=1)]
    source = write(tmp_path / "queue.avi", frames)

    def events(*options):
        status = main(["watch", source, "--each", "--json", "--out", str(tmp_path), *options])
        found = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
        assert status == (not found)
        return found

    first, second = events()
    assert (first["side"], second["side"]) == ("left", "right")
    (right,) = events("--side", "right", "--steady-frames", "3")
    assert right["side"] == "right" and 1.6 < right["seconds"] < second["seconds"]
    files = [event["files"]["roi"] for event in (first, second, right)]
    assert files == [str(tmp_path / f"queue.avi.{number}.roi.png") for number in (1, 2, 3)]
    assert events("--steady-frames", "50") == []


def test_another_video_s_capture_is_not_replaced(frames, tmp_path, capsys):
    alice, bob = write(tmp_path / "a/1.avi", frames), write(tmp_path / "b/1.avi", frames[1:])
    assert main(["watch", alice, "--out", str(tmp_path)]) == 0
    assert main(["watch", bob, "--out", str(tmp_path)]) == 1
    assert "add --overwrite" in capsys.readouterr().err
