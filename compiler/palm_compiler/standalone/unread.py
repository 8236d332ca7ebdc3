"""Rewrites a Split that has outputs which nothing reads.

An old onnxruntime, such as 1.15, may give an unread output the memory of an earlier tensor of the
same known shape, and free that memory before the output is written. The write then damages another
tensor (microsoft/onnxruntime#21019). The unread outputs of loops have no known shape, and those of
TopK have shapes of their own.
"""

from collections.abc import Callable, Container, Iterator
from itertools import groupby

import numpy as np
from onnx import NodeProto, helper


def split_in_runs(
    split: NodeProto,
    lengths: np.ndarray,
    read: Container[str],
    constant: Callable[[np.ndarray], str],
) -> Iterator[NodeProto]:
    """Nodes that give only the outputs of `split` that are `read`. `constant` names an array."""
    axis = next((attribute.i for attribute in split.attribute), 0)
    edges = np.concatenate(([0], lengths.cumsum()))
    for wanted, run in groupby(range(len(lengths)), lambda at: split.output[at] in read):
        if wanted:
            places = list(run)
            names = [split.output[at] for at in places]
            part = f"{names[0]}_" if len(names) > 1 else names[0]
            bounds = edges[places[0]], edges[places[-1] + 1], axis
            inputs = [constant(np.array([bound], np.int64)) for bound in bounds]
            yield helper.make_node("Slice", [split.input[0], *inputs], [part])
            if len(names) > 1:
                yield helper.make_node("Split", [part, constant(lengths[places])], names, axis=axis)
