"""The examples and dev.py, when they are called wrongly."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).parents[2]


def run(monkeypatch, program, *arguments):
    monkeypatch.setattr(sys, "argv", [program, *map(str, arguments)])
    runpy.run_path(str(ROOT / program), run_name="__main__")


@pytest.mark.parametrize("name", sorted(path.name for path in ROOT.glob("examples/*.py")))
def test_an_example_without_arguments_shows_its_usage(monkeypatch, name):
    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=None))
    with pytest.raises(SystemExit, match=f"python examples/{name} "):
        run(monkeypatch, f"examples/{name}")


def test_an_roi_that_was_not_saved_is_an_error(monkeypatch, tmp_path):
    with pytest.raises(SystemExit, match="cannot be written"):
        run(monkeypatch, "examples/photo.py", ROOT / "examples/hand.jpg", tmp_path / "no/roi.png")


def test_an_old_python_leaves_no_environment_behind(monkeypatch, tmp_path):
    (tmp_path / "dev.py").write_bytes((ROOT / "dev.py").read_bytes())
    monkeypatch.setattr(sys, "hexversion", 0x030A0CF0)
    with pytest.raises(SystemExit, match=r"Python 3\.11 or later"):
        run(monkeypatch, tmp_path / "dev.py", "pytest")
    assert not (tmp_path / ".venv").exists()
