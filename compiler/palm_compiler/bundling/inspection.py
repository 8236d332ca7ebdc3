"""Describes a bundle for `palm-compile inspect`."""

import json
from collections.abc import Iterator
from typing import Any

import onnx

from palm_compiler.bundling.history import history_of
from palm_compiler.evaluation.table import text_table
from palm_compiler.graphs.building import operators_of, weights_of
from palm_compiler.graphs.cost import cost_of
from palm_runtime.bundle.reader import Bundle
from palm_runtime.engine import Shape


def describe(bundle: Bundle) -> list[str]:
    """Lines of text: the file, its graphs, how it was compiled, and its recipe."""
    history, manifest = history_of(bundle), bundle.manifest
    parts = [name for name, part in vars(bundle.spec).items() if part and name != "roi_geometry"]
    golden = sum(len(data) for name, data in bundle.files.items() if name.startswith("golden/"))
    return [
        f"Bundle:  {bundle.path}, format {manifest.format}, {bundle.size:,} bytes",
        f"Digest:  {bundle.digest}",
        f"Data:    {manifest.data_fingerprint}",
        f"Target:  {history.target.name}: IR {history.target.ir_version}, "
        f"opset {history.target.opset}, {history.target.precision} weights",
        f"Parts:   {', '.join(parts)}",
        f"Golden:  {golden:,} bytes unpacked",
        f"Loss:    {history.loss or _no_loss(any(step.lossy for step in history.passes))}",
        "",
        *text_table(_graph_rows(bundle)).splitlines(),
        "Multiply-adds are for one row of features, or one window of the search.",
        "",
        "Passes:",
        *(f"  {line}" for step in history.passes for line in str(step).splitlines()),
        "",
        "Recipe:",
        *(f"  {line}" for line in _settings(manifest.recipe, "")),
        *(["", "Metadata:"] if manifest.metadata else []),
        *(f"  {line}" for line in _settings(manifest.metadata, "")),
    ]


def _no_loss(lossy: bool) -> str:
    return "not measured" if lossy else "not measured; no lossy pass ran"


def _graph_rows(bundle: Bundle) -> list[list[str]]:
    rows = [["Graph", "Input", "Output", "Bytes", "Multiply-adds", "Stored as", "Operators"]]
    signatures = bundle.spec.graphs()
    for name, data in bundle.graphs.items():
        model = onnx.load_from_string(data)
        largest = max(weights_of(model).values(), key=lambda w: w.size, default=None)
        rows.append(
            [
                name,
                *map(_shape, signatures[name]),
                f"{len(data):,}",
                f"{cost_of(model).multiply_adds:,}",
                "-" if largest is None else str(largest.dtype),
                " ".join(dict.fromkeys(operators_of(model))),
            ]
        )
    return rows


def _shape(shape: Shape) -> str:
    return "x".join(str(length or "?") for length in shape)


def _settings(table: dict[str, Any], prefix: str) -> Iterator[str]:
    """Dotted keys, two levels deep; a list of tables has a line for each."""
    for key, value in table.items():
        if isinstance(value, dict) and not prefix:
            yield from _settings(value, f"{key}.")
        elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
            yield from (f"{prefix}{key}[{i}] = {json.dumps(item)}" for i, item in enumerate(value))
        elif value is not None:
            yield f"{prefix}{key} = {json.dumps(value)}"
