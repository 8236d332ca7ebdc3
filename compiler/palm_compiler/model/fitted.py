"""The fitted models, as plain arrays. Training returns these, and export reads only these."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from palm_runtime.bundle.spec import ModelSpec


@dataclass(frozen=True)
class Regressor:
    """A linear SDM stage: features [n, d] @ weights [d, k] + bias [k]."""

    weights: np.ndarray
    bias: np.ndarray


@dataclass(frozen=True)
class KernelMachine:
    """SVMs or regressors [n, o] that share a few RBF centres [m, k] and a learnt metric.

    With z = features [n, d] @ projection [d, k] + offset, the output is
    [exp(-|z - centres|^2), z] @ weights [m + k, o] + bias.
    """

    projection: np.ndarray
    offset: np.ndarray
    centres: np.ndarray
    weights: np.ndarray
    bias: np.ndarray


@dataclass(frozen=True)
class Templates:
    """Linear SVMs slid over a channel map [1, c, h, w], unpadded, to every second column.

    `weights` is [t, c, k, k] and `bias` is [t].
    """

    weights: np.ndarray
    bias: np.ndarray


@dataclass(frozen=True)
class BlockTemplates:
    """Templates slid over the blocks of 2x2 cells in a channel map [1, c, h, w], unpadded.

    A block's b codes are its products with `coder` [b, c, 2, 2], plus `offsets` [b], cut off at
    zero. The `filters` [r, b, k, k] read k x k blocks, and each of the t templates is a row of
    `mix` [t, r] times those, plus its `bias` [t].
    """

    coder: np.ndarray
    offsets: np.ndarray
    filters: np.ndarray
    mix: np.ndarray
    bias: np.ndarray


@dataclass(frozen=True)
class LinearSvm:
    """Margins [n, 1] = features [n, d] @ weights [d] + bias. `graph` is skl2onnx's raw export."""

    weights: np.ndarray
    bias: float
    graph: bytes


@dataclass(frozen=True)
class RbfSvm:
    """Margins [n, 1] = exp(-gamma |z - support_vectors|^2) @ coefficients + bias.

    z = (features - mean) / scale. `graph` is skl2onnx's raw export of scikit-learn's scaler and
    SVM. It is empty for an SVM from our own solver, which is exported from these arrays.
    """

    mean: np.ndarray
    scale: np.ndarray
    support_vectors: np.ndarray
    coefficients: np.ndarray
    gamma: float
    bias: float
    graph: bytes = b""


@dataclass(frozen=True)
class SvmAndRegressor:
    """A linear screen [n, 1 + k]: a LinearSvm's margin, then a Regressor's k outputs."""

    svm_weights: np.ndarray
    svm_bias: float
    graph: bytes
    weights: np.ndarray
    bias: np.ndarray

    @classmethod
    def of(cls, svm: LinearSvm, regressor: Regressor) -> "SvmAndRegressor":
        return cls(svm.weights, svm.bias, svm.graph, regressor.weights, regressor.bias)


Stage = Regressor | KernelMachine
Fitted = Stage | Templates | BlockTemplates | LinearSvm | RbfSvm | SvmAndRegressor


@dataclass(frozen=True)
class Checkpoint:
    """One training: `models` has an entry for each name in `spec.graphs()`."""

    spec: ModelSpec
    models: dict[str, Fitted]
    recipe: dict[str, Any]
    data_fingerprint: str
    metadata: dict[str, Any] = field(default_factory=dict)  # the user's own, copied into bundles
