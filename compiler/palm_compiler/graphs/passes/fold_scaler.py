"""Folds a lowered scaler's gain into the weights of the RBF SVM that follows it.

The mean stays a subtraction. Folded in, it would leave float32 to take the difference of two
large squares.
"""

import numpy as np
from onnx import ModelProto

from palm_compiler.graphs.building import node, rewrite, weights_of
from palm_runtime.engine import INPUT


def fold_scaler(model: ModelProto) -> ModelProto:
    weights = weights_of(model)
    if not {"gain", "metric"} <= weights.keys():
        return model
    gain = weights["gain"].astype(float)[:, None]
    folded = {"metric": weights["metric"] * gain**2}
    for name in weights:
        if name.startswith("centres_"):
            folded[name] = weights[name] * np.vstack([gain, [1], [1]])
    _, scale, *rest = model.graph.node
    return rewrite(model, [node("Sub", [INPUT, "mean"], scale.output[0]), *rest], folded)
