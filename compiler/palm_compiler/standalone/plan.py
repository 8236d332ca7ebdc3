"""Lowers `locate.search.plan`: the search passes, worked out for each frame as the model runs."""

import math
from typing import Any, NamedTuple

import numpy as np

from palm_compiler.standalone.frame import Frame
from palm_compiler.standalone.mosaic import Levels, exact_pitch
from palm_compiler.standalone.tensors import Tensor, join, op, repeat
from palm_runtime.locate.channels import CELL
from palm_runtime.locate.search import COLUMN_STEP, SHORTEST, SearchSpec

# No hand is searched for that is this many times the frame's short side, or longer.
_LONGEST, _LONGEST_CLOSE_UP = 2, 3


class SearchPass(NamedTuple):
    """As the runtime's, with each number in a tensor of shape [1]."""

    levels: Levels
    most_hits: Tensor
    threshold: Tensor
    close_up: Tensor


class Plan(NamedTuple):
    """The `table` of all the `Levels`, and int64 [passes, 4], a row for each search pass.

    A row holds where its levels start and end, its rank, and whether it is the close-ups'.
    """

    spec: SearchSpec
    table: Tensor
    rows: Tensor

    @property
    def passes(self) -> Tensor:
        """int64 [1]. A thin strip may have none."""
        return op.shape(self.rows)[0]

    def search_pass(self, index: Tensor) -> SearchPass:
        start, end, rank, close_up = self.rows.take(index).reshape(4).split(1, 1, 1, 1)
        spec = self.spec
        threshold = rank.float() * spec.threshold_step + spec.threshold
        most_hits = rank * spec.hits_step + spec.hits
        return SearchPass(Levels(self.table[start:end]), most_hits, threshold, close_up > 0)


def plan(spec: SearchSpec, frame: Frame, min_hand: float | None) -> Plan:
    """Every scale that some frame may need is laid out, and those for this frame are kept."""
    slack = math.sqrt(spec.scale_step)
    least = (SHORTEST if min_hand else max(spec.smallest, SHORTEST)) / slack
    count = max(math.floor(math.log(spec.largest / least, spec.scale_step)) + 1, 1)
    scales = np.arange(count)
    close_up = scales < 0
    root = op.sqrt(op.reduce_prod(frame.size, axes=[0], keepdims=0))
    length = root * (spec.largest / spec.scale_step ** scales.astype(float))
    wanted = root * spec.smallest if min_hand is None else frame.short_side * min_hand
    shortest = op.max([wanted, root * SHORTEST, [spec.hand_cells * CELL]]) / slack
    longest = frame.short_side * np.where(close_up, _LONGEST_CLOSE_UP, _LONGEST)
    kept = (length >= shortest) & (length < longest)

    steps, edge = np.array([[COLUMN_STEP], [1]]), spec.edge
    pitch = exact_pitch(length / spec.hand_cells)
    moves = op.relu(op.round((frame.size - length * (2 * edge)) / (pitch * steps)))
    cells = moves * steps + spec.window
    corners = frame.centre - (cells - 1) * pitch * 0.5
    table = op.compress(join([corners, pitch.reshape(1, -1), cells.reversed()]).T, kept, axis=0)
    windows = op.compress(op.reduce_prod(moves + 1, axes=[0], keepdims=0), kept, axis=0)
    total, close_ups = op.shape(windows), (kept & close_up).to(int).sum()

    def add_pass(rank: Tensor, rows: Tensor, start: Tensor, limit: Tensor) -> list[Any]:
        end = start + (op.cumsum(windows[start:], 0) <= limit).to(int).sum().clip(1)
        row = join([start, end, rank, [0]]).reshape(1, 4)
        return [end < total, join([rows, row]), end, limit * spec.pass_growth]

    # The close-ups' row, or none.
    first = join([[0], close_ups, [0, 1]]).reshape(1, 4)[:close_ups]
    rows = repeat(count, [first, close_ups, [float(spec.first_pass)]], add_pass, close_ups < total)[
        0
    ]
    after = close_ups.clip(high=1)
    return Plan(spec, table, join([rows[after : after + 1], rows[:after], rows[after + 1 :]]))
