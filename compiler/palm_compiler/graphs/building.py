"""Building and reading the small ONNX graphs that export and the passes exchange."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from palm_runtime.engine import INPUT, OUTPUT, Shape

ML_DOMAIN = "ai.onnx.ml"
IR_VERSION, OPSET = 8, 13  # until a target sets its own


@dataclass(frozen=True)
class Fragment:
    """Part of a graph: nodes in the order in which they run, and the weights that they read."""

    nodes: list[NodeProto]
    weights: dict[str, np.ndarray]

    def __add__(self, later: "Fragment") -> "Fragment":
        return Fragment(self.nodes + later.nodes, self.weights | later.weights)


def node(operator: str, inputs: list[str], output: str, **attributes: Any) -> NodeProto:
    return helper.make_node(operator, inputs, [output], **attributes)


def affine(source: str, matrix: np.ndarray, bias: np.ndarray, output: str) -> Fragment:
    """`source` [n, d] @ matrix [d, k] + bias [k]."""
    prefix = "" if output == OUTPUT else f"{output}_"
    nodes = [
        node("MatMul", [source, f"{prefix}weights"], f"{prefix}product"),
        node("Add", [f"{prefix}product", f"{prefix}bias"], output),
    ]
    return Fragment(nodes, {f"{prefix}weights": matrix, f"{prefix}bias": bias})


def make_graph(
    signature: tuple[Shape, Shape], nodes: Iterable[NodeProto], weights: Mapping[str, np.ndarray]
) -> ModelProto:
    """A graph from `features` to `output`. Unused weights are left out."""
    nodes = list(nodes)
    used = {name for node in nodes for name in node.input}
    used -= {name for node in nodes for name in node.output}
    tensors = [
        numpy_helper.from_array(array.astype(np.float32) if array.dtype == float else array, name)
        for name, array in weights.items()
        if name in used
    ]
    takes = helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, signature[0])
    gives = helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, signature[1])
    opsets = [helper.make_opsetid("", OPSET)]
    if any(node.domain == ML_DOMAIN for node in nodes):
        opsets.append(helper.make_opsetid(ML_DOMAIN, 1))
    graph = helper.make_graph(nodes, "palm", [takes], [gives], tensors)
    return helper.make_model(graph, ir_version=IR_VERSION, opset_imports=opsets)


def rewrite(
    model: ModelProto, nodes: Iterable[NodeProto], weights: Mapping[str, np.ndarray]
) -> ModelProto:
    """A graph with the signature of `model`, `nodes`, and its weights updated by `weights`."""
    return make_graph(signature_of(model), nodes, {**weights_of(model), **weights})


def signature_of(model: ModelProto) -> tuple[Shape, Shape]:
    takes, gives = (
        tuple(axis.dim_value or None for axis in value.type.tensor_type.shape.dim)
        for value in (model.graph.input[0], model.graph.output[0])
    )
    return takes, gives


def weights_of(model: ModelProto) -> dict[str, np.ndarray]:
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def readers_of(model: ModelProto, tensor: str) -> list[NodeProto]:
    """The nodes that take `tensor` as an input."""
    return [node for node in model.graph.node if tensor in node.input]


def attributes_of(node: NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def operators_of(model: ModelProto) -> list[str]:
    """The operator of each node, in order."""
    return [node.op_type for node in model.graph.node]


def serialise(models: Mapping[str, ModelProto]) -> dict[str, bytes]:
    return {name: model.SerializeToString(deterministic=True) for name, model in models.items()}
