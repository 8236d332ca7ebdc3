"""The reference engine: each fitted model's formula in float64 NumPy."""

from collections.abc import Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.distance import cdist

from palm_compiler.model.fitted import (
    Fitted,
    KernelMachine,
    LinearSvm,
    RbfSvm,
    Regressor,
    SvmAndRegressor,
    Templates,
)
from palm_compiler.progress import batches
from palm_runtime.locate.search import COLUMN_STEP

_KERNEL_ROWS = 1024  # at a time, so that memory does not grow with the picture


class ReferenceEngine:
    """Runs the pipeline on fitted arrays, with no ONNX involved."""

    def __init__(self, models: Mapping[str, Fitted]) -> None:
        self.models = models

    def run(self, name: str, features: np.ndarray) -> np.ndarray:
        return evaluate(self.models[name], features).astype(np.float32)


def evaluate(model: Fitted, features: np.ndarray) -> np.ndarray:
    """The model's float64 output; the shapes are in its class's docstring."""
    features = np.asarray(features, np.float64)
    match model:
        case Regressor():
            return features @ model.weights + model.bias
        case KernelMachine():
            z = features @ model.projection + model.offset
            return np.hstack((rbf_kernel(z, model.centres, 1), z)) @ model.weights + model.bias
        case LinearSvm():
            return (features @ model.weights + model.bias)[:, None]
        case SvmAndRegressor():
            margins = features @ model.svm_weights + model.svm_bias
            return np.column_stack((margins, features @ model.weights + model.bias))
        case Templates():
            windows = sliding_window_view(features[0], model.weights.shape[2:], axis=(1, 2))
            windows = windows[:, :, ::COLUMN_STEP]
            scores = np.tensordot(model.weights, windows, axes=([1, 2, 3], [0, 3, 4]))
            return (scores + model.bias[:, None, None])[None]
        case RbfSvm():
            standard = (features - model.mean) / model.scale
            margins = np.empty((len(features), 1))
            for rows in batches(len(features), _KERNEL_ROWS):
                kernel = rbf_kernel(standard[rows], model.support_vectors, model.gamma)
                margins[rows, 0] = kernel @ model.coefficients + model.bias
            return margins


def rbf_kernel(points: np.ndarray, centres: np.ndarray, gamma: float) -> np.ndarray:
    """exp(-gamma |point - centre|^2) for points [n, d] and centres [m, d], as [n, m]."""
    return np.exp(-gamma * cdist(points, centres, "sqeuclidean"))
