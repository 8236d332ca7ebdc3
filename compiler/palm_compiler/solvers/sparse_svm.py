"""An RBF SVM with a fixed number of support vectors, which move as it is fitted.

After Wu, Schoelkopf and Bakir, "Building sparse large margin classifiers" (2005): the primal
objective is minimised over the vectors too. Here each feature's scale is learnt as well.
"""

import numpy as np
from scipy.optimize import minimize
from sklearn.preprocessing import StandardScaler

from palm_compiler.model.fitted import RbfSvm
from palm_compiler.solvers.kernel import unit_kernel

# Keeps the coefficients small, so that their sum survives float32 and compression.
PENALTY = 2e-5
WARM_UP = 20  # iterations on the coefficients and the bias alone
BLOCK = 2048  # rows at a time: a block's kernel values stay in the cache


def fit_sparse_svm(
    features: np.ndarray,
    labels: np.ndarray,
    centres: int,
    iterations: int,
    seed: int,
    level: float = 0,
) -> RbfSvm:
    """Fit features [n, d] to boolean labels [n]; the margin is positive for True.

    The decision is moved to where the fitted margin is `level`.
    """
    scaler = StandardScaler().fit(features)
    points = scaler.transform(features).astype(np.float32)
    signs = np.where(labels, 1, -1).astype(np.float32)
    width = points.shape[1]
    chosen = np.random.default_rng(seed).choice(len(points), centres, replace=len(points) < centres)
    stretch = np.full(width, (2 / width) ** 0.5)
    start = np.concatenate([(points[chosen] * stretch).ravel(), signs[chosen] / 4, stretch, [0]])

    def descend(start: np.ndarray, free: np.ndarray, steps: int) -> np.ndarray:
        """Minimise over the parameters where `free` is 1."""

        def masked(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            loss, gradient = objective(parameters, points, signs)
            return loss, gradient * free

        options = {"maxiter": steps, "maxcor": 20}
        return minimize(masked, start, method="L-BFGS-B", jac=True, options=options).x

    # With coefficients that are still random, the kernel would first widen until it is useless.
    linear = np.repeat([0, 1, 0, 1], [centres * width, centres, width, 1])
    best = descend(descend(start, linear, WARM_UP), np.ones_like(linear), iterations)
    vectors, coefficients, stretch, bias = _unpack(best, width)
    size = np.maximum(np.abs(stretch), 1e-6)
    vectors, offset = vectors * np.sign(stretch), float(bias[0]) - level
    return RbfSvm(scaler.mean_, scaler.scale_ / size, vectors, coefficients, 1.0, offset)


def objective(
    parameters: np.ndarray, points: np.ndarray, signs: np.ndarray
) -> tuple[float, np.ndarray]:
    """The mean smoothed hinge loss plus the penalty, and its gradient by `parameters`.

    `points` [n, d] are standardised features, and `signs` [n] their labels as -1 or 1.
    """
    vectors, coefficients, stretch, bias = _unpack(parameters.astype(points.dtype), points.shape[1])
    loss, gradient = 0.0, np.zeros_like(parameters)
    by_vector, by_coefficient, by_stretch, by_bias = _unpack(gradient, points.shape[1])
    for first in range(0, len(points), BLOCK):
        block, sign = points[first : first + BLOCK], signs[first : first + BLOCK]
        moved = block * stretch
        kernel = unit_kernel(moved, vectors)
        total = kernel @ coefficients
        shortfall = 1 - sign * (total + bias)
        slope = np.clip(shortfall, 0, 1)
        loss += float(slope @ (shortfall - slope / 2))
        pull = -sign * slope
        mass = pull @ kernel
        moment = kernel.T @ (block * pull[:, None]) * coefficients[:, None]
        by_vector += 2 * (moment * stretch - (mass * coefficients)[:, None] * vectors)
        by_coefficient += mass
        by_stretch += 2 * ((moment * vectors).sum(axis=0) - (pull * total) @ (moved * block))
        by_bias += pull.sum()
    gradient /= len(points)
    by_coefficient += 2 * PENALTY * coefficients
    return loss / len(points) + PENALTY * float(coefficients @ coefficients), gradient


def _unpack(parameters: np.ndarray, width: int) -> tuple[np.ndarray, ...]:
    """Views of the vectors [k, d], their coefficients [k], the features' stretch [d], the bias."""
    centres = (len(parameters) - width - 1) // (width + 1)
    vectors, *rest = np.split(parameters, np.cumsum([centres * width, centres, width]))
    return vectors.reshape(centres, width), *rest
