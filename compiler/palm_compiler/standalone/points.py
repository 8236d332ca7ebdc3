"""The runtime's complex points as real tensors: float32 [2, n], a row of x and a row of y.

A hand's `sign` is float32 [1]: -1 if it is mirrored, and otherwise 1. Shapes stay in buffer pixels,
and are never conjugated. Instead a mirrored hand's turns go the other way.
"""

import numpy as np

from palm_compiler.standalone.tensors import Tensor, join, op

QUARTER_TURN = np.array([[0, -1], [1, 0]], np.float32)  # multiplies by i


def as_columns(points: np.ndarray) -> np.ndarray:
    """Complex [n] as float32 [2, n]."""
    return np.array([points.real, points.imag], np.float32)


def turned(points: Tensor, sign: Tensor) -> Tensor:
    """The points times i, or times -i for a mirrored hand."""
    return (sign * QUARTER_TURN) @ points


def times(points: Tensor, matrix: np.ndarray, sign: Tensor) -> Tensor:
    """[2, k]: `points @ matrix` for a complex [n, k] matrix, conjugated for a mirrored hand."""
    return join([points, turned(points, sign)], 1) @ np.vstack((matrix.real, matrix.imag))


def lengths(vectors: Tensor) -> Tensor:
    """[n]: the length of each of [2, n]."""
    return op.reduce_l2(vectors, axes=[0], keepdims=0)


def sign_of(mirrored: Tensor) -> Tensor:
    """The sign for a bool."""
    return op.where(mirrored, [-1.0], [1.0])


def looks_mirrored(shape: Tensor) -> Tensor:
    """bool [1]: `pose.looks_mirrored` of a shape [2, points] that starts with the valleys."""
    to_a, to_d = (shape[:, :4] @ [[1, 0], [-1, -1], [0, 0], [0, 1]]).split(1, 1, axis=1)
    return ((QUARTER_TURN @ to_d) * to_a).sum(0, keep=False) < 0


def other_hand(valleys: Tensor) -> Tensor:
    """[2, 4]: `pose.other_hand` of the valleys."""
    a, b, c, d = valleys.split(1, 1, 1, 1, axis=1)
    normal = QUARTER_TURN @ (d - b)
    depth = (normal * (a - b)).sum(0) / (op.reduce_sum_square(normal) + 1e-9)
    return join([b + d - a + normal * depth * 2, d, c, b], 1)
