"""Reads an untrusted zip file, with every size capped before it is unpacked."""

import io
import zipfile
import zlib
from pathlib import Path

from palm_runtime.errors import BundleError, DamagedError, TooLargeError, VersionError

__all__ = ["DamagedError", "TooLargeError", "VersionError", "read_capped", "unpack"]

MAX_FILES = 256


def read_capped(path: Path, max_bytes: int) -> bytes:
    """The file's contents. Errors here leave it to the caller to name the file."""
    try:
        if not path.is_file():
            raise BundleError("not a file" if path.exists() else "no such file")
        if path.stat().st_size > max_bytes:
            raise TooLargeError(f"over the limit of {max_bytes >> 10:,} KB")
        return path.read_bytes()
    except OSError as error:
        raise BundleError(f"cannot be read ({error.strerror})") from error


def unpack(data: bytes, max_bytes: int) -> dict[str, bytes]:
    """Each member's contents by name, if together they unpack to at most `max_bytes`."""
    too_large = TooLargeError(f"unpacks to over {max_bytes >> 20} MB or {MAX_FILES} files")
    # zipfile parses the whole directory on opening, so count the entries' signatures first.
    if data.count(b"PK\x01\x02") > MAX_FILES:
        raise too_large
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = [member for member in archive.infolist() if not member.filename.endswith("/")]
            if sum(member.file_size for member in members) > max_bytes:
                raise too_large
            files = {member.filename: _member(archive, member) for member in members}
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OverflowError) as e:
        raise DamagedError(f"truncated, damaged or not a zip file ({e!s:.100})") from e
    if len(files) < len(members):
        raise DamagedError("two of its files have the same name")
    return files


def _member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise DamagedError(f"{member.filename!r:.60} is neither stored nor deflated")
    with archive.open(member) as stream:
        return stream.read(member.file_size + 1)  # with no size, it inflates without limit
