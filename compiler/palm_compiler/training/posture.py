"""Fits the linear SVMs that tell backs from palms, and closed fingers from spread ones."""

import numpy as np

from palm_compiler.data.photo import Hand
from palm_compiler.model.fitted import Fitted, LinearSvm
from palm_compiler.solvers.svm import linear_svm, train_linear

_FEWEST = 10  # examples of each class that an SVM needs


def fit_posture(
    features: np.ndarray, hands: list[Hand], cost: float, levels: tuple[float, float]
) -> dict[str, Fitted]:
    """`back` and `together`, each if the labels show both its classes."""
    features = features.astype(np.float32)
    back = np.array([hand.facing == "back" for hand in hands])
    fingers = np.array([hand.fingers for hand in hands])
    together, known = fingers == "together", fingers != "unsure"
    models: dict[str, Fitted] = {}
    if _has_both(back):
        models["back"] = _linear(features, back, together, cost, levels[0])
    if _has_both(together[known]):
        level = levels[1]
        models["together"] = _linear(features[known], together[known], back[known], cost, level)
    return models


def _has_both(labels: np.ndarray) -> bool:
    return min(labels.sum(), (~labels).sum()) >= _FEWEST


def _linear(
    features: np.ndarray, labels: np.ndarray, nuisance: np.ndarray, cost: float, level: float
) -> LinearSvm:
    """It decides at the raw margin `level`, and is weighted so that `nuisance` tells it nothing."""
    cells = 2 * labels + nuisance
    weights = 1 / np.bincount(cells)[cells] * np.bincount(nuisance)[nuisance * 1] ** 0.5
    svm = train_linear(features, labels, cost, weights / weights.mean())
    svm.intercept_ = svm.intercept_ - level
    return linear_svm(svm)
