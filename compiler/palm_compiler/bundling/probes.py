"""Chooses each graph's golden probe: features at which every one of its weights counts."""

import numpy as np

from palm_compiler.bundling.tolerances import rounded_step
from palm_compiler.graphs.passes.shrink_weights import heavy_rows
from palm_compiler.model.fitted import (
    BlockTemplates,
    Checkpoint,
    Fitted,
    KernelMachine,
    RbfSvm,
    Templates,
)
from palm_runtime.device.probes import Probe, probe_output
from palm_runtime.device.steps import distance
from palm_runtime.engine import Engine

# A probe's tolerance, relative to the size of its outputs, allows for float32 rounding.
# An RBF SVM's margin is a sum of terms that nearly cancel, while their rounding errors do not.
PROBE_TOLERANCE, RBF_TOLERANCE, KERNEL_ALLOWANCE = 1e-5, 2e-4, 4


def record_probe(checkpoint: Checkpoint, engine: Engine, name: str) -> Probe:
    """The probe of the graph `name`, with the output that `engine` gives for it."""
    model = checkpoint.models[name]
    centre, spread = (_rounded(each) for each in _probe_range(model))
    output = probe_output(engine, name, checkpoint.spec.graphs()[name][0], centre, spread)
    size = distance(output, np.zeros_like(output))
    is_rbf = isinstance(model, RbfSvm)
    tolerance = RBF_TOLERANCE * max(size, 1) if is_rbf else PROBE_TOLERANCE * size
    tolerance *= KERNEL_ALLOWANCE if isinstance(model, KernelMachine) else 1
    return Probe(centre, spread, rounded_step(name, output, max(tolerance, 1e-9)))


def _probe_range(model: Fitted) -> tuple[np.ndarray, np.ndarray]:
    """A centre and spread for the features at which each weight counts about as much as any."""
    if isinstance(model, RbfSvm):
        vectors = model.support_vectors * model.scale + model.mean
        return vectors.mean(axis=0), vectors.std(axis=0) / 2
    if isinstance(model, BlockTemplates):
        # Wide, so that every code is over zero in some blocks.
        return np.array([0.3]), np.array([1.0])
    if isinstance(model, Templates):
        # All positive, so that a changed weight moves every margin one way, even in 8 bits.
        return np.array([0.3]), np.array([0.15])
    if not isinstance(model, KernelMachine):
        return np.zeros(1), _even_spread(model.weights.reshape(len(model.weights), -1))
    # Far from the centres the kernel is zero, and would go untested. A few columns steer it there.
    matrix, spread = model.projection, _even_spread(model.projection)
    steering = matrix[1:][-4 * matrix.shape[1] :]
    centre = np.linalg.lstsq(steering.T, model.centres.mean(axis=0) - model.offset, rcond=None)[0]
    reach = np.linalg.norm(matrix[-len(spread) :] * spread[:, None])
    return np.r_[0, centre], spread / np.hypot(reach, np.linalg.norm(matrix[: -len(spread)]))


def _even_spread(matrix: np.ndarray) -> np.ndarray:
    """The spread of each of the last features of `matrix` [features, outputs].

    It is 1, but smaller for a heavy row, whose weights would otherwise drown the rest.
    """
    sizes, heavy = np.abs(matrix).mean(axis=1), heavy_rows(matrix)
    typical = np.median(sizes) or 1
    spread = np.where(heavy, typical / np.maximum(sizes, typical), 1)
    return spread[max(heavy.argmax() - 1, 0) :] if heavy.any() else np.ones(1)


def _rounded(values: np.ndarray) -> tuple[float, ...]:
    return tuple(float(f"{value:.4g}") for value in values)
