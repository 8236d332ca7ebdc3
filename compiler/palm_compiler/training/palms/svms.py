"""Fits the palm's SVMs to rendered examples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from sklearn.linear_model import LogisticRegression

from palm_compiler.data.errors import DataError
from palm_compiler.model.fitted import Fitted
from palm_compiler.model.reference import ReferenceEngine
from palm_compiler.solvers.kernel import KernelRecipe, Targets, fit_kernel
from palm_compiler.solvers.svm import linear_svm, train_linear
from palm_compiler.training.palms.examples import Example
from palm_runtime.locate.cascade import CascadeSpec
from palm_runtime.palm.svms import Content, Posture, Svms, SvmSpec
from palm_runtime.schema import Range

# The raw margin at which each SVM says yes, chosen on held-out photos. It goes into the bias.
_LEVELS = {
    "covered": -0.35,
    "blurred": -0.3,
    "back_skin": -0.15,
    "back_shape": -0.15,
    "closed": -0.2,
    "leaning": 0.1,
}
_LINEAR_COSTS = {"content": 0.01, "posture": 4e-5}
_SHEAR_WEIGHT, _FLAT_SHEAR = 6.0, 0.06
_FEWEST = 10  # examples of each class that an SVM needs


@dataclass(frozen=True)
class QualityRecipe:
    """The judges learn from `palms` pictures of the palm alone, and `hands` of the whole hand.

    `content` and `posture` shape the two kernel machines.
    """

    palms: Annotated[int, Range(200, 200_000)] = 44_000
    hands: Annotated[int, Range(200, 100_000)] = 20_000
    content: KernelRecipe = KernelRecipe(48, 192, 50, noise=0.1, decay=2e-4)  # noqa: RUF009
    posture: KernelRecipe = KernelRecipe(16, 48, 20, noise=0.6, decay=3e-3)  # noqa: RUF009


def fit_svms(
    examples: Sequence[Example],
    cascade: CascadeSpec,
    recipe: QualityRecipe,
    linear: bool,
    rng: np.random.Generator,
) -> tuple[SvmSpec, dict[str, Fitted]]:
    """Two kernel machines; or, if `linear`, one of scikit-learn's linear SVMs for each margin."""
    fitted = [example for example in examples if example.fit]
    patches = np.array([example.patch for example in examples])
    fits = np.concatenate([example.fit.features for example in fitted if example.fit])
    models: dict[str, Fitted] = {}
    for graph, names, features, rows in (
        ("content", Content._fields, patches, examples),
        ("posture", Posture._fields, fits, fitted),
    ):
        labels, known = _labels(rows, names, rng)
        levels = np.array([_LEVELS.get(name, 0) for name in names], np.float32)
        if linear:
            for name, *own in zip(names, labels.T, known.T, levels, strict=True):
                models[name] = _fit_linear(features, _LINEAR_COSTS[graph], *own)
        else:
            # The solver starts from the class that is true, which has to be the compact one.
            machine = fit_kernel(
                features, Targets(~labels, worth=known), getattr(recipe, graph), rng
            )
            models[graph] = replace(machine, weights=-machine.weights, bias=-machine.bias - levels)
    shape, length = cascade.mean_shape, fits.shape[1]
    spec = SvmSpec(shape, length, not linear, _SHEAR_WEIGHT, _FLAT_SHEAR, (-2, 0, 0, 0, 0))
    return _with_quality(Svms(spec, ReferenceEngine(models)), fitted), models


def _labels(
    examples: Sequence[Example], names: Sequence[str], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Boolean labels [n, names], drawn by their chances, and which of them are known."""
    chances = np.array([[each.labels.get(name, np.nan) for name in names] for each in examples])
    labels, known = rng.random(chances.shape) < chances, np.isfinite(chances)
    for name, yes, no in zip(names, labels.sum(axis=0), (known & ~labels).sum(axis=0), strict=True):
        if min(yes, no) < _FEWEST:
            raise DataError(
                f"the judge {name!r} has {yes} examples for and {no} against, too few to fit it "
                "on; check the labels, or raise the numbers in the recipe's [quality]"
            )
    return labels, known


def _fit_linear(
    features: np.ndarray, cost: float, labels: np.ndarray, known: np.ndarray, level: float
) -> Fitted:
    svm = train_linear(features[known].astype(np.float32), labels[known], cost)
    return linear_svm(svm, level)


def _with_quality(svms: Svms, examples: Sequence[Example]) -> SvmSpec:
    """The spec, with the weights that best predict whether a real fit's ROI matches a clean one."""
    rows, chances = [], []
    for patch, fit, labels, _ in examples:
        if fit and "match" in labels:
            content, posture = svms.content(patch[None]), svms.posture(fit.features)
            rows.append((content.mismatch, posture.leaning, 10 * svms.shear(fit.shape), fit.margin))
            chances.append(labels["match"])
    if len(rows) < 10 * _FEWEST:
        return svms.spec
    worth = np.concatenate((chances, np.subtract(1, chances)))
    model = LogisticRegression().fit(rows * 2, np.repeat([True, False], len(rows)), worth)
    weights = np.append(model.coef_[0] * [1, 1, 10, 1], model.intercept_).round(3)
    return replace(svms.spec, quality_weights=tuple(weights.tolist()))
