"""Builds the Android module for this machine's JVM, with Maven and the desktop onnxruntime.

    desktop.py test             lint it, compile it and run its tests
    desktop.py frames FOLDER    run raw frames through it, for the parity matrix

It needs a JDK 17, Maven, and Debian's aapt and android-framework-res.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from palm_compiler.packaging.android import TEMPLATE, write_module
from palm_compiler.standalone.model import ExportedModel
from palm_runtime.bundle.reader import read_bundle

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
WORK = ROOT / ".cache" / "android"
MODULE, BUILD = WORK / "module", WORK / "build"
FRAMEWORK = Path("/usr/share/android-framework-res/framework-res.apk")
KTLINT = "com.pinterest.ktlint:ktlint-cli:1.8.0:jar:all"
SKIPPED = 77  # tells the parity matrix that tools are missing


def run(*command: object) -> None:
    """Output goes to stderr, since stdout is for frames. A failure ends the script."""
    if status := subprocess.call([*map(str, command)], cwd=ROOT, stdout=sys.stderr):
        sys.exit(f"{command[0]} stopped with status {status}")


def maven(*arguments: str) -> None:
    run("mvn", "--batch-mode", "--no-transfer-progress", "-f", HERE / "pom.xml", *arguments)


def fetch(artifact: str) -> Path:
    """The file of a Maven artifact, such as group:name:version:jar."""
    folder = WORK / "downloads" / artifact.replace(":", "-")
    if not any(folder.glob("*")):
        maven("-q", "dependency:copy", f"-Dartifact={artifact}", f"-DoutputDirectory={folder}")
    return next(folder.iterdir())


def build(goal: str = "test-compile") -> None:
    """Package the built-in bundle, and compile unless the same sources have been compiled."""
    shutil.rmtree(MODULE, ignore_errors=True)
    write_module(read_bundle(), MODULE)
    sources = [*MODULE.rglob("*.kt"), *MODULE.rglob("*.xml"), *HERE.rglob("*.java")]
    contents = b"".join(path.read_bytes() for path in sorted([*sources, HERE / "pom.xml"]))
    stamp = BUILD / hashlib.sha256(contents).hexdigest()
    if goal == "test" or not stamp.exists():
        shutil.rmtree(BUILD, ignore_errors=True)
        _link_resources()
        maven(*["-q"] * (goal != "test"), goal)
        stamp.touch()


def _link_resources() -> None:
    """R.java, and an APK of the resources and assets, as the Android plugin would make them."""
    main, manifest, compiled = MODULE / "src/main", WORK / "AndroidManifest.xml", WORK / "res.zip"
    manifest.write_text('<manifest package="palmedge.android"/>')
    run("aapt2", "compile", "--dir", main / "res", "-o", compiled)
    inputs = ["-I", FRAMEWORK, "--manifest", manifest, "-A", main / "assets", compiled]
    run("aapt2", "link", *inputs, "--java", WORK / "generated", "-o", WORK / "resources.apk")


def java(main: str, *options: str) -> list[str]:
    """The command for a class of test/desktop. It runs in the repository's root."""
    folders = [str(BUILD / "test-classes"), str(BUILD / "classes")]
    classpath = os.pathsep.join([*folders, (BUILD / "classpath").read_text()])
    return ["java", *options, "-cp", classpath, f"desktop.{main}"]


def frames_arguments(folder: Path) -> list[str]:
    """What RunFrames takes."""
    stream = ExportedModel(folder / "model.onnx").options.stream
    return ["stream" if stream else "still", str(folder.resolve())]


def main(arguments: list[str]) -> int:
    if not (FRAMEWORK.exists() and all(map(shutil.which, ("java", "mvn", "aapt2")))):
        print("Install a JDK 17, maven, aapt and android-framework-res.", file=sys.stderr)
        return SKIPPED
    match arguments:
        case ["test"]:
            run("java", "-jar", fetch(KTLINT), "--relative", TEMPLATE.resolve())
            build("test")
            return 0
        case ["frames", folder]:
            WORK.mkdir(parents=True, exist_ok=True)
            with (WORK / "lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)  # the matrix starts its rows together
                build()
                return subprocess.call(java("RunFrames") + frames_arguments(Path(folder)), cwd=ROOT)
    print(__doc__, file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
