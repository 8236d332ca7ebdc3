"""Each pass against the graph that it was given."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from palm_compiler.data.drawn import draw_hand
from palm_compiler.graphs.building import operators_of, serialise, signature_of, weights_of
from palm_compiler.graphs.cost import cost_of
from palm_compiler.graphs.export import export, export_model
from palm_compiler.graphs.passes import passes_for
from palm_compiler.graphs.passes.factor_weights import factor_weights
from palm_compiler.graphs.passes.fold_scaler import fold_scaler
from palm_compiler.graphs.passes.lower_svm import lower_svm
from palm_compiler.graphs.passes.merge_products import merge_products
from palm_compiler.graphs.passes.quantise_search import quantise_search
from palm_compiler.graphs.passes.reduce_centres import reduce_centres
from palm_compiler.graphs.passes.shrink_weights import shrink_weights
from palm_compiler.graphs.target import load_target
from palm_compiler.model.checkpoint import load_checkpoint
from palm_compiler.model.fitted import RbfSvm, Regressor, SvmAndRegressor, Templates
from palm_compiler.solvers.svm import linear_svm, rbf_svm, train_linear, train_rbf
from palm_runtime import Frame
from palm_runtime.bundle.graph_check import check_graph
from palm_runtime.engine import OnnxEngine, onnxruntime
from palm_runtime.locate.mosaic import mosaic
from palm_runtime.locate.search import plan

SVM = ((None, 5), (None, 1))


def run(model, features):
    return OnnxEngine(serialise({"model": model})).run("model", features.astype(np.float32))


def gap(before, after, features):
    """The relative difference in output. `after` must be fit for a bundle."""
    onnx.checker.check_model(after, full_check=True)
    check_graph(after.SerializeToString(), signature_of(before))
    expected = run(before, features)
    return np.linalg.norm(run(after, features) - expected) / np.linalg.norm(expected)


def patches(seed, count):
    """Features far from zero and of unlike scales, with noisy labels on a curved boundary."""
    rng = np.random.default_rng(seed)
    standard = rng.normal(size=(count, 5))
    labels = np.hypot(standard[:, 0], standard[:, 1]) + rng.normal(0, 0.4, count) < 1.2
    return 2000 + standard * [1, 10, 100, 3, 30], labels


@pytest.fixture(scope="module")
def rbf():
    return export_model(rbf_svm(*train_rbf(*patches(0, 3000), cost=1, gamma=0.2)), SVM)


def stage(rank=32):
    """Small weights on large SIFT values, then large weights on small coordinates."""
    rng = np.random.default_rng(0)
    scale = np.r_[np.full(640, 1e-4), np.full(32, 0.3)]
    weights = rng.normal(size=(672, rank)) @ np.linalg.qr(rng.normal(size=(32, rank)))[0].T
    model = Regressor(weights * scale[:, None], np.zeros(32))
    features = np.c_[rng.random((20, 640)) * 16, rng.normal(0, 0.01, (20, 32))]
    return export_model(model, ((None, 672), (None, 32))), features


def search(rank=32):
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(32, rank)) @ rng.normal(size=(rank, 9 * 7 * 7))
    model = Templates(weights.reshape(32, 9, 7, 7), rng.normal(size=32))
    signature = ((1, 9, None, None), (1, 32, None, None))
    return export_model(model, signature), rng.random((1, 9, 12, 10))


def test_lowering_keeps_an_rbf_svms_margins_and_decisions(rbf):
    features, lowered = patches(1, 2000)[0], lower_svm(rbf)
    assert operators_of(lowered).count("Exp") > 1  # several blocks of centres
    assert gap(rbf, lowered, features) < 1e-5
    assert np.array_equal(run(rbf, features) > 0, run(lowered, features) > 0)
    assert gap(rbf, lowered, features * 100) < 1e-5  # far from every centre
    assert run(lowered, features[:0]).shape == (0, 1)


def test_lowering_keeps_a_linear_svms_margins():
    features = np.random.default_rng(0).normal(size=(100, 5))
    model = export_model(linear_svm(train_linear(features, features[:, 0] > 0.5, cost=1)), SVM)
    assert gap(model, lower_svm(model), features) < 1e-6


def test_folding_the_scaler_saves_a_node(rbf):
    lowered = lower_svm(rbf)
    folded = fold_scaler(lowered)
    assert len(folded.graph.node) == len(lowered.graph.node) - 1
    assert gap(lowered, folded, patches(1, 500)[0]) < 1e-5


def test_a_linear_screen_becomes_one_product():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(100, 5))
    svm = linear_svm(train_linear(features, features[:, 0] > 0.5, cost=1))
    screen = SvmAndRegressor.of(svm, Regressor(rng.normal(size=(5, 4)), rng.normal(size=4)))
    model = export_model(screen, ((None, 5), (None, 5)))
    merged = merge_products(lower_svm(model))
    assert "LinearClassifier" in operators_of(model) and operators_of(merged) == ["MatMul", "Add"]
    assert gap(model, merged, features) < 1e-6


def renamed(model):
    """A copy whose inner tensors have names that mean nothing."""
    copy, names = onnx.load_from_string(model.SerializeToString()), {}

    def rename(name):
        return name if name in ("features", "output") else names.setdefault(name, f"t{len(names)}")

    for step in copy.graph.node:
        step.input[:], step.output[:] = (
            map(rename, list(step.input)),
            map(rename, list(step.output)),
        )
    for tensor in copy.graph.initializer:
        tensor.name = rename(tensor.name)
    return copy


def test_passes_do_the_same_whatever_the_tensors_are_called():
    for name, model in export(load_checkpoint("default")).items():
        for step in passes_for(load_target()):
            anonymous, model = step.run(renamed(model)), step.run(model)
            assert operators_of(anonymous) == operators_of(model), (name, step.name)


def test_the_largest_svm_is_within_the_formats_limits():
    rng = np.random.default_rng(0)
    svm = RbfSvm(np.zeros(5), np.ones(5), rng.normal(size=(3000, 5)), rng.normal(size=3000), 1, 0)
    model = export_model(svm, SVM)
    check_graph(model.SerializeToString(), SVM)
    assert gap(model, fold_scaler(model), rng.normal(size=(9, 5))) < 1e-5


def test_a_reduced_svm_decides_as_the_full_one(rbf):
    (features, labels), reduced = patches(1, 4000), reduce_centres(rbf, 16)
    assert cost_of(reduced).multiply_adds < cost_of(rbf).multiply_adds / 50
    full, small = (run(model, features)[:, 0] > 0 for model in (rbf, reduced))
    assert np.mean(full == small) > 0.95
    assert np.mean(small == labels) > np.mean(full == labels) - 0.01
    assert reduce_centres(reduced, 16) is reduced
    assert reduce_centres(rbf, 16) == reduced


@pytest.mark.parametrize("make", [stage, search])
def test_factoring_happens_only_where_it_pays(make):
    model, features = make(rank=14)
    factored = factor_weights(model, 0.02)
    assert gap(model, factored, features) < 1e-5
    assert cost_of(factored).multiply_adds < 0.6 * cost_of(model).multiply_adds
    full = make()[0]
    assert factor_weights(full, 0.02) is full


@pytest.mark.parametrize("make", [stage, search])
@pytest.mark.parametrize(
    ("precision", "size", "limit"), [("float16", 0.52, 5e-4), ("int8", 0.29, 0.015)]
)
def test_shrunk_weights_are_small_and_close(make, precision, size, limit):
    model, features = make()
    shrunk = shrink_weights(model, precision)
    assert cost_of(shrunk).bytes < size * cost_of(model).bytes
    assert cost_of(shrunk).multiply_adds == cost_of(model).multiply_adds
    assert 0 < gap(model, shrunk, features) < limit


def test_the_shape_rows_of_joined_stages_keep_their_precision():
    rng = np.random.default_rng(0)
    gains = np.tile(np.repeat([1, 300], [256, 16]), 3)
    fitted = Regressor(rng.normal(size=(len(gains), 16)) * gains[:, None], np.zeros(16))
    model = export_model(fitted, ((None, len(gains)), (None, 16)))
    shrunk = shrink_weights(model, "int8")
    assert cost_of(shrunk).bytes < 0.32 * cost_of(model).bytes
    assert gap(model, shrunk, rng.normal(size=(20, len(gains))) / gains) < 0.015


def test_the_integer_search_is_close_and_cannot_overflow_without_vnni():
    rng = np.random.default_rng(0)
    fitted = Templates(rng.normal(0, 0.06, (32, 7, 8, 8)), np.full(32, -0.5))
    model = export_model(fitted, ((1, 7, None, None), (1, 32, None, None)))
    quantised = quantise_search(model, True)
    assert 0 < gap(model, quantised, rng.uniform(-0.3, 1, (1, 7, 20, 12))) < 0.025
    assert 2 * 255 * np.abs(weights_of(quantised)["weights"].astype(int)).max() < 2**15
    assert cost_of(quantised).multiply_adds == cost_of(model).multiply_adds
    assert quantise_search(matrix := stage()[0], True) is matrix


def test_a_factored_search_runs_in_integers_too():
    trained = load_checkpoint(Path(__file__).parents[2] / "fixtures/format-1/small.ckpt")
    model = export(trained)["search"]
    quantised = quantise_search(factor_weights(model, 0.02), True)
    assert operators_of(quantised).count("QLinearConv") == 2
    assert cost_of(quantised).multiply_adds == 16 * (7 * 8 * 8 + 24)  # 24 templates of rank 16
    part = plan(trained.spec.search, (640, 480), None)[1]
    cells = mosaic(Frame(draw_hand(0, length=200)[0]), part.levels)[None]
    exact, rounded = run(model, cells), run(quantised, cells)
    assert 0 < np.abs(rounded - exact)[exact > -2].mean() < 0.07


def test_onnxruntime_expands_shrunk_weights_as_it_loads(tmp_path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "loaded.onnx")
    graph = shrink_weights(stage()[0], "int8").SerializeToString()
    onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    assert operators_of(onnx.load(tmp_path / "loaded.onnx")) == ["Gemm"]


def test_the_exact_target_runs_no_lossy_pass(rbf):
    for model in (rbf, stage(rank=8)[0], search(rank=8)[0]):
        assert all(
            step.run(model) is model for step in passes_for(load_target("exact")) if step.lossy
        )
