"""Replaces an RBF SVM's support vectors with a few free centres that decide alike.

It needs no photos. The full SVM labels points scattered around its own support vectors, which
lie where decisions are hard, and a small SVM is fitted to those labels.
"""

import numpy as np
from onnx import ModelProto
from threadpoolctl import threadpool_limits

from palm_compiler.graphs.building import attributes_of, operators_of, signature_of
from palm_compiler.graphs.export import export_model
from palm_compiler.graphs.passes.lower_svm import expansion_of
from palm_compiler.model.fitted import RbfSvm
from palm_compiler.model.reference import evaluate

SAMPLES, ITERATIONS = 20_000, 200
SCATTER = 0.6  # the longest step from a support vector, in differences between two others
MIN_SAVING = 8  # an SVM that is nearly small enough keeps its exact centres


def reduce_centres(model: ModelProto, centres: int) -> ModelProto:
    """Only scikit-learn's SVMs are reduced: our own solver's have the size that the recipe set."""
    if not centres or operators_of(model)[:2] != ["Scaler", "SVMClassifier"]:
        return model
    vectors, coefficients, bias, gamma = expansion_of(model.graph.node[1])
    if len(vectors) < MIN_SAVING * centres:
        return model
    from palm_compiler.solvers.sparse_svm import fit_sparse_svm  # scikit-learn is slow to import

    scaler = attributes_of(model.graph.node[0])
    mean, scale = np.array(scaler["offset"]), 1 / np.array(scaler["scale"])
    random = np.random.default_rng(0)
    near, head, tail = vectors[random.integers(len(vectors), size=(3, SAMPLES))]
    points = (near + SCATTER * random.random((SAMPLES, 1)) * (head - tail)) * scale + mean
    with threadpool_limits(1):  # the order of a sum must not depend on the number of threads
        margins = evaluate(RbfSvm(mean, scale, vectors, coefficients, gamma, bias), points)
        small = fit_sparse_svm(points, margins[:, 0] > 0, centres, ITERATIONS, seed=0)
    return export_model(small, signature_of(model))
