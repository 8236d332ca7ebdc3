"""Writes zip files whose bytes depend on their contents alone."""

import io
import json
import zipfile
from typing import Any


def pack(files: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            member = zipfile.ZipInfo(name)  # dated 1980
            member.external_attr = 0o644 << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def json_bytes(table: Any) -> bytes:
    """Compact JSON; NumPy values become plain ones."""
    text = json.dumps(table, separators=(",", ":"), allow_nan=False, default=lambda v: v.tolist())
    return text.encode()
