import numpy as np
from scipy.optimize import approx_fprime

from palm_compiler.model.fitted import KernelMachine
from palm_compiler.model.reference import evaluate
from palm_compiler.solvers.kernel import KernelRecipe, Targets, fit_kernel, gradients, outputs

RECIPE = KernelRecipe(width=4, centres=24, epochs=60, noise=0)


class SquaredOutput:
    def slopes(self, output, rows):
        return output


def test_the_gradients_are_those_of_the_output():
    rng = np.random.default_rng(0)
    shapes = [(5, 2), (3, 2), (5, 4), (4,)]
    parameters, batch = [rng.normal(0, 0.5, shape) for shape in shapes], rng.normal(size=(30, 5))
    found = gradients(parameters, batch, np.arange(30), SquaredOutput())
    for index, shape in enumerate(shapes):

        def loss(values, index=index, shape=shape):
            projection, *rest = *parameters[:index], values.reshape(shape), *parameters[index + 1 :]
            return np.square(evaluate(KernelMachine(projection, 0, *rest), batch)).sum() / 60

        numerical = approx_fprime(parameters[index].ravel(), loss, 1e-7)
        np.testing.assert_allclose(found[index].ravel(), numerical, atol=1e-4)


def problem(seed, shift=0.0):
    """A disc in two of 20 features, and four points that move by a curved function of those."""
    features = np.random.default_rng(seed).normal(size=(6000, 20)).astype(np.float32)
    x, y = features[:, 0], features[:, 1]
    moves = np.tile(np.stack((np.abs(x) + shift, y), axis=1), 4).astype(np.float32)
    return features * 7 + 50, np.hypot(x, y) < 1.2, moves


def test_one_machine_learns_a_margin_and_moves_that_no_linear_one_could():
    features, labels, moves = problem(0)
    machine = fit_kernel(features, Targets(labels, moves), RECIPE, np.random.default_rng(0))
    features, labels, moves = problem(1)
    found = outputs(machine, features)
    assert np.mean((found[:, 0] > 0) == labels) > 0.95
    assert np.abs(found[:, 1:] - moves)[labels].mean() < 0.1
    np.testing.assert_allclose(found, evaluate(machine, features), atol=1e-3)


def test_a_machine_adapts_from_a_prior_on_few_samples():
    rng = np.random.default_rng(0)
    features, _, moves = problem(0)
    prior = fit_kernel(features, Targets(moves=moves), RECIPE, rng)
    features, _, moves = problem(1, shift=0.5)
    few = features[:60], Targets(moves=moves[:60])
    adapted, fresh = (fit_kernel(*few, RECIPE, rng, start) for start in (prior, None))
    errors = [np.abs(outputs(each, features) - moves).mean() for each in (adapted, prior, fresh)]
    assert errors[0] < 0.7 * min(errors[1:])
