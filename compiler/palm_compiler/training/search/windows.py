"""The windows that templates learn from: those on a hand, and the search passes to mine."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from palm_compiler.progress import progress
from palm_compiler.training.scenes import Scene, truth
from palm_compiler.training.search.recipe import SearchRecipe, reach_for
from palm_runtime.engine import Engine
from palm_runtime.images.frame import Frame
from palm_runtime.locate.cascade import Cascade
from palm_runtime.locate.channels import CHANNELS, ORIENTATIONS
from palm_runtime.locate.mosaic import Level, mosaic
from palm_runtime.locate.pose import Pose
from palm_runtime.locate.search import COLUMN_STEP, SearchPass, SearchSpec, margins, plan

Item = TypeVar("Item")
_CONTEXT = 2  # cells around a window that its normalisation reads
_NEAR = 0.3  # hand lengths from the true pose, within which the cascade could reach the hand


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


def hand_windows(
    scenes: Sequence[Scene], cascade: Cascade, recipe: SearchRecipe, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Windows with a hand, float32 [bases, n, channels, k, k], and their turns [bases, n].

    The bases are the rotations within a quarter turn, and a turn is in steps of rotation. Each
    window is off in place, scale and angle by up to half a step of the search's grid, as a real
    hand is.

    With `blocks`, the windows lie square to the picture and the hand keeps its own turn. Codes
    would otherwise learn that a slanting edge of the picture means a hand.
    """
    # Hands whose valleys do not all show would blur the templates; a third of them is enough.
    scenes = [scene for i, scene in enumerate(scenes) if scene.hand.has_valleys or i % 3 == 0]
    spec, scenes = recipe.layout, scenes[: recipe.positives]
    bases, side = spec.rotations // 4, spec.window + 2 * _CONTEXT
    windows = np.empty((bases, len(scenes), CHANNELS, spec.window, spec.window), np.float32)
    poses, turns = cascade.pose(truth(scenes)), np.empty((bases, len(scenes)))
    for i, scene in enumerate(progress(scenes, "search windows")):
        axis, origin = poses[i].tolist()
        scale, turn, x, y = rng.uniform(-0.5, 0.5, (4, bases))
        own = np.angle(axis) / (2 * np.pi) * spec.rotations
        turns[:, i] = own if spec.blocks else np.arange(bases) + turn
        pitches = axis / spec.hand_cells * spec.scale_step**scale
        pitches *= np.exp(-2j * np.pi * turns[:, i] / spec.rotations)
        middles = origin + pitches * (x + 1j * y) * (spec.row_step + COLUMN_STEP) / 2
        if scene.mirrored:
            pitches, middles = pitches.conj(), middles.conj()
        corners = middles - pitches * (side - 1) / 2 * (1 + 1j)
        levels = tuple(Level(*pair, side, side) for pair in zip(corners, pitches, strict=True))
        found = mosaic(scene.frame, levels).reshape(CHANNELS, bases, side, side).swapaxes(0, 1)
        found = found[..., _CONTEXT:-_CONTEXT, _CONTEXT:-_CONTEXT]
        windows[:, i] = flipped(found) if scene.mirrored else found
    return windows, turns


def mined_passes(
    scenes: Sequence[Scene],
    empty: Sequence[Frame],
    cascade: Cascade,
    spec: SearchSpec,
    engine: Engine,
) -> Iterator[tuple[SearchPass, np.ndarray, np.ndarray]]:
    """Yield each search pass over these pictures, its mosaic, and margins [templates, windows].

    A hit so near a scene's hand that it must not count as a negative has a margin of -inf.
    """
    poses = cascade.pose(truth(scenes)).tolist() if scenes else []
    jobs: list[tuple[Frame, Pose | None]] = [(frame, None) for frame in empty]
    for scene, (axis, origin) in zip(scenes, poses, strict=True):
        jobs.append((scene.frame, Pose(axis, origin, scene.mirrored)))
    for frame, hand in jobs:
        for search_pass in plan(spec, frame.buffer_size, reach_for(spec, 0.5) if hand else None):
            cells = search_pass.cells(frame)
            scores = margins(cells, engine)[:, search_pass.windows.places]
            if hand:
                scores[_near(hand, spec, search_pass)] = -np.inf
            yield search_pass, cells, scores


def window_of(cells: np.ndarray, search_pass: SearchPass, window: int) -> np.ndarray:
    """[channels, k, k]: a copy of one of the pass's windows in its mosaic, `cells`."""
    row, column = divmod(search_pass.windows.corners[window], cells.shape[2])
    side = search_pass.spec.window
    return cells[:, row : row + side, column : column + side].copy()


def some(items: Sequence[Item], count: int, rng: np.random.Generator) -> list[Item]:
    """At most `count` of the `items`, at random."""
    return [items[i] for i in rng.permutation(len(items))[:count]]


def _near(hand: Pose, spec: SearchSpec, search_pass: SearchPass) -> np.ndarray:
    """bool [templates, windows]: the hits so near `hand` that they must not count as negatives."""
    turns = np.exp(2j * np.pi * np.arange(spec.rotations) / spec.rotations)[:, None]
    _, _, middles, lengths = search_pass.windows
    middles = middles.conj() if hand.mirrored else middles
    near = hand.distance(turns * lengths, middles) < _NEAR * abs(hand.axis)
    other = np.zeros_like(near)
    return np.concatenate((other, near) if hand.mirrored else (near, other))
