"""Splits a stage's matrix, or the search's filters, into two thin factors where that pays.

The outputs are correlated: a shape has fewer degrees of freedom than coordinates, and a template
resembles its neighbours in angle. So a few outputs are computed, and then mixed into all.
"""

import numpy as np
from onnx import ModelProto

from palm_compiler.graphs.building import attributes_of, node, rewrite, weights_of
from palm_compiler.graphs.passes.shrink_weights import heavy_rows

# Ranks are whole SIMD blocks, and must save enough to pay for the second node.
BLOCK, MAX_COST = 8, 0.8


def factor_weights(model: ModelProto, error: float) -> ModelProto:
    """Factor the first node's weights, if at most the share `error` of their norm is lost."""
    first, *rest = model.graph.node
    if not error or first.op_type not in ("MatMul", "Conv"):
        return model
    weights = weights_of(model)[first.input[1]]
    matrix = weights if first.op_type == "MatMul" else weights.reshape(len(weights), -1).T
    basis = _basis(matrix.astype(float), error)
    if basis is None:
        return model
    # The thin factor computes some of the real outputs, whose range the integer search knows.
    kept = _spanning(basis)
    thin, mix = matrix @ basis.T @ basis[:, kept], np.linalg.solve(basis[:, kept], basis)
    source, output = first.input[0], first.output[0]
    if first.op_type == "MatMul":
        nodes = [node("MatMul", [source, "thin"], "few"), node("MatMul", ["few", "mix"], output)]
        return rewrite(model, nodes + rest, {"thin": thin, "mix": mix})
    bias = weights_of(model)[first.input[2]]
    nodes = [
        node("Conv", [source, "thin", "thin_bias"], "few", **attributes_of(first)),
        node("Conv", ["few", "mix", "mix_bias"], output, kernel_shape=(1, 1), strides=(1, 1)),
    ]
    factors = {"thin": thin.T.reshape(-1, *weights.shape[1:]), "mix": mix.T[..., None, None]}
    biases = {"thin_bias": bias[kept], "mix_bias": bias - bias[kept] @ mix}
    return rewrite(model, nodes + rest, factors | biases)


def _basis(matrix: np.ndarray, error: float) -> np.ndarray | None:
    """The fewest orthonormal rows [rank, outputs] that span `matrix` [inputs, outputs].

    None if no rank that saves enough work is within the relative `error`.
    """
    rows, columns = matrix.shape
    # Heavy rows multiply small features. Each kind of row counts alike, whatever its scale.
    heavy = heavy_rows(matrix)
    parts = matrix[~heavy], matrix[heavy]
    balanced = np.vstack([part / (np.linalg.norm(part) or 1) for part in parts])
    _, strengths, basis = np.linalg.svd(balanced, full_matrices=False)
    for rank in range(BLOCK, int(MAX_COST * rows * columns / (rows + columns)) + 1, BLOCK):
        if np.linalg.norm(strengths[rank:]) <= error * np.linalg.norm(strengths):
            return basis[:rank]
    return None


def _spanning(basis: np.ndarray) -> list[int]:
    """Choose `rank` columns of `basis` [rank, outputs] from which the others can be mixed.

    Each is the one furthest from the span of those chosen before, which keeps the mixing stable.
    """
    rest, chosen = basis.copy(), []
    for _ in basis:
        chosen.append(int(np.linalg.norm(rest, axis=0).argmax()))
        unit = rest[:, chosen[-1]] / np.linalg.norm(rest[:, chosen[-1]])
        rest -= np.outer(unit, unit @ rest)
    return sorted(chosen)
