"""Plots for reports, drawn without pyplot so that no display is needed."""

import io
from collections.abc import Mapping

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from palm_compiler.data.metrics import LOCATED

LINE_STYLES = ("-", "--", "-.", ":")


def cumulative_curves(
    axes: Axes, errors: Mapping[str, np.ndarray], title: str, limit: float = LOCATED
) -> None:
    """For each name, the share of views under each error. A miss is an infinite error."""
    levels = np.linspace(0, limit, 101)
    lines = [
        axes.plot(
            levels,
            np.searchsorted(np.sort(values), levels, "right") / max(len(values), 1),
            LINE_STYLES[index % len(LINE_STYLES)],
        )[0]
        for index, values in enumerate(errors.values())
    ]
    legend = axes.legend(lines, list(errors), loc="lower right", frameon=False)
    legend.set_in_layout(False)  # or a long name would squeeze the axes to nothing
    for text in legend.get_texts():
        text.set_parse_math(False)  # names can be users' file names
    axes.set_title(title, parse_math=False, fontsize="medium")
    axes.set(xlabel="error, in |AD|", xlim=(0, limit), ylim=(0, 1.01))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)


def svg(figure: Figure) -> str:
    """The same text for the same figure, so that a rerun changes no committed plot."""
    text = io.StringIO()
    with matplotlib.rc_context({"svg.hashsalt": "palmedge", "svg.fonttype": "none"}):
        figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()
