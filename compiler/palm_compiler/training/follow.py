"""Fits `follow`: from the change in a hand's descriptors to the move that undoes it."""

from collections.abc import Sequence

import numpy as np

from palm_compiler.model.fitted import Regressor
from palm_compiler.training.cascade import all_features, perturbed, weighted_ridge
from palm_compiler.training.scenes import Scene, truth
from palm_runtime.locate.cascade import Cascade, descriptor_length

_SCENES, _OFFSETS = 8000, 4
# The typical error of a tracker's guess: of the whole shape, in log scale and radians, and of each
# point, in hand lengths.
_SPREAD, _WOBBLE = 0.015, 0.004
_RIDGE = 8000.0


def fit_follow(scenes: Sequence[Scene], cascade: Cascade, rng: np.random.Generator) -> Regressor:
    """Fit the tracker's regression, from a change in the last stage's descriptors to moves.

    A sample is the descriptors at a slightly shifted shape, less those at the true shape. Its
    target is the move back, in the hand frame. That move is known exactly, so errors in the labels
    add no noise.
    """
    scenes = list(scenes[:_SCENES])
    hands, patches = truth(scenes * _OFFSETS), cascade.spec.stages[-1]
    pose, length = cascade.pose(hands), descriptor_length(patches)
    wobble = pose[:, :1] * (rng.normal(0, _WOBBLE, (*hands.shapes.shape, 2)) @ [1, 1j])
    shapes = (perturbed(hands.shapes, pose, _SPREAD, rng) + wobble).astype(np.complex64)
    changes, axes = all_features(cascade, hands._replace(shapes=shapes), -1, "follow")
    before = all_features(cascade, truth(scenes), -1, "follow")[0]
    changes -= np.tile(before, (_OFFSETS, 1))
    wanted = ((hands.shapes - shapes) / axes).view(np.float32)
    fitted = weighted_ridge(
        changes[:, :length], wanted, np.ones(len(wanted)), np.full(length, _RIDGE)
    )
    return Regressor(fitted.weights, np.zeros_like(fitted.bias))  # no change, no move
