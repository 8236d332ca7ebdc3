"""Fits BlockTemplates by stochastic descent on a softmax over the templates and "no hand".

Descent sees a window as its blocks, float32 [blocks, channels * 4], with each channel standardised.
"""

import numpy as np

from palm_compiler.model.fitted import BlockTemplates
from palm_compiler.solvers.adam import Adam

_RATE = 0.004
# Against overfitting: the noise on each standardised cell, and the share of the weights that each
# step takes off.
_NOISE, _DECAY = 0.15, 2e-4
_NOISY_BLOCKS = 1 << 16
_ODDS_PER_MARGIN = 4  # log odds. It gives margins about the range that an SVM's have


class BlockSolver:
    """Fits templates to windows like `sample`, float32 [n, channels, k, k], in `steps` batches.

    `sizes` are the numbers of codes, filters and templates.
    """

    def __init__(
        self, sample: np.ndarray, sizes: tuple[int, int, int], steps: int, rng: np.random.Generator
    ) -> None:
        _, self._channels, self._side, _ = sample.shape
        self._mean, self._spread = (
            np.repeat(each(sample, axis=(0, 2, 3), dtype=np.float32), 4)
            for each in (np.mean, np.std)
        )
        self._spread += 0.01  # grey photos have no spread of colour
        codes, rank, count = sizes
        shapes = (4 * self._channels, codes), (self._side**2 // 4 * codes, rank), (rank, count)
        parameters = [rng.normal(0, shape[0] ** -0.5, shape) for shape in shapes]
        parameters += np.zeros(codes), np.zeros(count)
        self.parameters = [each.astype(np.float32) for each in parameters]
        self._adam, self._rng = Adam(self.parameters, [_RATE] * len(parameters), steps), rng
        # Drawing noise for each batch would take longer than the step.
        self._noise = _NOISE * rng.standard_normal((_NOISY_BLOCKS, len(self._mean)), np.float32)

    def step(self, windows: np.ndarray, shares: np.ndarray) -> None:
        """Learn from `windows` [n, channels, k, k].

        `shares` [n, templates] sums to 1 in the row of a hand, and is all zeros in any other.
        """
        half = self._side // 2
        blocks = windows.reshape(-1, self._channels, half, 2, half, 2).transpose(0, 2, 4, 1, 3, 5)
        blocks = (blocks.reshape(-1, len(self._mean)) - self._mean) / self._spread
        blocks += self._noise.take(
            self._rng.integers(_NOISY_BLOCKS) + np.arange(len(blocks)), 0, mode="wrap"
        )
        pace = self._adam.step(gradients(self.parameters, blocks, shares))
        for weights in self.parameters[:3]:
            weights *= 1 - pace * _DECAY

    def templates(self) -> BlockTemplates:
        """The templates so far, for windows that are not standardised."""
        coder, filters, mix, offsets, bias = self.parameters
        raw, half = coder / self._spread[:, None], self._side // 2
        return BlockTemplates(
            raw.T.reshape(-1, self._channels, 2, 2),
            offsets - self._mean @ raw,
            filters.reshape(half, half, -1, len(mix)).transpose(3, 2, 0, 1).copy(),
            mix.T / _ODDS_PER_MARGIN,
            bias / _ODDS_PER_MARGIN,
        )


def gradients(
    parameters: list[np.ndarray], blocks: np.ndarray, shares: np.ndarray
) -> list[np.ndarray]:
    """The slopes of a batch's summed cross entropy, for each of a solver's `parameters`.

    `blocks` holds those of n windows, one after the other, and `shares` is [n, templates].
    """
    coder, filters, mix, offsets, bias = parameters
    codes = np.maximum(blocks @ coder + offsets, 0).reshape(len(shares), -1)
    few = codes @ filters
    odds = np.exp(np.clip(few @ mix + bias, -30, 30))
    by_output = odds / (1 + odds.sum(axis=1, keepdims=True)) - shares
    by_few = by_output @ mix.T
    by_code = (by_few @ filters.T * (codes > 0)).reshape(len(blocks), -1)
    slopes = [blocks.T @ by_code, codes.T @ by_few, few.T @ by_output]
    return [*slopes, by_code.sum(axis=0), by_output.sum(axis=0)]
