"""Moves a model's constants from its main graph into the bodies that read them.

On every run, onnxruntime hands an outer value down through each branch and loop on the way to its
reader. And it lays a matrix out for quick products only if that is in the reader's own graph.
"""

from collections import defaultdict
from collections.abc import Container, Iterator
from itertools import takewhile

from onnx import GraphProto, TensorProto

_SMALL = 64  # bytes; a table that is no longer is copied into each body that reads it

Path = tuple[int, ...]  # of a body: for each graph round it, which of that graph's bodies holds it


def localise(main: GraphProto, fixed: Container[str]) -> None:
    """Rewrite `main` in place. It holds every table, and `fixed` names those and what they make.

    A computed constant, such as a dequantised weight, takes only its last operator along, since
    onnxruntime 1.15 prints a warning for each table that it folds away inside a body.
    """
    graphs = dict(_graphs(main))
    small = {table.name: table for table in main.initializer if len(table.raw_data) <= _SMALL}
    for number, body in enumerate(list(graphs.values())[1:]):
        _copy_in(body, small, f"_{number}")

    readers: dict[str, list[Path]] = defaultdict(list)
    for path, graph in graphs.items():
        for node in graph.node:
            for name in node.input:
                folded = all(each in fixed for each in node.input)
                readers[name].append(() if folded else path)

    def home(*names: str) -> GraphProto:
        """The innermost graph that holds all their readers."""
        paths = [path for name in names for path in readers[name]]
        shared = takewhile(lambda steps: len(set(steps)) == 1, zip(*paths, strict=False))
        return graphs[tuple(steps[0] for steps in shared)]

    for index, table in reversed(list(enumerate(main.initializer))):
        if not readers[table.name]:
            del main.initializer[index]
        elif (graph := home(table.name)) is not main:
            graph.initializer.append(main.initializer.pop(index))
    outputs = {value.name for value in main.output}
    for index, node in reversed(list(enumerate(main.node))):
        movable = node.output[0] in fixed and outputs.isdisjoint(node.output)
        if movable and (graph := home(*node.output)) is not main:
            graph.node.insert(0, main.node.pop(index))


def _copy_in(body: GraphProto, tables: dict[str, TensorProto], suffix: str) -> None:
    """Give a body its own copy of each of `tables` that it reads, or gives as an output."""
    copies: dict[str, str] = {}  # the table of each new name
    for index, node in reversed(list(enumerate(body.node))):
        if node.op_type == "Identity" and node.input[0] in tables:
            copies[node.output[0]] = node.input[0]
            del body.node[index]
            continue
        for place, name in enumerate(node.input):
            if name in tables:
                node.input[place], copies[name + suffix] = name + suffix, name
    for name, source in copies.items():
        body.initializer.append(tables[source])
        body.initializer[-1].name = name


def _graphs(graph: GraphProto, path: Path = ()) -> Iterator[tuple[Path, GraphProto]]:
    yield path, graph
    bodies = (each.g for node in graph.node for each in node.attribute if each.HasField("g"))
    for number, body in enumerate(bodies):
        yield from _graphs(body, (*path, number))
