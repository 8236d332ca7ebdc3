"""Slides templates over a picture, large hands first, to list likely windows.

A *level* is the picture as a grid of cells, scaled so that one length of hand fills a *window* of
them. A *search pass* stacks a few levels in one mosaic, and scores all its windows at once.
A *hit* is a template and a window whose margin is among the pass's best.
"""

import cmath
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Annotated, NamedTuple

import numpy as np

from palm_runtime.engine import Engine, Signatures
from palm_runtime.errors import OptionError
from palm_runtime.images.frame import Frame
from palm_runtime.images.planes import Size
from palm_runtime.locate.channels import CELL, CHANNELS, ORIENTATIONS
from palm_runtime.locate.mosaic import Level, exact_pitch, mosaic
from palm_runtime.locate.pose import Pose
from palm_runtime.records import record
from palm_runtime.schema import Range

COLUMN_STEP = 2  # windows lie on every second column: the screen makes up for the offset
SHORTEST = 0.02  # no shorter hand is searched for, over the root of the picture's area
CLOSE_UP = "_close_up"  # ends the names of the close-ups' graphs
_DISC = 0.53  # the radius of the cells that the screen reads, in windows

Disc = tuple[complex, float]  # a centre and a radius, in buffer pixels


@record
class CloseUpSpec:
    """A search for palms that fill the picture, with only stubs of fingers in view.

    It has its own templates and screen, whose windows hold just the palm, in finer cells. Each
    field stands in for the SearchSpec's of that name.
    """

    hand_cells: Annotated[float, Range(4, 16)]
    largest: Annotated[float, Range(0.5, 3)]
    smallest: Annotated[float, Range(0.5, 3)]
    hits: Annotated[int, Range(1, 256)]
    hit_threshold: float
    threshold: float
    edge: Annotated[float, Range(0, 0.5)] = 0.12
    longest: Annotated[float, Range(1, 4)] = 3.0


@record
class SearchSpec:
    """Templates of `window` cells a side for a hand `hand_cells` long: `rotations`, then mirrored.

    Hand lengths run from `largest` to `smallest` times the root of the picture's area. In each
    pass, the best `hits` with a template's margin over `hit_threshold` go to the screen. That
    proposes at most `candidates` starts, each with its own margin over `threshold`. Small hands
    have more windows and so more false alarms: each later pass raises it by `threshold_step`, and
    takes `hits_step` more hits. The first pass takes scales until it has `first_pass` windows, and
    each later one `pass_growth` times as many.

    The rest are in hand lengths. A hand's middle may come within `edge` of the picture's edge.
    Starts within `same_start` are one start, and fits within `same_hand` lie on one hand. Once a
    hand is sure, only starts over `rival_length` times its length are tried.

    No hand is `longest` times the picture's short side. `close_up` adds a pass, the second. With
    `blocks`, the templates read blocks of 2x2 cells, so windows lie only on every second row.
    """

    hand_cells: Annotated[float, Range(4, 16)]
    window: Annotated[int, Range(4, 16)]
    rotations: Annotated[int, Range(4, 32)]
    largest: Annotated[float, Range(0.5, 3)]
    smallest: Annotated[float, Range(0.03, 1)]
    scale_step: Annotated[float, Range(1.1, 2)]
    hits: Annotated[int, Range(1, 256)]
    hits_step: Annotated[int, Range(0, 256)]
    hit_threshold: float
    candidates: Annotated[int, Range(1, 32)]
    threshold: float
    threshold_step: Annotated[float, Range(0, 10)]
    first_pass: Annotated[int, Range(1, 100_000)] = 180
    pass_growth: Annotated[float, Range(1, 100)] = 4.0
    edge: Annotated[float, Range(0, 0.5)] = 0.2
    same_start: Annotated[float, Range(0, 2)] = 0.25
    same_hand: Annotated[float, Range(0.05, 2)] = 0.5
    rival_length: Annotated[float, Range(0, 2)] = 0.8
    longest: Annotated[float, Range(1, 4)] = 2.0
    close_up: CloseUpSpec | None = None
    blocks: bool = False

    def __post_init__(self) -> None:
        if self.blocks and self.window % 2:
            raise OptionError("search.window: expected an even number, with blocks")

    @property
    def row_step(self) -> int:
        return COLUMN_STEP if self.blocks else 1

    def for_close_ups(self) -> "SearchSpec | None":
        """The close-ups' search as one of its own, with a single pass."""
        if self.close_up is None:
            return None
        return replace(self, **vars(self.close_up), first_pass=100_000, close_up=None)

    def map_sides(self, rows: int, columns: int) -> Size:
        """The rows and columns of windows in a map of cells."""
        return (rows - self.window) // self.row_step + 1, (columns - self.window) // COLUMN_STEP + 1

    def graphs(self, points: int) -> Signatures:
        """The signatures of `search` and `screen`, for a shape of that many points."""
        views = upright_views(self.window, self.rotations)
        features = CHANNELS * views.rows.shape[1] + views.codes.shape[1] + 1
        graphs: Signatures = {}
        for suffix in ("", CLOSE_UP) if self.close_up else ("",):
            graphs[f"search{suffix}"] = (
                (1, CHANNELS, None, None),
                (1, 2 * self.rotations, None, None),
            )
            graphs[f"screen{suffix}"] = (None, features), (None, 1 + 2 * points)
        return graphs


