"""Fits the SDM stages: each regresses what is left of the error on the current features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from sklearn.linear_model import Ridge

from palm_compiler.data.photo import POINTS, VALLEYS
from palm_compiler.model.fitted import KernelMachine, Regressor, Stage
from palm_compiler.progress import batches, progress
from palm_compiler.solvers.kernel import KernelRecipe, Targets, fit_kernel, outputs
from palm_compiler.training.scenes import Scene, truth
from palm_compiler.training.shapes import pose_weights
from palm_runtime.errors import OptionError
from palm_runtime.locate.cascade import Cascade, CascadeSpec, Hands, StagePatches, moved
from palm_runtime.schema import Range, suggest

_BATCH = 32
_UNUSUAL = 0.6  # a start lies at most this share of the way from the mean shape to another hand's
_GUESSED = 0.2  # weight of a hand with an unlabelled valley, which is estimated from its joints
# Shape coordinates are far smaller than root-SIFT values, and the ridge should barely shrink them.
_SHAPE_GAIN = 300.0


@dataclass(frozen=True)
class StageRecipe:
    """One of a recipe's `[[cascade.stages]]`. `looks` lists its patches.

    With a `kernel` it is a kernel regressor; else it is linear, with the penalty `ridge`. Before it
    is fitted, the share `restart` of the samples are pushed off by about `spread` in log scale and
    radians, and by half of that in hand lengths.
    """

    looks: StagePatches
    kernel: KernelRecipe | None = None
    ridge: Annotated[float, Range(0, 1e9)] = 20_000.0
    restart: Annotated[float, Range(0, 1)] = 0.0
    spread: Annotated[float, Range(0, 1)] = 0.0


@dataclass(frozen=True)
class CascadeRecipe:
    """A recipe's `[cascade]` table.

    Each scene gives `starts` samples, up to `most` in all. With `robust`, linear stages give less
    weight to the samples that they fit worst.
    """

    points: Annotated[tuple[str, ...], Range(4, len(POINTS))]
    stages: Annotated[tuple[StageRecipe, ...], Range(1, 12)]
    aligned: bool = True
    robust: bool = True
    starts: Annotated[int, Range(1, 100)] = 5
    most: Annotated[int, Range(1, 1_000_000)] = 120_000

    def __post_init__(self) -> None:
        for name in self.points:
            if name not in POINTS:
                raise OptionError(f"cascade.points: {name!r} is unknown; {suggest(name, POINTS)}")
        if self.points[:4] != VALLEYS:
            raise OptionError(f"cascade.points: expected {', '.join(VALLEYS)} first")

    def spec(self, mean: np.ndarray) -> CascadeSpec:
        """The runtime's settings for this cascade, with the `mean` shape, complex [points]."""
        return CascadeSpec(
            self.points,
            tuple((round(point.real, 4), round(point.imag, 4)) for point in mean.tolist()),
            tuple(pose_weights(self.points).tolist()),
            tuple(stage.looks for stage in self.stages),
            self.aligned,
        )


def fit_cascade(
    scenes: Sequence[Scene],
    cascade: Cascade,
    recipe: CascadeRecipe,
    rng: np.random.Generator,
    prior: Sequence[Stage] | None = None,
) -> list[Stage]:
    """Fit the recipe's stages in order, each on the shapes that the ones before it leave.

    A `prior` is a trained cascade to adapt: each stage keeps its kind, and stays near its weights.
    """
    samples = (list(scenes) * recipe.starts)[: recipe.most]
    target = truth(samples)
    pose = cascade.pose(target)
    labelled = np.array([1.0 if scene.hand.has_valleys else _GUESSED for scene in samples])
    hands = target._replace(shapes=rough_shapes(target, cascade, rng))
    stages: list[Stage] = []
    for i, stage in enumerate(recipe.stages):
        if stage.restart:
            rows = rng.random(len(samples)) < stage.restart
            hands.shapes[rows] = perturbed(hands.shapes, pose, stage.spread, rng)[rows]
        features, axes = all_features(cascade, hands, i, f"stage {i}")
        wanted = ((target.shapes - hands.shapes) / axes).view(np.float32)
        start = prior[i] if prior else None
        if isinstance(start, KernelMachine) or (start is None and stage.kernel):
            targets = Targets(moves=wanted, worth=labelled)
            stages.append(fit_kernel(features, targets, stage.kernel or KernelRecipe(), rng, start))
        else:
            stages.append(_regress(features, wanted, labelled, stage.ridge, recipe, start))
        hands = moved(hands, axes, predict(stages[-1], features))
        del features
    return stages


