"""Brings the tables of a format-1 bundle or checkpoint up to the current format.

Format 1 is released: its files must give the results that they always gave. So every number that
format 2 adds to the manifest is pinned here at its format-1 value, whatever its default is now.
"""

from typing import Any

Table = dict[str, Any]

# What a format-1 model table leaves unsaid. A part that the model lacks (null) gets nothing.
# `stream` is not pinned: format 1's tracker could hand over the wrong person's palm.
FORMAT_1_VALUES: Table = {
    "search": {
        "first_pass": 180,
        "pass_growth": 4.0,
        "edge": 0.2,
        "same_start": 0.25,
        "same_hand": 0.5,
        "rival_length": 0.8,
        "longest": 2.0,
        "close_up": None,
        "blocks": False,
    },
    "judge": {
        "hopeless": -0.8,
        "close_up_from": None,
        "mirror_doubt": -0.15,
        "gates": 1,
        "gate_under": None,
    },
    "quality": {
        "crowded_side": 10.0,
        "needs_valley_a": True,
        "svms": None,
        **dict.fromkeys(("max_back", "max_together", "max_tilt", "max_cover", "max_blur"), 0.0),
    },
    "roi": {
        "side": 7 / 6,
        "valleys_depth": 0.75,
        "depth": 0.65,
        "weights": None,
        "stiffness": 0.4,
        "blurred_from": None,
    },
    "mask": {
        "sure": 2.0,
        "padding": 0.08,
        "reach": 1.0,
        "wrist_zone": 0.05,
        "speck": 0.002,
        "smoothing": 0.15,
        "edge_step": 1 / 128,
        "longest_side": 20.0,
    },
    "segmenter": {"sure": 2.0},
}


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
