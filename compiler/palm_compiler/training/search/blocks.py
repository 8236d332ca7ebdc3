"""Fits the search's templates over coded blocks, with hard-negative mining.

Quarter turns and mirroring only reorder a window's numbers, so each batch is shown in one of those
eight ways.
"""

from collections.abc import Sequence

import numpy as np

from palm_compiler.model.fitted import BlockTemplates
from palm_compiler.progress import progress
from palm_compiler.solvers.blocks import BlockSolver
from palm_compiler.training.scenes import Scene
from palm_compiler.training.search.recipe import SearchRecipe, search_engine
from palm_compiler.training.search.windows import (
    flipped,
    hand_windows,
    mined_passes,
    some,
    turned,
    window_of,
)
from palm_runtime.images.frame import Frame
from palm_runtime.locate.cascade import Cascade
from palm_runtime.locate.search import SearchPass

_HALF_BATCH = 128  # windows with a hand, and windows without
_HARDEST = 4  # negatives mined from one search pass, and one more for each _WINDOWS that it has
_WINDOWS = 150
_SAMPLE = 2_000


def fit_block_templates(
    scenes: Sequence[Scene],
    empty: Sequence[Frame],
    cascade: Cascade,
    recipe: SearchRecipe,
    rng: np.random.Generator,
) -> BlockTemplates:
    """Fit the 2 * rotations templates together. A hand counts for the two nearest in angle."""
    spec = recipe.layout
    hands, turns = (np.concatenate(each) for each in hand_windows(scenes, cascade, recipe, rng))
    half = spec.rotations / 2
    apart = np.abs((turns[:, None] - np.arange(spec.rotations) + half) % spec.rotations - half)
    shares = np.maximum(1 - apart, 0).astype(np.float32)
    sample = np.concatenate([turned(hands[:_SAMPLE], quarters) for quarters in range(4)])
    sizes = recipe.codes, recipe.rank, 2 * spec.rotations
    solver = BlockSolver(sample, sizes, recipe.rounds * recipe.steps, rng)
    others = np.zeros_like(hands[:1])
    for _ in progress(range(recipe.rounds), "search"):
        # The first templates are random, and so mine random windows.
        engine = search_engine(spec, cascade, search=solver.templates())
        shown, bare = some(scenes, recipe.pictures, rng), some(empty, recipe.pictures, rng)
        mined = [
            window
            for found in mined_passes(shown, bare, cascade, spec, engine)
            for window in _hardest(*found)
        ]
        others = np.array([*others, *mined])
        for step in range(recipe.steps):
            rows = rng.integers(len(hands), size=_HALF_BATCH)
            batch = np.concatenate((hands[rows], others[rng.integers(len(others), size=len(rows))]))
            mirrored, quarters = divmod(step % 8, 4)
            batch = turned(batch, quarters)
            wanted = np.zeros((len(batch), 2, spec.rotations), np.float32)
            wanted[: len(rows), mirrored] = np.roll(shares[rows], quarters * spec.rotations // 4, 1)
            solver.step(flipped(batch) if mirrored else batch, wanted.reshape(len(batch), -1))
    return solver.templates()


def _hardest(search_pass: SearchPass, cells: np.ndarray, scores: np.ndarray) -> list[np.ndarray]:
    """The windows of a pass that score highest, less those on a hand at any angle."""
    clear = np.flatnonzero(np.isfinite(scores).all(axis=0))
    count = _HARDEST + len(clear) // _WINDOWS
    best = clear[scores.max(axis=0)[clear].argsort()[-count:]]
    return [window_of(cells, search_pass, window) for window in best]
