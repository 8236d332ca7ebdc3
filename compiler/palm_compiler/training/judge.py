"""Fits the verifier and the gates on what the search and the cascade really produce."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np
from sklearn.svm import LinearSVC

from palm_compiler.data.errors import DataError
from palm_compiler.data.metrics import valley_error
from palm_compiler.model.fitted import Fitted, KernelMachine, Stage
from palm_compiler.progress import batches, progress
from palm_compiler.solvers.kernel import KernelRecipe, Targets, fit_kernel, outputs
from palm_compiler.solvers.svm import linear_svm, train_linear
from palm_compiler.training.cascade import perturbed, predict, rough_shapes
from palm_compiler.training.scenes import Scene, truth
from palm_compiler.training.search.recipe import lenient
from palm_runtime.engine import Engine
from palm_runtime.errors import OptionError
from palm_runtime.images.frame import Frame
from palm_runtime.locate.cascade import Cascade, Hands
from palm_runtime.locate.judge import JudgeSpec
from palm_runtime.locate.locator import start_hands
from palm_runtime.locate.screen import Screened
from palm_runtime.locate.search import SearchSpec, plan
from palm_runtime.schema import Range

# A fit is right if its mean valley error, over |AD|, is under _RIGHT, and wrong if over _WRONG.
_RIGHT, _WRONG = 0.065, 0.1
_STRAY = 0.3  # how far off the hand a stray start lies, in scale and radians
_AGAIN = 0.3  # the share of the search's starts that descend twice, as doubtful fits do
_OVERLAP = 1.1  # each margin learns from sizes up to this factor past `close_up_from`
_MOST_LINEAR = 50_000  # fits for a linear SVM, whose solver takes 16 bytes for each number


@dataclass(frozen=True)
class JudgeRecipe:
    """A recipe's `[judge]` table: the verifier and the gates.

    Both learn from new scenes: `scenes` with a hand, and `empty` without. `kernel` sizes the
    verifier; with `linear` it is a linear SVM of C `cost`. So are the gates, unless `gate`
    sizes kernel ones. `gates` and `gate_under` are the JudgeSpec's.

    The verifier accepts a raw margin over `strictness`, and is sure at `sure` beyond that. A kernel
    verifier can have a second margin, with `close_up_strictness`, for hands longer than
    `close_up_from` times the root of the picture's area. Each gate passes the share `gate_recall`
    of the starts that end in a right fit. `back_strictness` and `together_strictness` move the
    judges' `max_back` and `max_together`.
    """

    kernel: KernelRecipe = KernelRecipe(40, 96, noise=0.4, decay=2e-3)  # noqa: RUF009
    gate: KernelRecipe | None = None
    gates: Annotated[int, Range(1, 12)] = 1
    gate_under: float | None = None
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

    An error is over |AD|. It is 1 where the fit has the hand mirrored, and infinite where there is
    none. A size is the fitted hand's length over the root of its picture's area.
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
    """Run the cascade's `stages` as the runtime would, and record how each fit ends.

    Starts come from the search and screen in `engine`. Half of the scenes also get a stray start,
    well off the hand. Those, and a share of the others, descend a second time from the mean shape.
    """
    search = lenient(search)
    target = truth(scenes[::2])
    strays = perturbed(rough_shapes(target, cascade, rng), cascade.pose(target), _STRAY, rng)
    frames, shapes, mirrored = list(target.frames), [strays], list(target.mirrored)
    sources: list[Scene | None] = list(scenes[::2])
    jobs = [(scene.frame, scene) for scene in scenes] + [(frame, None) for frame in empty]
    for frame, scene in progress(jobs, "starts"):
        for search_pass in plan(search, frame.buffer_size, scene.min_hand if scene else None):
            if starts := Screened(search_pass, frame, engine).starts(2 if scene else None):
                hands = start_hands(cascade, frame, starts)
                frames += hands.frames
                shapes.append(hands.shapes)
                mirrored += hands.mirrored
                sources += [scene] * len(starts)
    hands = Hands(frames, np.concatenate(shapes, dtype=np.complex64), mirrored)
    # Strays always descend twice: they stand for a tracker that starts again from a wrong fit.
    twice = rng.random(len(frames)) < _AGAIN
    twice[: len(strays)] = True
    hands.shapes[twice] = cascade.mean_over(_descend(hands.where(twice), cascade, stages)[1][:, :4])
    features, fitted = _descend(hands, cascade, stages)
    errors = list(map(_error, fitted, mirrored, sources))
    lengths = np.abs(cascade.pose(hands._replace(shapes=fitted))[:, 0])
    sizes = lengths / np.sqrt([frame.size[0] * frame.size[1] for frame in frames])
    return Trials(features, np.array(errors), sizes)


def _error(shape: np.ndarray, mirrored: bool, scene: Scene | None) -> float:
    if scene is None:
        return np.inf
    return valley_error(shape, scene.shape) if scene.mirrored == mirrored else 1.0


def fit_judge(
    trials: Trials, cascade: Cascade, recipe: JudgeRecipe, rng: np.random.Generator
) -> tuple[JudgeSpec, dict[str, Fitted]]:
    """The verifier's spec, and the fitted verifier and gates by their graphs' names.

    The verifier tells right fits from wrong ones. A gate sees only its own stage's features, and
    tells right fits from those on no hand.
    """
    features, errors, _ = trials
    right, wrong = errors < _RIGHT, errors > _WRONG
    if min(right.sum(), wrong.sum()) < recipe.kernel.centres:
        raise DataError(
            f"the cascade got {right.sum()} fits right and {wrong.sum()} wrong, too few to fit a "
            "verifier on; check the labels, or raise the recipe's numbers of scenes"
        )
    verify: Fitted
    if recipe.linear:
        svm = _linear(features, right, right | wrong, recipe.cost, rng)
        verify = linear_svm(svm, recipe.strictness)
    else:
        verify = _kernel_verifier(trials, right, right | wrong, recipe, rng)
    spec = JudgeSpec(
        recipe.sure,
        back=False,
        together=False,
        close_up_from=recipe.close_up_from,
        gates=recipe.gates,
        gate_under=recipe.gate_under,
    )
    ends = np.cumsum([cascade.spec.feature_length(stage) for stage in cascade.spec.stages])
    gated = zip(spec.gate_names, np.hsplit(features, ends[:-1]), strict=False)
    clear = right | np.isinf(errors)
    gates = {name: _gate(own, right, clear, recipe, rng) for name, own in gated}
    return spec, {"verify": verify, **gates}


def _gate(
    features: np.ndarray,
    right: np.ndarray,
    clear: np.ndarray,
    recipe: JudgeRecipe,
    rng: np.random.Generator,
) -> Fitted:
    """An SVM that passes the share `gate_recall` of the `right` rows of `features` [n, d]."""
    if recipe.gate is None:
        svm = _linear(features, right, clear, recipe.cost, rng)
        level = np.quantile(svm.decision_function(features[right]), 1 - recipe.gate_recall)
        return linear_svm(svm, float(level))
    machine = fit_kernel(features, Targets(right, worth=clear), recipe.gate, rng)
    level = np.quantile(outputs(machine, features[right]), 1 - recipe.gate_recall)
    return replace(machine, bias=machine.bias - np.float32(level))


def _kernel_verifier(
    trials: Trials,
    right: np.ndarray,
    clear: np.ndarray,
    recipe: JudgeRecipe,
    rng: np.random.Generator,
) -> KernelMachine:
    """Fit a kernel verifier to the labels `right`, on the trials that are `clear`.

    Both are bool [n]. A trial is clear if its error is plainly small or plainly large.
    """
    levels = [recipe.strictness]
    if start := recipe.close_up_from:
        # Each margin learns a little past the boundary, so that it is sound right up to it.
        own = np.stack((trials.sizes < start * _OVERLAP, trials.sizes > start / _OVERLAP), axis=1)
        right, clear = np.stack((right, right), axis=1), own & clear[:, None]
        levels.append(recipe.close_up_strictness)
    machine = fit_kernel(trials.features, Targets(right, worth=clear), recipe.kernel, rng)
    return replace(machine, bias=machine.bias - np.array(levels, np.float32))


def _linear(
    features: np.ndarray,
    labels: np.ndarray,
    clear: np.ndarray,
    cost: float,
    rng: np.random.Generator,
) -> LinearSVC:
    """Fitted to the boolean `labels` [n] of a sample of the `clear` rows of `features` [n, d]."""
    rows = rng.permutation(np.flatnonzero(clear))[:_MOST_LINEAR]
    return train_linear(features[rows].astype(np.float32), labels[rows], cost)


def _descend(
    hands: Hands, cascade: Cascade, stages: Sequence[Stage]
) -> tuple[np.ndarray, np.ndarray]:
    """The joined features of the stages, as float16 to save memory, and the fitted shapes."""
    named = dict(zip(cascade.spec.graphs(), stages, strict=True))
    judged = np.empty((len(hands.shapes), cascade.spec.fit_length), np.float16)
    shapes = np.empty_like(hands.shapes)
    for rows in progress(batches(len(shapes), 32), "fits"):
        descent = cascade.descend(hands.take(rows), lambda name, x: predict(named[name], x))
        assert descent
        judged[rows], shapes[rows] = descent.features, descent.hands.shapes
    return judged, shapes
