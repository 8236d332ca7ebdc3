"""Replaces skl2onnx's `ai.onnx.ml` operators with standard ones that compute the same margin.

Reduced onnxruntime builds and accelerators lack that domain, and its SVMClassifier is slow.
"""

import numpy as np
from onnx import ModelProto, NodeProto

from palm_compiler.graphs.building import (
    ML_DOMAIN,
    Fragment,
    affine,
    attributes_of,
    readers_of,
    rewrite,
)
from palm_compiler.graphs.export import MARGIN_COLUMN
from palm_compiler.graphs.rbf import Expansion, standardised, svm_margin


def lower_svm(model: ModelProto) -> ModelProto:
    """Lowers each Scaler, and each classifier together with the Gather that picks its margin."""
    if not any(step.domain == ML_DOMAIN for step in model.graph.node):
        return model
    lowered, replaced = Fragment([], {}), []
    for step in model.graph.node:
        if step.op_type == "Scaler":
            mean, gain = (np.array(attributes_of(step)[key]) for key in ("offset", "scale"))
            lowered += standardised(step.input[0], mean, gain, step.output[0])
        elif step.op_type in MARGIN_COLUMN:
            (gather,) = readers_of(model, step.output[1])
            lowered += _margin(step, gather.output[0])
            replaced.append(gather)
        elif step not in replaced:
            lowered += Fragment([step], {})
    return rewrite(model, lowered.nodes, lowered.weights)


def expansion_of(classifier: NodeProto) -> Expansion:
    """The margin of an SVMClassifier with an RBF kernel."""
    svm = attributes_of(classifier)
    coefficients = -np.array(svm["coefficients"])  # libsvm's decision is for the first class
    centres = np.reshape(svm["support_vectors"], (len(coefficients), -1))
    return Expansion(centres, coefficients, -svm["rho"][0], svm["kernel_params"][0])


def _margin(classifier: NodeProto, output: str) -> Fragment:
    source = classifier.input[0]
    if classifier.op_type == "SVMClassifier":
        return svm_margin(source, expansion_of(classifier), output)
    svm, column = attributes_of(classifier), [MARGIN_COLUMN[classifier.op_type]]
    weights = np.reshape(svm["coefficients"], (2, -1))[column].T
    return affine(source, weights, np.array(svm["intercepts"])[column], output)
