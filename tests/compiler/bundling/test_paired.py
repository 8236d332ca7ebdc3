"""A budget fails on a real loss, and seldom on chance."""

import numpy as np
import pytest
from scipy.stats import ttest_1samp

from palm_compiler.bundling.loss import Loss
from palm_compiler.bundling.paired import CONFIDENCE, mean_and_noise
from palm_compiler.graphs.target import Budget


def located(differences):
    """The loss for differences [photos, views]."""
    mean, noise = mean_and_noise([(i, v) for i, row in enumerate(differences) for v in row])
    return Loss(differences.size, differences.size, 0, located=mean, noise={"located": noise})


def fails(differences):
    return bool(located(differences).faults(Budget(1)))


def test_with_one_view_a_photo_it_is_students_test():
    values = np.random.default_rng(0).normal(0.01, 0.02, 30)
    mean, noise = mean_and_noise(list(enumerate(values)))
    interval = ttest_1samp(values, 0, alternative="greater").confidence_interval(CONFIDENCE)
    assert mean - noise == pytest.approx(interval.low)


def test_two_hands_of_a_few_dozen_are_a_doubt_and_not_a_fault():
    differences = np.zeros((6, 8))
    differences[:2, 0] = 1
    assert not fails(differences)
    assert "cannot tell that from noise" in located(differences).doubts(Budget(1))[0]


def test_one_photo_lost_in_every_view_is_one_piece_of_evidence():
    differences = np.zeros((16, 16))
    differences[0] = 1
    assert not fails(differences) and fails(differences.T)


@pytest.mark.parametrize("photos", [1, 2, 5, 25, 125])
def test_hands_that_tip_either_way_seldom_fail(photos):
    trials = np.random.default_rng(0).choice([-1, 0, 1], (200, photos, 8), p=[0.04, 0.91, 0.05])
    assert sum(map(fails, trials)) <= 3


@pytest.mark.parametrize(("photos", "share"), [(6, 0.7), (25, 0.15), (125, 0.05)])
def test_a_real_loss_fails(photos, share):
    trials = np.random.default_rng(0).random((50, photos, 8)) < share
    assert sum(map(fails, trials.astype(int))) >= 48
