"""Golden probes: one graph on made-up features, where only float32 rounding may differ."""

import math
from dataclasses import dataclass

import numpy as np

from palm_runtime.device.steps import Step
from palm_runtime.engine import Engine, Shape


@dataclass(frozen=True)
class Probe:
    """A graph's features are `centre + spread * noise`, and `step` is its expected output.

    The two lists are for the last columns; the columns before those take the first item.
    """

    centre: tuple[float, ...]
    spread: tuple[float, ...]
    step: Step


def probe_output(
    engine: Engine, name: str, shape: Shape, centre: tuple[float, ...], spread: tuple[float, ...]
) -> np.ndarray:
    """The graph's output [rows, columns] for a probe; of a map, each channel's mean."""
    lengths = [length or (20 if axis else 3) for axis, length in enumerate(shape)]
    # Integer arithmetic makes the same noise everywhere: 0.5 to 1 in size, of either sign.
    index = np.arange(math.prod(lengths), dtype=np.int64)
    level = (index * index % 65521 * 7919 + index * 104729) % 65521 % 128
    noise = np.where(level < 64, level - 127, level) / 127
    shift, gain = (np.pad(each, (lengths[-1] - len(each), 0), "edge") for each in (centre, spread))
    output = engine.run(name, (noise.reshape(lengths) * gain + shift).astype(np.float32))
    return output.reshape(*output.shape[:2], -1).mean(axis=2, dtype=float)
