"""Run a command in this checkout's own virtual environment, which is set up on first use.

python dev.py palm-run find examples/hand.jpg --out out/
python dev.py pytest
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")


def install(everything: bool) -> None:
    """Install the runtime, or everything, unless that was done for today's pyproject.toml."""
    settings = (ROOT / "pyproject.toml").read_bytes()
    stamps = [VENV / "has-everything"] + ([] if everything else [VENV / "has-runtime"])
    if any(stamp.exists() and stamp.read_bytes() == settings for stamp in stamps):
        return
    print(f"Installing palmedge in {VENV}", file=sys.stderr)
    if not shutil.which("pip", path=SCRIPTS):
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    pip = [str(SCRIPTS / "python"), "-m", "pip", "install", "-q", "--disable-pip-version-check"]
    if subprocess.call([*pip, "-e", ".[test]" if everything else "."], cwd=ROOT, stdout=sys.stderr):
        sys.exit("dev.py: pip could not install palmedge; its reason is above")
    stamps[-1].write_bytes(settings)


def main(command: list[str]) -> int:
    if not command or command[0].startswith("-"):
        print(__doc__, file=sys.stderr)
        return 2
    if sys.hexversion < 0x030B0000:  # pip would refuse too, but leave this Python in .venv
        sys.exit("dev.py: palmedge needs Python 3.11 or later; run this with one")
    install(everything=command[0] != "palm-run")
    os.environ["PATH"] = f"{SCRIPTS}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    program = shutil.which(command[0])
    if program is None:
        print(f"dev.py: no such command: {command[0]}", file=sys.stderr)
        return 2
    if os.name == "nt":  # exec would return to the prompt at once there
        return subprocess.call([program, *command[1:]])
    os.execv(program, [program, *command[1:]])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
