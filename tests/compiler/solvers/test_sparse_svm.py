import numpy as np
import onnxruntime
from scipy.optimize import approx_fprime

from palm_compiler.graphs.export import export_model
from palm_compiler.model.reference import evaluate
from palm_compiler.solvers.sparse_svm import fit_sparse_svm, objective


def test_the_gradient_is_that_of_the_objective():
    random = np.random.default_rng(0)
    points, signs = random.normal(size=(3000, 3)), random.choice([-1.0, 1.0], 3000)
    parameters = random.normal(0, 0.6, 4 * 3 + 4 + 3 + 1)
    numerical = approx_fprime(parameters, lambda each: objective(each, points, signs)[0], 1e-7)
    np.testing.assert_allclose(objective(parameters, points, signs)[1], numerical, atol=1e-6)


def test_a_few_vectors_learn_a_ring_among_noise_and_export_exactly():
    features = np.random.default_rng(1).normal(size=(4000, 5)) * [1, 50, 3, 3, 0] + 100
    radius = np.hypot(features[:, 0] - 100, (features[:, 1] - 100) / 50)
    labels = (radius > 0.7) & (radius < 1.5)
    model = fit_sparse_svm(features[:3000], labels[:3000], 12, 200, seed=0)
    assert model.support_vectors.shape == (12, 5)
    margins = evaluate(model, features[3000:])
    assert np.mean((margins[:, 0] > 0) == labels[3000:]) > 0.96

    graph = export_model(model, ((None, 5), (None, 1))).SerializeToString()
    feed = {"features": features[3000:].astype(np.float32)}
    exported = onnxruntime.InferenceSession(graph).run(None, feed)[0]
    np.testing.assert_allclose(exported, margins, atol=1e-4 * np.abs(margins).max())
