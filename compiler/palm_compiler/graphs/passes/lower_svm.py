"""Replaces skl2onnx's `ai.onnx.ml` operators with standard ones that compute the same margin.

Reduced onnxruntime builds and accelerators lack that domain, and its SVMClassifier is slow.
"""

import numpy as np
from onnx import ModelProto, NodeProto

from palm_compiler.graphs.building import attributes_of, node, rewrite
from palm_compiler.graphs.export import MARGIN_COLUMN
from palm_runtime.engine import OUTPUT

Lowered = tuple[list[NodeProto], dict[str, np.ndarray]]

# Centres are taken a block at a time, so that their kernel values stay in the cache.
BLOCK, MAX_BLOCKS = 128, 12


def lower_svm(model: ModelProto) -> ModelProto:
    if not any(step.op_type in _LOWERINGS for step in model.graph.node):
        return model
    nodes: list[NodeProto] = []
    weights: dict[str, np.ndarray] = {}
    for step in model.graph.node[:-1]:  # the last picks the margin's column: it is not needed
        more_nodes, more_weights = _LOWERINGS[step.op_type](step)
        nodes += more_nodes
        weights |= more_weights
    return rewrite(model, nodes, weights)


def expansion_of(step: NodeProto) -> tuple[np.ndarray, np.ndarray, float, float]:
    """The centres [m, d], coefficients [m], bias and gamma of an SVMClassifier's margin."""
    svm = attributes_of(step)
    coefficients = -np.array(svm["coefficients"])  # libsvm's decision is for the first class
    centres = np.reshape(svm["support_vectors"], (len(coefficients), -1))
    return centres, coefficients, -svm["rho"][0], svm["kernel_params"][0]


def _scaler(step: NodeProto) -> Lowered:
    scaler = attributes_of(step)
    nodes = [
        node("Sub", [step.input[0], "mean"], "centred"),
        node("Mul", ["centred", "gain"], step.output[0]),
    ]
    return nodes, {"mean": np.array(scaler["offset"]), "gain": np.array(scaler["scale"])}


def _linear(step: NodeProto) -> Lowered:
    svm, column = attributes_of(step), [MARGIN_COLUMN[step.op_type]]
    nodes = [
        node("MatMul", [step.input[0], "weights"], "product"),
        node("Add", ["product", "bias"], OUTPUT),
    ]
    weights = np.reshape(svm["coefficients"], (2, -1))[column].T
    return nodes, {"weights": weights, "bias": np.array(svm["intercepts"])[column]}


def _rbf(step: NodeProto) -> Lowered:
    """-gamma |z - s|^2 = [z, |z|^2, 1] . gamma [2s, -1, -|s|^2], which is one matrix product."""
    centres, coefficients, bias, gamma = expansion_of(step)
    source = step.input[0]
    nodes = [
        node("Mul", [source, source], "squares"),
        node("MatMul", ["squares", "metric"], "norm"),
        node("Add", ["norm", "one"], "norm_and_one"),
        node("Concat", [source, "norm_and_one"], "lifted", axis=1),
    ]
    weights = {
        "metric": np.tile([1.0, 0.0], (centres.shape[1], 1)),
        "one": np.array([0.0, 1.0]),
        "bias": np.array([bias]),
    }
    lifted = gamma * np.vstack([2 * centres.T, -np.ones(len(centres)), -(centres**2).sum(axis=1)])
    blocks = np.array_split(_mixed(coefficients), min(-(-len(centres) // BLOCK), MAX_BLOCKS))
    sums = ["bias", *(f"sum_{i}" for i in range(len(blocks) - 1)), OUTPUT]
    for i, block in enumerate(blocks):
        weights[f"centres_{i}"] = lifted[:, block]
        weights[f"coefficients_{i}"] = coefficients[block, None]
        nodes += [
            node("MatMul", ["lifted", f"centres_{i}"], f"exponent_{i}"),
            node("Exp", [f"exponent_{i}"], f"kernel_{i}"),
            node("MatMul", [f"kernel_{i}", f"coefficients_{i}"], f"product_{i}"),
            node("Add", [f"product_{i}", sums[i]], sums[i + 1]),
        ]
    return nodes, weights


def _mixed(coefficients: np.ndarray) -> np.ndarray:
    """An order that keeps float32's partial sums small. libsvm's has one class, then the other."""
    positive = coefficients > 0
    gained, lost = np.cumsum(coefficients * positive), -np.cumsum(coefficients * ~positive)
    return np.argsort(np.where(positive, gained, lost), kind="stable")


_LOWERINGS = {"Scaler": _scaler, "LinearClassifier": _linear, "SVMClassifier": _rbf}