def predict(stage: Stage, features: np.ndarray) -> np.ndarray:
    """A stage's moves [n, 2 * points], in the hand frame, for its `features` [n, d]."""
    if isinstance(stage, KernelMachine):
        return outputs(stage, features)
    return features @ stage.weights.astype(np.float32) + stage.bias.astype(np.float32)


def all_features(
    cascade: Cascade, hands: Hands, stage: int, what: str
) -> tuple[np.ndarray, np.ndarray]:
    """`Cascade.features` in batches, under a progress bar named `what`.

    Returns the stage's features, float32 [n, d], and the hands' axes, complex64 [n, points].
    """
    count = len(hands.shapes)
    features = np.empty(
        (count, cascade.spec.feature_length(cascade.spec.stages[stage])), np.float32
    )
    axes = np.empty_like(hands.shapes, np.complex64)
    for rows in progress(batches(count, _BATCH), what):
        features[rows], axes[rows] = cascade.features(hands.take(rows), stage)
    return features, axes


def rough_shapes(target: Hands, cascade: Cascade, rng: np.random.Generator) -> np.ndarray:
    """Start shapes, complex [n, points] in pixels, like those that the screen proposes.

    Each has its hand's true pose, and a shape between the mean and another hand's. If it held any
    of the hand's own shape, a stage would learn to read the label from its start.
    """
    axes, origins = np.hsplit(cascade.pose(target), 2)
    others = rng.permutation((target.shapes - origins) / axes - cascade.mean)
    others *= rng.uniform(0, _UNUSUAL * cascade.spec.aligned, axes.shape)
    return axes * (cascade.mean + others) + origins


def perturbed(
    shapes: np.ndarray, pose: np.ndarray, spread: float, rng: np.random.Generator
) -> np.ndarray:
    """`shapes`, complex [n, points], each scaled, turned and shifted as a whole at random.

    `pose` [n, 2] holds their axes and origins. `spread` is the typical change in log scale and in
    radians; the shift is half of it, in hand lengths.
    """
    size = spread * rng.uniform(0.4, 1.4, (len(shapes), 1))
    gain, shift = size * (rng.normal(size=(2, len(shapes), 1, 2)) @ [1, 1j])
    axes, origins = pose[:, :1], pose[:, 1:]
    return (shapes - origins) * np.exp(gain) + origins + axes * shift / 2


def _regress(
    features: np.ndarray,
    wanted: np.ndarray,
    worth: np.ndarray,
    ridge: float,
    recipe: CascadeRecipe,
    prior: Regressor | None,
) -> Regressor:
    """Fit a linear stage from `features` [n, d] to the moves `wanted` [n, 2 * points].

    `worth` [n] weights the samples. With a `prior`, it fits and adds a correction to that.
    """
    penalty = np.full(features.shape[1], max(ridge, 1e-3))
    if prior:
        wanted = wanted - predict(prior, features)
    if recipe.aligned:
        penalty[-wanted.shape[1] :] /= _SHAPE_GAIN**2
    weights = worth * _trust(wanted, 3) if recipe.robust else worth
    fitted = weighted_ridge(features, wanted, weights, penalty)
    if recipe.robust:
        weights = worth * _trust(wanted - predict(fitted, features), 2)
        fitted = weighted_ridge(features, wanted, weights, penalty)
    if prior:
        return Regressor(prior.weights + fitted.weights, prior.bias + fitted.bias)
    return fitted


def _trust(residuals: np.ndarray, tolerance: float) -> np.ndarray:
    """Cauchy weights [n], so that lost fits and wrong labels count for little.

    A sample's weight is a half where its valleys' error is `tolerance` times the median.
    """
    errors = np.abs(residuals.view(np.complex64)[:, :4]).mean(axis=1)
    return 1 / (1 + (errors / (tolerance * np.median(errors) + 1e-9)) ** 2)


def weighted_ridge(
    features: np.ndarray, wanted: np.ndarray, weights: np.ndarray, penalty: np.ndarray
) -> Regressor:
    """Ridge regression from `features` [n, d] to `wanted` [n, k].

    Samples have `weights` [n], and each feature its own `penalty` [d]. It takes one float64 copy of
    the features, whose size the recipe's `most` limits.
    """
    gains = penalty**-0.5  # scaled by these, all the features have a penalty of 1
    ridge = Ridge(1.0, solver="cholesky", copy_X=False)
    ridge.fit(features * gains, wanted, sample_weight=weights / weights.mean())
    return Regressor((ridge.coef_ * gains).T.astype("f4"), ridge.intercept_.astype("f4"))
