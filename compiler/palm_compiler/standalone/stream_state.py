"""Named fields in one float32 vector, which is how a stream model keeps its state."""

from math import prod
from typing import Any

import numpy as np

from palm_compiler.standalone.tensors import Tensor, constant, join

Shape = int | tuple[int, ...]


class Layout:
    """The names and shapes of a record's fields, in order. Flags are stored as 0 or 1."""

    def __init__(self, **shapes: Shape) -> None:
        self.shapes = shapes
        self.lengths = [prod(np.atleast_1d(shape).tolist()) for shape in shapes.values()]
        self.length: int = sum(self.lengths)

    def pack(self, **fields: Any) -> Tensor:
        """float32 [length] from every field: a tensor of any type, an array or a number."""
        return join([_flat(fields[name], shape) for name, shape in self.shapes.items()])

    def unpack(self, packed: Tensor) -> "Record":
        return Record(self, packed)


class Record:
    """Its attributes are the fields of `packed`, as float32 of the layout's shapes."""

    def __init__(self, layout: Layout, packed: Tensor) -> None:
        self.packed, self.layout = packed, layout
        self._fields = dict(zip(layout.shapes, packed.split(*layout.lengths), strict=True))

    def __getattr__(self, name: str) -> Tensor:
        shape, field = self.layout.shapes[name], self._fields[name]
        return field if isinstance(shape, int) else field.reshape(*shape)

    def but(self, **changes: Any) -> Tensor:
        """The packed record with those fields replaced."""
        return self.layout.pack(**self._fields | changes)


def _flat(value: Any, shape: Shape) -> Tensor:
    if not isinstance(value, Tensor):
        return constant(np.ravel(value), np.float32)
    value = value if value.dtype == np.float32 else value.float()
    return value if isinstance(shape, int) else value.reshape(-1)
