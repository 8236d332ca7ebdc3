"""Lowers `engine`: a call of one of the bundle's graphs becomes that graph's own operators."""

import warnings

import onnx
import spox
from onnx import helper

from palm_compiler.graphs.passes.lower_svm import lower_svm
from palm_compiler.standalone.tensors import Tensor
from palm_compiler.standalone.tidy import ERROR_PREFIX, WRITTEN_OPSET


class Engine:
    """`graphs` are ONNX files by name. However often one runs, `tidy` keeps its weights once."""

    def __init__(self, graphs: dict[str, bytes]) -> None:
        self._graphs = graphs

    def run(self, name: str, features: Tensor) -> Tensor:
        """The graph's output for `features`, both float32 and shaped as the bundle's are."""
        return _inlined(lower_svm(onnx.load_from_string(self._graphs[name])), features)


def require(values: Tensor, condition: Tensor, fault: str) -> Tensor:
    """`values`, an int64 vector, unless `condition` (bool [1]) is false: then the run fails.

    ONNX cannot raise an error. But Gather fails on an index out of range, and onnxruntime's message
    quotes the node's name, so that name is `fault`.
    """
    node = helper.make_node("Gather", ["rows", "index"], ["row"], ERROR_PREFIX + fault)
    shapes: dict[str, list[int | None]] = {"rows": [1, None], "index": [1], "row": [1, None]}
    rows, index, row = (
        helper.make_tensor_value_info(name, onnx.TensorProto.INT64, shape)
        for name, shape in shapes.items()
    )
    model = helper.make_model(helper.make_graph([node], "require", [rows, index], [row]))
    return _inlined(model, values.reshape(1, -1), (~condition).to(int)).reshape(-1)


def _inlined(model: onnx.ModelProto, *inputs: Tensor) -> Tensor:
    # The few operators that a bundle may hold mean the same in every opset that it may have.
    del model.opset_import[:]
    model.opset_import.append(helper.make_opsetid("", WRITTEN_OPSET))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        (output,) = spox.inline(model)(*(tensor.var for tensor in inputs)).values()
    return Tensor(output)
