"""Runs the search's convolution in 8-bit integers: the one graph that is large enough to gain.

Weights get seven bits. Without VNNI, x86 adds pairs of u8 x s8 products in 16 bits, and with eight
those sums would saturate; with seven, every processor computes the same integers.
"""

import numpy as np
from onnx import ModelProto

from palm_compiler.graphs.building import attributes_of, node, operators_of, rewrite, weights_of
from palm_runtime.engine import INPUT, OUTPUT

LARGEST_WEIGHT = 64  # 2 * 255 * 64 < 2**15
# Scale and zero point. Channels run from -0.3, and rarely pass 1.7. Margins run from -4.5, far
# below any threshold, to 3.5; coarser steps would often tie as starts are ranked.
CHANNEL_CODE, MARGIN_CODE = (1 / 128, 39), (1 / 32, 144)
FEW_CODE = 1 / 18, 190  # margins that the others are mixed from must not saturate
LOWEST_MARGIN = -MARGIN_CODE[0] * MARGIN_CODE[1]


def quantise_search(model: ModelProto, enabled: bool) -> ModelProto:
    """The search is one convolution, or two if it was factored."""
    if not enabled or operators_of(model) not in (["Conv"], ["Conv", "Conv"]):
        return model
    codes = {"cells": CHANNEL_CODE, "few": FEW_CODE, "margins": MARGIN_CODE}
    weights: dict[str, np.ndarray] = {}
    for name, (step, zero) in codes.items():
        weights |= {f"{name}_scale": np.array(step), f"{name}_zero": np.array(zero, np.uint8)}
    nodes = [node("QuantizeLinear", [INPUT, *_coded("cells")[1:]], "cells")]
    for conv in model.graph.node:
        source, name = nodes[-1].output[0], conv.input[1]
        result = "margins" if conv.output[0] == OUTPUT else "few"
        filters, bias = (weights_of(model)[each] for each in conv.input[1:])
        scale = np.maximum(np.abs(filters).max(axis=(1, 2, 3)), 1e-4) / LARGEST_WEIGHT
        weights |= {
            name: np.round(filters / scale[:, None, None, None]).astype(np.int8),
            f"{name}_scale": scale,
            f"{name}_zero": np.zeros(len(scale), np.int8),
            f"{name}_offsets": np.round(bias / (scale * codes[source][0])).astype(np.int32),
        }
        operands = [*_coded(source), *_coded(name), *_coded(result)[1:], f"{name}_offsets"]
        nodes.append(node("QLinearConv", operands, result, **attributes_of(conv)))
    return rewrite(model, [*nodes, node("DequantizeLinear", _coded("margins"), OUTPUT)], weights)


def _coded(name: str) -> list[str]:
    """An integer tensor with its scale and zero point, as ONNX's operators take them."""
    return [name, f"{name}_scale", f"{name}_zero"]
