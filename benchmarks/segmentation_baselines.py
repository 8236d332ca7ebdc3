"""The two skin-colour methods that Gao and Li compare with, as far as their paper describes them.

Each is fitted to patch features [n, d] and labels [n], and returns a classifier of patches.
"""

import warnings
from collections.abc import Callable

import cv2
import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from palm_runtime.mask.segmenter import LAWS

Classifier = Callable[[np.ndarray], np.ndarray]
Fit = Callable[[np.ndarray, np.ndarray], Classifier]
HIDDEN_UNITS = 10


def rgb_network(patch_size: int) -> Fit:
    """Doublet and others: a network on a patch's mean RGB, here from features 1, 10 and 11."""

    def rgb(features: np.ndarray) -> np.ndarray:
        ycrcb = features[None, :, [0, 2, 1]] / (255 * (LAWS[0].sum() * patch_size) ** 2)
        return cv2.cvtColor(np.ascontiguousarray(ycrcb, np.float32), cv2.COLOR_YCrCb2RGB)[0]

    def fit(features: np.ndarray, labels: np.ndarray) -> Classifier:
        network = _network(rgb(features), labels)
        return lambda rows: network.predict(rgb(rows))

    return fit


def cbcr_network(features: np.ndarray, labels: np.ndarray) -> Classifier:
    """Rotinwa-Akinbile and others: a network on Cb and Cr, whose outputs k-means splits in two."""
    network = _network(features, labels)

    def classify(rows: np.ndarray) -> np.ndarray:
        clusters = KMeans(2, n_init=3, random_state=0).fit(network.predict_proba(rows)[:, 1:])
        return clusters.labels_ == clusters.cluster_centers_.argmax()

    return classify


def _network(features: np.ndarray, labels: np.ndarray) -> Pipeline:
    network = MLPClassifier((HIDDEN_UNITS,), "logistic", solver="lbfgs", random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return make_pipeline(StandardScaler(), network).fit(features, labels)
