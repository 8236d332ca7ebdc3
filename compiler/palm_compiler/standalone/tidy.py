"""Makes the model that spox wrote small, and quick to open and to run.

spox puts each operator in the innermost body that uses it, and repeats a linked graph's weights
at every call. Here, work that does not change between a loop's rounds moves out of the loop, equal
constants and operators are merged, and every inner name becomes a few letters.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from palm_compiler.standalone.constants import localise
from palm_compiler.standalone.tensors import WRITTEN_OPSET
from palm_compiler.standalone.unread import split_in_runs

OPSET, IR_VERSION = 13, 7
ERROR_PREFIX = "palmedge: "  # of the nodes that keep their names, which say what input is wrong
_DROPPABLE = "Cast", "Expand", "Slice"
# Numbers. A longer table is unpacked as the model opens, which takes time but keeps the file small.
_SMALL_TABLE = 1536


@dataclass
class _Scope:
    """A graph or body that is being rewritten: its nodes, and their outputs by what they do.

    `always_loops` marks the body of a loop that no condition can keep from starting.
    """

    always_loops: bool = False
    nodes: list[NodeProto] = field(default_factory=list)
    known: dict[bytes, list[str]] = field(default_factory=dict)


def tidy(model: ModelProto) -> ModelProto:
    """An equivalent model with the same inputs and outputs."""
    rewriter, top = _Rewriter(), _Scope()
    graph = rewriter.rewrite(model.graph, [top])
    graph.initializer.extend(rewriter.tables.values())
    localise(graph, rewriter.constants())
    return helper.make_model(
        graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)]
    )


class _Rewriter:
    def __init__(self) -> None:
        self.tables: dict[bytes, TensorProto] = {}
        self._values: dict[str, np.ndarray] = {}  # of the tables, by name
        self._names: dict[str, str] = {"": ""}  # old to new
        self._depths: dict[str, int] = {"": -1}  # of each new name's scope; -1 for a constant
        self._fresh = (np.base_repr(number, 36) for number in count())

    def constants(self) -> set[str]:
        """The new names of the tables, and of all that is computed from them alone."""
        return {name for name, depth in self._depths.items() if depth < 0}

    def rewrite(self, graph: GraphProto, scopes: list[_Scope]) -> GraphProto:
        """`graph`, whose scope is the last of `scopes`. Some nodes may go to the others."""
        depth, scope = len(scopes) - 1, scopes[-1]
        result = GraphProto(name="g", input=graph.input, output=graph.output)
        for value in result.input:
            name = next(self._fresh) if depth else value.name
            self._names[value.name], self._depths[name], value.name = name, depth, name
        for table in graph.initializer:
            self._names[table.name] = self._constant(numpy_helper.to_array(table), scopes[0])
        for node in graph.node:
            self._add(node, scopes)
        # An output must be made in its own graph, and by a node of its own.
        made = {name for node in scope.nodes for name in node.output}
        public: dict[str, str] = {}
        for value in result.output:
            source = self._names[value.name]
            if source in made:
                made.remove(source)
                if depth:
                    value.name = source
                else:
                    public[source] = value.name
            else:
                value.name = next(self._fresh) if depth else value.name
                scope.nodes.append(helper.make_node("Identity", [source], [value.name]))
        for value in (*result.input, *result.output) if depth else ():
            for side in value.type.tensor_type.shape.dim:
                side.ClearField("dim_param")
        read = {name for node in scope.nodes for name in _captured(node)}
        read.update(public, (value.name for value in result.output))
        result.node.extend(self._quietened(list(self._all_read(scope.nodes, read, scopes[0]))))
        _rename(result, public)
        return result

    def _all_read(self, nodes: list[NodeProto], read: set[str], top: _Scope) -> Iterator[NodeProto]:
        """The nodes, with no Split that has an output which is not `read`."""
        tables = {table.name: table for table in self.tables.values()}
        for node in nodes:
            if node.op_type == "Split" and node.input[1:] and not read.issuperset(node.output):
                lengths = numpy_helper.to_array(tables[node.input[1]])
                yield from split_in_runs(node, lengths, read, lambda at: self._constant(at, top))
            else:
                yield node

    def _quietened(self, nodes: list[NodeProto]) -> Iterator[NodeProto]:
        """The nodes, with a copy after each that would make onnxruntime print a warning.

        It asks of some operators whether they can be dropped before it looks whether they do
        anything, and warns if a body reads both their input and their output.
        """
        bodies = [set(_reads(each.g)) for node in nodes for each in node.attribute if each.g.node]
        for node in nodes:
            ends = {*node.input[:1], node.output[0]}
            if node.op_type in _DROPPABLE and any(ends <= read for read in bodies):
                output, node.output[0] = node.output[0], next(self._fresh)
                yield from (node, helper.make_node("Concat", node.output, [output], axis=0))
            else:
                yield node

    def _add(self, old: NodeProto, scopes: list[_Scope]) -> None:
        if old.op_type == "Identity":
            self._names[old.output[0]] = self._names[old.input[0]]
            return
        if old.op_type == "Constant":
            values = numpy_helper.to_array(old.attribute[0].t)
            self._names[old.output[0]] = self._constant(values, scopes[0])
            return
        scopes = scopes[: self._home(old, scopes) + 1]
        node = NodeProto(op_type=old.op_type, input=[self._names[name] for name in old.input])
        while node.input and not node.input[-1]:
            node.input.pop()
        for attribute in _stated(old):
            if attribute.HasField("g"):
                always_loops = old.op_type == "Loop" and self._depths[node.input[1]] < 0
                body = self.rewrite(attribute.g, [*scopes, _Scope(always_loops)])
                attribute = helper.make_attribute(attribute.name, body)
            node.attribute.append(attribute)
        if ERROR_PREFIX in old.name:
            node.name = old.name[old.name.index(ERROR_PREFIX) :]
        # MaxPool is slow if asked where each maximum was, and spox always asks.
        wanted = old.output[:1] if old.op_type == "MaxPool" else old.output
        names = self._folded(node, len(wanted), scopes[0]) or self._place(node, len(wanted), scopes)
        self._names.update(zip(wanted, names, strict=True))

    def _folded(self, node: NodeProto, outputs: int, top: _Scope) -> list[str]:
        """The names of a node's outputs as tables, if it reads only tables and they are small."""
        tables = {name: self._values.get(name) for name in _captured(node) if name}
        if any(values is None for values in tables.values()):
            return []
        alone = helper.make_node(node.op_type, node.input, [f"_{at}" for at in range(outputs)])
        alone.attribute.extend(node.attribute)
        results = ReferenceEvaluator(alone, opsets={"": OPSET}).run(None, tables)
        if any(np.size(result) > _SMALL_TABLE for result in results):
            return []
        return [self._constant(np.asarray(result), top) for result in results]

    def _home(self, node: NodeProto, scopes: list[_Scope]) -> int:
        """The scope for a node: outside the loops on whose rounds it does not depend.

        It leaves no branch, and no loop with a condition to start, since those may not run at all.
        """
        needed = max(self._depths[self._names[name]] for name in _captured(node))
        if needed < 0:
            return 0
        depth = len(scopes) - 1
        while depth > needed and scopes[depth].always_loops:
            depth -= 1
        return depth

    def _place(self, node: NodeProto, outputs: int, scopes: list[_Scope]) -> list[str]:
        key = node.SerializeToString()
        for scope in scopes:
            if key in scope.known:
                return scope.known[key]
        names = scopes[-1].known[key] = [next(self._fresh) for _ in range(outputs)]
        fixed = all(self._depths[name] < 0 for name in _captured(node))
        self._depths.update(dict.fromkeys(names, -1 if fixed else len(scopes) - 1))
        node.output.extend(names)
        scopes[-1].nodes.append(node)
        return names

    def _constant(self, values: np.ndarray, top: _Scope) -> str:
        """The name of these values. A long table is stored in the smallest type that holds it."""
        if values.size > _SMALL_TABLE and values.itemsize >= 4:
            for dtype in (np.int8, np.uint8, np.float16):
                with np.errstate(all="ignore"):
                    small = values.astype(dtype)
                if np.array_equal(small, values):
                    kind = helper.np_dtype_to_tensor_dtype(values.dtype)
                    cast = helper.make_node("Cast", [self._constant(small, top)], [], to=kind)
                    return self._place(cast, 1, [top])[0]
        table = numpy_helper.from_array(values)
        key = table.SerializeToString()
        if key not in self.tables:
            table.name = next(self._fresh)
            self.tables[key], self._values[table.name], self._depths[table.name] = table, values, -1
        return self.tables[key].name


def _stated(node: NodeProto) -> Iterator[onnx.AttributeProto]:
    """The attributes that differ from their defaults; some of the others are newer than OPSET."""
    schema = onnx.defs.get_schema(node.op_type, WRITTEN_OPSET).attributes
    for attribute in node.attribute:
        default = schema[attribute.name].default_value
        if not default.type or attribute.SerializeToString() != default.SerializeToString():
            yield attribute


def _rename(graph: GraphProto, names: dict[str, str]) -> None:
    """Rename tensors in a graph and all its bodies."""
    for node in graph.node if names else ():
        for listed in node.input, node.output:
            listed[:] = [names.get(name, name) for name in listed]
        for attribute in node.attribute:
            _rename(attribute.g, names)


def _captured(node: NodeProto) -> Iterator[str]:
    """The names that a node reads, with those that its bodies read from outside."""
    yield from node.input
    for attribute in node.attribute:
        if attribute.HasField("g"):
            body = attribute.g
            own = {value.name for value in (*body.input, *body.initializer)}
            own.update(name for inner in body.node for name in inner.output)
            yield from (name for name in _reads(body) if name not in own)


def _reads(graph: GraphProto) -> Iterator[str]:
    for node in graph.node:
        yield from _captured(node)
