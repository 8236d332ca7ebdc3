"""Fitted models to float32 ONNX graphs. scikit-learn's SVMs keep skl2onnx's operators."""

import numpy as np
import onnx
from onnx import ModelProto, helper

from palm_compiler.graphs.building import (
    ML_DOMAIN,
    Fragment,
    affine,
    attributes_of,
    make_graph,
    node,
)
from palm_compiler.graphs.rbf import Expansion, kernels, standardised, svm_margin
from palm_compiler.model.fitted import (
    BlockTemplates,
    Checkpoint,
    Fitted,
    KernelMachine,
    LinearSvm,
    RbfSvm,
    Regressor,
    SvmAndRegressor,
    Templates,
)
from palm_runtime.engine import INPUT, OUTPUT, Shape
from palm_runtime.locate.search import COLUMN_STEP

# Each operator scores both classes. This column is scikit-learn's `decision_function`.
MARGIN_COLUMN = {"LinearClassifier": 1, "SVMClassifier": 0}


def export(checkpoint: Checkpoint) -> dict[str, ModelProto]:
    """A graph for each name in `checkpoint.spec.graphs()`."""
    signatures = checkpoint.spec.graphs()
    return {name: export_model(checkpoint.models[name], signatures[name]) for name in signatures}


def export_model(model: Fitted, signature: tuple[Shape, Shape]) -> ModelProto:
    """One model's graph. `signature` is the shapes of its input and output."""
    fragment = _fragment(model)
    return make_graph(signature, fragment.nodes, fragment.weights)


def _fragment(model: Fitted) -> Fragment:
    match model:
        case Regressor():
            return affine(INPUT, model.weights, model.bias, OUTPUT)
        case Templates():
            return _convolution(INPUT, model.weights, model.bias, OUTPUT, (1, COLUMN_STEP))
        case BlockTemplates():
            return (
                _convolution(INPUT, model.coder, model.offsets, "blocks", (COLUMN_STEP,) * 2)
                + Fragment([node("Relu", ["blocks"], "codes")], {})
                + _convolution("codes", model.filters, np.zeros(len(model.filters)), "few")
                + _convolution("few", model.mix[..., None, None], model.bias, OUTPUT)
            )
        case KernelMachine():
            kernel, names = kernels("z", [model.centres], gamma=1)
            return (
                affine(INPUT, model.projection, model.offset, "z")
                + kernel
                + _side_by_side([*names, "z"], "lifted")
                + affine("lifted", model.weights, model.bias, OUTPUT)
            )
        case SvmAndRegressor():
            return (
                _skl2onnx_margin(model.graph, "margin")
                + affine(INPUT, model.weights, model.bias, "moves")
                + _side_by_side(["margin", "moves"], OUTPUT)
            )
        case RbfSvm(graph=b""):
            svm = Expansion(model.support_vectors, model.coefficients, model.bias, model.gamma)
            scaler = standardised(INPUT, model.mean, 1 / model.scale, "standard")
            return scaler + svm_margin("standard", svm, OUTPUT)
        case LinearSvm() | RbfSvm():
            return _skl2onnx_margin(model.graph, OUTPUT)


def _convolution(
    source: str, filters: np.ndarray, bias: np.ndarray, output: str, steps: tuple[int, int] = (1, 1)
) -> Fragment:
    """`filters` [t, c, k, k] and their `bias` [t], slid over `source` [1, c, h, w]."""
    prefix = "" if output == OUTPUT else f"{output}_"
    weights = {f"{prefix}weights": filters, f"{prefix}bias": bias}
    conv = node("Conv", [source, *weights], output, kernel_shape=filters.shape[2:], strides=steps)
    return Fragment([conv], weights)


def _side_by_side(sources: list[str], output: str) -> Fragment:
    return Fragment([node("Concat", sources, output, axis=1)], {})


def _skl2onnx_margin(graph: bytes, output: str) -> Fragment:
    """skl2onnx's scaler and classifier, without the labels and dictionaries that follow them."""
    nodes, source = [], INPUT
    for step in onnx.load_from_string(graph).graph.node:
        if step.op_type == "Scaler" or step.op_type in MARGIN_COLUMN:
            outputs = ["standard"] if step.op_type == "Scaler" else ["label", "scores"]
            attributes = attributes_of(step)
            nodes.append(
                helper.make_node(step.op_type, [source], outputs, domain=ML_DOMAIN, **attributes)
            )
            source = outputs[-1]
    column = np.array([MARGIN_COLUMN[nodes[-1].op_type]], np.int64)
    nodes.append(node("Gather", ["scores", "column"], output, axis=1))
    return Fragment(nodes, {"column": column})
