"""Figures as rows of text. A table is a list of rows, and its first row is the header."""

from collections.abc import Mapping, Sequence

from palm_compiler.evaluation.scoring import Summary
from palm_runtime.result import Problem

Rows = list[list[str]]
UNMEASURED = "-"
BY_GROUP = ("Located", "Mean error", "Usable but wrong", "False hands", "Mask IoU")


def percent(share: float | None) -> str:
    return UNMEASURED if share is None else f"{share:.2%}"


def decimal(value: float | None, places: int = 4) -> str:
    return UNMEASURED if value is None else f"{value:.{places}f}"


def text_table(rows: Rows) -> str:
    """Aligned for a terminal, and valid Markdown."""
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in ruled)


def summary_rows(summaries: Mapping[str, Summary]) -> Rows:
    """A column for each summary, and a row for each figure that any of them has."""
    problems = [p for p in Problem if any(p in each.refusals for each in summaries.values())]
    columns = [_figures(summary, problems) for summary in summaries.values()]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    return [["", *summaries], *(row for row in rows if set(row[1:]) != {UNMEASURED})]


def summary_table(summaries: Mapping[str, Summary]) -> str:
    return text_table(summary_rows(summaries))


def group_rows(groups: Mapping[str, Sequence[Summary]], titles: Sequence[str] = BY_GROUP) -> Rows:
    """A row for each group. A cell holds one figure for each of the group's summaries."""
    rows = [["", "Views", *titles]]
    for name, summaries in groups.items():
        figures = [_figures(summary) for summary in summaries]
        cells = [[each[title] for each in figures] for title in titles]
        joined = [UNMEASURED if set(cell) == {UNMEASURED} else " / ".join(cell) for cell in cells]
        rows.append([name, str(summaries[0].hands + summaries[0].empty or UNMEASURED), *joined])
    measured = [column for column in zip(*rows, strict=True) if set(column[1:]) != {UNMEASURED}]
    return [list(row) for row in zip(*measured, strict=True)]


def _figures(summary: Summary, problems: Sequence[str] = ()) -> dict[str, str]:
    """Each figure as text, by its title, with the refusals for `problems`."""
    no_refusals = None if summary.usable is None else 0.0
    points = summary.point_errors or (None,) * 4
    return {
        "Views of spread hands": str(summary.hands or UNMEASURED),
        "Located": percent(summary.located),
        "Mean error": decimal(summary.mean_error),
        **{f"Error at {name}": decimal(error) for name, error in zip("ABCD", points, strict=True)},
        "Side right": percent(summary.side_right),
        "Usable, of those located": percent(summary.usable),
        **{f"Refused: {p}": percent(summary.refusals.get(p, no_refusals)) for p in problems},
        "Usable but wrong": percent(summary.usable_but_wrong),
        "Views with no open hand": str(summary.empty or UNMEASURED),
        "False hands": percent(summary.false_hands),
        "False hands, usable": percent(summary.false_usable),
        "Photos with masks": str(summary.masks or UNMEASURED),
        "Mask accuracy": percent(summary.mask_accuracy),
        "Mask IoU": decimal(summary.mask_iou, 3),
    }
