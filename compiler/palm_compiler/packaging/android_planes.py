"""A tiny model that turns a Bitmap's pixels into the inputs of a model for YUV planes.

With it an app holds the weights once, and Kotlin converts no colours.
"""

import numpy as np

from palm_compiler.standalone.export import build
from palm_compiler.standalone.layouts import argument
from palm_compiler.standalone.tensors import Tensor, constant, join, op, vector
from palm_runtime.images.planes import NEUTRAL

# JFIF's full-range Y, Cb and Cr from R, G, B and A, as whole numbers over these divisors.
_LUMA, _LUMA_DIVISOR = np.array([[77], [150], [29], [0]]), 256
_CHROMA, _CHROMA_DIVISOR = np.array([[-43, 127], [-84, -106], [127, -21], [0, 0]]), 254
_GROUP = 16  # pixels in a row of the matrix products; one pixel a row takes twice as long


def planes_model() -> bytes:
    """Its outputs `to_y`, `to_u`, `to_v` and `to_layout` are the exported model's inputs.

    It takes `rgba`, uint8 [height * stride], and `layout`, int32 [5]: width, height, the row
    stride in bytes, rotation and mirrored.
    """
    rgba, layout = argument(np.uint8, "bytes"), argument(np.int32, 5)
    width, height, stride, orientation = layout.to(int).split(1, 1, 1, 2)
    row = 4 * _GROUP
    pixels = op.pad(rgba.reshape(height, stride), vector(0, 0, height % 2, -stride % row))
    groups = (stride + (row - 1)) / row
    luma = _product(pixels.reshape(-1, row), np.kron(np.eye(_GROUP), _LUMA), _LUMA_DIVISOR, 0)
    # A row of `blocks` is a group and the one below it. Each 2x2 pixels give one Cb and one Cr.
    blocks = op.transpose(pixels.reshape(-1, 2, groups, row), perm=[0, 2, 1, 3])
    means = np.tile(np.kron(np.eye(_GROUP // 2), np.tile(_CHROMA, (2, 1))), (2, 1))
    chroma = _product(blocks.reshape(-1, 2 * row), means, 4 * _CHROMA_DIVISOR, NEUTRAL)
    padded = groups * _GROUP
    planes = join([width, height, padded, padded, [2], orientation]).to(np.int32)
    outputs = {"to_y": luma, "to_u": chroma, "to_v": chroma[1:], "to_layout": planes}
    return build({"rgba": rgba, "layout": layout}, outputs)


def _product(rows: Tensor, weights: np.ndarray, divisor: int, zero: int) -> Tensor:
    """uint8 [n]: `rows @ weights / divisor + zero`, rounded and flattened.

    The weights are stored unsigned, which no processor overflows on.
    """
    one, shift = constant(1, np.float32), constant(zero, np.uint8)
    left = rows, one, constant(0, np.uint8)
    right = constant(weights + zero, np.uint8), constant(1 / divisor, np.float32), shift
    return op.qlinear_matmul(*left, *right, one, shift).reshape(-1)
