"""Lowers `engine`: a call of one of the bundle's graphs becomes that graph's own operators."""

from collections.abc import Mapping

import numpy as np
import onnx
from onnx import helper

from palm_compiler.graphs.building import attributes_of, node, readers_of, rewrite, weights_of
from palm_compiler.graphs.passes.lower_svm import lower_svm
from palm_compiler.standalone.tensors import Tensor, inline
from palm_compiler.standalone.tidy import ERROR_PREFIX


class Engine:
    """`graphs` are ONNX files by name. However often one runs, `tidy` keeps its weights once."""

    def __init__(self, graphs: dict[str, bytes]) -> None:
        self._graphs = graphs

    def run(self, name: str, features: Tensor) -> Tensor:
        """The graph's output for `features`, both float32 and shaped as the bundle's are."""
        return inline(_ready(lower_svm(onnx.load_from_string(self._graphs[name]))), features)


def require(values: Tensor, faults: Mapping[str, Tensor]) -> Tensor:
    """`values`, an int64 vector, unless a fault's count, int64 [1], is above 0: then the run fails.

    ONNX cannot raise an error. But Gather fails on an index out of range, and onnxruntime's message
    quotes the node's name, so that name is the first such fault's.
    """
    shapes: dict[str, list[int | None]] = {"rows": [1, None], "index": [1], "row": [1, None]}
    rows, index, row = (
        helper.make_tensor_value_info(name, onnx.TensorProto.INT64, shape)
        for name, shape in shapes.items()
    )
    passed = values.reshape(1, -1)
    for fault, count in faults.items():
        gather = helper.make_node("Gather", ["rows", "index"], ["row"], ERROR_PREFIX + fault)
        graph = helper.make_graph([gather], "require", [rows, index], [row])
        passed = inline(helper.make_model(graph), passed, count)
    return passed.reshape(-1)


def _ready(model: onnx.ModelProto) -> onnx.ModelProto:
    """The graph with nothing left for onnxruntime's optimisers to do.

    After each optimiser that changes anything, onnxruntime checks the whole model again, which
    takes a tenth of the time to open it.
    """
    nodes, weights, fused = [], weights_of(model), set()
    for step in model.graph.node:
        output = step.output[0]
        readers = readers_of(model, output)
        biases = [name for reader in readers for name in reader.input if name in weights]
        if step.op_type == "MatMul" and [r.op_type for r in readers] == ["Add"] and biases:
            nodes.append(node("Gemm", [*step.input, *biases], readers[0].output[0]))
            fused.add(readers[0].output[0])
        elif step.op_type == "DequantizeLinear" and len(step.input) == 3:
            levels, scale, zero = step.input
            weights[f"{output}_zero"] = weights[zero].astype(np.float32)
            nodes += [
                node("Cast", [levels], f"{output}_levels", to=onnx.TensorProto.FLOAT),
                node("Sub", [f"{output}_levels", f"{output}_zero"], f"{output}_steps"),
                node("Mul", [f"{output}_steps", scale], output),
            ]
        elif step.op_type == "Conv":  # in three dimensions, since two optimisers rework any in two
            source, filters, bias = step.input
            weights |= {f"{output}_depth": np.array([2])}
            deep = {name: (1, *sides) for name, sides in attributes_of(step).items()}
            nodes += [
                node("Unsqueeze", [filters, f"{output}_depth"], f"{output}_filters"),
                node("Unsqueeze", [source, f"{output}_depth"], f"{output}_in"),
                node("Conv", [f"{output}_in", f"{output}_filters", bias], f"{output}_out", **deep),
                node("Squeeze", [f"{output}_out", f"{output}_depth"], output),
            ]
        elif output not in fused:
            nodes.append(step)
    return rewrite(model, nodes, weights)
