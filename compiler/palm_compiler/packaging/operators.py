"""Lists the operators that a reduced build of onnxruntime needs for some models."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import onnx

from palm_runtime.engine import onnxruntime


def required_operators(models: Iterable[bytes]) -> str:
    """The file that onnxruntime's build takes as --include_ops_by_config.

    onnxruntime fuses operators as it loads a model, so those before and after are both needed.
    """
    operators = defaultdict(set)
    for data in models:
        for model in onnx.load_from_string(data), _as_loaded(data):
            opsets = {entry.domain: entry.version for entry in model.opset_import}
            for node in _nodes(model.graph):
                operators[node.domain or "ai.onnx", opsets[node.domain]].add(node.op_type)
    return "".join(
        f"{domain};{opset};{','.join(sorted(names))}\n"
        for (domain, opset), names in sorted(operators.items())
    )


def _as_loaded(data: bytes) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as scratch:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3  # it warns that the saved graph suits this CPU alone
        options.optimized_model_filepath = str(Path(scratch, "fused.onnx"))
        # Blocked channels are a layout for x86, which a phone would not use.
        onnxruntime.InferenceSession(
            data, options, ["CPUExecutionProvider"], disabled_optimizers=["NchwcTransformer"]
        )
        return onnx.load(options.optimized_model_filepath)


def _nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """All of a graph's nodes, including those in the bodies of branches and loops."""
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from _nodes(attribute.g)
