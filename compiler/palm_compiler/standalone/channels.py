"""Lowers `locate.channels`: four edge orientations and three colour cues for each cell."""

import numpy as np

from palm_compiler.standalone.sampling import halved
from palm_compiler.standalone.tensors import Tensor, join, op, rounded
from palm_runtime.locate.channels import LUMA_CONTRAST, NOISE_FLOOR, RED_CONTRAST, SKIN


def channels(grey: Tensor, redness: Tensor) -> Tensor:
    """float32 [1, CHANNELS, h, w] from `grey` [4h + 2, 4w + 2] and `redness` [h, w]."""
    grey, redness = op.unsqueeze(grey, [0, 1]), op.unsqueeze(redness, [0, 1])

    def shifted(x: int, y: int) -> Tensor:
        return grey[:, :, 1 + y : y - 1 or None, 1 + x : x - 1 or None]

    def slope(x: int, y: int) -> Tensor:
        return abs(shifted(x, y) - shifted(-x, -y))

    straight, diagonal = slope(1, 0) - slope(0, 1), slope(1, 1) - slope(-1, 1)
    both = join([straight, diagonal], 1)
    rising = halved(op.relu(both))
    edges = halved(rounded(join([rising, rising - halved(both)], 1)))
    energy = blurred(edges.sum(1), 3) + NOISE_FLOOR

    luma = rounded(halved(rounded(halved(shifted(0, 0)))))
    planes = join([luma, redness], 1)
    contrast = (planes - op.round(blurred(planes, 5))).clip(-128, 127)
    # The runtime's tables are indexed by a byte. Here they lie end to end, in the order of value.
    tables = np.concatenate((np.roll(LUMA_CONTRAST, 128), np.roll(RED_CONTRAST, 128), SKIN))
    indices = join([contrast, redness], 1) + np.reshape([128, 384, 512], (3, 1, 1))
    cues = op.gather_elements(tables, indices.to(np.int32).reshape(-1))
    return join([op.sqrt(edges / energy), cues.reshape(op.shape(indices))], 1)


def blurred(planes: Tensor, side: int) -> Tensor:
    """`cv2.blur` of float32 [1, c, h, w] over a square, not rounded."""
    padded = op.pad(planes, [0, 0, side // 2, side // 2] * 2, mode="reflect")
    return op.average_pool(padded, kernel_shape=[side, side])
