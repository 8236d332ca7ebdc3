"""Reads the lines that a host of an exported model prints, and compares them with Python's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from palm_compiler.evaluation.table import UNMEASURED, decimal, text_table
from palm_compiler.packaging.reports import VALLEYS_P95, VALLEYS_WORST, Agreement, agree
from palm_runtime.device.report import PhotoResult

# Rounding may tip a few frames over a limit, and so change `usable` or the hint.
MOST_VERDICTS_DIFFERING = 0.02
ROI_LEVELS, QUALITY_LIMIT = 3.0, 0.1  # between two results for one hand


class Line(NamedTuple):
    """What a host printed for one frame."""

    result: PhotoResult
    verdict: tuple[float, float]  # `usable` and `hint`
    quality: float
    roi_mean: float


class Expected(NamedTuple):
    """Python's own `lines`, and how far a host's valleys may be from them, in |AD|."""

    lines: str
    valleys_p95: float = VALLEYS_P95


class Row(NamedTuple):
    """A row of the table, by column title, and a sentence for each fault."""

    cells: dict[str, str]
    faults: list[str]


def compare(expected: Expected, printed: str) -> Row:
    """A host's lines against Python's. Lines that name no frame are passed over."""
    ours, theirs = _parsed(expected.lines), _parsed(printed)
    if missing := [name for name in ours if name not in theirs]:
        return Row({}, [f"printed no line of 16 fields for {', '.join(missing[:5])}"])
    pairs = {name: (ours[name], theirs[name]) for name in ours}
    agreement = _agreement(ours, theirs)
    faults = [f"{name}: found or side differs" for name in agreement.differing]
    for measure, gap, limit in (
        ("95th percentile", agreement.p95, expected.valleys_p95),
        ("worst", agreement.worst, VALLEYS_WORST),
    ):
        if gap is None or not gap <= limit:
            faults.append(
                f"the valleys' {measure} is {decimal(gap)} away; the limit is {limit:.4f}"
            )
    differing = [name for name, (one, other) in pairs.items() if one.verdict != other.verdict]
    if len(differing) > max(1, MOST_VERDICTS_DIFFERING * len(pairs)):
        faults.append(f"usable or the hint differs for {', '.join(differing[:5])}")
    for name in agreement.valleys:
        one, other = pairs[name]
        if not abs(one.roi_mean - other.roi_mean) <= ROI_LEVELS:
            faults.append(f"{name}: the ROI's mean is {other.roi_mean:.1f}, not {one.roi_mean:.1f}")
        if name not in differing and not abs(one.quality - other.quality) <= QUALITY_LIMIT:
            faults.append(f"{name}: the quality is {other.quality:.2f}, not {one.quality:.2f}")
    hands = sum(other.result.valleys is not None for _, other in pairs.values())
    cells = {
        "Hands": f"{hands}/{len(pairs)}",
        **agreement.cells(),
        "Limit on p95": decimal(expected.valleys_p95),
        "Hints differ": str(len(differing)),
    }
    del cells["Mask IoU"]
    return Row(cells, faults)


def table(rows: Sequence[Row]) -> str:
    """The rows, and then their faults."""
    titles = sorted({title: None for row in rows for title in row.cells}, key="Result".__eq__)
    cells = [[row.cells.get(title, UNMEASURED) for title in titles] for row in rows]
    return "\n".join(
        [text_table([titles, *cells]), *(fault for row in rows for fault in row.faults)]
    )


def _agreement(ours: dict[str, Line], theirs: dict[str, Line]) -> Agreement:
    return agree(*([side[name].result for name in ours] for side in (ours, theirs)))


def _parsed(text: str) -> dict[str, Line]:
    lines = {}
    for name, *words in filter(None, map(str.split, text.splitlines())):
        try:
            found, usable, side, hint, score, quality, roi_mean, *points = map(float, words)
            a, b, c, d = ((x, y) for x, y in np.reshape(points, (4, 2)).tolist())
        except ValueError:
            continue
        result = PhotoResult(
            path=name,
            sha256=name,
            valleys=(a, b, c, d) if found else None,
            side=("right" if side else "left") if found else None,
            score=score,
            mask=None,
        )
        lines[name] = Line(result, (usable, hint), quality, roi_mean)
    return lines


def spread(one: str, other: str) -> float:
    """The 95th percentile of the distance between two runs' valleys, in |AD|."""
    return _agreement(_parsed(one), _parsed(other)).p95 or 0.0
