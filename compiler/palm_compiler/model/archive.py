"""Writes zip files whose bytes depend on their contents alone."""

import io
import json
import zipfile
from typing import Any

from palm_runtime.bundle.reader import SUMS, checksums


def seal(files: dict[str, bytes]) -> bytes:
    """A zip file of these members and their checksums."""
    return pack(files | {SUMS: checksums(files)})


def pack(files: dict[str, bytes]) -> bytes:
    """A zip file of these members, in this order."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            member = zipfile.ZipInfo(name)  # dated 1980
            member.external_attr = 0o644 << 16
            # Graphs hardly shrink, and inflating them would slow a program's start.
            stored = name.startswith("graphs/")
            archive.writestr(member, data, zipfile.ZIP_STORED if stored else zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def json_bytes(table: Any) -> bytes:
    """Compact JSON; NumPy values become plain ones."""
    text = json.dumps(table, separators=(",", ":"), allow_nan=False, default=lambda v: v.tolist())
    return text.encode()
