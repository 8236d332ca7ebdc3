"""Opens the built-in bundle for a finder, with as little work as a new process can get away with.

That bundle is a part of the installation, and was checked in full when it was built or packaged.
So its graphs are not inspected again, and damage is caught by the zip's CRCs rather than SHA-256.
"""

import json
import os
import struct
import zlib
from importlib import import_module
from typing import Any

from palm_runtime.bundle.spec import ModelSpec
from palm_runtime.bundle.versions import in_current_format
from palm_runtime.errors import PalmError
from palm_runtime.schema import parse

MANIFEST = "manifest.json"
_MODELS: Any = import_module("palm_runtime.models").__spec__
# Importing pathlib takes longer than all that this module does.
PATH = os.path.join(os.path.dirname(_MODELS.origin), "default.palm")  # noqa: PTH118, PTH120
# A zip member's header: signature, method, CRC, packed size, and the lengths of name and extras.
_HEADER = struct.Struct("<4s4xH4xII4xHH")
_MEMBER, _STORED = b"PK\3\4", 0


def graph_file(name: str) -> str:
    """The member of a bundle that holds the graph `name`."""
    return f"graphs/{name}.onnx"


def built_in_bytes() -> bytes:
    """The file's contents, through its package's loader, since Android keeps packages zipped."""
    return _MODELS.loader.get_data(PATH)


def built_in_model() -> tuple[ModelSpec, dict[str, bytes]] | None:
    """The spec, and the ONNX files by graph name.

    None if the file is not as palm-compile writes it. `read_bundle` then reads it or says why not.
    """
    try:
        files = _model_files(built_in_bytes())
        manifest = in_current_format(json.loads(files[MANIFEST]), "model")
        spec: ModelSpec = parse(ModelSpec, manifest["model"])
        return spec, {name: files[graph_file(name)] for name in spec.graphs()}
    except (OSError, KeyError, ValueError, struct.error, zlib.error, PalmError):
        return None


def _model_files(data: bytes) -> dict[str, bytes]:
    """The manifest and graphs of a zip file by name, less any whose CRC is wrong.

    Importing zipfile would take longer than reading them does.
    """
    files, at = {}, 0
    while data.startswith(_MEMBER, at):
        _, method, crc, size, name_length, extras = _HEADER.unpack_from(data, at)
        at += _HEADER.size
        name, start = data[at : at + name_length].decode(), at + name_length + extras
        at = start + size
        if name == MANIFEST or name.endswith(".onnx"):
            packed = data[start:at]
            contents = packed if method == _STORED else zlib.decompress(packed, -zlib.MAX_WBITS)
            if zlib.crc32(contents) == crc:
                files[name] = contents
    return files
