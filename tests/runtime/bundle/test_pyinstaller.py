"""The PyInstaller hook, tried on a folder laid out as PyInstaller would from it."""

import runpy
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from pkgutil import resolve_name

import palm_runtime

ROOT = Path(__file__).parents[3]


def test_the_hook_brings_the_bundle_and_the_modules_loaded_by_name(tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (folder,) = resolve_name(project["entry-points"]["pyinstaller40"]["hook-dirs"])()
    hook = runpy.run_path(str(Path(folder, "hook-palm_runtime.py")))
    assert {"palm_runtime.models", "palm_runtime.cli.find"} <= set(hook["hiddenimports"])

    shutil.copytree(Path(palm_runtime.__file__).parent, tmp_path / "palm_runtime")
    (tmp_path / "palm_runtime/models").mkdir(exist_ok=True)
    (tmp_path / "palm_runtime/models/__init__.py").touch()
    for source, target in hook["datas"]:
        shutil.copy(source, tmp_path / target)
    program = (
        "from palm_runtime.bundle.reader import read_bundle; print(read_bundle().path.resolve())"
    )
    shown = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert Path(shown.strip()) == tmp_path.resolve() / "palm_runtime/models/default.palm"
    assert not list(tmp_path.rglob("*.ckpt"))
