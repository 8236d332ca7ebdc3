"""What a graph costs to store and to run."""

import math
from dataclasses import dataclass

import onnx
from onnx import ModelProto

from palm_compiler.graphs.building import ML_DOMAIN, attributes_of
from palm_runtime.engine import INPUT


@dataclass(frozen=True)
class Cost:
    """`multiply_adds` is for one row of features, or one window of the search."""

    bytes: int
    multiply_adds: int


def cost_of(model: ModelProto) -> Cost:
    """The graph's size, and the work in its products and SVMs."""
    inferred = onnx.shape_inference.infer_shapes(model).graph
    shapes = {tensor.name: list(tensor.dims) for tensor in inferred.initializer} | {
        value.name: [axis.dim_value for axis in value.type.tensor_type.shape.dim]
        for value in inferred.value_info
    }
    live, total = {INPUT}, 0
    for step in model.graph.node:
        if live.isdisjoint(step.input):  # computed once, as the graph loads
            continue
        live.update(step.output)
        if step.op_type in ("MatMul", "Conv"):
            total += math.prod(shapes[step.input[1]])
        elif step.op_type == "QLinearConv":
            total += math.prod(shapes[step.input[3]])
        elif step.domain == ML_DOMAIN:
            lists = attributes_of(step)
            total += sum(len(lists.get(key, ())) for key in ("support_vectors", "coefficients"))
    return Cost(model.ByteSize(), total)
