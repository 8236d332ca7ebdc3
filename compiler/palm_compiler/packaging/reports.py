"""Compares the reports of `palm-run check` and `palm-run bench` from several machines."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from palm_compiler.data.metrics import as_complex, valley_errors
from palm_compiler.evaluation.scoring import mean_of
from palm_compiler.evaluation.table import UNMEASURED, decimal, text_table
from palm_runtime.archive import DamagedError, VersionError
from palm_runtime.bundle.reader import Bundle
from palm_runtime.bundle.versions import FORMAT, version_of
from palm_runtime.cli import printable
from palm_runtime.device.report import Bench, PhotoResult, Platform, Report
from palm_runtime.errors import OptionError, PalmError
from palm_runtime.schema import parse

MAX_BYTES = 32 << 20
# Limits on a photo's worst valley, in units of |AD|, and on the masks' mean IoU.
VALLEYS_P95, VALLEYS_WORST, MASK_IOU = 0.01, 0.03, 0.99
# Under this score, rounding may decide whether a hand is found.
BORDERLINE = 0.6


class ReportError(PalmError):
    """A report that cannot be read or compared."""


@dataclass(frozen=True)
class Agreement:
    """How one machine's photos compare with another's, each by its path."""

    differing: list[str]  # in `found` or `side`
    borderline: list[str]  # likewise, but excused
    valleys: dict[str, float]  # the furthest valley's distance, in |AD|
    ious: list[float]  # of the masks

    @property
    def p95(self) -> float | None:
        return float(np.percentile([*self.valleys.values()], 95)) if self.valleys else None

    @property
    def worst(self) -> float | None:
        return max(self.valleys.values(), default=None)

    @property
    def iou(self) -> float | None:
        return mean_of(self.ious)

    def cells(self) -> dict[str, str]:
        """Its part of a table's row, by column title."""
        return {
            "Differ": str(len(self.differing)),
            "Borderline": str(len(self.borderline)),
            "Valleys p95": decimal(self.p95),
            "Worst": decimal(self.worst),
            "Mask IoU": decimal(self.iou),
        }

    def faults(self) -> list[str]:
        """A sentence for each limit that is broken."""
        faults = [f"{path}: found or side differs" for path in self.differing]
        faults += [
            f"{path}: a valley is {distance:.4f} away, over {VALLEYS_WORST}"
            for path, distance in self.valleys.items()
            if not distance <= VALLEYS_WORST
        ]
        if self.p95 is None:
            faults.append("no hand was found on both machines; check photos that show one")
        elif self.p95 > VALLEYS_P95:
            faults.append(f"the valleys' 95th percentile is {self.p95:.4f}, over {VALLEYS_P95}")
        if self.iou is not None and self.iou < MASK_IOU:
            faults.append(f"the masks' mean IoU is {self.iou:.4f}, under {MASK_IOU}")
        return faults


def compare_reports(paths: Sequence[Path], bundle: Bundle) -> tuple[str, bool]:
    """A table with a row for each report and a line for each fault, and whether there is none.

    Photos are compared with those of the first report that has any.
    """
    rows, lines = [], []
    first: tuple[PhotoResult, ...] = ()
    for path in paths:
        report = read_report(path, bundle)
        row, faults = {"Report": path.stem, **_platform_cells(report.platform)}, []
        if report.check:
            faults += [str(case) for case in report.check.golden if not case.passed]
            row["Golden"] = "FAIL" if faults else "pass"
        if photos := report.check and report.check.photos:
            row["Hands"] = f"{sum(photo.valleys is not None for photo in photos)}/{len(photos)}"
            first = first or photos
            if {photo.sha256 for photo in photos} != {photo.sha256 for photo in first}:
                raise ReportError(
                    f"{path}: its photos are not those of the reports before it. "
                    "Copy the same files to each machine."
                )
            if photos is not first:
                agreement = agree(first, photos)
                row |= agreement.cells()
                faults += agreement.faults()
        if report.bench:
            row |= _bench_cells(report.bench)
        rows.append(row | {"Result": "FAIL" if faults else "pass"})
        lines += [printable(f"{path}: {fault}") for fault in faults]
    titles = sorted({title: None for row in rows for title in row}, key="Result".__eq__)
    cells = [[printable(row.get(title, UNMEASURED)) for title in titles] for row in rows]
    return "\n".join([text_table([titles, *cells]), *lines]), not lines


def read_report(path: Path, bundle: Bundle) -> Report:
    """The report at `path`, which must have been made with `bundle`."""
    advice = "Write it again with palm-run check -o or palm-run bench -o."
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ReportError(f"{path}: over {MAX_BYTES >> 20} MB. Check fewer photos.")
        table = json.loads(data)
        if isinstance(table, dict):
            table = {"format": 1} | table  # format 1 differs only in having no version
            version_of(table, "format", FORMAT)
        report: Report = parse(Report, table)
        if not (report.check or report.bench):
            raise OptionError("it has no results")
    except OSError as error:
        raise ReportError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    except VersionError as error:
        raise ReportError(f"{path}: {error}. Upgrade palmedge.") from error
    except (DamagedError, ValueError, RecursionError) as error:
        raise ReportError(f"{path}: not a report ({error}). {advice}") from error
    if report.bundle != bundle.digest:
        raise ReportError(f"{path}: made with another bundle than {bundle.path}. {advice}")
    return report


def agree(first: Sequence[PhotoResult], second: Sequence[PhotoResult]) -> Agreement:
    """Compare two machines' results for the same photos, which may be in any order."""
    expected, result = {photo.sha256: photo for photo in first}, Agreement([], [], {}, [])
    for photo in second:
        other = expected[photo.sha256]
        if (photo.valleys is None, photo.side) != (other.valleys is None, other.side):
            excused = max(photo.score, other.score) < BORDERLINE
            (result.borderline if excused else result.differing).append(photo.path)
        elif photo.valleys and other.valleys:
            ours, theirs = (as_complex(np.array(each.valleys)) for each in (photo, other))
            result.valleys[photo.path] = float(valley_errors(ours, theirs).max())
            if photo.mask or other.mask:
                result.ious.append(edges_iou(photo.mask or (), other.mask or ()))
    return result


def edges_iou(first: Sequence[int], second: Sequence[int]) -> float:
    """The IoU of two masks, given where their runs start and end."""

    def area(edges: Sequence[int]) -> int:
        return sum(edges[1::2]) - sum(edges[::2])

    # Merged, the edges are those of the pixels that only one mask has.
    both, apart = area(first) + area(second), area(sorted([*first, *second]))
    return (both - apart) / (both + apart) if both else 1.0


def _platform_cells(on: Platform) -> dict[str, str]:
    providers = " ".join(name.removesuffix("ExecutionProvider") for name in on.providers)
    return {
        "Machine": on.machine,
        "numpy, OpenCV, onnxruntime": f"{on.numpy}, {on.opencv}, {on.onnxruntime}",
        "Engine": f"{providers} x{on.threads}",
    }


def _bench_cells(bench: Bench) -> dict[str, str]:
    cells = {
        "Size": "{}x{}".format(*bench.size),
        "Load ms": decimal(bench.load_ms, 1),
        "Peak MB": decimal(bench.peak_mb, 0),
    }
    for name, scene in bench.scenes.items():
        cells[f"{name.title()} ms p50/p95"] = f"{scene.p50:.2f}/{scene.p95:.2f}"
    return cells
