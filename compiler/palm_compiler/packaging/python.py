"""Writes the folder that a device needs: the runtime, one bundle, and how to install them."""

import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import palm_runtime
from palm_compiler.graphs.target import Target, target_faults
from palm_compiler.packaging.folder import model_card, new_folder, write_files
from palm_compiler.packaging.operators import required_operators
from palm_runtime.bundle.reader import BUILT_IN, Bundle
from palm_runtime.device.golden import read_golden
from palm_runtime.errors import BundleError, OptionError, PalmError

# Raspberry Pi OS Bookworm has Python 3.11, and its picamera2 fails to import beside numpy 2, which
# OpenCV requires from 4.12 on. Later systems have a later Python, and numpy 2 themselves.
_BOOKWORM_PYTHON, _BOOKWORM_LIMITS = "3.11", ("numpy<2", "opencv-python-headless<4.12")
_PYPROJECT = """\
[build-system]
requires = ["setuptools>=68"]
build-backend = "setuptools.build_meta"

[project]
name = "palmedge"
version = "{version}"
requires-python = "{python}"
dynamic = ["dependencies"]
scripts = {{ palm-run = "palm_runtime.cli:main" }}
entry-points.pyinstaller40.hook-dirs = "palm_runtime.bundle.pyinstaller:hook_dirs"

[tool.setuptools]
dynamic.dependencies.file = "requirements.txt"
packages.find.include = ["palm_runtime*"]
package-data."*" = ["*.palm", "*.md", "py.typed"]
"""
_EXAMPLE = '''\
"""python example.py [PHOTO]"""

import sys
from pathlib import Path

from palm_runtime import PalmFinder

palm = PalmFinder().find(sys.argv[1] if sys.argv[1:] else Path(__file__).with_name("hand.jpg"))
if palm.found:
    print(f"{palm.side} hand, valleys {palm.valleys.round().tolist()}, ROI {palm.roi.shape}")
for problem in palm.problems:
    print(problem.hint)
'''
_README = """\
# palmedge for {target}

The runtime, with its bundle in `palm_runtime/models/`. It needs Python {python}. In this folder:

```sh
{install}
python3 -m palm_runtime check          # does this device compute what the build machine did?
python3 -m palm_runtime bench          # how fast is it?
python3 -m palm_runtime find hand.jpg --out out/
python3 example.py
```

For the `palm-run` command, and to import `palm_runtime` from elsewhere, add:
`pip install {source}.`

`required_operators.config` is for a reduced build of onnxruntime.
"""


def write_package(bundle: Bundle, target: Target, folder: Path, wheels: str | None = None) -> None:
    """Write the runtime with `bundle` into `folder`, which must be new or empty.

    With `wheels`, a Python version such as "3.11", it also downloads the libraries for it.
    """
    if faults := target_faults(bundle, target):
        raise BundleError(
            f"{bundle.path} does not suit {target.name}: {'; '.join(faults)}. "
            "Build it for that target with palm-compile build --from CHECKPOINT --target."
        )
    if wheels and not target.wheel_platforms:
        raise OptionError(
            f"--wheels: the profile of {target.name} names no wheel_platforms; "
            f"on the device, run: {target.system_install or 'pip install -r requirements.txt'}"
        )
    if wheels and not re.fullmatch(r"3\.(1[1-9]|[2-9]\d)", wheels):
        raise OptionError(f"--wheels: expected a Python from 3.11 on, such as 3.13, not {wheels!r}")
    with new_folder(folder) as draft:
        write_files(draft, _files(bundle, target, bool(wheels)))
        if wheels:
            _download(draft, target, wheels)


def _runtime_requirements() -> list[str]:
    return [line for line in metadata.requires("palmedge") or () if "extra ==" not in line]


def _is_arm_board(target: Target) -> bool:
    return any(platform.endswith("aarch64") for platform in target.wheel_platforms)


def _files(bundle: Bundle, target: Target, offline: bool) -> dict[str, bytes]:
    """The package's files by their paths in it. `offline` says that it will have wheels."""
    project = metadata.metadata("palmedge")
    requirements, shared = _runtime_requirements(), ""
    if _is_arm_board(target):
        requirements.append("# picamera2 on Raspberry Pi OS Bookworm cannot run beside numpy 2.")
        marker = f'python_version == "{_BOOKWORM_PYTHON}"'
        requirements += [f"{limit}; {marker}" for limit in _BOOKWORM_LIMITS]
        shared = "--system-site-packages "  # picamera2 comes with the system
    source = "--no-index --find-links wheels " if offline else ""
    install = (
        f"python3 -m venv {shared}.venv && . .venv/bin/activate\n"
        f"pip install {source}-r requirements.txt"
    )
    if target.system_install and not offline:
        install = target.system_install
        requirements = [f"# From the system's own packages: {line}" for line in requirements]
    python = project["Requires-Python"]
    texts = {
        "pyproject.toml": _PYPROJECT.format(version=project["Version"], python=python),
        "requirements.txt": "".join(f"{line}\n" for line in requirements),
        "README.md": _README.format(
            target=target.name, python=python, install=install, source=source
        ),
        "example.py": _EXAMPLE,
        "required_operators.config": required_operators(bundle.graphs.values()),
    }
    files = {name: text.encode() for name, text in texts.items()}
    files["hand.jpg"] = bundle.files[read_golden(bundle).cases[0].picture]

    runtime, models = Path(palm_runtime.__file__).parent, BUILT_IN.parent
    for path in [*runtime.rglob("*.py"), runtime / "py.typed"]:
        files[f"palm_runtime/{path.relative_to(runtime).as_posix()}"] = path.read_bytes()
    files["palm_runtime/models/__init__.py"] = (models / "__init__.py").read_bytes()
    if card := model_card(bundle):
        files["palm_runtime/models/README.md"] = card
    files[f"palm_runtime/models/{BUILT_IN.name}"] = bundle.path.read_bytes()
    return files


def _download(folder: Path, target: Target, python: str) -> None:
    """Fetch into `folder`/wheels what the target needs under that version of Python."""
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
    command += [f"--platform={platform}" for platform in target.wheel_platforms]
    command += [f"--python-version={python}", f"--dest={folder / 'wheels'}"]
    # setuptools lets `pip install .` work offline too.
    command += [*_runtime_requirements(), "setuptools>=70.1"]
    # pip would test the markers in requirements.txt against this Python, not the device's.
    if _is_arm_board(target) and python == _BOOKWORM_PYTHON:
        command += _BOOKWORM_LIMITS
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        reason = (done.stderr.strip().splitlines() or ["no reason given"])[-1]
        raise PalmError(
            f"pip found no wheels for {target.name} and Python {python} ({reason}). "
            "Check the version and the network, or leave out --wheels."
        )
