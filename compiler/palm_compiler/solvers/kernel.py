"""Fits a KernelMachine: SVMs and regressors on a few RBF centres, by stochastic descent.

As in sparse_svm.py the centres move as it is fitted, but here the kernel's whole metric is learnt,
from hundreds of features and too many samples for a pass over all at each step.
"""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from palm_compiler.model.fitted import KernelMachine
from palm_compiler.progress import batches, progress
from palm_runtime.schema import Range

_BATCH, _FEWEST_STEPS, _WARM_UP = 256, 400, 50
_RATE, _ADAPTING = 0.005, 0.3
_PENALTY = 1e-5  # on the centres' coefficients
# Directions with less variance than this many features have are not whitened.
_FLOOR = 30.0
_SAMPLE = 16_000  # rows that estimate the features' covariance
# The hinge's slope past a margin of 1. Without one, all the centres merge into one tall bump.
_OVERSHOOT = 0.2
# A move's loss is its distance from the truth, smoothed within this share of a typical move.
_SMOOTH = 0.15
_OTHER_POINTS = 0.4  # the weight of a point that is not a valley
_BESIDE_MARGIN = 0.07  # the weight of moves in a machine that also gives a margin


@dataclass(frozen=True)
class KernelRecipe:
    """`centres` in a learnt space of `width` numbers, fitted in `epochs` passes over the samples.

    Against overfitting, noise of `noise` times a feature's spread is added to each, and each step
    shrinks the projection by the share `decay`.
    """

    width: Annotated[int, Range(2, 256)] = 48
    centres: Annotated[int, Range(2, 1024)] = 128
    epochs: Annotated[int, Range(1, 200)] = 12
    noise: Annotated[float, Range(0, 3)] = 0.3
    decay: Annotated[float, Range(0, 0.1)] = 3e-4


class Targets(NamedTuple):
    """What a machine gives: a margin if there are boolean `labels` [n], then any `moves`.

    `moves` is float32 [n, 2 * points], valleys first, and counts only where the label is true.
    `worth` [n] weights the samples. Without moves, both may be [n, k], for k margins.
    """

    labels: np.ndarray | None = None
    moves: np.ndarray | None = None
    worth: np.ndarray | None = None


