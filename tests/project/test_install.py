"""Each way to install, outside the checkout, where only the runtime's libraries exist."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from palm_compiler.cli import main
from palm_runtime.bundle.reader import read_bundle

ROOT = Path(__file__).parents[2]
SOURCES = ("pyproject.toml", "README.md", "runtime", "compiler", "models", "targets")
CAMERA_LIBRARIES = ("numpy", "opencv-python-headless", "onnxruntime")
# The build tools are this environment's, so the tests need no network.
OFFLINE = ("--quiet", "--no-index", "--no-deps", "--no-build-isolation")


class Device:
    """A new virtual environment with links to the runtime's libraries, and a home."""

    def __init__(self, folder, libraries=(*CAMERA_LIBRARIES, "pillow")):
        self.home, self.bin = folder / "home", folder / "venv/bin"
        self.home.mkdir()
        venv.create(self.bin.parent, symlinks=True)
        self.site = Path(sysconfig.get_path("purelib", "venv", {"base": self.bin.parent}))
        for library in libraries:
            distribution = metadata.distribution(library)
            for name in {file.parts[0] for file in distribution.files} - {".."}:
                (self.site / name).symlink_to(distribution.locate_file(name))

    def install(self, source):
        """Build a wheel here, as pip does for any source, and install it there."""
        wheels = self.home.with_name("wheels")
        pip("wheel", *OFFLINE, "--wheel-dir", wheels, source)
        pip("--python", self.bin / "python", "install", *OFFLINE, *wheels.iterdir())

    def run(self, program, *arguments, cwd=None, status=0):
        env = {"HOME": str(self.home), "PATH": os.defpath}
        command = [self.bin / program, *arguments]
        done = subprocess.run(
            command, cwd=cwd or self.home, env=env, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    def finds_the_hand(self, *program, cwd=None):
        photo, out = ROOT / "examples/hand.jpg", self.home / "out"
        line = self.run(*program, "find", photo, "--mask", "--json", "--out", out, cwd=cwd)
        return json.loads(line)["found"] and len(list(out.iterdir())) == 3


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", *arguments], check=True)


@pytest.fixture
def device(tmp_path):
    return Device(tmp_path)


@pytest.fixture
def source(tmp_path):
    """A copy of what a build reads, so that building leaves the checkout clean."""
    folder = tmp_path / "source"
    folder.mkdir()
    ignore = shutil.ignore_patterns("__pycache__", "*.egg-info", "node_modules")
    for path in (ROOT / name for name in SOURCES):
        if path.is_dir():
            shutil.copytree(path, folder / path.name, ignore=ignore)
        else:
            shutil.copy(path, folder)
    return folder


@pytest.fixture
def package(tmp_path):
    assert main(["package", "--target", "linux-aarch64", "-o", str(tmp_path / "package")]) == 0
    return tmp_path / "package"


def test_the_wheel_works_without_its_source(device, source):
    device.install(source)
    shutil.rmtree(source)
    assert device.finds_the_hand("palm-run")
    assert device.run("palm-run", "check").endswith("pass\n")
    message = device.run("palm-compile", "build", status=1)
    assert "pip install '.[compile]'" in message
    assert "Traceback" not in message

    expected = [
        path.relative_to(ROOT / top)
        for top in ("runtime", "compiler")
        for path in (ROOT / top).rglob("*.py")
    ]
    expected += [f"palm_runtime/models/{path.name}" for path in ROOT.glob("models/*.*")]
    expected += [
        f"palm_compiler/{path.relative_to(ROOT)}" for path in ROOT.glob("targets/*/*.toml")
    ]
    assert [name for name in expected if not (device.site / name).exists()] == []


def test_a_git_url_installs(device, source):
    shutil.copy(ROOT / ".gitignore", source)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy", "--no-gpg-sign"]):
        subprocess.run([*git, *step], cwd=source, check=True)
    device.install(f"git+{source.as_uri()}")
    shutil.rmtree(source)
    assert device.finds_the_hand("palm-run")


def test_a_package_runs_without_pip_and_writes_nothing_else(device, package):
    assert device.finds_the_hand("python", "-m", "palm_runtime", cwd=package)
    assert "hand, valleys" in device.run("python", package / "example.py")
    # onnxruntime's telemetry would keep a device identifier here.
    assert [path.name for path in device.home.iterdir()] == ["out"]


def test_a_package_installs_the_runtime_alone(device, package):
    device.install(package)
    shutil.rmtree(package)
    assert device.finds_the_hand("palm-run")
    assert not (device.site / "palm_compiler").exists()
    [installed] = metadata.distributions(name="palmedge", path=[str(device.site)])
    assert {Requirement(line).name for line in installed.requires} == {*CAMERA_LIBRARIES, "pillow"}
    assert installed.entry_points.select(group="pyinstaller40")


def test_camera_buffers_need_no_pillow(tmp_path, package):
    device = Device(tmp_path, CAMERA_LIBRARIES)
    program = """
import cv2
from palm_runtime import Frame, PalmFinder
finder, picture = PalmFinder(), cv2.imread("hand.jpg")
frame = Frame(cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420), "i420", picture.shape[1::-1])
capture = finder.capture()
print(finder.find(picture, mask=True).found, any(capture.update(frame) for _ in range(30)))
"""
    assert device.run("python", "-c", program, cwd=package) == "True True\n"
    message = device.run("python", "-m", "palm_runtime", "find", "hand.jpg", cwd=package, status=1)
    assert "pip install pillow" in message


def test_a_zipped_package_finds_its_bundle(device, package):
    """As in a Flet app on Android, whose site-packages is a zip file."""
    archive = shutil.make_archive(package, "zip", package)
    (device.site / "zipped.pth").write_text(archive)
    assert device.finds_the_hand("python", "-m", "palm_runtime")
    assert read_bundle().digest in device.run(
        "python", "-c", "from palm_runtime.bundle.reader import *; print(read_bundle().digest)"
    )
