import os
import signal
import struct
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from buffers import blobs, difference
from palm_runtime.cli import main
from palm_runtime.cli.video import Video, recording
from palm_runtime.images.frame import Frame

PICTURE = blobs(160, 128)


def write(path, picture=PICTURE, count=3):
    with recording(Path(path), 10) as append:
        for _ in range(count):
            append(np.ascontiguousarray(picture))


def hidden(folder):
    return [path.name for path in folder.iterdir() if path.name.startswith(".")]


@pytest.mark.parametrize("turns", range(4))
def test_a_phone_s_video_is_turned_upright(turns, tmp_path):
    write(path := tmp_path / "portrait.mp4", np.rot90(PICTURE, turns))
    data, turn = bytearray(path.read_bytes()), 65536 * 1j**turns
    cos, sin = round(turn.real), round(turn.imag)
    struct.pack_into(">5i", data, data.rindex(b"tkhd") + 44, cos, sin, 0, -sin, cos)
    path.write_bytes(data)
    with closing(Video(str(path))) as video:
        stored = next(iter(video))
        assert difference(Frame(stored, rotation=video.rotation).upright_image(stored), PICTURE) < 6


def test_names_need_not_be_utf_8(tmp_path):
    write(path := tmp_path / os.fsdecode(b"m\xe3o/caf\xe9.mp4"))
    with closing(Video(str(path))) as video:
        assert len(list(video)) == 3
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("suffix", [".mp4", ".avi"])
@pytest.mark.parametrize("room", [0.3, 0.7, 0.999])
def test_a_video_that_does_not_fit_is_an_error_and_keeps_the_old_one(
    suffix, room, tmp_path, capsys
):
    resource = pytest.importorskip("resource")
    write(source := tmp_path / "source.avi", count=20)
    arguments = ["watch", str(source), "--video", str(copy := tmp_path / f"seen{suffix}")]
    main(arguments)
    good, limits = copy.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(len(good) * room), limits[1]))
    try:
        status = main(arguments)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1 and "cannot be written" in capsys.readouterr().err
    assert copy.read_bytes() == good and not hidden(tmp_path)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP])
def test_a_stopped_watch_leaves_no_video_behind(stop, tmp_path):
    write(tmp_path / "source.avi")
    program = f"""
import os, signal
from palm_runtime.cli import main, video
signal.signal({stop}, signal.SIG_DFL)
frames = video.Video.__iter__
def stopped(self):
    yield from frames(self)
    assert any(name.startswith(".") for name in os.listdir())
    signal.raise_signal({stop})
video.Video.__iter__ = stopped
main(["watch", "source.avi", "--video", "seen.mp4"])
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path)
    assert done.returncode == 128 + stop
    assert [path.name for path in tmp_path.iterdir()] == ["source.avi"]