def fit_kernel(
    features: np.ndarray,
    targets: Targets,
    recipe: KernelRecipe,
    rng: np.random.Generator,
    prior: KernelMachine | None = None,
) -> KernelMachine:
    """Fit features [n, d]. With a `prior`, descend gently from that machine."""
    loss, space = _Loss(targets, len(features)), _Whitening(features, rng)
    points = space.points(features)
    if prior:
        parameters, rate = space.parameters(prior, loss.units), _RATE * _ADAPTING
    else:
        parameters, rate = _first_guess(points, targets, len(loss.units), recipe, rng), _RATE
    anchor = parameters[0] * bool(prior)
    rates = rate / np.sqrt(space.variance), rate, 2 * rate, 2 * rate
    moments = [np.zeros((2, *each.shape), np.float32) for each in parameters]
    # Drawing noise for each batch would take longer than the step.
    noise = rng.standard_normal((9 * _BATCH, len(space.gains)), np.float32) * space.gains
    noise *= recipe.noise
    steps = max(recipe.epochs * len(points) // _BATCH, _FEWEST_STEPS)
    order = np.resize(rng.permutation(len(points)), (steps, _BATCH))
    for step, rows in enumerate(progress(order, "kernel machine"), 1):
        batch = points[rows]
        batch += noise[rng.integers(8 * _BATCH) :][:_BATCH]
        pace = min(step / _WARM_UP, 1) * (1 - step / steps) * np.sqrt(1 - 0.99**step)
        slopes = gradients(parameters, batch, rows, loss)
        for each, slope, (mean, square), own in zip(
            parameters, slopes, moments, rates, strict=True
        ):
            mean += 0.1 * (slope - mean)  # Adam
            square += 0.01 * (slope * slope - square)
            each -= np.float32(pace * own) * mean / (np.sqrt(square) + 1e-9)
        parameters[0] -= np.float32(pace * recipe.decay) * (parameters[0] - anchor)
    return space.machine(parameters, loss.units)


def outputs(machine: KernelMachine, features: np.ndarray) -> np.ndarray:
    """float32 [n, o], quicker than the float64 reference."""
    z = features @ machine.projection + machine.offset
    return np.hstack((unit_kernel(z, machine.centres), z)) @ machine.weights + machine.bias


def unit_kernel(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """exp(-|point - centre|^2) [n, m], in the points' precision."""
    values = points @ (2 * centres.T)
    values -= np.einsum("ij,ij->i", points, points)[:, None]
    values -= np.einsum("ij,ij->i", centres, centres)
    return np.exp(np.maximum(values, -30, out=values), out=values)  # denormals are slow


def gradients(
    parameters: list[np.ndarray], batch: np.ndarray, rows: np.ndarray, loss: "_Loss"
) -> list[np.ndarray]:
    """Of the batch's mean loss and the penalty, by the projection, centres, weights and bias."""
    projection, centres, weights, bias = parameters
    z, count = batch @ projection, len(centres)
    lifted = np.hstack((unit_kernel(z, centres), z))
    by_output = loss.slopes(lifted @ weights + bias, rows) / len(rows)
    by_lifted = by_output @ weights.T
    by_exponent = by_lifted[:, :count] * lifted[:, :count]
    by_z = 2 * (by_exponent @ centres - by_exponent.sum(axis=1)[:, None] * z) + by_lifted[:, count:]
    by_centre = 2 * (by_exponent.T @ z - by_exponent.sum(axis=0)[:, None] * centres)
    by_weight = lifted.T @ by_output
    by_weight[:count] += _PENALTY * weights[:count]
    return [batch.T @ by_z, by_centre, by_weight, by_output.sum(axis=0)]


class _Loss:
    """A smoothed hinge on the margin, and each point's distance. Outputs are in `units`."""

    def __init__(self, targets: Targets, count: int) -> None:
        labels, moves, worth = targets
        self.worth = (np.ones(count) if worth is None else worth).astype(np.float32)
        self.worth = self.worth.reshape(count, -1)
        self.signs = np.empty((count, 0), np.float32)
        self.moves, self.counts = (
            np.empty((count, 0), np.complex64),
            np.ones_like(self.worth[:, :1]),
        )
        unit = 1.0
        if labels is not None:
            self.signs = np.where(labels, 1, -1).astype(np.float32).reshape(count, -1)
            self.counts = (self.signs[:, :1] > 0) * np.float32(_BESIDE_MARGIN)
        if moves is not None:
            points = moves.view(np.complex64)
            unit = 3 * float(np.median(np.abs(points[self.counts[:, 0] > 0, :4]))) + 1e-6
            self.moves = points / np.float32(unit)
        self.points = np.where(np.arange(self.moves.shape[1]) < 4, 1, _OTHER_POINTS).astype("f4")
        self.units = np.repeat([1, unit], [self.signs.shape[1], 2 * len(self.points)])

    def slopes(self, output: np.ndarray, rows: np.ndarray) -> np.ndarray:
        signs = self.signs[rows]
        margins, moves = np.hsplit(output, [signs.shape[1]])
        errors = moves.copy().view(np.complex64) - self.moves[rows]
        errors *= self.points * self.counts[rows] / (np.abs(errors) + _SMOOTH / 3)
        hinge = -signs * np.clip(1 - signs * margins, -_OVERSHOOT, 1)
        return np.hstack((hinge, errors.view(np.float32))) * self.worth[rows]


class _Whitening:
    """Descent works on decorrelated features; this converts machines to and from those."""

    def __init__(self, features: np.ndarray, rng: np.random.Generator) -> None:
        sample = features[rng.permutation(len(features))[:_SAMPLE]].astype(np.float32)
        self.mean, spread = sample.mean(axis=0), sample.std(axis=0)
        # A rare feature is raised only half-way to the others; the small shape features, fully.
        self.scale = np.minimum((spread + np.median(spread)) / 2, 3 * spread) + 1e-4
        sample = (sample - self.mean) / self.scale
        variances, self.axes = np.linalg.eigh(sample.T @ sample / len(sample))
        self.gains = (variances + _FLOOR) ** -0.5
        self.variance = float(variances @ self.gains**2)
        self.matrix = self.axes * self.gains / self.scale[:, None]

    def points(self, features: np.ndarray) -> np.ndarray:
        points = np.empty(features.shape, np.float32)
        for rows in batches(len(features), 4096):
            points[rows] = (features[rows] - self.mean) @ self.matrix
        return points

    def machine(self, parameters: list[np.ndarray], units: np.ndarray) -> KernelMachine:
        projection, centres, weights, bias = parameters
        projection = self.matrix @ projection
        scaled = ((each * units).astype(np.float32) for each in (weights, bias))
        return KernelMachine(projection, -self.mean @ projection, centres, *scaled)

    def parameters(self, machine: KernelMachine, units: np.ndarray) -> list[np.ndarray]:
        middle = self.mean @ machine.projection + machine.offset
        projection = self.axes.T @ (machine.projection * self.scale[:, None]) / self.gains[:, None]
        bias = machine.bias + middle @ machine.weights[-len(middle) :]
        found = projection, machine.centres - middle, machine.weights / units, bias / units
        return [each.astype(np.float32) for each in found]


def _first_guess(
    points: np.ndarray, targets: Targets, count: int, recipe: KernelRecipe, rng: np.random.Generator
) -> list[np.ndarray]:
    """A random projection to a variance of 1, with the centres on samples."""
    projection = rng.standard_normal((points.shape[1], recipe.width))
    projection /= np.sqrt((points[:: len(points) // 1000 + 1] @ projection).var(axis=0).sum())
    weights, bias = np.zeros((recipe.centres + recipe.width, count)), np.zeros(count)
    weights[: recipe.centres] = rng.normal(0, 0.1, (recipe.centres, count))
    rows = np.arange(len(points))
    if targets.labels is not None:
        # Hands are alike, and all else is not. From a start that has it the other way round,
        # descent ends in a far worse minimum.
        labels = targets.labels.reshape(len(rows), -1)
        rows, margins = rows[labels[:, 0]], labels.shape[1]
        weights[: recipe.centres, :margins], bias[:margins] = 30 / recipe.centres, -1.2
    centres = points[rng.choice(rows, recipe.centres)] @ projection
    return [each.astype(np.float32) for each in (projection, centres, weights, bias)]
