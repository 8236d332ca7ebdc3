import os
import stat
from pathlib import Path

import pytest

from palm_runtime.errors import OptionError
from palm_runtime.files import WriteError, protect_inputs, replacing, write_atomically


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("m.palm", "d/annotations.json", "store/labels.json", "old.json"):
        write_atomically(name, b"kept")
    Path("link.palm").symlink_to("m.palm")
    os.link("m.palm", "hard.palm")
    Path("linked").symlink_to("d")
    Path("d/more").symlink_to("../store")
    Path("d/loop").symlink_to(".")
    return ["m.palm", tmp_path / "d", None]


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (["m.palm"], "would replace the input m.palm"),
        (["d/../link.palm"], "would replace the input m.palm"),
        (["hard.palm"], "would replace the input m.palm"),
        (["d/annotations.json"], "lies among the inputs"),
        (["linked/new/report.json"], "lies among the inputs"),
        (["store/labels.json"], "lies among the inputs"),
        (["new.json", None, "./new.json"], "two outputs"),
    ],
)
def test_an_output_may_not_harm_an_input(inputs, outputs, message):
    with pytest.raises(OptionError, match=message):
        protect_inputs(outputs, inputs)


def test_other_outputs_are_allowed(inputs):
    protect_inputs(["old.json", "d2/new.json", "d/report.html", "d/new.palm", None, None], inputs)


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o400])
def test_a_replaced_file_keeps_its_mode_and_its_links(tmp_path, mode):
    file, link = tmp_path / "roi.png", tmp_path / "link.png"
    file.touch()
    file.chmod(mode)
    link.symlink_to(file)
    with replacing(link) as draft:
        draft.write_bytes(b"new")
        assert stat.S_IMODE(draft.stat().st_mode) == 0o600
    assert link.is_symlink() and file.read_bytes() == b"new"
    assert stat.S_IMODE(file.stat().st_mode) == mode


def test_a_pipe_is_written_to_and_never_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write_atomically(pipe, b"report")
    assert os.read(reader, 99) == b"report" and pipe.is_fifo()
    os.close(reader)
    with pytest.raises(WriteError, match="not an ordinary file"), replacing(pipe):
        pass


def test_a_loop_of_links_is_a_named_error(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    protect_inputs([tmp_path / "loop/a.png"], [tmp_path / "photo.jpg"])
    with pytest.raises(WriteError, match=r"a\.png: cannot be written"):
        write_atomically(tmp_path / "loop/a.png", b"")


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    path = tmp_path / "new folder" / "roi.png"
    write_atomically(path, b"old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_bytes(b"half")
        raise KeyboardInterrupt
    assert [(file, file.read_bytes()) for file in path.parent.iterdir()] == [(path, b"old")]
    with pytest.raises(WriteError, match="below: cannot be written"):
        write_atomically(path / "below", b"")
