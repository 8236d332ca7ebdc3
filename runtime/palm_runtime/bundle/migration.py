"""Brings the tables of a format-1 bundle or checkpoint up to the current format.

Format 1 is released: its files must give the results that they always gave. So every number that
format 2 adds to the manifest is pinned here at its format-1 value, whatever its default is now.
"""

from typing import Any

Table = dict[str, Any]

# What a format-1 model table leaves unsaid. A part that the model lacks (null) gets nothing.
FORMAT_1_VALUES: Table = {}


def migrate(model: Table, recipe: Table) -> tuple[Table, Table]:
    """The format-2 model table and recipe for those of a format-1 file.

    The arguments are parsed JSON that has not been validated yet, and are left unchanged.
    """
    return _with_old_roi(_filled(model, FORMAT_1_VALUES)), _with_old_roi(recipe)


def _with_old_roi(table: Table) -> Table:
    """Format 1's "default" ROI is the one that is now called "valleys"."""
    if table.get("roi_geometry", "default") == "default":
        return table | {"roi_geometry": "valleys"}
    return table


def _filled(table: Table, values: Table) -> Table:
    """`table` with each key of `values` that it lacks, at any depth."""
    filled = values | table
    for key, value in values.items():
        if isinstance(value, dict) and isinstance(table.get(key), dict):
            filled[key] = _filled(table[key], value)
    return filled
