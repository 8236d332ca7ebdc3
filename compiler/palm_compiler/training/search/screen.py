"""Fits the screen on the hits that the templates really give."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from palm_compiler.model.fitted import Fitted, KernelMachine, SvmAndRegressor
from palm_compiler.solvers.kernel import KernelRecipe, Targets, fit_kernel
from palm_compiler.solvers.svm import linear_svm, train_linear
from palm_compiler.training.cascade import weighted_ridge
from palm_compiler.training.scenes import Scene, truth
from palm_compiler.training.search.blocks import fit_block_templates
from palm_compiler.training.search.hits import HitSamples
from palm_compiler.training.search.linear import fit_linear_templates
from palm_compiler.training.search.recipe import SearchRecipe, lenient, search_engine
from palm_runtime.engine import Engine
from palm_runtime.errors import OptionError
from palm_runtime.images.frame import Frame
from palm_runtime.locate.cascade import Cascade
from palm_runtime.locate.search import CLOSE_UP

_DRAFT = KernelRecipe(32, 64, 10)
_LINEAR_COST, _LINEAR_RIDGE = 0.01, 30.0


def fit_searches(
    scenes: Sequence[Scene],
    empty: Sequence[Frame],
    cascade: Cascade,
    recipe: SearchRecipe,
    rng: np.random.Generator,
) -> dict[str, Fitted]:
    """The templates and the screen by their graphs' names, for whole hands and for close-ups.

    Each pair learns from the scenes whose hands are of the sizes that it searches.
    """
    layout = recipe.layout
    models: dict[str, Fitted] = {}
    searches = {"": (replace(layout, close_up=None), recipe.screen, list(scenes))}
    if close_ups := layout.for_close_ups():
        lengths = np.abs(cascade.pose(truth(scenes))[:, 0])
        sizes = lengths / np.sqrt([np.prod(scene.frame.size) for scene in scenes])
        whole = list(compress(scenes, sizes < layout.largest * layout.scale_step))
        near = list(compress(scenes, sizes > close_ups.smallest / layout.scale_step))
        if not near:
            raise OptionError("search.layout.close_up needs scenes.close_ups, and spread hands")
        searches[""] = (*searches[""][:2], whole)
        searches[CLOSE_UP] = close_ups, recipe.close_up_screen, near
    for suffix, (spec, screen, shown) in searches.items():
        own = replace(recipe, layout=spec, screen=screen)
        fit_templates = fit_block_templates if spec.blocks else fit_linear_templates
        templates = fit_templates(shown, empty, cascade, own, rng)
        engine = search_engine(spec, cascade, search=templates)
        fitted: dict[str, Fitted] = {"search": templates}
        fitted["screen"] = fit_screen(shown, empty, cascade, engine, own, rng)
        models |= {name + suffix: model for name, model in fitted.items()}
    return models


def fit_screen(
    scenes: Sequence[Scene],
    empty: Sequence[Frame],
    cascade: Cascade,
    engine: Engine,
    recipe: SearchRecipe,
    rng: np.random.Generator,
) -> KernelMachine | SvmAndRegressor:
    """Fit a screen: from a hit's features to a margin, and a move for each mean-shape point.

    `engine` runs the fitted templates, whose hits on `scenes` and `empty` are the samples. A hit
    near the true pose is positive, and its moves lead to the true shape, in the hit's hand frame.

    Most hits off a hand are easy. So a draft is fitted on the first pictures, and of the other
    pictures' negatives it picks those that it gets most wrong.
    """
    samples = HitSamples(cascade, lenient(recipe.layout), engine, rng)
    first_scenes, first_empty = (math.ceil(len(each) * recipe.draft) for each in (scenes, empty))
    samples.add(scenes[:first_scenes], empty[:first_empty])
    if recipe.draft < 1:
        features, labels, _, _ = samples.arrays()
        draft = fit_kernel(features, Targets(labels), _DRAFT, rng)
        samples.add(scenes[first_scenes:], empty[first_empty:], draft)
    features, labels, moves, worth = samples.arrays()
    del samples
    if recipe.linear:
        return _linear_screen(features.astype(np.float32), labels, moves)
    return fit_kernel(features, Targets(labels, moves, worth), recipe.screen, rng)


def _linear_screen(features: np.ndarray, labels: np.ndarray, moves: np.ndarray) -> SvmAndRegressor:
    """The margin is fitted on all the hits [n, d], and the moves [n, k] on those on a hand."""
    penalty = np.full(features.shape[1], _LINEAR_RIDGE)
    regressor = weighted_ridge(features[labels], moves[labels], np.ones(labels.sum()), penalty)
    return SvmAndRegressor.of(linear_svm(train_linear(features, labels, _LINEAR_COST)), regressor)
