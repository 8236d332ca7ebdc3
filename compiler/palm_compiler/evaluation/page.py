"""An evaluation as one HTML page that loads nothing and runs nothing."""

import base64
import html
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from palm_compiler.data.metrics import LOCATED
from palm_compiler.evaluation.breakdown import TOPICS, breakdown
from palm_compiler.evaluation.compare import in_words
from palm_compiler.evaluation.evaluate import Evaluation
from palm_compiler.evaluation.gallery import LABEL, PREDICTION, Case, worst_cases
from palm_compiler.evaluation.plots import cumulative_curves, svg
from palm_compiler.evaluation.scoring import Record, summarise
from palm_compiler.evaluation.table import Rows, group_rows, summary_rows
from palm_runtime.cli import printable

_HEAD = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>palmedge evaluation</title>
<style>
body {{ font: 15px/1.45 system-ui, sans-serif; color: #1c2126; background: #fff;
        max-width: 72rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }}
h2 {{ margin-top: 2.2rem; border-bottom: 1px solid #c9cfd4 }}
.table {{ overflow-x: auto }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal }}
th, td {{ padding: .25rem .8rem; text-align: right; border-bottom: 1px solid #e6e9ec }}
th:first-child {{ text-align: left }}
tbody th {{ font-weight: normal }}
.curves {{ display: flex; flex-wrap: wrap }}
.curves img {{ max-width: 100% }}
.cases {{ display: grid; gap: 1rem; grid-template-columns: repeat(auto-fill, minmax(12rem, 1fr)) }}
figure {{ margin: 0 }}
figure img {{ width: 100%; aspect-ratio: 1; object-fit: contain; background: #eef0f2 }}
small {{ display: block; color: #59626b }}
.warning {{ padding: .6rem 1rem; background: #fff4d6; border-left: 4px solid #d99a00 }}
.label {{ border-bottom: 4px solid rgb{LABEL[::-1]} }}
.prediction {{ border-bottom: 4px solid rgb{PREDICTION[::-1]} }}
</style>
<h1>palmedge evaluation</h1>
<p>The error of a view is the mean distance of its four valleys from their labels, over the
distance from valley A to valley D. A hand is located if it is found with an error under {LOCATED};
mean errors are over located views. This page holds pictures of palms: share it as you would the
photos.</p>"""

_NOTES = {
    "rotation": "Clockwise from fingers up, to the nearest 45°.",
    "side": "As pictured: mirrored views count as the other hand.",
    "source": "The photo's source, or else its folder.",
    "hand size": "Wrist to middle fingertip, over the photo's short side.",
}


def page(evaluation: Evaluation) -> str:
    return "\n".join(_sections(evaluation)) + "\n</html>\n"


def _sections(evaluation: Evaluation) -> Iterator[str]:
    records = evaluation.records
    yield _HEAD
    yield from (f'<p class="warning">{_text(text)}</p>' for text in evaluation.warnings())
    yield f"<h2>Summary</h2>{_table(summary_rows(evaluation.summaries()))}"
    if comparison := evaluation.comparison():
        yield f"<p>{'<br>'.join(map(_text, in_words(comparison, *records).splitlines()))}</p>"
    if any(record.scored for views in records.values() for record in views):
        yield f'<h2>Cumulative error</h2><div class="curves">{"".join(_curves(records))}</div>'
    yield from _breakdowns(records)
    top = _top_folder([record.photo.path for views in records.values() for record in views])
    for name, finder in evaluation.finders.items():
        yield f"<h2>Worst cases of {_text(name)}</h2>"
        yield '<p>Drawn: the <span class="label">label</span> and the'
        yield '<span class="prediction">prediction</span>.</p>'
        for title, cases in worst_cases(finder, records[name]).items():
            figures = "".join(_figure(case, top) for case in cases)
            yield f'<h3>{title}</h3><div class="cases">{figures}</div>'


def _breakdowns(records: Mapping[str, list[Record]]) -> Iterator[str]:
    topics = [breakdown(views) for views in records.values()]
    order = f" Each cell gives {_text(' / '.join(records))}." if len(records) > 1 else ""
    for topic in TOPICS:
        groups = {name: [summarise(of[topic][name]) for of in topics] for name in topics[0][topic]}
        if groups:
            yield f"<h2>By {topic}</h2><p>{_NOTES[topic]}{order}</p>{_table(group_rows(groups))}"


def _curves(records: Mapping[str, list[Record]]) -> Iterator[str]:
    errors = {
        printable(name): np.array([record.errors for record in views if record.scored])
        for name, views in records.items()
    }
    plots = [("Mean of the four valleys", {n: each.mean(axis=1) for n, each in errors.items()})]
    plots += [(f"By point: {n}", dict(zip("ABCD", e.T, strict=True))) for n, e in errors.items()]
    for title, curves in plots:
        figure = Figure((3.9, 3.2), layout="constrained")
        cumulative_curves(figure.subplots(), curves, title)
        yield _image(svg(figure).encode(), "svg+xml", f"Cumulative error. {title}")


def _top_folder(paths: list[Path]) -> Path:
    """The deepest folder from which every photo's path includes at least its own folder."""
    folders = {path.absolute().parent.parent for path in paths}
    try:
        return Path(os.path.commonpath(list(folders)))
    except ValueError:  # no photos, or photos on several drives
        return Path()


def _figure(case: Case, top: Path) -> str:
    path, view = case.record.photo.path.absolute(), case.record.view
    name = (path.relative_to(top) if path.is_relative_to(top) else path).as_posix()
    return (
        f"<figure>{_image(case.jpeg, 'jpeg', case.caption)}<figcaption>{_text(case.caption)}"
        f"<small>{_text(name)}, view {view}</small>"
        "</figcaption></figure>"
    )


def _table(rows: Rows) -> str:
    head = "".join(f"<th>{_text(cell)}</th>" for cell in rows[0])
    body = "".join(
        f"<tr><th>{_text(name)}</th>{''.join(f'<td>{_text(cell)}</td>' for cell in cells)}</tr>"
        for name, *cells in rows[1:]
    )
    return f'<div class="table"><table><thead><tr>{head}</tr><tbody>{body}</table></div>'


def _image(data: bytes, kind: str, description: str) -> str:
    source = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    return f'<img src="{source}" alt="{_text(description)}">'


def _text(text: str) -> str:
    return html.escape(printable(text))
