"""The reference engine: each fitted model's formula in float64 NumPy."""

from collections.abc import Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.distance import cdist

from palm_compiler.model.fitted import (
    BlockTemplates,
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
            return _slid(features, model.weights, model.bias, (1, COLUMN_STEP))
        case BlockTemplates():
            codes = _slid(features, model.coder, model.offsets, (COLUMN_STEP, COLUMN_STEP))
            return _slid(codes.clip(0), np.tensordot(model.mix, model.filters, 1), model.bias)
        case RbfSvm():
            standard = (features - model.mean) / model.scale
            margins = np.empty((len(features), 1))
            for rows in batches(len(features), _KERNEL_ROWS):
                kernel = rbf_kernel(standard[rows], model.support_vectors, model.gamma)
                margins[rows, 0] = kernel @ model.coefficients + model.bias
            return margins


def _slid(
    cells: np.ndarray, filters: np.ndarray, bias: np.ndarray, steps: tuple[int, int] = (1, 1)
) -> np.ndarray:
    """`filters` [t, c, k, k] at every `steps` rows and columns of `cells` [1, c, h, w]."""
    windows = sliding_window_view(cells[0], filters.shape[2:], axis=(1, 2))
    windows = windows[:, :: steps[0], :: steps[1]]
    return (np.tensordot(filters, windows, axes=([1, 2, 3], [0, 3, 4])) + bias[:, None, None])[None]


def rbf_kernel(points: np.ndarray, centres: np.ndarray, gamma: float) -> np.ndarray:
    """exp(-gamma |point - centre|^2) for points [n, d] and centres [m, d], as [n, m]."""
    return np.exp(-gamma * cdist(points, centres, "sqeuclidean"))
