"""Tidying a model moves work and constants about, and changes no result."""

import numpy as np
import onnx
import pytest

from lowering import lowered
from palm_compiler.standalone.export import build
from palm_compiler.standalone.layouts import argument
from palm_compiler.standalone.tensors import choose, constant, repeat

TABLE = np.arange(100) / 7


def in_a_branch_of_a_loop(index, inside):
    def step(_, total):
        return [
            [True],
            *choose(inside, lambda: [total + constant(TABLE).take(index)], lambda: [total]),
        ]

    return repeat(2, [[0.0]], step)


def in_a_loop_that_may_not_start(index, inside):
    return repeat(
        2, [[0.0]], lambda _, total: [[True], total + constant(TABLE).take(index)], inside
    )


@pytest.mark.parametrize("guarded", [in_a_branch_of_a_loop, in_a_loop_that_may_not_start])
def test_work_never_leaves_its_condition(guarded):
    """Reading beyond the table would fail the run."""
    run = lowered(lambda index: guarded(index, index < len(TABLE)), index=np.array([7]))
    assert run()[0].tolist() == [2]
    assert run(index=np.array([500]))[0].tolist() == [0]


def test_work_leaves_a_loop_that_always_runs_and_a_table_joins_its_reader():
    x = argument(np.float32, len(TABLE))
    (y,) = repeat(3, [x], lambda _, total: [[True], total * TABLE + abs(x)])
    graph = onnx.load_from_string(build({"x": x}, {"y": y.reshape(-1)})).graph
    (body,) = (node.attribute[0].g for node in graph.node if node.op_type == "Loop")
    assert [node.op_type for node in body.node] == ["Mul", "Add"]
    assert [len(TABLE)] in [list(table.dims) for table in body.initializer]
