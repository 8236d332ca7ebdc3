"""Writes ONNX as one writes numpy: operators, slices and control flow on top of spox.

Python floats become float32 constants, and Python ints int64 ones. Single numbers are kept in
tensors of shape [1], since that is what Slice, Reshape and Concat take. Points are columns: [2, n]
holds a row of x and a row of y.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import spox
from spox.opset.ai.onnx import v17

WRITTEN_OPSET = 17  # the oldest that spox offers
BYTE_UNIT = 0.999999  # dividing by a millionth less rounds halves up, as OpenCV does
_END = np.iinfo(np.int64).max
# What changes nothing as the second number of an operator or, if swapped, as its first.
_NEUTRAL = {("add", False): 0, ("add", True): 0, ("sub", False): 0}
_NEUTRAL |= {("mul", False): 1, ("mul", True): 1, ("div", False): 1}


def _arithmetic(name: str, swapped: bool = False) -> Callable[["Tensor", Any], "Tensor"]:
    def method(self: "Tensor", other: Any) -> "Tensor":
        if np.isscalar(other) and other == _NEUTRAL.get((name, swapped)):
            return self  # onnxruntime would drop the operator, and then check the whole model again
        pair = self, constant(other, self.dtype)
        return getattr(op, name)(*(pair[::-1] if swapped else pair))

    return method


class Tensor:
    """A value in the graph that is being written. `/` on integers drops the remainder."""

    __array_ufunc__ = None  # makes `array * tensor` call our operator, not numpy's

    def __init__(self, var: spox.Var) -> None:
        self.var = var
        self._unshaped = self  # what this is a reshape of

    __add__, __radd__ = _arithmetic("add"), _arithmetic("add", True)
    __sub__, __rsub__ = _arithmetic("sub"), _arithmetic("sub", True)
    __mul__, __rmul__ = _arithmetic("mul"), _arithmetic("mul", True)
    __truediv__, __rtruediv__ = _arithmetic("div"), _arithmetic("div", True)
    __lt__, __le__ = _arithmetic("less"), _arithmetic("less_or_equal")
    __gt__, __ge__ = _arithmetic("greater"), _arithmetic("greater_or_equal")
    __and__, __or__, __xor__ = _arithmetic("and_"), _arithmetic("or_"), _arithmetic("xor")
    __mod__, equals = _arithmetic("mod"), _arithmetic("equal")

    def __matmul__(self, other: Any) -> "Tensor":
        # onnxruntime rewrites a MatMul next to a sum, and then checks the whole model again.
        other = constant(other, self.dtype)
        ranks = {len(each.var.unwrap_tensor().shape or ()) for each in (self, other)}
        return (op.gemm if ranks == {2} and self.dtype == np.float32 else op.matmul)(self, other)

    def __rmatmul__(self, other: Any) -> "Tensor":
        return constant(other, self.dtype) @ self

    def __neg__(self) -> "Tensor":
        return op.neg(self)

    def __invert__(self) -> "Tensor":
        return op.not_(self)

    def __abs__(self) -> "Tensor":
        return op.abs(self)

    def __bool__(self) -> bool:
        raise TypeError("a Tensor has no value until the model runs; use choose or op.where")

    def __getitem__(self, key: Any) -> "Tensor":
        """Forward slices, whose bounds may be int64 [1] tensors. An int keeps its axis."""
        parts = [
            (axis, slice(part, part + 1 or None) if isinstance(part, int) else part)
            for axis, part in enumerate(key if isinstance(key, tuple) else (key,))
            if not (isinstance(part, slice) and part == slice(None))
        ]
        starts = vector(*(0 if part.start is None else part.start for _, part in parts))
        ends = vector(*(_END if part.stop is None else part.stop for _, part in parts))
        axes = [axis for axis, _ in parts]
        if any(part.step is not None for _, part in parts):
            steps = vector(*(1 if part.step is None else part.step for _, part in parts))
            return op.slice(self, starts, ends, axes, steps)
        return op.slice(self, starts, ends, None if axes == list(range(len(axes))) else axes)

    def reversed(self) -> "Tensor":
        """The rows in the opposite order."""
        return op.slice(self, [-1], [-_END], [0], [-1])

    @property
    def dtype(self) -> np.dtype:
        return self.var.unwrap_tensor().dtype

    @property
    def T(self) -> "Tensor":
        return op.transpose(self, perm=[1, 0])

    def to(self, dtype: Any) -> "Tensor":
        return self if self.dtype == dtype else op.cast(self, to=np.dtype(dtype))

    def float(self) -> "Tensor":
        return self.to(np.float32)

    def reshape(self, *sides: Any) -> "Tensor":
        """Each side is an int, or an int64 vector of one or more."""
        if self.var.unwrap_tensor().shape == sides:
            return self
        result = op.reshape(self._unshaped, vector(*sides))
        result._unshaped = self._unshaped
        return result

    def take(self, indices: Any, axis: int = 0) -> "Tensor":
        return op.gather(self, indices, axis=axis)

    def split(self, *lengths: int, axis: int = 0) -> Sequence["Tensor"]:
        return op.split(self, list(lengths), outputs_count=len(lengths), axis=axis)

    def clip(self, low: Any = None, high: Any = None) -> "Tensor":
        """Each limit is a number, an array, a tensor or None."""
        limits = [None if at is None else constant(at, self.dtype) for at in (low, high)]
        if self.dtype == np.float32 and all(np.isscalar(at) or at is None for at in (low, high)):
            return op.clip(self, *limits)
        raised = self if low is None else op.max([self, limits[0]])
        return raised if high is None else op.min([raised, limits[1]])

    def sum(self, *axes: int, keep: bool = True) -> "Tensor":
        return op.reduce_sum(self, list(axes) or None, keepdims=int(keep))

    def mean(self, *axes: int, keep: bool = True) -> "Tensor":
        return op.reduce_mean(self, axes=axes or None, keepdims=int(keep))

    def max(self, *axes: int, keep: bool = True) -> "Tensor":
        return op.reduce_max(self, axes=axes or None, keepdims=int(keep))

    def min(self, *axes: int, keep: bool = True) -> "Tensor":
        return op.reduce_min(self, axes=axes or None, keepdims=int(keep))

    def any(self) -> "Tensor":
        """bool [1]."""
        return self.float().max(keep=False) > [0]


class _Operators:
    """spox's operators by name, on Tensors, arrays and numbers."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def apply(*inputs: Any, **attributes: Any) -> Any:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # spox warns of each shape that it cannot infer
                result = getattr(v17, name)(*map(_unwrapped, inputs), **attributes)
            return Tensor(result) if isinstance(result, spox.Var) else [*map(Tensor, result)]

        return apply


