"""Fits the screen on the hits that the templates really give."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress, islice, repeat

import numpy as np

from palm_compiler.data.errors import DataError
from palm_compiler.model.fitted import Fitted, KernelMachine, SvmAndRegressor
from palm_compiler.progress import progress
from palm_compiler.solvers.kernel import Targets, fit_kernel
from palm_compiler.solvers.svm import linear_svm, train_linear
from palm_compiler.training.cascade import weighted_ridge
from palm_compiler.training.scenes import Scene, truth
from palm_compiler.training.search.blocks import fit_block_templates
from palm_compiler.training.search.linear import fit_linear_templates
from palm_compiler.training.search.recipe import SearchRecipe, lenient, reach_for, search_engine
from palm_runtime.engine import Engine
from palm_runtime.errors import OptionError
from palm_runtime.images.frame import Frame
from palm_runtime.locate.cascade import Cascade
from palm_runtime.locate.pose import Pose
from palm_runtime.locate.search import CLOSE_UP, SearchPass, SearchSpec, plan

# A hit is on the hand within _ON hand lengths of it, and off it beyond _OFF. Others are not used.
_ON, _OFF = 0.2, 0.32
_EACH_KIND = 4  # the most hits kept on a scene's hand, and the most kept off it
_EACH_EMPTY = 24  # the most hits kept of a hand-free scene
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
    """
    spec, features = lenient(recipe.layout), []
    moves: list[np.ndarray | None] = []  # None off a hand
    poses = cascade.pose(truth(scenes)).tolist()
    for scene, (axis, origin) in zip(progress(scenes, "hits"), poses, strict=True):
        hand, on, off = Pose(axis, origin, scene.mirrored), 0, 0
        for row, hit in _hits(scene.frame, reach_for(spec, scene.min_hand), spec, engine, rng):
            distance = hand.distance(hit.axis, hit.origin) / abs(axis)
            if hit.mirrored != hand.mirrored or distance > _OFF:
                if (off := off + 1) <= _EACH_KIND:
                    features.append(row.astype(np.float16))
                    moves.append(None)
            elif distance < _ON and (on := on + 1) <= _EACH_KIND:
                features.append(row.astype(np.float16))
                moves.append((scene.shape - hit.origin) / hit.axis - cascade.mean)
    for frame in progress(empty, "hand-free hits"):
        for row, _ in islice(_hits(frame, None, spec, engine, rng), _EACH_EMPTY):
            features.append(row.astype(np.float16))
            moves.append(None)
    labels = np.array([move is not None for move in moves], bool)
    if not labels.any():
        raise DataError("the search's templates found no hand; check the labels")
    wanted = np.zeros((len(labels), len(cascade.mean)), np.complex64)
    wanted[labels] = [move for move in moves if move is not None]
    if recipe.linear:
        return _linear_screen(np.array(features, np.float32), labels, wanted.view("f4"))
    return fit_kernel(np.array(features), Targets(labels, wanted.view("f4")), recipe.screen, rng)


def _linear_screen(features: np.ndarray, labels: np.ndarray, moves: np.ndarray) -> SvmAndRegressor:
    """The margin is fitted on all the hits [n, d], and the moves [n, k] on those on a hand."""
    penalty = np.full(features.shape[1], _LINEAR_RIDGE)
    regressor = weighted_ridge(features[labels], moves[labels], np.ones(labels.sum()), penalty)
    return SvmAndRegressor.of(linear_svm(train_linear(features, labels, _LINEAR_COST)), regressor)


def _hits(
    frame: Frame, min_hand: float | None, spec: SearchSpec, engine: Engine, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, Pose]]:
    """Yield the features [d] and pose of every hit in all search passes, in random order."""
    found: list[tuple[np.ndarray, SearchPass, int, int]] = []
    for search_pass in plan(spec, frame.buffer_size, min_hand):
        templates, windows, features = search_pass.hits(frame, engine)
        found += zip(features, repeat(search_pass), templates.tolist(), windows.tolist())
    for i in rng.permutation(len(found)).tolist():
        yield found[i][0], SearchPass.pose(*found[i][1:])
