"""Fits the verifier and the gate on what the search and the cascade really produce."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np

from palm_compiler.data.errors import DataError
from palm_compiler.data.metrics import valley_error
from palm_compiler.model.fitted import Fitted, Stage
from palm_compiler.progress import batches, progress
from palm_compiler.solvers.kernel import KernelRecipe, Targets, fit_kernel, outputs
from palm_compiler.solvers.svm import linear_svm, train_linear
from palm_compiler.training.cascade import perturbed, predict, rough_shapes
from palm_compiler.training.scenes import Scene, truth
from palm_compiler.training.search import lenient
from palm_runtime.engine import Engine
from palm_runtime.errors import OptionError
from palm_runtime.images.frame import Frame
from palm_runtime.locate.cascade import Cascade, Hands
from palm_runtime.locate.judge import JudgeSpec
from palm_runtime.locate.locator import start_hands
from palm_runtime.locate.screen import propose
from palm_runtime.locate.search import SearchSpec, plan
from palm_runtime.schema import Range

# A fit's mean valley error, over |AD|: under the first it is right, over the second wrong.
_RIGHT, _WRONG = 0.065, 0.1
_STRAY = 0.3  # how far off the hand a stray start lies, in scale and radians
_AGAIN = 0.3  # the share of the search's starts that descend twice, as doubtful fits do
_OVERLAP = 1.1
_GATE = KernelRecipe(24, 48, epochs=8, noise=0.4, decay=2e-3)
_MOST_LINEAR = 50_000  # fits for a linear SVM, whose solver takes 16 bytes for each number


@dataclass(frozen=True)
class JudgeRecipe:
    """The verifier and the gate learn from new scenes: `scenes` with a hand, and `empty` without.

    `kernel` shapes the verifier. With `linear`, both are linear SVMs with the C `cost`. It
    accepts a raw margin over `strictness`, and is sure at `sure` beyond that. A kernel verifier
    has a second margin for hands over `close_up_from` times the root of the picture's area,
    with `close_up_strictness`. The gate passes the share `gate_recall` of the starts that end
    right. `back_strictness` and `together_strictness` set limits of the palm's judges.
    """

    kernel: KernelRecipe = KernelRecipe(40, 96, noise=0.4, decay=2e-3)  # noqa: RUF009
    scenes: Annotated[int, Range(1, 200_000)] = 20_000
    empty: Annotated[int, Range(0, 50_000)] = 12_000
    cost: Annotated[float, Range(1e-9, 1e3)] = 2e-5
    gate_recall: Annotated[float, Range(0.5, 1)] = 0.985
    strictness: float = 0.0
    close_up_strictness: float = 0.0
    back_strictness: float = 0.6
    together_strictness: float = 0.7
    sure: float = 0.6
    linear: bool = False
    close_up_from: Annotated[float, Range(0.5, 3)] | None = None

    def __post_init__(self) -> None:
        if self.linear and self.close_up_from:
            raise OptionError("judge.close_up_from: a linear verifier has only one margin")


class Trials(NamedTuple):
    """n fits: all their stages' `features` [n, d], their `errors` [n] and their `sizes` [n].

    An error is over |AD|, and infinite where there is no hand or the fit has it mirrored. A size is
    the fitted hand's length over the root of its picture's area.
    """

    features: np.ndarray
    errors: np.ndarray
    sizes: np.ndarray


def run_trials(
    scenes: Sequence[Scene],
    empty: Sequence[Frame],
    cascade: Cascade,
    stages: Sequence[Stage],
    search: SearchSpec,
    engine: Engine,
    rng: np.random.Generator,
) -> Trials:
    """Descents from the search's starts and from stray ones, and second descents from those."""
    search = lenient(search)
    target = truth(scenes[::2])
    strays = perturbed(rough_shapes(target, cascade, rng), cascade.pose(target), _STRAY, rng)
    frames, shapes, mirrored = list(target.frames), [strays], list(target.mirrored)
    sources: list[Scene | None] = list(scenes[::2])
    jobs = [(scene.frame, scene) for scene in scenes] + [(frame, None) for frame in empty]
    for frame, scene in progress(jobs, "starts"):
        for search_pass in plan(search, frame.buffer_size, scene.min_hand if scene else None):
            if starts := propose(search_pass, frame, engine)[: 2 if scene else None]:
                hands = start_hands(cascade, frame, starts)
                frames += hands.frames
                shapes.append(hands.shapes)
                mirrored += hands.mirrored
                sources += [scene] * len(starts)
    hands = Hands(frames, np.concatenate(shapes, dtype=np.complex64), mirrored)
    # A stray start is only a way to a wrong fit, which a tracker would then start from.
    twice = rng.random(len(frames)) < _AGAIN
    twice[: len(strays)] = True
    hands.shapes[twice] = cascade.mean_over(_descend(hands.where(twice), cascade, stages)[1][:, :4])
    features, fitted = _descend(hands, cascade, stages)
    errors = [
        valley_error(shape, scene.shape) if scene and scene.mirrored == mirror else np.inf
        for shape, mirror, scene in zip(fitted, mirrored, sources, strict=True)
    ]
    lengths = np.abs(cascade.pose(hands._replace(shapes=fitted))[:, 0])
    sizes = lengths / np.sqrt([frame.size[0] * frame.size[1] for frame in frames])
    return Trials(features, np.array(errors), sizes)


