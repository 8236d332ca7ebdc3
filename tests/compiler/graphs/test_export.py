"""The reference against scikit-learn and plain loops, and export against the reference."""

import numpy as np
import pytest

from palm_compiler.graphs.building import serialise
from palm_compiler.graphs.export import export_model
from palm_compiler.model.fitted import (
    BlockTemplates,
    KernelMachine,
    RbfSvm,
    Regressor,
    SvmAndRegressor,
    Templates,
)
from palm_compiler.model.reference import evaluate
from palm_compiler.solvers.svm import linear_svm, rbf_svm, train_linear, train_rbf
from palm_runtime.engine import OnnxEngine


def linear(rng):
    features = rng.normal(3, 1, (200, 6))
    svm = train_linear(features, features[:, 0] > 3.3, cost=1)
    return linear_svm(svm), features, svm.decision_function(features)[:, None]


def rbf(rng):
    features = rng.normal(50, [1, 5, 20], (1500, 3))
    scaler, svm = train_rbf(features, abs(features[:, 0] - 50) < 0.5, cost=1, gamma=0.4)
    return (
        rbf_svm(scaler, svm),
        features,
        svm.decision_function(scaler.transform(features))[:, None],
    )


def own_rbf(rng):
    mean, scale, vectors, coefficients = (rng.uniform(1, 2, shape) for shape in [3, 3, (4, 3), 4])
    features = rng.uniform(2, 5, (9, 3))
    bumps = [[np.exp(-0.5 * sum((z - v) ** 2)) for v in vectors] for z in (features - mean) / scale]
    expected = np.array(bumps) @ coefficients[:, None] - 4
    return RbfSvm(mean, scale, vectors, coefficients, 0.5, -4.0), features, expected


def screen(rng):
    svm, features, margins = linear(rng)
    moves = Regressor(rng.normal(size=(6, 4)), rng.normal(size=4))
    expected = np.c_[margins, features @ moves.weights + moves.bias]
    return SvmAndRegressor.of(svm, moves), features, expected


def regressor(rng):
    weights, bias, features = rng.normal(size=(5, 4)), rng.normal(size=4), rng.normal(size=(3, 5))
    expected = [[sum(row * column) for column in weights.T] + bias for row in features]
    return Regressor(weights, bias), features, np.array(expected)


def kernel_machine(rng):
    projection, offset, centres, weights, bias, features = (
        rng.normal(0, 0.5, shape) for shape in [(5, 2), 2, (3, 2), (5, 4), 4, (6, 5)]
    )
    expected = []
    for z in features @ projection + offset:
        bumps = [np.exp(-sum((z - centre) ** 2)) for centre in centres]
        expected.append(bumps @ weights[:3] + z @ weights[3:] + bias)
    return KernelMachine(projection, offset, centres, weights, bias), features, np.array(expected)


def templates(rng):
    weights, bias = rng.normal(size=(4, 2, 3, 3)), rng.normal(size=4)
    features, expected = rng.normal(size=(1, 2, 5, 7)), np.empty((1, 4, 3, 3))
    for t, y, x in np.ndindex(4, 3, 3):
        window = features[0, :, y : y + 3, 2 * x : 2 * x + 3]
        expected[0, t, y, x] = (window * weights[t]).sum() + bias[t]
    return Templates(weights, bias), features, expected


def block_templates(rng):
    shapes = [(3, 2, 2, 2), 3, (5, 3, 2, 2), (4, 5), 4, (1, 2, 7, 8)]
    coder, offsets, filters, mix, bias, features = (rng.normal(size=shape) for shape in shapes)
    codes, expected = np.empty((3, 3, 4)), np.empty((1, 4, 2, 3))
    for c, y, x in np.ndindex(codes.shape):
        block = features[0, :, 2 * y : 2 * y + 2, 2 * x : 2 * x + 2]
        codes[c, y, x] = max((block * coder[c]).sum() + offsets[c], 0)
    for y, x in np.ndindex(2, 3):
        few = (codes[:, y : y + 2, x : x + 2] * filters).sum(axis=(1, 2, 3))
        expected[0, :, y, x] = mix @ few + bias
    return BlockTemplates(coder, offsets, filters, mix, bias), features, expected


@pytest.mark.parametrize(
    "make", [linear, rbf, own_rbf, screen, regressor, kernel_machine, templates, block_templates]
)
def test_reference_and_export_give_the_models_own_output(make):
    model, features, expected = make(np.random.default_rng(0))
    np.testing.assert_allclose(evaluate(model, features), expected, atol=1e-9)
    engine = OnnxEngine(serialise({"model": export_model(model, (features.shape, expected.shape))}))
    output = engine.run("model", features.astype(np.float32))
    np.testing.assert_allclose(output, expected, atol=1e-4 * abs(expected).max())
    assert np.array_equal(output > 0, expected > 0)
