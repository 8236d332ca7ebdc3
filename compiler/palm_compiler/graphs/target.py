"""A device class: what its onnxruntime accepts, and what a bundle for it may cost."""

import os
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Annotated, Literal

import onnx

from palm_compiler.graphs.building import operators_of
from palm_compiler.settings import read_settings
from palm_runtime.bundle.graph_check import OPERATORS
from palm_runtime.bundle.reader import Bundle
from palm_runtime.errors import OptionError
from palm_runtime.schema import Range, suggest

DEFAULT_TARGET = "portable"
Share = Annotated[float, Range(0, 1)]
Precision = Literal["float32", "float16", "int8"]


@dataclass(frozen=True)
class Budget:
    """The file's size, and how much worse than the trained model it may be on validation photos.

    `error` is in units of |AD|. The others are shares of the views, or of the pixels.
    """

    bytes: Annotated[int, Range(1, 1 << 25)]
    error: Share = 0.001
    located: Share = 0.01
    false_hands: Share = 0.01
    usable: Share = 0.02
    false_usable: Share = 0.005
    mask_accuracy: Share = 0.01
    segmenter_accuracy: Share = 0.01


@dataclass(frozen=True)
class Target:
    """`precision` is that of the stored weights. Only an `int8_search` computes in integers.

    Large RBF SVMs shrink to `centres`, unless that is 0. A matrix is factored if a much smaller
    pair reproduces it within the relative error `factor_error`. The last two fields tell
    `palm-compile package` where the device's libraries come from.
    """

    name: str
    ir_version: Annotated[int, Range(5, 10)]
    opset: Annotated[int, Range(10, 21)]
    operators: tuple[str, ...]
    precision: Precision
    budget: Budget
    centres: Annotated[int, Range(0, 1024)] = 0
    factor_error: Annotated[float, Range(0, 0.5)] = 0.0
    int8_search: bool = False
    wheel_platforms: tuple[str, ...] = ()
    system_install: str = ""

    def __post_init__(self) -> None:
        for operator in self.operators:
            if not onnx.defs.has(operator):
                raise OptionError(
                    f"operators: {operator!r} is unknown; {suggest(operator, OPERATORS)}"
                )
        needed = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", self.opset)])
        if self.ir_version < needed:
            raise OptionError(f"ir_version: opset {self.opset} needs at least {needed}")
        if self.centres == 1:
            raise OptionError("centres: an SVM needs at least 2; 0 keeps all of them")


def profiles() -> dict[str, Path]:
    """The built-in profiles by name."""
    found = sorted(Path(str(resources.files("palm_compiler.targets"))).glob("*/profile.toml"))
    return {path.parent.name: path for path in found}


def load_target(name_or_path: str | os.PathLike[str] = DEFAULT_TARGET) -> Target:
    """A built-in profile, or the user's own TOML file."""
    return read_settings(Target, name_or_path, profiles())


def target_faults(bundle: Bundle, target: Target) -> list[str]:
    """Why `bundle` does not suit `target`; empty if it does. Accuracy is judged apart."""
    faults = []
    size, limit = bundle.size, target.budget.bytes
    if size > limit:
        faults.append(f"{size:,} bytes is {size - limit:,} over the budget of {limit:,}")
    for name, data in bundle.graphs.items():
        model = onnx.load_from_string(data)
        opset = max((entry.version for entry in model.opset_import), default=0)
        if model.ir_version > target.ir_version or opset > target.opset:
            faults.append(
                f"{name} has IR {model.ir_version} and opset {opset}; "
                f"the target stops at {target.ir_version} and {target.opset}"
            )
        if missing := sorted(set(operators_of(model)) - set(target.operators)):
            faults.append(f"{name} uses {', '.join(missing)}, which the target does not allow")
    return faults
