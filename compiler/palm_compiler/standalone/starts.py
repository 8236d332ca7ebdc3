"""Lowers `Screened.starts`: lists the starts of a search pass in one table, for loops to carry."""

import numpy as np

from palm_compiler.standalone.cascade import Pose
from palm_compiler.standalone.engine import Engine
from palm_compiler.standalone.frame import Frame
from palm_compiler.standalone.plan import SearchPass
from palm_compiler.standalone.screen import Screen
from palm_compiler.standalone.search import NEVER, hits
from palm_compiler.standalone.tensors import Tensor, constant, growing, join, op, repeat


class Starts:
    """n starts, as the columns of a float32 `table` [5 + 2 * points, n].

    A column holds the hand's length, its origin, the screen's margin and its sign, then its shape's
    x and its y.
    """

    def __init__(self, table: Tensor) -> None:
        self.table, self.count = table, op.shape(table)[1]
        self.lengths, self.origins = table.take(0), table[1:3]
        self.first_margin, self.first_sign = table[3, 0].reshape(1), table[4, 0].reshape(1)
        self.first_shape = table[5:, 0].reshape(2, -1)

    @classmethod
    def one(cls, pose: Pose, sign: Tensor, shape: Tensor, margin: Tensor | None = None) -> "Starts":
        """A start whose `shape` is [2, points] in buffer pixels. Without a `margin`, it is sure."""
        margin = constant([-NEVER]) if margin is None else margin
        parts = pose.length, pose.origin.reshape(-1), margin, sign, shape.reshape(-1)
        return cls(join(parts).reshape(-1, 1))

    def with_first(self, shape: Tensor, sign: Tensor) -> "Starts":
        """These, with another shape and sign for the first."""
        column = join([self.table[:4, 0].reshape(4), sign, shape.reshape(-1)])
        return Starts(join([column.reshape(-1, 1), self.table[:, 1:]], 1))

    def after_first(self, wanted: Tensor) -> "Starts":
        """Those but the first that are `wanted`, bool [n]."""
        return Starts(op.compress(self.table, join([[False], wanted[1:]]), axis=1))


def propose(search_pass: SearchPass, frame: Frame, engine: Engine, mean: np.ndarray) -> Starts:
    """The distinct hits that the screen passes, best first. `mean` is the mean shape."""
    screen = Screen(search_pass, hits(search_pass, frame, engine), engine, mean)
    threshold = search_pass.threshold

    def add_best(_: Tensor, margins: Tensor, table: Tensor) -> list[Tensor]:
        start, margins = screen.take(margins, op.arg_max(margins))
        return [margins.max(0) > threshold, margins, join([table, Starts.one(*start).table], 1)]

    most = op.where(screen.margins.max(0) > threshold, [search_pass.spec.candidates], [0])
    none = growing(constant(np.zeros((5 + mean.size, 0))), 2)
    return Starts(repeat(most, [screen.margins, none], add_best)[1])
