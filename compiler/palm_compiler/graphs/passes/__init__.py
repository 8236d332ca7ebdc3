"""Graph-to-graph passes. Each returns the graph that it was given if it has nothing to do."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from onnx import ModelProto

from palm_compiler.graphs.passes.factor_weights import factor_weights
from palm_compiler.graphs.passes.fold_scaler import fold_scaler
from palm_compiler.graphs.passes.lower_svm import lower_svm
from palm_compiler.graphs.passes.merge_products import merge_products
from palm_compiler.graphs.passes.quantise_search import quantise_search
from palm_compiler.graphs.passes.reduce_centres import reduce_centres
from palm_compiler.graphs.passes.shrink_weights import shrink_weights
from palm_compiler.graphs.target import Target


@dataclass(frozen=True)
class Pass:
    """A compiler pass. A graph that a lossy `run` harms gets `milder` instead, or else nothing."""

    name: str
    run: Callable[[ModelProto], ModelProto]
    lossy: bool
    milder: Callable[[ModelProto], ModelProto] | None = None


def passes_for(target: Target) -> list[Pass]:
    """The passes for `target`, in the order in which they run."""
    shrink = partial(shrink_weights, precision=target.precision)
    to_float16 = partial(shrink_weights, precision="float16")
    return [
        Pass("reduce_centres", partial(reduce_centres, centres=target.centres), lossy=True),
        Pass("lower_svm", lower_svm, lossy=False),
        Pass("fold_scaler", fold_scaler, lossy=False),
        Pass("merge_products", merge_products, lossy=False),
        Pass("factor_weights", partial(factor_weights, error=target.factor_error), lossy=True),
        Pass("quantise_search", partial(quantise_search, enabled=target.int8_search), lossy=True),
        Pass("shrink_weights", shrink, lossy=True, milder=to_float16),
    ]
