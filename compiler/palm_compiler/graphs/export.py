"""Fitted models to float32 ONNX graphs. The SVMs keep the operators that skl2onnx gave them."""

import numpy as np
import onnx
from onnx import ModelProto, helper

from palm_compiler.graphs.building import ML_DOMAIN, attributes_of, make_graph, node
from palm_compiler.model.fitted import Checkpoint, Fitted, KernelMachine, Regressor, Templates
from palm_runtime.engine import INPUT, OUTPUT, Shape
from palm_runtime.locate.search import COLUMN_STEP

# Each operator scores both classes. This column is scikit-learn's `decision_function`.
MARGIN_COLUMN = {"LinearClassifier": 1, "SVMClassifier": 0}


def export(checkpoint: Checkpoint) -> dict[str, ModelProto]:
    """A graph for each name in `checkpoint.spec.graphs()`."""
    signatures = checkpoint.spec.graphs()
    return {name: export_model(checkpoint.models[name], signatures[name]) for name in signatures}


def export_model(model: Fitted, signature: tuple[Shape, Shape]) -> ModelProto:
    if isinstance(model, Regressor):
        nodes = [
            node("MatMul", [INPUT, "weights"], "product"),
            node("Add", ["product", "bias"], OUTPUT),
        ]
    elif isinstance(model, Templates):
        layout = {"kernel_shape": model.weights.shape[2:], "strides": (1, COLUMN_STEP)}
        nodes = [node("Conv", [INPUT, "weights", "bias"], OUTPUT, **layout)]
    elif isinstance(model, KernelMachine):
        return _kernel_graph(model, signature)
    else:
        return _margin_graph(onnx.load_from_string(model.graph), signature)
    return make_graph(signature, nodes, {"weights": model.weights, "bias": model.bias})


def _kernel_graph(model: KernelMachine, signature: tuple[Shape, Shape]) -> ModelProto:
    """-|z - c|^2 = 2 z . c - |c|^2 - |z|^2."""
    nodes = [
        node("MatMul", [INPUT, "projection"], "projected"),
        node("Add", ["projected", "offset"], "z"),
        node("MatMul", ["z", "twice_centres"], "agreement"),
        node("Add", ["agreement", "centre_norms"], "nearness"),
        node("Mul", ["z", "z"], "squares"),
        node("MatMul", ["squares", "ones"], "norm"),
        node("Sub", ["nearness", "norm"], "exponent"),
        node("Exp", ["exponent"], "kernel"),
        node("Concat", ["kernel", "z"], "lifted", axis=1),
        node("MatMul", ["lifted", "weights"], "product"),
        node("Add", ["product", "bias"], OUTPUT),
    ]
    derived = {
        "twice_centres": 2 * model.centres.T,
        "centre_norms": -np.square(model.centres).sum(axis=1),
        "ones": np.ones((len(model.offset), 1)),
    }
    return make_graph(signature, nodes, vars(model) | derived)


def _margin_graph(raw: ModelProto, signature: tuple[Shape, Shape]) -> ModelProto:
    """skl2onnx's scaler and classifier, without the labels and dictionaries that follow them."""
    nodes, source = [], INPUT
    for step in raw.graph.node:
        if step.op_type == "Scaler" or step.op_type in MARGIN_COLUMN:
            outputs = ["standard"] if step.op_type == "Scaler" else ["label", "scores"]
            attributes = attributes_of(step)
            nodes.append(
                helper.make_node(step.op_type, [source], outputs, domain=ML_DOMAIN, **attributes)
            )
            source = outputs[-1]
    column = np.array([MARGIN_COLUMN[nodes[-1].op_type]], np.int64)
    nodes.append(node("Gather", ["scores", "column"], OUTPUT, axis=1))
    return make_graph(signature, nodes, {"column": column})
