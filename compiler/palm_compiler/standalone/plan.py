"""Lowers `locate.search.plan`: the search passes, worked out for each frame as the model runs."""

import math
from typing import Any, NamedTuple

import numpy as np

from palm_compiler.standalone.engine import Engine
from palm_compiler.standalone.frame import Frame
from palm_compiler.standalone.mosaic import Levels, exact_pitch
from palm_compiler.standalone.tensors import Tensor, choose, constant, join, op, repeat
from palm_runtime.locate.channels import CELL
from palm_runtime.locate.search import CLOSE_UP, COLUMN_STEP, SHORTEST, SearchSpec


class SearchPass(NamedTuple):
    """The runtime's, with each number in a tensor of shape [1]. `spec` is the whole search's."""

    spec: SearchSpec
    levels: Levels
    rank: Tensor
    close_up: Tensor

    def setting(self, name: str) -> Tensor:
        """A field of the spec or, in their pass, of the close-ups'."""
        usual, other = getattr(self.spec, name), getattr(self.spec.close_up or self.spec, name)
        kind = int if name == "hits" else np.float32
        if usual == other:
            return constant([usual], kind)
        return constant([usual, other], kind).take(self.close_up.to(int))

    def run(self, engine: Engine, name: str, features: Tensor) -> Tensor:
        """The output of this pass's own `search` or `screen`."""
        if self.spec.close_up is None:
            return engine.run(name, features)
        return choose(
            self.close_up,
            lambda: [engine.run(name + CLOSE_UP, features)],
            lambda: [engine.run(name, features)],
        )[0]

    @property
    def most_hits(self) -> Tensor:
        return self.rank * self.spec.hits_step + self.setting("hits")

    @property
    def threshold(self) -> Tensor:
        return self.rank.float() * self.spec.threshold_step + self.setting("threshold")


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
        return SearchPass(self.spec, Levels(self.table[start:end]), rank, close_up > 0)


def plan(spec: SearchSpec, frame: Frame, min_hand: float | None) -> Plan:
    """Every scale that some frame may need is laid out, and those for this frame are kept."""
    close_ups = spec.for_close_ups()
    near = _scales(close_ups, None) if close_ups else []
    scales = near + _scales(spec, min_hand)
    share, short_share, floor, longest, hand_cells, edge = np.transpose(scales)
    close_up = np.arange(len(scales)) < len(near)
    root = op.sqrt(op.reduce_prod(frame.size, axes=[0], keepdims=0))
    length, short_side = root * share, frame.short_side
    kept = length >= (short_side * short_share).clip(floor) if min_hand else length >= floor
    kept = kept & (length < short_side * longest)

    steps = np.array([[COLUMN_STEP], [spec.row_step]])
    pitch = exact_pitch(length / hand_cells)
    moves = op.relu(op.round((frame.size - length * (2 * edge)) / (pitch * steps)))
    cells = moves * steps + spec.window
    corners = frame.centre - (cells - 1) * pitch * 0.5
    table = op.compress(join([corners, pitch.reshape(1, -1), cells.reversed()]).T, kept, axis=0)
    windows = op.compress(op.reduce_prod(moves + 1, axes=[0], keepdims=0), kept, axis=0)
    total, first = op.shape(windows), (kept & close_up).to(int).sum()

    def add_pass(rank: Tensor, rows: Tensor, start: Tensor, limit: Tensor) -> list[Any]:
        end = start + (op.cumsum(windows[start:], 0) <= limit).to(int).sum().clip(1)
        row = join([start, end, rank, [0]]).reshape(1, 4)
        return [end < total, join([rows, row]), end, limit * spec.pass_growth]

    # The close-ups' row, or none.
    extra = join([[0], first, [0, 1]]).reshape(1, 4)[:first]
    rows = repeat(len(scales), [extra, first, [float(spec.first_pass)]], add_pass, first < total)[0]
    after = first.clip(high=1)
    return Plan(spec, table, join([rows[after : after + 1], rows[:after], rows[after + 1 :]]))


def _scales(spec: SearchSpec, min_hand: float | None) -> list[tuple[float, ...]]:
    """A row for each length of hand that a frame of some shape is searched for.

    It holds that length over the root of the frame's area; the least that it may be, over the short
    side and in pixels; the most, over the short side; and the spec's `hand_cells` and `edge`.
    """
    slack = math.sqrt(spec.scale_step)
    least = (SHORTEST if min_hand else max(spec.smallest, SHORTEST)) / slack
    count = math.floor(math.log(spec.largest / least, spec.scale_step)) + 1
    limits = (min_hand or 0) / slack, spec.hand_cells * CELL / slack, spec.longest
    shares = spec.largest / spec.scale_step ** np.arange(float(count))
    return [(share, *limits, spec.hand_cells, spec.edge) for share in shares]
