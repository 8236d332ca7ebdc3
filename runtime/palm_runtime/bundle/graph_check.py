"""Checks an ONNX file before onnxruntime sees it, without the onnx package.

A bundle's graphs use a small part of ONNX, and any other protobuf field is refused. That rules
out external data, subgraphs, functions and custom operators. Following the shapes through the
nodes then bounds the memory that loading and running a graph can take.
"""

import math
from typing import NamedTuple

import numpy as np

from palm_runtime.archive import DamagedError, TooLargeError
from palm_runtime.bundle.protobuf import only, read_message, text
from palm_runtime.engine import INPUT, OUTPUT, Shape

OPERATORS: tuple[str, ...] = ("Add", "Cast", "Concat", "Conv", "Exp", "MatMul", "Mul", "Sub")
OPERATORS += ("Relu", "DequantizeLinear", "QLinearConv", "QuantizeLinear")
MAX_ACTIVATIONS = 4 << 20  # numbers that a graph computes from one input
# No trained model comes near these: margins, and moves in hand lengths, are of the order of 1.
MAX_WEIGHT, MAX_OUTPUT = 1e12, 1e4
# Free axes are tried at both these lengths, so that a graph with a fixed size cannot pass.
FREE_LENGTHS = (17, 64)

# Field numbers of onnx.proto. A negative number is an integer field; the others hold bytes.
_MODEL = {-1: "ir_version", 2: "producer_name", 7: "graph", 8: "opset_import"}
_GRAPH = {1: "node", 2: "name", 5: "initializer", 11: "input", 12: "output"}
_NODE = {1: "input", 2: "output", 4: "op_type", 5: "attribute"}
_ATTRIBUTE = {1: "name", -3: "i", -8: "ints", -20: "type"}
_TENSOR = {-1: "dims", -2: "data_type", 8: "name", 9: "raw_data"}
_DATA_TYPES = {1: "<f4", 2: "u1", 3: "i1", 6: "<i4", 10: "<f2"}
_FLOAT = 1
_STRIDES = (1, 1), (1, 2), (2, 2)

Lengths = tuple[int, ...]


class _Node(NamedTuple):
    operator: str
    inputs: list[str]
    output: str
    attributes: dict[str, Lengths]


class Extent(NamedTuple):
    """How large a graph is."""

    weights: int  # numbers that it stores, or computes once as it loads
    sides: Lengths  # an output map's (height, width) for an input of FREE_LENGTHS[-1] a side


def check_graph(data: bytes, signature: tuple[Shape, Shape]) -> Extent:
    """Raise a BundleError unless `data` is a plain graph with this input and output."""
    try:
        graph = read_message(only(read_message(memoryview(data), _MODEL)["graph"]), _GRAPH)
        takes, gives = signature
        if _declared(graph["input"]) != (INPUT, takes) or _declared(graph["output"])[0] != OUTPUT:
            raise DamagedError(f"expected the input {INPUT!r} of shape {takes}, and {OUTPUT!r}")
        weights, nodes = dict(map(_weight, graph["initializer"])), list(map(_node, graph["node"]))
        return [_trace_shapes(nodes, weights, takes, gives, length) for length in FREE_LENGTHS][-1]
    except (ValueError, LookupError) as error:
        raise DamagedError(f"not a valid graph ({error!s:.100})") from error


def _trace_shapes(
    nodes: list[_Node], weights: dict[str, Lengths], takes: Shape, gives: Shape, free: int
) -> Extent:
    """Work out every tensor's shape for an input whose free axes are `free` long."""
    shapes, live = weights | {INPUT: tuple(length or free for length in takes)}, {INPUT}
    for operator, inputs, output, attributes in nodes:
        if output in shapes:
            raise DamagedError(f"{output!r:.60} is defined twice")
        shapes[output] = _result(operator, [shapes[name] for name in inputs], attributes)
        if not live.isdisjoint(inputs):
            live.add(output)
    sizes = {name: math.prod(shape) for name, shape in shapes.items()}
    activations = sum(sizes[name] for name in live)
    if activations > MAX_ACTIVATIONS:
        raise TooLargeError(f"it computes over {MAX_ACTIVATIONS:,} numbers from a small input")
    source, result = shapes[INPUT], shapes[OUTPUT]
    fits = len(result) == len(gives) and all(
        wanted in (None, length) for wanted, length in zip(gives, result, strict=True)
    )
    if not fits or result[0] != source[0] or OUTPUT not in live:
        raise DamagedError(f"its output has shape {result}, where the manifest needs {gives}")
    return Extent(sum(sizes.values()) - activations, result[2:])


