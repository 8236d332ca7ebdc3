"""Lowers `palm.sharpness`, for bundles that have no SVMs for the palm's content."""

import numpy as np

from palm_compiler.standalone.sampling import halved
from palm_compiler.standalone.tensors import Tensor, join, op, rounded
from palm_runtime.palm.roi import JUDGED_SIZE
from palm_runtime.palm.sharpness import stencils


def measure(roi: Tensor) -> tuple[Tensor, Tensor]:
    """The brightness and sharpness, each float32 [1], of an ROI of JUDGED_SIZE."""
    fine = rounded(halved(op.unsqueeze(roi, [0, 1])))
    middle = halved(fine)
    coarse = halved(middle)
    pixels = join([level.reshape(-1) for level in (fine, middle, coarse)])
    centres, before, _, weights = stencils()
    # The steps to the neighbours are small numbers, which take a quarter of the room in the file.
    centres, steps = op.cast(centres, to=np.int32), (centres - before).astype(np.int32)
    own, one, other = (
        op.gather_elements(pixels, at.reshape(-1))
        for at in (centres, centres - steps, centres + steps)
    )
    bends = (one + other).reshape(4, -1) - 2 * own
    at_64, at_32, at_16 = ((bends * bends) @ weights).split(1, 1, 1, axis=1)
    sharpness = ((at_32 - at_64 / 4) / (at_16 + 1e-6)).min(0, keep=False)
    return op.top_k(coarse.reshape(-1), [(JUDGED_SIZE // 8) ** 2 // 4])[0][-1], sharpness
