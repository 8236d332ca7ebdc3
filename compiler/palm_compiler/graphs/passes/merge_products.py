"""Turns two linear models that stand side by side, such as a linear screen's, into one."""

import numpy as np
from onnx import ModelProto

from palm_compiler.graphs.building import affine, operators_of, rewrite, weights_of
from palm_runtime.engine import INPUT, OUTPUT


def merge_products(model: ModelProto) -> ModelProto:
    """[x @ A + a, x @ B + b] becomes x @ [A, B] + [a, b]."""
    if operators_of(model) != ["MatMul", "Add", "MatMul", "Add", "Concat"]:
        return model
    *nodes, joined = model.graph.node
    products, sums = nodes[::2], nodes[1::2]
    from_input = all(product.input[0] == INPUT for product in products)
    if not from_input or list(joined.input) != [each.output[0] for each in sums]:
        return model
    weights = weights_of(model)
    matrix, bias = (np.hstack([weights[n.input[1]] for n in each]) for each in (products, sums))
    merged = affine(INPUT, matrix, bias, OUTPUT)
    return rewrite(model, merged.nodes, merged.weights)
