"""The machines of the parity matrix: a Debian system in a folder, its libraries, and qemu.

Needs an x86-64 Debian host, but not root: nothing is installed outside the cache folder.
"""

import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "palmedge"
NEWEST = tuple(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
OLDEST = tuple(
    f"{requirement.name}=={bound.version}"
    for requirement in map(Requirement, NEWEST)
    for bound in requirement.specifier
    if bound.operator == ">="
)


@dataclass(frozen=True)
class System:
    """Debian packages that give a Python on one architecture."""

    target: str
    arch: str  # as qemu and wheel tags spell it
    debian_arch: str
    triplet: str
    suite: str = "bookworm"
    python: str = "3.11"
    packages: tuple[str, ...] = ("python3.11", "libstdc++6")


X86 = System("linux-x86_64", "x86_64", "amd64", "x86_64-linux-gnu")
AARCH64 = System("linux-aarch64", "aarch64", "arm64", "aarch64-linux-gnu")
# PyPI has no armv7 wheel of onnxruntime, so this system brings its own libraries.
ARMV7 = System(
    *("linux-armv7", "arm", "armhf", "arm-linux-gnueabihf", "trixie", "3.13"),
    packages=("python3-onnxruntime", "python3-opencv", "python3-pil"),
)


@dataclass(frozen=True)
class Machine:
    system: System
    cpu: str | None  # qemu's name for it; None runs on the host's own
    wheels: tuple[str, ...]
    bare_wheels: tuple[str, ...] = ()  # installed without their dependencies

    @property
    def root(self) -> Path:
        return debian(self.system.suite, self.system.debian_arch, self.system.packages)

    def python(self, qemu: Sequence[str] = ()) -> list[str]:
        """The command that starts this machine's Python, which is set up on first use.

        `qemu` replaces the usual emulator and its options.
        """
        system, root = self.system, self.root
        installs = (self.wheels, self.bare_wheels and ("--no-deps", *self.bare_wheels))
        site = ":".join(str(_site(system, wheels)) for wheels in installs if wheels)
        # An inherited OPENBLAS_CORETYPE names an x86 kernel, which a guest may not have.
        env = ["env", "-u", "OPENBLAS_CORETYPE", "-u", "OPENBLAS_L2_SIZE", f"PYTHONPATH={site}"]
        env += ["OPENBLAS_NUM_THREADS=1", "PYTHONHASHSEED=0", "ORT_DISABLE_TELEMETRY=1"]
        if self.cpu is None:
            start = native(root)
        else:
            start = [*(qemu or self._qemu()), "-cpu", self.cpu]
            start += ["-E", f"LD_LIBRARY_PATH={_libraries(root, system)}"]
        return [*env, *start, f"{root}/usr/bin/python{system.python}", "-s"]

    def _qemu(self) -> list[str]:
        # Debian 12's qemu shows the guest an x86 /proc/cpuinfo, which crashes onnxruntime.
        programs = debian("trixie", "amd64", ("qemu-user",)) / "usr/bin"
        return [f"{programs}/qemu-{self.system.arch}", "-L", str(self.root)]


MACHINES = {
    "x86-newest": Machine(X86, None, NEWEST),
    "x86-oldest": Machine(X86, None, OLDEST),
    "x86-no-vnni": Machine(X86, "Haswell-v4", NEWEST),
    "cortex-a53": Machine(AARCH64, "cortex-a53", NEWEST),
    "cortex-a76": Machine(AARCH64, "cortex-a76", NEWEST),
    "armv7": Machine(ARMV7, "cortex-a7", ()),
}
# MediaPipe's last aarch64 wheel that carries its models, with only what its hand tracker imports.
PEER = Machine(
    AARCH64,
    "cortex-a53",
    ("absl-py", "attrs", "matplotlib", "numpy<2", "opencv-python-headless<4.12", "protobuf<5"),
    ("mediapipe==0.10.18",),
)


def native(root: Path) -> list[str]:
    """What runs an x86-64 program under `root` on the libraries there, without an emulator."""
    return [f"{root}/lib64/ld-linux-x86-64.so.2", "--library-path", _libraries(root, X86)]


def _libraries(root: Path, system: System) -> str:
    folders = ("lib/{}", "usr/lib/{}", "usr/lib/{}/blas", "usr/lib/{}/lapack")
    return ":".join(str(root / folder.format(system.triplet)) for folder in folders)


def debian(suite: str, arch: str, packages: tuple[str, ...]) -> Path:
    """A folder with these Debian packages and their dependencies unpacked in it."""

    def unpack(folder: Path) -> None:
        state = folder / "apt"
        for part in ("lists/partial", "archives/partial", "none"):
            (state / part).mkdir(parents=True)
        (state / "status").touch()
        keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
        (state / "sources.list").write_text(f"deb [signed-by={keyring}] {_mirror()} {suite} main\n")
        options = {
            "Dir::State": state,
            "Dir::State::status": state / "status",
            "Dir::Cache": state,
            "Dir::Etc::SourceList": state / "sources.list",
            "Dir::Etc::SourceParts": state / "none",
            "APT::Architecture": arch,
            "APT::Architectures": arch,
            "APT::Sandbox::User": "root",  # apt's own user cannot reach a home folder
        }
        apt = ["apt-get", "-qq", *(f"-o={key}={value}" for key, value in options.items())]
        subprocess.run([*apt, "update"], check=True)
        download = ["install", "-y", "--download-only", "--no-install-recommends"]
        subprocess.run([*apt, *download, *packages], check=True)
        for archive in sorted(state.glob("archives/*.deb")):
            subprocess.run(["dpkg-deb", "-x", archive, folder], check=True)
        shutil.rmtree(state)
        if not (folder / "lib").exists():
            (folder / "lib").symlink_to("usr/lib")
        for loader in folder.glob("lib64/*"):  # an absolute link, which would lead to the host's
            target = loader.readlink()
            loader.unlink()
            loader.symlink_to(f"..{target}")

    return _cached(f"{suite}-{arch}", packages, unpack)


def _mirror() -> str:
    """The Debian mirror that this host's apt already uses."""
    query = ["apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"]
    sources = subprocess.check_output(query, text=True) if shutil.which("apt-get") else ""
    for release, address in map(str.split, sources.splitlines()):
        if release in ("bookworm", "trixie"):
            return address
    sys.exit("The emulators need an x86-64 Debian 12 or 13 host; a container will do.")


def _site(system: System, wheels: tuple[str, ...]) -> Path:
    def install(folder: Path) -> None:
        platforms = [f"--platform=manylinux{glibc}_{system.arch}" for glibc in ("_2_28", "2014")]
        pip = [sys.executable, "-m", "pip", "install", "-q", "--only-binary=:all:", *platforms]
        options = [f"--python-version={system.python}", f"--target={folder}", "--no-warn-conflicts"]
        subprocess.run([*pip, *options, *wheels], check=True)

    return _cached(f"wheels-{system.arch}", wheels, install)


def _cached(name: str, contents: tuple[str, ...], fill: Callable[[Path], None]) -> Path:
    """A cache folder, filled once. It only gets its name when complete."""
    folder = CACHE / f"{name}-{sha256(repr(contents).encode()).hexdigest()[:8]}"
    if not folder.exists():
        print(f"Setting up {', '.join(contents)} in {folder}", file=sys.stderr)
        partial = folder.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        fill(partial)
        partial.rename(folder)
    return folder
