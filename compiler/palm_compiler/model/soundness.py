"""Checks a model read from a checkpoint, so that damage shows at once and not within a build."""

import numpy as np

from palm_compiler.model.fitted import (
    BlockTemplates,
    Fitted,
    KernelMachine,
    LinearSvm,
    RbfSvm,
    Regressor,
    SvmAndRegressor,
    Templates,
)
from palm_compiler.model.reference import evaluate
from palm_runtime.bundle.graph_check import MAX_OUTPUT, MAX_WEIGHT
from palm_runtime.bundle.spec import ModelSpec
from palm_runtime.engine import Shape, onnxruntime


def check_model(name: str, model: Fitted, signature: tuple[Shape, Shape], spec: ModelSpec) -> None:
    """Raise a ValueError unless `model` is sound, with the input and output of `signature`."""
    (_, inputs, *_), (_, outputs, *_) = signature
    window = spec.search.window if spec.search else 0
    for field, shape in _shapes(model, inputs or 0, outputs or 0, window).items():
        values = np.asarray(getattr(model, field))
        if values.dtype.kind != "f" or values.shape != shape or not values.size:
            raise ValueError(
                f"{name}/{field} is {values.dtype} of shape {values.shape}, "
                f"where the settings need floats of shape {shape}"
            )
        if not np.abs(values).max() <= MAX_WEIGHT:
            raise ValueError(f"{name}/{field} is not finite, or is over {MAX_WEIGHT:g}")
    if isinstance(model, RbfSvm) and not min(model.gamma, model.scale.min()) > 1 / MAX_WEIGHT:
        raise ValueError(f"{name}: its gamma and scales must be positive")
    features = np.random.default_rng(0).random([side or window or 1 for side in signature[0]])
    if isinstance(model, RbfSvm):  # far from its support vectors, it gives only its bias
        features = (model.support_vectors * model.scale + model.mean)[:8]
    output = evaluate(model, features)
    if output.shape[1] != outputs or not np.abs(output).max() <= MAX_OUTPUT:
        raise ValueError(f"{name} gives outputs that no trained model would")
    graph = vars(model).get("graph")
    if graph or isinstance(model, LinearSvm | SvmAndRegressor):
        _check_graph(name, graph or b"", features, output[:, 0])


def _shapes(model: Fitted, inputs: int, outputs: int, window: int) -> dict[str, tuple[int, ...]]:
    """The shape that each of the model's numeric fields must have."""
    match model:
        case Regressor():
            return {"weights": (inputs, outputs), "bias": (outputs,)}
        case Templates():
            return {"weights": (outputs, inputs, window, window), "bias": (outputs,)}
        case BlockTemplates():
            codes, rank = model.offsets.size, model.mix.size // max(outputs, 1)
            coder = {"coder": (codes, inputs, 2, 2), "offsets": (codes,)}
            filters = {"filters": (rank, codes, window // 2, window // 2)}
            return coder | filters | {"mix": (outputs, rank), "bias": (outputs,)}
        case LinearSvm():
            return {"weights": (inputs,), "bias": ()}
        case SvmAndRegressor():
            moves = {"weights": (inputs, outputs - 1), "bias": (outputs - 1,)}
            return {"svm_weights": (inputs,), "svm_bias": (), **moves}
        case KernelMachine():
            width = model.offset.size
            centres = model.centres.size // max(width, 1)
            first = {"offset": (width,), "projection": (inputs, width), "centres": (centres, width)}
            return first | {"weights": (centres + width, outputs), "bias": (outputs,)}
        case RbfSvm():
            count = model.coefficients.size
            scaler = {"mean": (inputs,), "scale": (inputs,), "gamma": (), "bias": ()}
            return {"coefficients": (count,), "support_vectors": (count, inputs), **scaler}


def _check_graph(name: str, graph: bytes, features: np.ndarray, margins: np.ndarray) -> None:
    """skl2onnx's graph must give the same margins as the arrays; its sign depends on the class."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    try:
        session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        _, scores = session.run(None, {session.get_inputs()[0].name: features.astype(np.float32)})
        sizes = np.abs([row[0] for row in scores])
    except Exception as error:  # onnxruntime's errors share no narrower base class
        raise ValueError(f"{name}/graph.onnx is damaged ({error!s:.100})") from error
    if not np.allclose(sizes, np.abs(margins), rtol=0.01, atol=0.01):
        raise ValueError(f"{name}/graph.onnx and the arrays beside it are not the same SVM")
