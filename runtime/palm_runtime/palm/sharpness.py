"""Brightness and blur by a fixed formula, for bundles that have no SVMs for the palm's content."""

from functools import cache

import numpy as np

from palm_runtime.images.planes import shrink


def measure(roi: np.ndarray) -> tuple[float, float]:
    """The (brightness, sharpness) of an ROI of 128 pixels a side.

    Brightness is the upper quartile of its grey levels. Sharpness is the energy of second
    differences at 32 pixels a side over that at 16, a ratio that skin tone and exposure leave
    alone, in the worst of four directions, since motion blurs only one. Halving a picture quarters
    the energy of its noise, so a quarter of the energy at 64 is taken off first: a blurred, noisy
    palm does not pass for a sharp one.
    """
    fine = shrink(roi, 1).astype(np.float32)
    middle = shrink(fine, 1)
    coarse = shrink(middle, 1)
    pixels = np.concatenate((fine, middle, coarse), axis=None)
    centres, before, after, weights = stencils()
    bends = pixels.take(before)
    bends += pixels.take(after)
    bends -= 2 * pixels.take(centres)
    energies = np.square(bends, out=bends).dot(weights).tolist()
    sharpness = min((at_32 - at_64 / 4) / (at_16 + 1e-6) for at_64, at_32, at_16 in energies)
    return np.sort(coarse, axis=None).item(coarse.size * 3 // 4), sharpness


@cache
def stencils() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Where `measure` reads the three sizes of the ROI, which it lays end to end in one array.

    Returns the indices of n pixels [n], of their neighbours before and after them in each of four
    directions [4, n] twice, and the weights [n, 3] that average over each size's pixels.
    """
    start, centres, steps = 0, [], []
    for side, stride in ((64, 3), (32, 1), (16, 1)):  # a sample of the finest level will do
        inner = np.arange(1, side - 1, stride)
        centres.append((start + side * inner[:, None] + inner).ravel())
        steps.append((1, side, side + 1, side - 1))
        start += side * side
    counts = [len(level) for level in centres]
    middle, step = np.concatenate(centres), np.repeat(steps, counts, axis=0).T.copy()
    weights = np.repeat(np.eye(3) / counts, counts, axis=0).astype(np.float32)
    return middle, middle - step, middle + step, weights
