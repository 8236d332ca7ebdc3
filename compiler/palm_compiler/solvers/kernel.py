"""Fits a KernelMachine: SVMs and regressors on a few RBF centres, by stochastic descent.

The machine projects its features to z, and its outputs are linear in z and in the kernel values
exp(-|z - centre|^2). Adam fits all four parameters together on small batches: the projection [d,
width], centres [m, width], weights [m + width, o] and bias [o].

sparse_svm.py also moves its centres, but learns no projection and reads all its samples at each
step, which is too slow for hundreds of features and this many samples.
"""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from palm_compiler.model.fitted import KernelMachine
from palm_compiler.progress import batches, progress
from palm_compiler.solvers.adam import Adam
from palm_runtime.schema import Range

_BATCH, _FEWEST_STEPS = 256, 400
_RATE, _ADAPTING = 0.005, 0.3  # the learning rate, and the share of it that is used with a prior
_PENALTY = 1e-5  # on the centres' coefficients
# Added to each direction's variance before whitening, so that weak directions are not amplified.
# One scaled feature has a variance of about 1.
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
    """What a machine should output: a margin if there are boolean `labels` [n], then any `moves`.

    `moves` is float32 [n, 2 * points], valleys first, and counts only where the label is true.
    `worth` [n] weights the samples. Without moves, `labels` and `worth` may be [n, k], for k
    margins.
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
    """Fit a machine from `features` [n, d] to `targets`.

    With a `prior` it starts from that machine, keeps its size, and takes smaller steps.
    """
    loss, space = _Loss(targets, len(features)), _Whitening(features, rng)
    points = space.points(features)
    if prior:
        parameters, rate = space.parameters(prior, loss.units), _RATE * _ADAPTING
    else:
        parameters, rate = _first_guess(points, targets, len(loss.units), recipe, rng), _RATE
    anchor = parameters[0] * bool(prior)
    rates = rate / np.sqrt(space.variance), rate, 2 * rate, 2 * rate
    # Drawing noise for each batch would take longer than the step.
    noise = rng.standard_normal((9 * _BATCH, len(space.gains)), np.float32) * space.gains
    noise *= recipe.noise
    steps = max(recipe.epochs * len(points) // _BATCH, _FEWEST_STEPS)
    order = np.resize(rng.permutation(len(points)), (steps, _BATCH))
    adam = Adam(parameters, rates, steps)
    for rows in progress(order, "kernel machine"):
        batch = points[rows]
        batch += noise[rng.integers(8 * _BATCH) :][:_BATCH]
        pace = adam.step(gradients(parameters, batch, rows, loss))
        parameters[0] -= np.float32(pace * recipe.decay) * (parameters[0] - anchor)
    return space.machine(parameters, loss.units)


def outputs(machine: KernelMachine, features: np.ndarray) -> np.ndarray:
    """The machine's outputs [n, o] for `features` [n, d], in float32 for speed."""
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
    """The gradient of a batch's mean loss plus the penalty, for each of the four `parameters`.

    `batch` [b, d] holds whitened features, and `rows` [b] their indices in the loss's targets.
    """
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
    """A smoothed hinge on each margin, plus each point's distance from its target.

    Descent sees each output divided by its entry of `units` [o], so that moves and margins are of
    one size.
    """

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
        """The loss's derivative [b, o] by the `output` [b, o] for the samples `rows` [b]."""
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
        # Dividing by its own spread would magnify a feature that is rarely set, so the scale is
        # half-way to the median spread. The cap keeps the tiny shape features from vanishing.
        self.scale = np.minimum((spread + np.median(spread)) / 2, 3 * spread) + 1e-4
        sample = (sample - self.mean) / self.scale
        variances, self.axes = np.linalg.eigh(sample.T @ sample / len(sample))
        self.gains = (variances + _FLOOR) ** -0.5
        self.variance = float(variances @ self.gains**2)
        self.matrix = self.axes * self.gains / self.scale[:, None]

    def points(self, features: np.ndarray) -> np.ndarray:
        """`features` [n, d], whitened, as float32."""
        points = np.empty(features.shape, np.float32)
        for rows in batches(len(features), 4096):
            points[rows] = (features[rows] - self.mean) @ self.matrix
        return points

    def machine(self, parameters: list[np.ndarray], units: np.ndarray) -> KernelMachine:
        """The machine on raw features that equals `parameters` on whitened ones."""
        projection, centres, weights, bias = parameters
        projection = self.matrix @ projection
        scaled = ((each * units).astype(np.float32) for each in (weights, bias))
        return KernelMachine(projection, -self.mean @ projection, centres, *scaled)

    def parameters(self, machine: KernelMachine, units: np.ndarray) -> list[np.ndarray]:
        """The inverse of `machine`."""
        middle = self.mean @ machine.projection + machine.offset
        projection = self.axes.T @ (machine.projection * self.scale[:, None]) / self.gains[:, None]
        bias = machine.bias + middle @ machine.weights[-len(middle) :]
        found = projection, machine.centres - middle, machine.weights / units, bias / units
        return [each.astype(np.float32) for each in found]


def _first_guess(
    points: np.ndarray, targets: Targets, count: int, recipe: KernelRecipe, rng: np.random.Generator
) -> list[np.ndarray]:
    """Starting parameters for `count` outputs, from the whitened features `points` [n, d].

    The projection is random, with a total variance of 1. The centres lie on samples, and on
    positive ones if there are labels.
    """
    projection = rng.standard_normal((points.shape[1], recipe.width))
    projection /= np.sqrt((points[:: len(points) // 1000 + 1] @ projection).var(axis=0).sum())
    weights, bias = np.zeros((recipe.centres + recipe.width, count)), np.zeros(count)
    weights[: recipe.centres] = rng.normal(0, 0.1, (recipe.centres, count))
    rows = np.arange(len(points))
    if targets.labels is not None:
        # Positives form clusters and negatives do not, so start with "yes" near the centres and
        # "no" elsewhere. From the opposite start, descent ends in a far worse minimum.
        labels = targets.labels.reshape(len(rows), -1)
        rows, margins = rows[labels[:, 0]], labels.shape[1]
        weights[: recipe.centres, :margins], bias[:margins] = 30 / recipe.centres, -1.2
    centres = points[rng.choice(rows, recipe.centres)] @ projection
    return [each.astype(np.float32) for each in (projection, centres, weights, bias)]
