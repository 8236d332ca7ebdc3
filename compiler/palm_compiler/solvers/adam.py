"""Adam, the rule by which our own solvers step down a gradient."""

from collections.abc import Sequence

import numpy as np

_WARM_UP = 50  # steps


class Adam:
    """Changes the float32 `parameters` in place, each at its own one of the `rates`.

    The rates rise over the first few of the `steps`, and then fall to zero.
    """

    def __init__(
        self, parameters: Sequence[np.ndarray], rates: Sequence[float], steps: int
    ) -> None:
        self.parameters, self._rates, self._steps, self._taken = parameters, rates, steps, 0
        self._moments = [np.zeros((2, *each.shape), np.float32) for each in parameters]

    def step(self, slopes: Sequence[np.ndarray]) -> float:
        """Move against the loss's `slopes`. Returns the share of the rates that this step used."""
        self._taken = step = self._taken + 1
        pace = min(step / _WARM_UP, 1) * (1 - step / self._steps) * (1 - 0.99**step) ** 0.5
        for each, slope, (mean, square), rate in zip(
            self.parameters, slopes, self._moments, self._rates, strict=True
        ):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope - square)
            each -= np.float32(pace * rate) * mean / (np.sqrt(square) + 1e-9)
        return float(pace)
