"""What the benchmark scripts share: options, a stopwatch, and where results go."""

import argparse
import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from matplotlib.figure import Figure

from palm_compiler.evaluation.plots import svg
from palm_runtime.files import write_atomically

ROOT = Path(__file__).resolve().parent.parent
CACHE = ROOT / ".cache"
PLOTS = ROOT / "docs" / "plots"


def parser(
    description: str | None, model: Literal["bundle", "checkpoint"] | None = "bundle"
) -> argparse.ArgumentParser:
    """`model` is the option that chooses what is measured."""
    options = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    data = os.environ.get("PALMEDGE_DATA")
    options.add_argument(
        "--data",
        type=Path,
        default=data,
        required=not data,
        help="the folder that holds train/ and the test-* sets (default: $PALMEDGE_DATA)",
    )
    if model == "bundle":
        options.add_argument("--bundle", type=Path, help="default: the built-in one")
    elif model == "checkpoint":
        options.add_argument("--checkpoint", default="default", help="default: the built-in one")
    options.add_argument("--json", type=Path, help="also write the figures to this file")
    return options


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def save_json(path: Path | None, figures: object) -> None:
    if path:
        write_atomically(path, json.dumps(figures, indent=1).encode())


def save_plot(figure: Figure, name: str) -> None:
    write_atomically(PLOTS / f"{name}.svg", svg(figure).encode())
