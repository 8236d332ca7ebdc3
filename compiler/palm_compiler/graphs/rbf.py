"""The ONNX nodes of a Gaussian kernel, for SVMs and kernel machines alike.

They use -|z - c|^2 = 2 z . c - |c|^2 - |z|^2, so that the distances are one matrix product.
"""

from typing import NamedTuple

import numpy as np
from onnx import NodeProto

from palm_compiler.graphs.building import Fragment, affine, node

# An SVM's centres are taken a block at a time, so that their kernel values stay in the cache.
BLOCK, MAX_BLOCKS = 128, 9  # more blocks would pass the format's limit on a graph's fields


class Expansion(NamedTuple):
    """An RBF SVM's margin: exp(-gamma |z - centres [m, d]|^2) @ coefficients [m] + bias."""

    centres: np.ndarray
    coefficients: np.ndarray
    bias: float
    gamma: float


def kernels(source: str, blocks: list[np.ndarray], gamma: float) -> tuple[Fragment, list[str]]:
    """exp(-gamma |z - c|^2) for the rows z of `source` [n, d] and each block of centres c [m, d].

    Also returns the name of each block's kernel values [n, m].
    """
    fragment = Fragment(
        [node("Mul", [source, source], "squares"), node("MatMul", ["squares", "metric"], "norm")],
        {"metric": np.full((blocks[0].shape[1], 1), float(gamma))},
    )
    names = [f"kernel_{index}" for index in range(len(blocks))]
    for name, centres in zip(names, blocks, strict=True):
        offsets = -gamma * np.square(centres).sum(axis=1)
        fragment += affine(source, 2 * gamma * centres.T, offsets, f"{name}_near")
        exponent = node("Sub", [f"{name}_near", "norm"], f"{name}_exponent")
        fragment += Fragment([exponent, node("Exp", [f"{name}_exponent"], name)], {})
    return fragment, names


def svm_margin(source: str, svm: Expansion, output: str) -> Fragment:
    """The margins [n, 1] of the rows of `source` [n, d]."""
    count = min(-(-len(svm.centres) // BLOCK), MAX_BLOCKS)
    blocks = np.array_split(_alternating(svm.coefficients), count)
    fragment, names = kernels(source, [svm.centres[block] for block in blocks], svm.gamma)
    sums = ["bias", *(f"sum_{index}" for index in range(count - 1)), output]
    nodes: list[NodeProto] = []
    weights = {"bias": np.array([svm.bias], float)}
    for index, (name, block) in enumerate(zip(names, blocks, strict=True)):
        weights[f"coefficients_{index}"] = svm.coefficients[block, None]
        nodes.append(node("MatMul", [name, f"coefficients_{index}"], f"product_{index}"))
        nodes.append(node("Add", [f"product_{index}", sums[index]], sums[index + 1]))
    return fragment + Fragment(nodes, weights)


def standardised(source: str, mean: np.ndarray, gain: np.ndarray, output: str) -> Fragment:
    """(`source` [n, d] - mean [d]) * gain [d]."""
    nodes = [node("Sub", [source, "mean"], "centred"), node("Mul", ["centred", "gain"], output)]
    return Fragment(nodes, {"mean": mean, "gain": gain})


def _alternating(coefficients: np.ndarray) -> np.ndarray:
    """An order that keeps float32's partial sums small. libsvm's has one class, then the other."""
    positive = coefficients > 0
    gained, lost = np.cumsum(coefficients * positive), -np.cumsum(coefficients * ~positive)
    return np.argsort(np.where(positive, gained, lost), kind="stable")