def _node(data: memoryview) -> _Node:
    node = read_message(data, _NODE)
    attributes = (read_message(attribute, _ATTRIBUTE) for attribute in node["attribute"])
    return _Node(
        text(node["op_type"]),
        [str(name, "utf-8") for name in node["input"]],
        text(node["output"]),
        {text(each["name"]): tuple(each["i"] + each["ints"]) for each in attributes},
    )


def _result(operator: str, shapes: list[Lengths], attributes: dict[str, Lengths]) -> Lengths:
    """The shape of a node's output."""
    match operator, shapes, list(attributes.items()):
        case ("Exp" | "Relu", [shape], []) | ("Cast", [shape], [("to", (1,))]):
            return shape
        case ("QuantizeLinear" | "DequantizeLinear", [shape, (), ()], []):
            return shape
        case ("QLinearConv", [source, (), (), filters, scale, zero, (), (), bias], _):
            if scale == zero == bias:
                return _result("Conv", [source, filters, bias], attributes)
        case ("Add" | "Sub" | "Mul", [left, right], []):
            return np.broadcast_shapes(left, right)
        case ("MatMul", [(rows, inner), (same, columns)], []) if inner == same:
            return rows, columns
        case ("Concat", [(_, columns), *_], [("axis", (0,))]):
            if all(shape[1:] == (columns,) for shape in shapes):
                return sum(shape[0] for shape in shapes), columns
        case ("Concat", [(rows, columns), (same, more)], [("axis", (1,))]) if rows == same:
            return rows, columns + more
        case ("Conv", [(n, c, h, w), (filters, same, kh, kw), *bias], [kernel, ("strides", step)]):
            fits = c == same and kh <= h and kw <= w and bias in ([], [(filters,)])
            if fits and kernel == ("kernel_shape", (kh, kw)) and step in _STRIDES:
                return n, filters, (h - kh) // step[0] + 1, (w - kw) // step[1] + 1
    raise DamagedError(f"the format does not allow {operator!r:.40} on shapes {shapes!s:.100}")


def _weight(data: memoryview) -> tuple[str, Lengths]:
    """The name and shape of an initializer, whose values are checked."""
    tensor = read_message(data, _TENSOR)
    name, shape = text(tensor["name"]), tuple(tensor["dims"])
    values = np.frombuffer(only(tensor["raw_data"]), _DATA_TYPES[only(tensor["data_type"])])
    if name == INPUT or len(shape) > 4 or not 0 < values.size == math.prod(shape):
        raise DamagedError(f"the weights {name!r:.60} do not fill their shape")
    if values.dtype.kind == "f" and not float(np.abs(values).max()) <= MAX_WEIGHT:
        raise DamagedError(f"the weights {name!r:.60} are not finite, or are over {MAX_WEIGHT:g}")
    return name, shape


def _declared(values: list[memoryview]) -> tuple[str, Shape]:
    """The name and shape of a graph's only input, or only output."""
    value = read_message(only(values), {1: "name", 2: "type"})
    kind = read_message(only(value["type"]), {1: "tensor_type"})
    tensor = read_message(only(kind["tensor_type"]), {-1: "elem_type", 2: "shape"})
    if tensor["elem_type"] != [_FLOAT]:
        raise DamagedError("its input and output must be float32")
    axes = read_message(only(tensor["shape"]), {1: "dim"})["dim"]
    lengths = [read_message(axis, {-1: "value", 2: "param"})["value"] for axis in axes]
    return text(value["name"]), tuple(only(length) if length else None for length in lengths)
