"""Builds palm.cpp and runs a folder of raw frames through it, for the parity matrix.

    example.py FOLDER

It needs CMake, a C++ compiler and onnxruntime, which .ci/cpp puts in .cache/cpp/onnxruntime.
"""

import fcntl
import re
import shutil
import subprocess
import sys
from itertools import groupby
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORK = HERE.parent.parent / ".cache" / "cpp"
ONNXRUNTIME = WORK / "onnxruntime"
SKIPPED = 77  # tells the parity matrix that tools are missing


def build() -> Path:
    """The program, compiled with warnings as errors."""
    folder = WORK / "build"
    flags = "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Wpedantic -Werror"
    configure = ["-S", HERE, "-B", folder, f"-DCMAKE_PREFIX_PATH={ONNXRUNTIME}", flags]
    with (WORK / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # the matrix starts its rows together
        for arguments in configure, ["--build", folder]:
            subprocess.run(["cmake", *map(str, arguments)], check=True, stdout=sys.stderr)
    return folder / "palm"


def numbers(line: str) -> list[str]:
    """The values in a line that the program printed, in order."""
    return re.findall(r"[=,]([^ ,]+)", line.split(" # ")[0])


def main(folder: Path) -> int:
    if not (ONNXRUNTIME.exists() and shutil.which("cmake")):
        print("Run .ci/cpp, which installs CMake and onnxruntime.", file=sys.stderr)
        return SKIPPED
    program = build()
    frames = [line.split() for line in (folder / "frames.txt").read_text().splitlines()]
    for size, group in groupby(frames, lambda words: words[1:3]):
        names = [words[0] for words in group]
        pixels = b"".join((folder / f"{name}.image").read_bytes() for name in names)
        printed = subprocess.check_output([program, folder / "model.onnx", *size], input=pixels)
        for name, line in zip(names, printed.decode().splitlines(), strict=True):
            print(name, *numbers(line))
    return 0


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1])))
