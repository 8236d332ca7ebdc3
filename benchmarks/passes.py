"""What the compiler's passes save and lose: the paper's SVM, each precision, int8 arithmetic.

The SVM is fitted to train/ by the paper recipe. Losses are measured on test-phone.
"""

import logging
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from harness import parser, save_json
from palm_compiler.bundling.compile import compile_checkpoint
from palm_compiler.bundling.loss import loss_between, measure
from palm_compiler.evaluation.table import Rows, decimal, percent, text_table
from palm_compiler.graphs.building import serialise
from palm_compiler.graphs.export import export, export_model
from palm_compiler.graphs.passes import passes_for
from palm_compiler.graphs.passes.factor_weights import factor_weights
from palm_compiler.graphs.passes.quantise_search import quantise_search
from palm_compiler.graphs.target import load_target
from palm_compiler.model.checkpoint import load_checkpoint
from palm_compiler.model.fitted import RbfSvm
from palm_compiler.model.reference import ReferenceEngine
from palm_compiler.training.segmenter import labelled_patches
from palm_runtime.engine import OnnxEngine
from paper_segmentation import paper_segmenter
from photo_sets import masked, photos

PATCHES, MAP_SIDE, ROUNDS = 4096, 40, 7
TARGETS = ("exact", "linux-x86_64", "portable")  # one for each precision


def median_seconds(
    engine: OnnxEngine, names: list[str], features: np.ndarray, calls: int = 1
) -> dict[str, float]:
    """For one call of each graph, timed in turns."""
    times: dict[str, list[float]] = {name: [] for name in names}
    for _ in range(ROUNDS):
        for name in names:
            times[name] += timeit.repeat(
                partial(engine.run, name, features), number=calls, repeat=3
            )
    return {name: np.median(each) / calls for name, each in times.items()}


def paper_svm(data: Path) -> Rows:
    spec, models = paper_segmenter(data)
    svm = models["segmenter"]
    assert isinstance(svm, RbfSvm)
    graphs = {"skl2onnx": export_model(svm, spec.graphs()["segmenter"])}
    for name, target in (("lowered exactly", "exact"), ("reduced", "portable")):
        graphs[name] = graphs["skl2onnx"]
        for step in passes_for(load_target(target)):
            graphs[name] = step.run(graphs[name])
    engine = OnnxEngine(serialise(graphs))
    patches = [labelled_patches(photo, spec) for photo in masked(photos(data, "test-phone"))]
    batch = np.concatenate([features for features, _ in patches])[:PATCHES]
    seconds = median_seconds(engine, list(graphs), batch)
    truth = np.concatenate([labels for _, labels in patches])
    margins = {
        name: np.concatenate([engine.run(name, features)[:, 0] for features, _ in patches])
        for name in graphs
    }
    changed = {name: (margins[name] > 0) != (margins["skl2onnx"] > 0) for name in graphs}
    title = f"Paper's SVM, {len(svm.coefficients):,} support vectors"
    header = [f"ms for {PATCHES:,}", "Speed-up", "Bytes", "Accuracy", f"Changed of {len(truth):,}"]
    return [[title, *header, "Largest changed margin"]] + [
        [
            name,
            f"{seconds[name] * 1000:.3g}",
            f"{seconds['skl2onnx'] / seconds[name]:.1f}x",
            f"{graphs[name].ByteSize():,}",
            percent(((margins[name] > 0) == truth).mean()),
            f"{changed[name].sum():,}",
            f"{np.abs(margins['skl2onnx'][changed[name]]).max(initial=0):.2g}",
        ]
        for name in graphs
    ]


def by_target(data: Path, checkpoint_path: str) -> Rows:
    checkpoint, test = load_checkpoint(checkpoint_path), photos(data, "test-phone")
    reference = measure(checkpoint.spec, ReferenceEngine(checkpoint.models), test)
    rows = [["Target", "Weights", "Bytes", "Build, s", "Error lost", "Located lost", "Mask lost"]]
    for target in map(load_target, TARGETS):
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            bundle = compile_checkpoint(checkpoint, Path(folder, "bundle.palm"), target)
            seconds = time.perf_counter() - start
        loss = loss_between(reference, measure(bundle.spec, OnnxEngine(bundle.graphs), test))
        lost = [decimal(loss.error, 5), percent(loss.located), percent(loss.mask_accuracy)]
        rows.append([target.name, target.precision, f"{bundle.size:,}", f"{seconds:.1f}", *lost])
    return rows


def int8_arithmetic(checkpoint_path: str) -> Rows:
    """The factored search by our pass; a stage, which stays float, by onnxruntime's quantiser."""
    from onnxruntime.quantization import QuantType, quantize_dynamic

    checkpoint = load_checkpoint(checkpoint_path)
    models, rows = export(checkpoint), [["Graph", "float32, us", "int8 arithmetic, us"]]
    models["search"] = factor_weights(models["search"], load_target().factor_error)
    logging.disable(logging.WARNING)  # its advice is for neural networks
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "int8.onnx")
        quantize_dynamic(export(checkpoint)["stage_1"], path, weight_type=QuantType.QUInt8)
        quantised = {"search": quantise_search(models["search"], True), "stage_1": onnx.load(path)}
    for name, model in quantised.items():
        graphs = serialise({"float32": models[name], "int8": model})
        takes = checkpoint.spec.graphs()[name][0]
        shape = [length or (MAP_SIDE if axis else 1) for axis, length in enumerate(takes)]
        features = np.random.default_rng(0).random(shape, np.float32)
        seconds = median_seconds(OnnxEngine(graphs), list(graphs), features, calls=100)
        rows.append([name, *(f"{each * 1e6:.1f}" for each in seconds.values())])
    return rows


TABLES: dict[str, Callable[[Path, str], Rows]] = {
    "svm": lambda data, _: paper_svm(data),
    "targets": by_target,
    "int8": lambda _, checkpoint: int8_arithmetic(checkpoint),
}


def main() -> None:
    options = parser(__doc__, "checkpoint")
    options.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    args = options.parse_args()
    tables = {name: TABLES[name](args.data, args.checkpoint) for name in args.tables}
    print(*map(text_table, tables.values()), sep="\n\n")
    save_json(args.json, tables)


if __name__ == "__main__":
    main()
