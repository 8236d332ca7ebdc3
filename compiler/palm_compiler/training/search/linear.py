"""Fits the search's templates as linear SVMs, with hard-negative mining.

Quarter turns and mirroring only reorder a window's numbers, so one SVM is fitted for each
rotation within a quarter turn, and the other templates are its exact copies.
"""

from collections.abc import Sequence

import numpy as np

from palm_compiler.model.fitted import Templates
from palm_compiler.progress import progress
from palm_compiler.solvers.svm import train_linear
from palm_compiler.training.scenes import Scene, truth
from palm_compiler.training.search.recipe import SearchRecipe, search_engine
from palm_compiler.training.search.windows import (
    flipped,
    hand_windows,
    mined_passes,
    some,
    turned,
    window_of,
)
from palm_runtime.engine import OnnxEngine
from palm_runtime.images.frame import Frame
from palm_runtime.locate.cascade import Cascade
from palm_runtime.locate.channels import CHANNELS
from palm_runtime.locate.search import SearchPass, margins, plan

_HARDEST = 3  # negatives mined for one template from one pass over one picture


def fit_linear_templates(
    scenes: Sequence[Scene],
    empty: Sequence[Frame],
    cascade: Cascade,
    recipe: SearchRecipe,
    rng: np.random.Generator,
) -> Templates:
    """Fit the templates: weights [2 * rotations, channels, window, window], and their biases.

    The SVMs that are really fitted, one for each rotation in the first quarter turn, are the bases.
    """
    spec = recipe.layout
    bases = spec.rotations // 4
    positives = hand_windows(scenes, cascade, recipe, rng)[0]
    negatives: list[list[np.ndarray]] = [[] for _ in range(bases)]
    shape = (CHANNELS, spec.window, spec.window)
    # Random templates mine random windows to begin with.
    templates = _all_templates(rng.normal(0, 0.01, (bases, *shape)), np.zeros(bases))
    for _ in progress(range(recipe.rounds + 1), "search"):
        engine = search_engine(spec, cascade, search=templates)
        first = not negatives[0]
        bare = some(empty, recipe.pictures // (3 if first else 1) + 1, rng)
        shown = some(scenes, 0 if first else recipe.pictures, rng)
        for found in mined_passes(shown, bare, cascade, spec, engine):
            _mine(*found, negatives)
        svms = []
        for hands, others in zip(positives, negatives, strict=True):
            windows = np.concatenate((hands, others or np.zeros((1, *shape), np.float32)))
            labels = np.arange(len(windows)) < len(hands)
            svms.append(train_linear(windows.reshape(len(windows), -1), labels, recipe.cost))
        weights = np.array([svm.coef_.reshape(shape) for svm in svms])
        templates = _all_templates(weights, np.array([svm.intercept_[0] for svm in svms]))
    frames = [*empty[: recipe.pictures // 4], *truth(scenes[: recipe.pictures // 4 + 1]).frames]
    return _low_rank(templates, frames, search_engine(spec, cascade, search=templates), recipe)


def _low_rank(
    templates: Templates, frames: Sequence[Frame], engine: OnnxEngine, recipe: SearchRecipe
) -> Templates:
    """Approximate `templates` by mixtures of `recipe.rank` filters.

    The mixtures are the principal components of the margins on the best windows of `frames`, so
    they are most accurate where a hit is decided. `engine` runs the full templates.
    """
    spec, best = recipe.layout, []
    for frame in frames:
        for search_pass in plan(spec, frame.buffer_size, None):
            scores = margins(search_pass.cells(frame), engine)[:, search_pass.windows.places]
            best.append(scores[:, scores.max(axis=0).argsort()[-spec.hits :]])
    scores = np.hstack(best)
    mean, basis = scores.mean(axis=1), np.linalg.eigh(np.cov(scores))[1][:, -recipe.rank :]
    mix = basis @ basis.T
    return Templates(np.tensordot(mix, templates.weights, 1), mix @ (templates.bias - mean) + mean)


def _all_templates(weights: np.ndarray, bias: np.ndarray) -> Templates:
    """The bases [bases, channels, k, k] in all four quarter turns, then all of those mirrored."""
    rotations = np.concatenate([turned(weights, quarters) for quarters in range(4)])
    return Templates(np.concatenate((rotations, flipped(rotations))), np.tile(bias, 8))


def _mine(
    search_pass: SearchPass,
    cells: np.ndarray,
    scores: np.ndarray,
    negatives: list[list[np.ndarray]],
) -> None:
    """Append a pass's hardest negative windows to `negatives`, which has a list for each base.

    Each is turned and flipped back to its base's orientation.
    """
    for base, mined in enumerate(negatives):
        own = scores[base :: len(negatives)].ravel()
        for hit in np.argpartition(-own, _HARDEST)[:_HARDEST]:
            if own[hit] > -1:
                copy, window = divmod(hit, scores.shape[1])
                cut = window_of(cells, search_pass, window)
                mined.append(turned(flipped(cut) if copy >= 4 else cut, -copy))
