"""Tells a whole JPEG from one that is cut short or has a hole of zeros.

libjpeg paints over both faults, and Pillow drops its warnings. The result would be a picture with
grey or displaced blocks, and so a palmprint that is not the person's.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, product
from typing import Any, NamedTuple

_TABLES, _SCAN, _END = b"\xff\xc4", b"\xff\xda", b"\xff\xd9"
_FIND_END = re.compile(_END).search  # twice as fast as bytes.find
_RESTARTS = re.compile(rb"\xff([\xd0-\xd7])")
_READ_AHEAD = 8  # bytes that libjpeg fetches beyond those that it decodes
_HOLE = bytes(128)
_MAX_SCANS = 200  # encoders write about ten, and each is a pass over the picture
_SPARE = 64  # bytes that a camera may leave unused before the end marker

# Decodes a JPEG to its pixels. None if the decoder runs out of data.
Trial = Callable[[bytes], bytes | None]


class Damaged(Exception):
    """The JPEG is cut short or has a hole."""


def strict_ending(data: bytes, image: Any, start: int, trial: Trial) -> tuple[int, bytes]:
    """Where to stop reading `data`, and what to append, so that a decoder cannot invent pixels.

    `image` is the file as Pillow opened it, and `start` where its first scan's coded pixels begin.
    Raises Damaged for faults that a decoder would still miss. A missing end marker is no fault.
    """
    end = _FIND_END(data, start)
    stop = end.start() if end else len(_without_fill(data))
    first = data.rfind(_SCAN, 0, start)
    if "progressive" in image.info or data[first + 4] < image.layers:
        _check_scans(data[:stop], first, image.layers, bool(end), trial)
        return stop, _END
    if data.find(_HOLE, start, stop) >= 0:
        coded, flat = data[:stop].rstrip(b"\0"), _zeros_are_flat(data[:start], image.applist)
        if coded.find(_HOLE, start) >= 0 and (not flat or _is_out_of_step(coded, start, trial)):
            raise Damaged
        stop = stop if flat else len(coded)
    # At an end marker libjpeg fills what is missing with grey; without one, it asks for more.
    return stop, bytes(_READ_AHEAD)


def _without_fill(data: bytes) -> bytes:
    """Less half an end marker, or the zeros that stand for the rest of an unfinished download."""
    return data.rstrip(b"\0") if data.endswith(_HOLE) else data.removesuffix(b"\xff")


def _is_out_of_step(coded: bytes, start: int, trial: Trial) -> bool:
    """Whether a numbered restart marker is missing, or the picture ends well before its data."""
    numbers = _RESTARTS.findall(coded, start)
    if any(number[0] % 8 != index % 8 for index, number in enumerate(numbers)):
        return True
    return trial(coded[: -_SPARE - _READ_AHEAD]) is not None


def _check_scans(body: bytes, first: int, count: int, ended: bool, trial: Trial) -> None:
    """Check `count` components in several scans, which libjpeg decodes only at an end marker.

    A cut inside the last scan is missed if an end marker follows it. That loses only finest detail.
    """
    scans = list(islice(_scans(body, first), _MAX_SCANS))
    finished = {pair for scan in scans for pair in scan.finishes}
    if len(finished) < count * 64 or len(scans) == _MAX_SCANS:
        raise Damaged
    stops = [scan.at for scan in scans[1:]] + [len(body.rstrip(b"\0"))]
    for scan, stop in zip(scans, stops, strict=True):
        # Scans of the blocks' means code a flat area as zeros. The others skip it.
        if not scan.has_means and body.find(_HOLE, scan.at, stop) >= 0:
            raise Damaged
    # If the last scan is whole, what follows it makes no difference.
    if not ended and trial(body + _END) != trial(body + b"\x55" * 4096 + _END):
        raise Damaged


class _Scan(NamedTuple):
    at: int
    has_means: bool
    finishes: Iterable[tuple[int, int]]  # each (component, frequency) whose last bit it holds


def _scans(body: bytes, at: int) -> Iterator[_Scan]:
    while at >= 0:
        end = at + 2 + int.from_bytes(body[at + 2 : at + 4])
        if not at + 10 <= end <= min(len(body), at + 16):
            raise Damaged
        components, (low, high, bits) = body[at + 5 : end - 3 : 2], body[end - 3 : end]
        yield _Scan(at, low == 0, () if bits & 15 else product(components, range(low, high + 1)))
        at = body.find(_SCAN, end)


def _zeros_are_flat(header: bytes, metadata: list[tuple[str, bytes]]) -> bool:
    """Whether zero bits decode as blocks of one colour, as with tables fitted to a plain backdrop.

    Otherwise they decode as a pattern that no photo holds.
    """
    for _, payload in metadata:
        if _TABLES in payload:  # a thumbnail's, or chance
            header = header.replace(payload, b"", 1)
    symbols = []
    for segment in header.split(_TABLES)[1:]:
        tables = segment[2 : int.from_bytes(segment[:2])]
        while len(tables) > 17:  # an id, 16 counts, then the symbols, shortest code first
            symbols.append(tables[17])
            tables = tables[17 + sum(tables[1:17]) :]
    return bool(symbols) and not any(symbols)
