"""Gets the files of onnxruntime-web that a site needs, at the version that it is tested on."""

import base64
import hashlib
import json
import shutil
import subprocess
import tarfile
import tempfile
from importlib import resources
from pathlib import Path

from palm_runtime.errors import OptionError, PalmError

PACKAGE = "onnxruntime-web"
# Paths in the package, by name in the site. Some servers give .mjs a type that browsers refuse.
FILES = {
    "ort.js": "dist/ort.wasm.bundle.min.mjs",
    "ort-wasm-simd-threaded.wasm": "dist/ort-wasm-simd-threaded.wasm",
}
_NPM_SECONDS = 600


def pinned() -> dict[str, str]:
    """Its entry in the lock file, with `version` and the tarball's hash, `integrity`."""
    lock = resources.files("palm_compiler.targets") / "web" / "package-lock.json"
    return json.loads(lock.read_bytes())["packages"][f"node_modules/{PACKAGE}"]


def runtime_files(folder: Path | None) -> dict[str, bytes]:
    """FILES' contents, from the package's own `folder` or, if that is None, through npm."""
    return _download() if folder is None else _read(folder)


def _read(folder: Path) -> dict[str, bytes]:
    version = pinned()["version"]
    wanted = f"name the folder of {PACKAGE} {version}, such as node_modules/{PACKAGE}"
    try:
        manifest = json.loads((folder / "package.json").read_bytes())
        found = f"{manifest['name']} {manifest['version']}"
        if found == f"{PACKAGE} {version}":
            return {name: (folder / path).read_bytes() for name, path in FILES.items()}
    except OSError as error:
        raise OptionError(f"{error.filename}: {error.strerror}; {wanted}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise OptionError(f"{folder}: its package.json names no package; {wanted}") from error
    raise OptionError(f"{folder}: holds {found:.80}; {wanted}")


def _download() -> dict[str, bytes]:
    """`npm pack` uses the user's registry and cache, and runs none of the package's code."""
    pin, npm = pinned(), shutil.which("npm")
    release = f"{PACKAGE}@{pin['version']}"
    otherwise = f"or name a folder that holds {release} with --onnxruntime-web"
    if npm is None:
        raise PalmError(
            f"the page needs {release}, and npm is missing. Install Node.js, {otherwise}."
        )
    with tempfile.TemporaryDirectory() as scratch:
        command = [npm, "pack", release, "--prefer-offline", "--ignore-scripts", "--loglevel=error"]
        try:
            subprocess.run(
                command, cwd=scratch, capture_output=True, check=True, timeout=_NPM_SECONDS
            )
        except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
            reason = (error.stderr or b"no answer").decode(errors="replace").partition("\n")[0]
            raise PalmError(
                f"npm could not fetch {release} ({reason.strip()}). Check the network, {otherwise}."
            ) from error
        tarball = Path(scratch, f"{PACKAGE}-{pin['version']}.tgz")
        if not tarball.exists() or _integrity(tarball) != pin["integrity"]:
            raise PalmError(
                f"npm did not give the published {release}. Check npm's registry, {otherwise}."
            )
        with tarfile.open(tarball) as archive:
            return {name: _member(archive, f"package/{path}") for name, path in FILES.items()}


def _integrity(path: Path) -> str:
    return f"sha512-{base64.b64encode(hashlib.sha512(path.read_bytes()).digest()).decode()}"


def _member(archive: tarfile.TarFile, name: str) -> bytes:
    file = archive.extractfile(name)
    assert file is not None
    return file.read()