op = _Operators()


def _unwrapped(value: Any) -> Any:
    if isinstance(value, list | tuple):
        for tensor in (item for item in value if isinstance(item, Tensor)):
            return [constant(item, tensor.dtype).var for item in value]
    return None if value is None else constant(value).var


def constant(value: Any, dtype: Any = None) -> Tensor:
    """`value` as a Tensor, unless it is one."""
    if isinstance(value, Tensor):
        return value
    array = np.asarray(value, dtype)
    return Tensor(v17.const(array.astype(np.float32) if array.dtype == np.float64 else array))


def vector(*parts: Any) -> Tensor:
    """Numbers and vectors end to end. With no tensor among them, it is int64."""
    if not any(isinstance(part, Tensor) for part in parts):
        return constant(parts, np.int64)
    return join([part if isinstance(part, Tensor) else np.ravel(part) for part in parts])


def join(parts: Sequence[Any], axis: int = 0) -> Tensor:
    return op.concat(list(parts), axis=axis) if len(parts) > 1 else constant(parts[0])


def count_to(end: Tensor) -> Tensor:
    """0, 1, ... below `end` [1], in its type."""
    return op.range(constant(0, end.dtype), end.reshape(), constant(1, end.dtype))


def as_bytes(values: Tensor, unit: Any = BYTE_UNIT) -> Tensor:
    """uint8: `values` over the scalar `unit`, rounded. It is four times as quick as Floor."""
    return op.quantize_linear(values, unit, np.uint8(0))


def rounded(values: Tensor) -> Tensor:
    """Grey levels, rounded as by `as_bytes`, but in float32."""
    return as_bytes(values).float()


def inline(model: onnx.ModelProto, *inputs: Tensor) -> Tensor:
    """The one output of `model`, whose operators must mean the same in WRITTEN_OPSET."""
    opsets = [onnx.helper.make_opsetid("", WRITTEN_OPSET)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        link = spox.inline(onnx.helper.make_model(model.graph, opset_imports=opsets))
        (output,) = link(*(tensor.var for tensor in inputs)).values()
    return Tensor(output)


def growing(first: Tensor, rank: int) -> Tensor:
    """`first` with sides of any length, so that a loop may carry it and change its shape."""
    kind = onnx.helper.np_dtype_to_tensor_dtype(first.dtype)
    takes, gives = ([onnx.helper.make_tensor_value_info(n, kind, [None] * rank)] for n in "xy")
    nodes = [onnx.helper.make_node("Identity", ["x"], ["y"])]
    return inline(onnx.helper.make_model(onnx.helper.make_graph(nodes, "g", takes, gives)), first)


def select(index: Tensor, cases: Mapping[int, Callable[[], Sequence[Any]]]) -> list[Tensor]:
    """The results of the one of `cases` whose key is `index`, int64 [1]. The keys must ascend."""
    items = list(cases.items())
    if len(items) == 1:
        return [*map(constant, items[0][1]())]
    low, high = dict(items[: len(items) // 2]), dict(items[len(items) // 2 :])
    return choose(index < min(high), lambda: select(index, low), lambda: select(index, high))


def choose(
    condition: Tensor, then: Callable[[], Sequence[Any]], otherwise: Callable[[], Sequence[Any]]
) -> list[Tensor]:
    """The results of one of two functions. Only that one's operators run."""
    return op.if_(
        condition,
        then_branch=lambda: [constant(value).var for value in then()],
        else_branch=lambda: [constant(value).var for value in otherwise()],
    )


def repeat(
    most: Any, state: Sequence[Any], step: Callable[..., Sequence[Any]], start: Any = (True,)
) -> list[Tensor]:
    """The state after at most `most` steps, if that is given; after none unless `start` is true.

    `step(index, *state)` returns whether to go on, as bool [1], and then the next state. Work
    that is the same in every step is done once, before the loop, unless `start` is a tensor.
    """

    def body(index: spox.Var, _: spox.Var, *carried: spox.Var) -> list[spox.Var]:
        return [constant(value).var for value in step(Tensor(index), *map(Tensor, carried))]

    return op.loop(most, start, [*map(constant, state)], body=body)
