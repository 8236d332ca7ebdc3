"""A plain palmprint matcher, which says what `quality` must predict.

It is the competitive code of Kong and Zhang (2004): at each place, which of six Gabor filters
sees the darkest line. Two codes differ by the mean angle between their lines.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

SIZE = 64  # pixels a side of the ROI that is coded
_DIRECTIONS, _STRIDE, _SHIFT = 6, 2, 2
_REACH, _SIGMA, _WAVELENGTH = 6, 2.6, 8.0  # pixels


def encode(roi: np.ndarray) -> np.ndarray:
    """int8 [32, 32] line directions of a grey ROI [SIZE, SIZE]."""
    padded = np.pad(roi.astype(np.float32), _REACH, mode="reflect")
    windows = sliding_window_view(padded, (2 * _REACH + 1,) * 2)[::_STRIDE, ::_STRIDE]
    responses = windows.reshape(-1, len(_filters())) @ _filters()
    return responses.argmin(axis=1).astype(np.int8).reshape(windows.shape[:2])


def distance(code: np.ndarray, others: np.ndarray) -> np.ndarray:
    """From one code to each of `others` [..., 32, 32], at the best small shift of the two.

    It is 0 for equal codes, and a little under 0.5 for unrelated ones.
    """
    inner = code[_SHIFT:-_SHIFT, _SHIFT:-_SHIFT]
    steps = np.abs(sliding_window_view(others, inner.shape, axis=(-2, -1)) - inner)
    angles = np.minimum(steps, _DIRECTIONS - steps).sum(axis=(-2, -1), dtype=np.int16)
    return angles.min(axis=(-2, -1)) / (inner.size * _DIRECTIONS / 2)


@cache
def _filters() -> np.ndarray:
    """float32 [pixels of a window, directions], each summing to 0."""
    steps = np.arange(-_REACH, _REACH + 1)
    places = (steps + 1j * steps[:, None]).reshape(-1, 1)
    turned = places * np.exp(1j * np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS)
    window = np.exp(-(np.abs(places) ** 2) / (2 * _SIGMA**2))
    waves = np.cos(2 * np.pi * turned.real / _WAVELENGTH)
    return (window * (waves - (window * waves).sum(axis=0) / window.sum())).astype(np.float32)
