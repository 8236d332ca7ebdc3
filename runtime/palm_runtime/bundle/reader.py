"""Reads and checks a bundle. docs/bundle-format.md specifies the file."""

import json
import os
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from palm_runtime.archive import DamagedError, TooLargeError, VersionError, read_capped, unpack
from palm_runtime.bundle.built_in import MANIFEST, PATH, built_in_bytes, graph_file
from palm_runtime.bundle.graph_check import FREE_LENGTHS, check_graph
from palm_runtime.bundle.spec import ModelSpec
from palm_runtime.bundle.versions import in_current_format
from palm_runtime.errors import BundleError, OptionError
from palm_runtime.schema import parse

MAX_BYTES = 32 << 20
MAX_JSON_BYTES = 256 << 10
MAX_WEIGHTS = 12 << 20
SUMS = "SHA256SUMS"
BUILT_IN = Path(PATH)


@dataclass(frozen=True)
class Manifest:
    """The contents of manifest.json. `model` and the graphs define the model.

    `format` is the version that the file was written in; the other fields are always in the
    current one. `metadata` is the user's own. The rest records how the bundle was built.
    """

    format: int
    features: int
    model: ModelSpec
    recipe: dict[str, Any]
    data_fingerprint: str
    target: dict[str, Any]
    passes: tuple[dict[str, Any], ...]
    loss: dict[str, Any] | None
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Bundle:
    """A checked bundle. `files` holds its members, unpacked; `size` is its bytes on disk."""

    path: Path
    size: int
    manifest: Manifest
    files: dict[str, bytes]

    @property
    def spec(self) -> ModelSpec:
        return self.manifest.model

    @property
    def graphs(self) -> dict[str, bytes]:
        """ONNX files by graph name."""
        return {name: self.files[graph_file(name)] for name in self.spec.graphs()}

    @property
    def digest(self) -> str:
        """One SHA-256 that identifies all of the contents."""
        return sha256(self.files[SUMS]).hexdigest()


def read_bundle(path: str | os.PathLike[str] | None = None) -> Bundle:
    """The bundle at `path`, or the built-in one. A BundleError says what is wrong with it."""
    if not isinstance(path, str | os.PathLike | None):
        raise OptionError(f"bundle: expected the path of a .palm file, not {type(path).__name__}")
    path = BUILT_IN if path is None else Path(path)
    try:
        zipped = path is BUILT_IN and not path.parent.is_dir()
        data = built_in_bytes() if zipped else read_capped(path, MAX_BYTES)
        files = unpack(data, MAX_BYTES)
        return Bundle(path, len(data), _checked_manifest(files), files)
    except BundleError as error:
        advice = _ADVICE.get(type(error), "Give the path of a .palm file.")
        raise type(error)(f"{path}: {error}. {advice}") from error


_ADVICE = {
    DamagedError: "Copy the .palm file again, or rebuild it with palm-compile build.",
    TooLargeError: "Build a smaller bundle.",
    VersionError: "Upgrade palmedge.",
}


def checksums(files: dict[str, bytes]) -> bytes:
    """The contents of SHA256SUMS, as `sha256sum` prints them."""
    names = sorted(files.keys() - {SUMS})
    return "".join(f"{sha256(files[n]).hexdigest()}  {n}\n" for n in names).encode()


def check_sums(files: dict[str, bytes]) -> None:
    """Raise a DamagedError unless SHA256SUMS lists exactly the other members."""
    if SUMS not in files:
        raise DamagedError(f"it has no {SUMS}")
    differing = set(checksums(files).splitlines()) ^ set(files[SUMS][: 1 << 16].splitlines())
    if differing:
        name = max(line[66:] for line in differing).decode(errors="replace")
        raise DamagedError(f"{name!r:.60} was altered, added or removed after the build")


def read_table(files: dict[str, bytes], name: str) -> dict[str, Any]:
    """The member `name`, which must be a JSON object."""
    if name not in files:
        raise DamagedError(f"it has no {name}")
    if len(files[name]) > MAX_JSON_BYTES:
        raise TooLargeError(f"{name} is over the limit of {MAX_JSON_BYTES >> 10} KB")
    try:
        table = json.loads(files[name])
    except (ValueError, RecursionError) as error:
        raise DamagedError(f"{name} is not valid JSON ({error})") from error
    if not isinstance(table, dict):
        raise DamagedError(f"{name} is not a JSON object")
    return table


def _checked_manifest(files: dict[str, bytes]) -> Manifest:
    # The version comes first: a newer format may have changed any of the rest.
    table = in_current_format(read_table(files, MANIFEST), "model")
    check_sums(files)
    try:
        manifest: Manifest = parse(Manifest, table)
    except OptionError as error:
        raise DamagedError(f"{MANIFEST}: {error}") from error
    _check_graphs(manifest.model, files)
    return manifest


def _check_graphs(spec: ModelSpec, files: dict[str, bytes]) -> None:
    weights, free = 0, FREE_LENGTHS[-1]
    for name, signature in spec.graphs().items():
        if graph_file(name) not in files:
            raise DamagedError(f"it has no {graph_file(name)}")
        try:
            extent = check_graph(files[graph_file(name)], signature)
        except BundleError as error:
            raise type(error)(f"{graph_file(name)}: {error}") from error
        if spec.search and extent.sides not in ((), spec.search.map_sides(free, free)):
            raise DamagedError(f"{graph_file(name)}: its filters do not fit search.window")
        weights += extent.weights
        if weights > MAX_WEIGHTS:
            raise TooLargeError(f"its weights expand to over {MAX_WEIGHTS:,} numbers")