class Windows(NamedTuple):
    """The n windows of a search pass. Each field is [n].

    `places` index a template's flattened map of margins, and `corners` index a channel's flattened
    cells at the window's top left. `middles` (complex) and hand `lengths` are in buffer pixels.
    """

    places: np.ndarray
    corners: np.ndarray
    middles: np.ndarray
    lengths: np.ndarray


class Hits(NamedTuple):
    """n hits: each one's template and window, as indices [n], and the screen's input [n, d]."""

    templates: np.ndarray
    windows: np.ndarray
    features: np.ndarray


@record
class SearchPass:
    """`levels` that are searched together, largest hands first.

    At most `most_hits` go to the screen, and a start needs a screen margin over `threshold`.
    """

    spec: SearchSpec
    levels: tuple[Level, ...]
    most_hits: int
    threshold: float
    suffix: str = ""  # of the names of its two graphs

    @cached_property
    def longest(self) -> float:
        """The longest hand that this pass is for, in buffer pixels."""
        return abs(self.levels[0].pitch) * self.spec.hand_cells * math.sqrt(self.spec.scale_step)

    @cached_property
    def windows(self) -> Windows:
        """Every window that lies within one level. Lazy, since few pictures need every pass."""
        last, width = self.spec.window - 1, max(level.columns for level in self.levels)
        parts, top, step = [], 0, self.spec.row_step
        for corner, pitch, rows, columns in self.levels:
            y, x = np.indices(self.spec.map_sides(rows, columns)).reshape(2, -1)
            places = (top // step + y) * self.spec.map_sides(rows, width)[1] + x
            x, y = COLUMN_STEP * x, step * y
            middles = corner + pitch * (x + 1j * y + last * (0.5 + 0.5j))
            lengths = np.full(len(x), abs(pitch) * self.spec.hand_cells)
            parts.append((places, (top + y) * width + x, middles, lengths))
            top += rows
        return Windows(*map(np.concatenate, zip(*parts, strict=True)))

    @cached_property
    def _screen_offsets(self) -> tuple[np.ndarray, np.ndarray]:
        """Where the screen's features lie in the flattened mosaic, and each template's code.

        The offsets, int [templates, values], count from a window's top left cell, and read it
        turned upright for that template. The last few are zeros, which keep room for the code and
        the margin. The codes are those of `UprightViews`.
        """
        order, rows, columns, codes = upright_views(self.spec.window, self.spec.rotations)
        height = sum(level.rows for level in self.levels)
        width = max(level.columns for level in self.levels)
        places = order[:, :, None] * (height * width) + (rows * width + columns)[:, None]
        spare = np.zeros((len(codes), codes.shape[1] + 1), int)
        return np.hstack((places.reshape(len(places), -1), spare)), codes

    def cells(self, frame: Frame) -> np.ndarray:
        """This pass's mosaic of `frame`, float32 [CHANNELS, rows, columns]."""
        return mosaic(frame, self.levels)

    def hits(self, frame: Frame, engine: Engine, taken: Sequence[Disc] = ()) -> Hits:
        """The best hits in `frame`, less the windows whose middles lie in a `taken` disc.

        A hit's features are its window's cells turned upright, its template's code and its margin.
        Windows are ranked by their best template first, which leaves far fewer pairs to sort.
        """
        cells, count = self.cells(frame), self.most_hits
        scores, places = margins(cells, engine, self.suffix), self.windows.places
        peaks = scores.max(axis=0).take(places)
        for centre, radius in taken:
            peaks[np.abs(self.windows.middles - centre) < radius] = -np.inf
        windows = _best(peaks, count, self.spec.hit_threshold)
        scores = scores.take(places.take(windows), axis=1).ravel()
        pairs = _best(scores, count, self.spec.hit_threshold)
        templates, columns = np.divmod(pairs, len(windows))
        windows, (views, codes) = windows.take(columns), self._screen_offsets
        read = views.take(templates, axis=0)
        read += self.windows.corners.take(windows)[:, None]
        features = cells.take(read, mode="wrap")  # quicker than checking each index
        features[:, -1 - codes.shape[1] : -1] = codes.take(templates, axis=0)
        features[:, -1] = scores.take(pairs)
        return Hits(templates, windows, features)

    def pose(self, template: int, window: int) -> Pose:
        """The pose of the hand that a template stands for, in one of this pass's windows."""
        mirrored, turn = divmod(template, self.spec.rotations)
        angle = 2 * math.pi * turn / self.spec.rotations
        axis = cmath.rect(self.windows.lengths.item(window), angle)
        middle = self.windows.middles.item(window)
        return Pose(axis, middle.conjugate() if mirrored else middle, bool(mirrored))


@lru_cache(maxsize=64)
def plan(spec: SearchSpec, size: Size, min_hand: float | None) -> tuple[SearchPass, ...]:
    """The passes over a buffer of (width, height); `min_hand` is a share of its short side."""
    scale = math.sqrt(size[0] * size[1])
    shortest = spec.smallest * scale if min_hand is None else min_hand * min(size)
    # A thin strip would otherwise need any number of cells; under a pixel each, nothing shows.
    shortest = max(shortest, SHORTEST * scale, spec.hand_cells * CELL) / math.sqrt(spec.scale_step)
    groups: list[list[Level]] = []
    length, windows, limit = spec.largest * scale, math.inf, spec.first_pass / spec.pass_growth
    while length >= shortest:
        if length < spec.longest * min(size):
            level = _level(spec, size, length)
            count = math.prod(spec.map_sides(level.rows, level.columns))
            windows += count
            if windows > limit:
                groups.append([])
                windows, limit = count, limit * spec.pass_growth
            groups[-1].append(level)
        length /= spec.scale_step
    passes = [
        SearchPass(
            spec,
            tuple(levels),
            spec.hits + rank * spec.hits_step,
            spec.threshold + rank * spec.threshold_step,
        )
        for rank, levels in enumerate(groups)
    ]
    if close_ups := spec.for_close_ups():
        passes[1:1] = [replace(each, suffix=CLOSE_UP) for each in plan(close_ups, size, None)]
    return tuple(passes)


def _level(spec: SearchSpec, size: Size, length: float) -> Level:
    """The cells for hands `length` pixels long whose middles are `spec.edge` inside `size`."""
    pitch = exact_pitch(length / spec.hand_cells)
    across, down = (
        max(1, round((side - 2 * spec.edge * length) / (pitch * step)) + 1)
        for side, step in zip(size, (COLUMN_STEP, spec.row_step), strict=True)
    )
    rows = (down - 1) * spec.row_step + spec.window
    columns = (across - 1) * COLUMN_STEP + spec.window
    corner = complex(size[0] - 1 - (columns - 1) * pitch, size[1] - 1 - (rows - 1) * pitch) / 2
    return Level(corner, pitch, rows, columns)


def margins(cells: np.ndarray, engine: Engine, suffix: str = "") -> np.ndarray:
    """float32 [templates, places]: every template's margins on a mosaic [CHANNELS, h, w]."""
    scores = engine.run("search" + suffix, cells[None])[0]
    return scores.reshape(len(scores), -1)


def _best(scores: np.ndarray, count: int, floor: float) -> np.ndarray:
    """Indices of the `count` highest `scores` [n] over `floor`, lowest first.

    The sort is stable, so that every platform breaks ties alike.
    """
    over = (scores > floor).nonzero()[0]
    if len(over) > 4 * count:  # sorting them all would take longer than the screen
        kept = scores.take(over)
        over = over.compress(kept >= np.partition(kept, -count)[-count])
    return over.take(scores.take(over).argsort(kind="stable")[-count:])


class UprightViews(NamedTuple):
    """How to read a window so that each template's hand stands upright and unmirrored.

    `order` permutes the channels, and `rows` and `columns` pick the cells. Only quarter turns are
    exact, so `codes` tells the screen which turn within a quarter it is looking at.
    """

    order: np.ndarray  # [templates, CHANNELS]
    rows: np.ndarray  # [templates, cells]
    columns: np.ndarray
    codes: np.ndarray  # [templates, turns within a quarter], one-hot


@lru_cache(maxsize=4)
def upright_views(window: int, rotations: int) -> UprightViews:
    """The views of the disc of cells inside a window, to the nearest cell and edge direction."""
    middle, reach = (window - 1) / 2, np.arange(-1, window + 1)
    disc = np.add.outer(1j * (reach - middle), reach - middle).ravel()
    turns = np.arange(rotations)[:, None]
    places = disc[np.abs(disc) < _DISC * window] * np.exp(2j * np.pi * turns / rotations)
    places = np.vstack((places, places.conj())).round(6)
    rows, columns = (
        (part + middle).round().clip(0, window - 1).astype(int)
        for part in (places.imag, places.real)
    )
    edges = np.arange(ORIENTATIONS) + turns * 2 * ORIENTATIONS // rotations
    order = np.tile(np.arange(CHANNELS), (2 * rotations, 1))
    order[:, :ORIENTATIONS] = np.vstack((edges, -edges)) % ORIENTATIONS
    codes = np.eye(rotations // 4, dtype=np.float32)[np.arange(2 * rotations) % (rotations // 4)]
    return UprightViews(order, rows, columns, codes)
