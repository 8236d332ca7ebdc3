"""Writes files without losing any: never half a file, and never over a command's inputs."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from palm_runtime.errors import OptionError, PalmError

AnyPath = str | os.PathLike[str]
# No command looks for these in a folder, so they may be written among photos and labels.
_NEVER_LISTED = (".palm", ".ckpt", ".onnx", ".html")


class WriteError(PalmError):
    """A file that cannot be written."""


def protect_inputs(outputs: Iterable[AnyPath | None], inputs: Iterable[AnyPath | None]) -> None:
    """Raise OptionError if an output is an input, lies in an input folder, or is given twice.

    Call it before any work. Links are followed, and None, an option not given, is skipped.
    """
    sources = [Path(path) for path in inputs if path is not None]
    files = {identity(path): path for path in sources}
    folders = {key: path for key, path in files.items() if os.path.isdir(path)}  # noqa: PTH112
    written: set[object] = set()
    for output in (Path(path) for path in outputs if path is not None):
        key = identity(output)
        if key in written:
            raise OptionError(f"{output}: named for two outputs; give each a name of its own")
        written.add(key)
        if key in files:
            raise OptionError(
                f"{output}: would replace the input {files[key]}; choose another name"
            )
        if folder := _folder_holding(output, folders):
            raise OptionError(f"{output}: lies among the inputs in {folder}; write it elsewhere")


def _folder_holding(output: Path, folders: dict[object, Path]) -> Path | None:
    if not folders or output.suffix.lower() in _NEVER_LISTED:
        return None
    for parent in real_path(output).parents:
        if folder := folders.get(identity(parent)):
            return folder
    if os.path.exists(output):  # noqa: PTH110
        key = identity(output)  # a link in a folder may lead to it
        for folder in folders.values():
            if any(identity(path) == key for path in _files_below(folder)):
                return folder
    return None


def _files_below(top: Path) -> Iterator[Path]:
    seen = set()
    for folder, folders, names in os.walk(top, followlinks=True):
        if (key := identity(folder)) in seen:
            folders.clear()
        else:
            seen.add(key)
            yield from (Path(folder, name) for name in names)


def identity(path: AnyPath) -> object:
    """A value that is equal for all paths to one file or folder, whether or not it exists yet."""
    with suppress(OSError, ValueError):
        status = Path(path).stat()
        if status.st_ino:  # some network drives give 0 for every file
            return status.st_dev, status.st_ino
    return os.path.normcase(real_path(path))


def real_path(path: AnyPath) -> Path:
    """Absolute, with links followed. Unlike Path.resolve, it does not raise on a loop of links."""
    return Path(os.path.realpath(path))


@contextmanager
def replacing(path: AnyPath) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which becomes `path` if the block ends well.

    A file that is replaced keeps its permissions, and a link keeps pointing at it.
    """
    with write_errors(path):
        mode, target = _mode(path), real_path(path)
        if mode and not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
            raise WriteError(f"{path}: not an ordinary file; choose another place")
        draft = target.parent / f".{os.urandom(6).hex()}{Path(path).suffix}"
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            if stat.S_ISREG(mode):
                draft.touch(0o600)  # private until it has the old file's permissions
            yield draft
            if stat.S_ISREG(mode):
                with suppress(PermissionError):  # FAT has none
                    draft.chmod(stat.S_IMODE(mode))
            draft.replace(target)
        finally:
            with suppress(OSError):
                draft.unlink()


def write_atomically(path: AnyPath, data: bytes) -> None:
    """Replace `path` with `data` in one step, making its folder if need be.

    A pipe or a device, such as /dev/stdout, is written to directly.
    """
    with write_errors(path):
        mode = _mode(path)
        if stat.S_ISFIFO(mode) or stat.S_ISCHR(mode):
            Path(path).write_bytes(data)
            return
    with replacing(path) as draft:
        draft.write_bytes(data)


@contextmanager
def write_errors(path: AnyPath) -> Iterator[None]:
    """Turn an OSError in the block into a WriteError that names `path`."""
    try:
        yield
    except OSError as error:
        raise WriteError(
            f"{path}: cannot be written ({error.strerror}); choose another place"
        ) from error


def _mode(path: AnyPath) -> int:
    """The file's type and permission bits, or 0 if there is none."""
    try:
        return Path(path).stat().st_mode
    except FileNotFoundError:
        return 0
