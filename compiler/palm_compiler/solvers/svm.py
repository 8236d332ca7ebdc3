"""Two-class SVMs: fitted by scikit-learn, exported by skl2onnx, returned as arrays."""

import warnings
from typing import Any

import numpy as np
from skl2onnx import to_onnx
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from palm_compiler.model.fitted import LinearSvm, RbfSvm


def train_linear(
    features: np.ndarray, labels: np.ndarray, cost: float, weights: np.ndarray | None = None
) -> LinearSVC:
    """Fit features [n, d] to boolean labels [n]; the margin is positive for True."""
    # Centring lets the solver converge in a few passes, and keeps the bias out of the penalty.
    mean = features.mean(axis=0)
    svm = LinearSVC(C=cost, dual=True, tol=0.05, max_iter=60, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        svm.fit(features - mean, labels.astype(int), sample_weight=weights)
    svm.intercept_ = svm.intercept_ - svm.coef_ @ mean
    return svm


def linear_svm(svm: LinearSVC, level: float = 0) -> LinearSvm:
    """The arrays and raw graph of a fitted estimator.

    The estimator is first moved, in place, so that it says yes over the raw margin `level`.
    """
    svm.intercept_ = svm.intercept_ - level
    return LinearSvm(svm.coef_[0].copy(), float(svm.intercept_[0]), _raw_graph(svm, svm))


def train_rbf(
    features: np.ndarray, labels: np.ndarray, cost: float, gamma: float
) -> tuple[StandardScaler, SVC]:
    """Fit standardised features [n, d] to boolean labels [n]; the margin is positive for True."""
    scaler = StandardScaler().fit(features)
    svm = SVC(C=cost, gamma=gamma, cache_size=500)
    return scaler, svm.fit(scaler.transform(features), labels.astype(int))


def rbf_svm(scaler: StandardScaler, svm: SVC) -> RbfSvm:
    """The arrays and raw graph of a fitted scaler and estimator."""
    return RbfSvm(
        scaler.mean_,
        scaler.scale_,
        svm.support_vectors_,
        svm.dual_coef_[0],
        float(svm.gamma),
        float(svm.intercept_[0]),
        _raw_graph(make_pipeline(scaler, svm), svm),
    )


def _raw_graph(model: Any, svm: Any) -> bytes:
    example = np.zeros((1, svm.n_features_in_), np.float32)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # skl2onnx reads deprecated attributes
        graph = to_onnx(
            model,
            example,
            name="svm",
            options={id(svm): {"raw_scores": True}},
            target_opset={"": 13, "ai.onnx.ml": 1},
        )
    return graph.SerializeToString()
