"""Stores large weights as float16 or int8.

They are expanded by Cast and Mul, which every onnxruntime folds into a float32 constant as it
loads the graph; it would run DequantizeLinear on each call.
"""

from itertools import pairwise

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto

from palm_compiler.graphs.building import node, operators_of, readers_of, rewrite, weights_of
from palm_runtime.engine import INPUT

# Smaller tensors would save little for the precision that they lose.
MIN_SIZE = {"float16": 512, "int8": 8192}
LARGEST = {"float16": 1024, "int8": 127}
# A row this many times the size of the typical one would use up int8's range by itself.
HEAVY = 8
MAX_GAP = 64  # within one run of heavy rows: two coordinates for each point of the largest shape
MAX_RUNS = 10  # more would pass the format's limit on a graph's fields
_OUTPUT_AXIS = {"MatMul": 1, "Conv": 0}


def shrink_weights(model: ModelProto, precision: str) -> ModelProto:
    """`precision` is the narrowest type that a matrix may be stored in."""
    weights = weights_of(model)
    if precision == "float32" or _is_rbf_svm(model):
        return model
    expansions: list[NodeProto] = []
    stored: dict[str, np.ndarray] = {}

    def store(name: str, values: np.ndarray, axis: int, kind: str) -> None:
        """Replace the weights `name` by values of type `kind` and a scale along `axis`."""
        others = tuple(other for other in range(values.ndim) if other != axis)
        scale = np.abs(values).max(axis=others, keepdims=True) / LARGEST[kind]
        scale[scale == 0] = 1
        scaled = values / scale
        stored[f"{name}_stored"] = (scaled.round() if kind == "int8" else scaled).astype(kind)
        stored[f"{name}_scale"] = scale
        expansions.append(node("Cast", [f"{name}_stored"], f"{name}_cast", to=TensorProto.FLOAT))
        expansions.append(node("Mul", [f"{name}_cast", f"{name}_scale"], name))

    for step in model.graph.node:
        name = step.input[1] if step.op_type in _OUTPUT_AXIS else ""
        if name not in weights or weights[name].size < MIN_SIZE["float16"]:
            continue
        values, axis = weights[name], _OUTPUT_AXIS[step.op_type]
        heavy = heavy_rows(values) if step.op_type == "MatMul" else np.zeros(len(values), bool)
        runs = np.split(np.arange(len(values)), np.flatnonzero(np.diff(heavy)) + 1)
        if (
            precision == "float16"
            or values[~heavy].size < MIN_SIZE["int8"]
            or values.shape[axis] == 1
            or step.input[0] != INPUT  # with few terms, its errors would not average out
            or len(runs) > MAX_RUNS
        ):
            store(name, values, axis, "float16")
        elif len(runs) == 1:
            store(name, values, axis, "int8")
        else:
            parts = [f"{name}_{index}" for index in range(len(runs))]
            for part, rows in zip(parts, runs, strict=True):
                store(part, values[rows], axis, "float16" if heavy[rows[0]] else "int8")
            expansions.append(node("Concat", parts, name, axis=0))
    return rewrite(model, [*expansions, *model.graph.node], stored) if stored else model


def _is_rbf_svm(model: ModelProto) -> bool:
    """A kernel on the features themselves, not on a projection of them.

    Such a margin is the difference of large terms, and its weights are few, so it stays float32.
    """
    projected = any(step.op_type == "MatMul" for step in readers_of(model, INPUT))
    return "Exp" in operators_of(model) and not projected


def heavy_rows(matrix: np.ndarray) -> np.ndarray:
    """bool [rows]: the runs of rows that are far larger than the rest.

    They multiply the shape's coordinates, which are much smaller than the SIFT values before them.
    """
    sizes = np.linalg.norm(matrix, axis=1)
    heavy = sizes > HEAVY * np.median(sizes)
    for first, second in pairwise(np.flatnonzero(heavy)):
        heavy[first:second] |= second - first < MAX_GAP
    return heavy
