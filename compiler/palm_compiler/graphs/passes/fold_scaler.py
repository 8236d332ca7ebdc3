"""Folds a scaler's gain into the weights of the RBF kernel that follows it.

The mean stays a subtraction. Folded in, it would leave float32 to take the difference of two
large squares.
"""

from onnx import ModelProto

from palm_compiler.graphs.building import node, readers_of, rewrite, weights_of


def fold_scaler(model: ModelProto) -> ModelProto:
    """Matches z = (x - mean) * gain, where only (z * z) @ M and z @ W read z."""
    weights = weights_of(model)
    match list(model.graph.node):
        case [centre, scale, *rest] if (centre.op_type, scale.op_type) == ("Sub", "Mul"):
            z = scale.output[0]
        case _:
            return model
    if readers_of(model, centre.output[0]) != [scale] or scale.input[1] not in weights:
        return model
    gain, folded = weights[scale.input[1]].astype(float), {}
    for reader in readers_of(model, z):
        squares = reader.op_type == "Mul" and list(reader.input) == [z, z]
        for product in readers_of(model, reader.output[0]) if squares else [reader]:
            if product.op_type != "MatMul" or product.input[1] not in weights:
                return model
            factors = gain**2 if squares else gain
            folded[product.input[1]] = weights[product.input[1]] * factors[:, None]
    return rewrite(model, [node("Sub", list(centre.input), z), *rest], folded)
