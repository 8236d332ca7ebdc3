"""Writes a package's folder whole, or not at all."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from palm_runtime.bundle.reader import BUILT_IN, Bundle, read_bundle
from palm_runtime.files import WriteError, real_path, replacing


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield a draft that becomes `folder`, which must be new or empty, if the block ends well."""
    folder = real_path(folder)
    with ExitStack() as cleanup, replacing(folder) as draft:
        cleanup.callback(shutil.rmtree, draft, ignore_errors=True)  # after the move, which may fail
        if folder.exists() and any(folder.iterdir()):
            raise WriteError(f"{folder}: not empty; remove it, or name a new folder")
        yield draft


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write each file at its path below `folder`."""
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def model_card(bundle: Bundle) -> bytes | None:
    """The credits that the built-in model's photos ask for, if `bundle` was trained on them."""
    built_in = bundle.manifest.data_fingerprint == read_bundle().manifest.data_fingerprint
    return BUILT_IN.with_name("README.md").read_bytes() if built_in else None
