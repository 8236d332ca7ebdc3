"""Fits the search's templates, with hard-negative mining.

Quarter turns and mirroring only reorder a window's numbers, so one SVM is fitted for each
rotation within a quarter turn, and the other templates are its exact copies.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from palm_compiler.graphs.building import serialise
from palm_compiler.graphs.export import export_model
from palm_compiler.model.fitted import Fitted, Templates
from palm_compiler.progress import progress
from palm_compiler.solvers.kernel import KernelRecipe
from palm_compiler.solvers.svm import train_linear
from palm_compiler.training.scenes import Scene, truth
from palm_runtime.engine import OnnxEngine
from palm_runtime.errors import OptionError
from palm_runtime.images.frame import Frame
from palm_runtime.locate.cascade import Cascade
from palm_runtime.locate.channels import CHANNELS, ORIENTATIONS
from palm_runtime.locate.mosaic import Level, mosaic
from palm_runtime.locate.pose import Pose
from palm_runtime.locate.search import COLUMN_STEP, SearchPass, SearchSpec, margins, plan
from palm_runtime.schema import Range

_CONTEXT = 2  # cells around a window that its normalisation reads
_HARDEST = 3  # negatives mined for one template from one pass over one picture
_NEAR = 0.3  # hand lengths from the true pose, within which the cascade could reach the hand
_HIT_LENIENCE, _START_LENIENCE = 0.2, 0.55  # by how much `lenient` lowers the two thresholds


@dataclass(frozen=True)
class SearchRecipe:
    """A recipe's `[search]` table.

    Each template is a linear SVM of C `cost`, fitted to `positives` windows with a hand. Negatives
    come from `rounds` of mining, each over `pictures` scenes with a hand and as many without. All
    the templates are mixtures of `rank` filters, so the compiled search convolves only that many.

    `screen` and `close_up_screen` size the kernel screens. With `linear`, each screen is a linear
    SVM and a ridge regression instead.
    """

    layout: SearchSpec
    positives: Annotated[int, Range(10, 100_000)] = 14_000
    rounds: Annotated[int, Range(1, 10)] = 3
    pictures: Annotated[int, Range(1, 50_000)] = 1_500
    cost: Annotated[float, Range(1e-6, 1e3)] = 0.04
    rank: Annotated[int, Range(2, 64)] = 16
    screen: KernelRecipe = KernelRecipe(48, 192, 16)  # noqa: RUF009
    close_up_screen: KernelRecipe = KernelRecipe(32, 128, 24)  # noqa: RUF009
    linear: bool = False

    def __post_init__(self) -> None:
        if self.layout.rotations % 4:
            raise OptionError("search.layout.rotations: expected a multiple of 4")


def fit_search(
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
    # Hands whose valleys do not all show would blur the templates; a third of them is enough.
    scenes = [scene for i, scene in enumerate(scenes) if scene.hand.has_valleys or i % 3 == 0]
    positives = _positives(scenes[: recipe.positives], cascade, spec, rng)
    negatives: list[list[np.ndarray]] = [[] for _ in range(bases)]
    shape = (CHANNELS, spec.window, spec.window)
    # Random templates mine random windows to begin with.
    templates = _all_templates(rng.normal(0, 0.01, (bases, *shape)), np.zeros(bases))
    for _ in progress(range(recipe.rounds + 1), "search"):
        engine = search_engine(spec, cascade, search=templates)
        first = not negatives[0]
        for i in rng.permutation(len(empty))[: recipe.pictures // (3 if first else 1) + 1]:
            _mine(empty[i], None, spec, engine, negatives)
        for i in rng.permutation(len(scenes))[: 0 if first else recipe.pictures]:
            axis, origin = cascade.pose(truth([scenes[i]]))[0]
            hand = Pose(axis, origin, scenes[i].mirrored)
            _mine(scenes[i].frame, hand, spec, engine, negatives)
        svms = []
        for hands, others in zip(positives, negatives, strict=True):
            windows = np.concatenate((hands, others or np.zeros((1, *shape), np.float32)))
            labels = np.arange(len(windows)) < len(hands)
            svms.append(train_linear(windows.reshape(len(windows), -1), labels, recipe.cost))
        weights = np.array([svm.coef_.reshape(shape) for svm in svms])
        templates = _all_templates(weights, np.array([svm.intercept_[0] for svm in svms]))
    frames = [*empty[: recipe.pictures // 4], *truth(scenes[: recipe.pictures // 4 + 1]).frames]
    return _low_rank(templates, frames, search_engine(spec, cascade, search=templates), recipe)


def lenient(spec: SearchSpec) -> SearchSpec:
    """`spec` with lower thresholds, which gives more false hits and starts to learn from."""
    hit, start = spec.hit_threshold - _HIT_LENIENCE, spec.threshold - _START_LENIENCE
    if close_up := spec.close_up:
        lower = close_up.hit_threshold - _HIT_LENIENCE, close_up.threshold - _START_LENIENCE
        close_up = replace(close_up, hit_threshold=lower[0], threshold=lower[1])
    return replace(spec, hit_threshold=hit, threshold=start, threshold_step=0, close_up=close_up)


def reach_for(spec: SearchSpec, min_hand: float) -> float | None:
    """The `min_hand` to plan with: the given one, or None if `spec` searches only close-ups."""
    return min_hand if spec.smallest < 1 else None


def search_engine(spec: SearchSpec, cascade: Cascade, **models: Fitted) -> OnnxEngine:
    """An engine that runs these fitted `models`, which are named as the graphs of `spec`."""
    signatures = spec.graphs(len(cascade.mean))
    graphs = {name: export_model(model, signatures[name]) for name, model in models.items()}
    return OnnxEngine(serialise(graphs))


def turned(windows: np.ndarray, quarters: int) -> np.ndarray:
    """Windows [..., channels, k, k] as if the picture were turned clockwise by `quarters`."""
    order = np.arange(CHANNELS)
    order[:ORIENTATIONS] = np.roll(order[:ORIENTATIONS], quarters * ORIENTATIONS // 2)
    return np.rot90(windows[..., order, :, :], -quarters, axes=(-2, -1))


def flipped(windows: np.ndarray) -> np.ndarray:
    """Windows as they would be if the picture were conjugated: flipped top to bottom."""
    order = np.arange(CHANNELS)
    order[:ORIENTATIONS] = -order[:ORIENTATIONS] % ORIENTATIONS
    return windows[..., order, ::-1, :]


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
            scores = margins(mosaic(frame, search_pass.levels), engine)[
                :, search_pass.windows.places
            ]
            best.append(scores[:, scores.max(axis=0).argsort()[-spec.hits :]])
    scores = np.hstack(best)
    mean, basis = scores.mean(axis=1), np.linalg.eigh(np.cov(scores))[1][:, -recipe.rank :]
    mix = basis @ basis.T
    return Templates(np.tensordot(mix, templates.weights, 1), mix @ (templates.bias - mean) + mean)


def _all_templates(weights: np.ndarray, bias: np.ndarray) -> Templates:
    """The bases [bases, channels, k, k] in all four quarter turns, then all of those mirrored."""
    rotations = np.concatenate([turned(weights, quarters) for quarters in range(4)])
    return Templates(np.concatenate((rotations, flipped(rotations))), np.tile(bias, 8))


def _positives(
    scenes: Sequence[Scene], cascade: Cascade, spec: SearchSpec, rng: np.random.Generator
) -> np.ndarray:
    """Windows with a hand, float32 [bases, scenes, channels, k, k].

    Each is off in place, scale and angle by up to half a step of the search's grid, as a real hand
    is.
    """
    bases, side = spec.rotations // 4, spec.window + 2 * _CONTEXT
    windows = np.empty((bases, len(scenes), CHANNELS, spec.window, spec.window), np.float32)
    poses = cascade.pose(truth(scenes))
    for i, scene in enumerate(progress(scenes, "search windows")):
        axis, origin = poses[i].tolist()
        scale, turn, x, y = rng.uniform(-0.5, 0.5, (4, bases))
        turns = np.exp(-2j * np.pi * (np.arange(bases) + turn) / spec.rotations)
        pitches = axis / spec.hand_cells * spec.scale_step**scale * turns
        middles = origin + pitches * (x + 1j * y) * (1 + COLUMN_STEP) / 2
        if scene.mirrored:
            pitches, middles = pitches.conj(), middles.conj()
        corners = middles - pitches * (side - 1) / 2 * (1 + 1j)
        levels = tuple(Level(*pair, side, side) for pair in zip(corners, pitches, strict=True))
        found = mosaic(scene.frame, levels).reshape(CHANNELS, bases, side, side).swapaxes(0, 1)
        found = found[..., _CONTEXT:-_CONTEXT, _CONTEXT:-_CONTEXT]
        windows[:, i] = flipped(found) if scene.mirrored else found
    return windows


def _mine(
    frame: Frame,
    hand: Pose | None,
    spec: SearchSpec,
    engine: OnnxEngine,
    negatives: list[list[np.ndarray]],
) -> None:
    """Append the frame's hardest negative windows to `negatives`, which has a list for each base.

    Windows near `hand` are skipped. Each is turned and flipped back to its base's orientation.
    """
    bases, k = len(negatives), spec.window
    for search_pass in plan(spec, frame.buffer_size, reach_for(spec, 0.5) if hand else None):
        cells, places = mosaic(frame, search_pass.levels), search_pass.windows.places
        scores = margins(cells, engine)[:, places]
        if hand:
            scores[_near(hand, spec, search_pass)] = -np.inf
        for base, mined in enumerate(negatives):
            own = scores[base::bases].ravel()
            for hit in np.argpartition(-own, _HARDEST)[:_HARDEST]:
                if own[hit] > -1:
                    copy, window = divmod(hit, len(places))
                    row, column = divmod(search_pass.windows.corners[window], cells.shape[2])
                    cut = cells[:, row : row + k, column : column + k]
                    mined.append(turned(flipped(cut) if copy >= 4 else cut, -copy))


def _near(hand: Pose, spec: SearchSpec, search_pass: SearchPass) -> np.ndarray:
    """bool [templates, windows]: the hits so near `hand` that they must not count as negatives."""
    turns = np.exp(2j * np.pi * np.arange(spec.rotations) / spec.rotations)[:, None]
    _, _, middles, lengths = search_pass.windows
    middles = middles.conj() if hand.mirrored else middles
    near = hand.distance(turns * lengths, middles) < _NEAR * abs(hand.axis)
    other = np.zeros_like(near)
    return np.concatenate((other, near) if hand.mirrored else (near, other))
