"""Lowers `images.planes`: sums a buffer's luma over square blocks of pixels.

An 8-bit matrix product makes luma and sums it along the rows, for a group of blocks at once. No
pixel becomes a float before that.
"""

import numpy as np

from palm_compiler.standalone.layouts import Buffer
from palm_compiler.standalone.tensors import BYTE_UNIT, Tensor, choose, constant, join, op

# Blocks in one row of the product. Sixteen are a fifth quicker on x86, and twice as slow on ARM.
GROUP = 8


def unit(buffer: Buffer) -> float:
    """The counts of a sum that make one grey level."""
    return BYTE_UNIT * float(buffer.weights.sum())


def box_sums(buffer: Buffer, block: Tensor, corner: Tensor, size: Tensor) -> Tensor:
    """float32 [h, w]: the sums of `size` blocks from `corner`, both int64 (x, y) in blocks."""
    pixels = buffer.box(corner * block, (corner + size) * block, None)
    count = op.reduce_prod(size) * block
    sums = pixels
    if len(buffer.weights) > 1:
        sums = _along_rows(buffer, pixels, block, count)

    def blocks() -> list[Tensor]:
        rows = _along_rows(buffer, pixels, block, count) if sums is pixels else sums
        return [rows.float().reshape(join([size, block]).take([1, 2, 0])).sum(1, keep=False)]

    return choose(block > 1, blocks, lambda: [sums.reshape(size.take([1, 0])).float()])[0]


def sampled_sums(buffer: Buffer, block: Tensor) -> Tensor:
    """float32 [h, w]: the sums of the whole buffer's blocks, on only two rows of each."""
    size, skip = buffer.size / block, block / 2
    count = op.reduce_prod(size) * 2

    def trimmed() -> list[Tensor]:
        pixels = buffer.box(skip / 2 * [0, 1], size * block, join([[1], skip]))
        return [_along_rows(buffer, pixels, block, count)]

    if (image := buffer.image) is None:
        (sums,) = trimmed()
    else:  # most frames of a camera's size need no copy
        all_read = (count * block).equals(op.reduce_prod(buffer.size))
        (sums,) = choose(all_read, lambda: [_along_rows(buffer, image, block, count)], trimmed)
    upper, lower = op.split(sums.reshape(size[1], -1), outputs_count=2, axis=1)
    return (upper + lower).float()


def _along_rows(buffer: Buffer, pixels: Tensor, block: Tensor, count: Tensor) -> Tensor:
    """int32: the luma of `pixels`, summed over each of `count` runs of `block` pixels."""
    weights = buffer.weights
    group = constant(np.gcd(np.arange(GROUP), GROUP)).take(count % GROUP)
    table = constant(np.eye(GROUP, dtype=np.int8)[:, None, None] * weights[:, None])
    matrix = op.expand(op.slice(table, [0, 0], group * [1, 1], [0, 3]), join([block, [1, 1]]))
    return op.matmul_integer(pixels.reshape(count / group, -1), op.flatten(matrix, axis=3))
