"""The README's snippets run as written."""

import re
import shlex
import shutil
from pathlib import Path

from palm_compiler.cli import main as palm_compile
from palm_runtime.cli import main as palm_run

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text(encoding="utf-8")


def test_the_python_snippet(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(re.search(r"```python\n(.*?)```", README, re.S)[1], {})
    assert capsys.readouterr().out.startswith("right")


def test_the_commands(tmp_path, monkeypatch, capsys):
    (tmp_path / "examples").mkdir()
    shutil.copy(ROOT / "examples/hand.jpg", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    lines = re.findall(r"^(?:python dev.py )?(palm-.*)", README, re.M)
    for program, *arguments in (shlex.split(line, comments=True) for line in lines):
        assert {"palm-run": palm_run, "palm-compile": palm_compile}[program](arguments) == 0
    assert capsys.readouterr().out.count("examples/hand.jpg: right palm") == 2
    assert (tmp_path / "out/hand.jpg.roi.png").exists()
