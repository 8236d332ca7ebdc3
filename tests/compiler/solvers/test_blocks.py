import numpy as np
from scipy.optimize import approx_fprime
from scipy.special import logsumexp

from palm_compiler.model.reference import evaluate
from palm_compiler.solvers.blocks import BlockSolver, gradients


def test_the_gradients_are_those_of_the_cross_entropy():
    rng = np.random.default_rng(0)
    shapes = [(8, 3), (12, 2), (2, 4), (3,), (4,)]
    parameters, blocks = [rng.normal(0, 0.5, shape) for shape in shapes], rng.normal(size=(24, 8))
    shares = np.vstack((rng.dirichlet(np.ones(4), 3), np.zeros((3, 4))))
    found = gradients(parameters, blocks, shares)
    for index, shape in enumerate(shapes):

        def loss(values, index=index, shape=shape):
            changed = *parameters[:index], values.reshape(shape), *parameters[index + 1 :]
            coder, filters, mix, offsets, bias = changed
            odds = (blocks @ coder + offsets).clip(0).reshape(6, -1) @ filters @ mix + bias
            return logsumexp(np.c_[np.zeros(6), odds], axis=1).sum() - (shares * odds).sum()

        numerical = approx_fprime(parameters[index].ravel(), loss, 1e-7)
        np.testing.assert_allclose(found[index].ravel(), numerical, atol=1e-4)


def windows(rng):
    """Noise; or noise with a spot of either sign, which no linear template could find, in the
    first channel's top left (template 0) or the second's top right (template 1).
    """
    kinds = rng.integers(3, size=90)
    cells = rng.normal(size=(90, 2, 4, 4))
    for window, kind in zip(cells, kinds, strict=True):
        if kind < 2:
            window[kind, :2, 2 * kind : 2 * kind + 2] += rng.choice([-4, 4])
    return (cells * 0.1 + 5).astype(np.float32), np.eye(3, 2, dtype=np.float32)[kinds]


def test_fitted_templates_tell_the_kinds_of_window_apart_in_their_own_units():
    rng = np.random.default_rng(0)
    solver = BlockSolver(windows(rng)[0], (6, 4, 2), 600, rng)
    for _ in range(600):
        solver.step(*windows(rng))
    cells, shares = windows(rng)
    margins = np.array([evaluate(solver.templates(), window[None]).ravel() for window in cells])
    assert ((margins > 0) == shares).mean() > 0.98