def fit_judge(
    trials: Trials, cascade: Cascade, recipe: JudgeRecipe, rng: np.random.Generator
) -> tuple[JudgeSpec, dict[str, Fitted]]:
    features, errors, sizes = trials
    right, wrong = errors < _RIGHT, errors > _WRONG
    if min(right.sum(), wrong.sum()) < recipe.kernel.centres:
        raise DataError(
            f"the cascade got {right.sum()} fits right and {wrong.sum()} wrong, too few to fit a "
            "verifier on; check the labels, or raise the recipe's numbers of scenes"
        )
    verifier = _Examples(features, right, right | wrong)
    levels: float | np.ndarray = recipe.strictness
    if start := recipe.close_up_from:
        levels = np.array([recipe.strictness, recipe.close_up_strictness])
        # Each margin learns a little past the boundary, so that it is sound right up to it.
        own = np.stack((sizes < start * _OVERLAP, sizes > start / _OVERLAP), axis=1)
        verifier = _Examples(features, np.stack((right, right), 1), own & (right | wrong)[:, None])
    verify = verifier.fit(recipe.kernel, recipe, rng, lambda _: levels)
    first = features[:, : cascade.spec.feature_length(cascade.spec.stages[0])]
    gate = _Examples(first, right, right | np.isinf(errors)).fit(
        _GATE, recipe, rng, lambda seen: float(np.quantile(seen[right], 1 - recipe.gate_recall))
    )
    spec = JudgeSpec(recipe.sure, back=False, together=False, close_up_from=recipe.close_up_from)
    return spec, {"verify": verify, "gate": gate}


class _Examples(NamedTuple):
    """`features` [n, d] with boolean `labels` [n], of which only the `clear` ones [n] teach.

    For a kernel SVM with k margins, both may be [n, k].
    """

    features: np.ndarray
    labels: np.ndarray
    clear: np.ndarray

    def fit(
        self,
        kernel: KernelRecipe,
        recipe: JudgeRecipe,
        rng: np.random.Generator,
        level: Callable[[np.ndarray], float | np.ndarray],
    ) -> Fitted:
        """An SVM that says yes over `level(margins)`, given its first raw margins [n]."""
        features, labels, clear = self
        parts = batches(len(labels), 4096)
        if recipe.linear:
            rows = rng.permutation(np.flatnonzero(clear))[:_MOST_LINEAR]
            svm = train_linear(features[rows].astype(np.float32), labels[rows], recipe.cost)
            margins = np.concatenate([svm.decision_function(features[part]) for part in parts])
            svm.intercept_ = svm.intercept_ - level(margins)
            return linear_svm(svm)
        machine = fit_kernel(features, Targets(labels, worth=clear), kernel, rng)
        margins = np.concatenate([outputs(machine, features[part])[:, 0] for part in parts])
        return replace(machine, bias=machine.bias - np.asarray(level(margins), np.float32))


def _descend(
    hands: Hands, cascade: Cascade, stages: Sequence[Stage]
) -> tuple[np.ndarray, np.ndarray]:
    """The joined features of the stages, as float16 to save memory, and the fitted shapes."""
    looks, named = cascade.spec.stages, dict(zip(cascade.spec.graphs(), stages, strict=True))
    judged = np.empty((len(hands.shapes), sum(map(cascade.spec.feature_length, looks))), np.float16)
    shapes = np.empty_like(hands.shapes)
    for rows in progress(batches(len(shapes), 32), "fits"):
        descent = cascade.descend(hands.take(rows), lambda name, x: predict(named[name], x))
        assert descent
        judged[rows], shapes[rows] = descent.features, descent.hands.shapes
    return judged, shapes
