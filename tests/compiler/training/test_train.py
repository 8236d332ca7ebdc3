from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from palm_compiler.data.drawn import draw_hand, write_drawn_set
from palm_compiler.data.metrics import as_complex, valley_error
from palm_compiler.model.checkpoint import load_checkpoint
from palm_compiler.model.reference import ReferenceEngine
from palm_compiler.training.cascade import weighted_ridge
from palm_compiler.training.recipe import load_recipe
from palm_compiler.training.train import train
from palm_runtime import OptionError, PalmFinder, Problem
from palm_runtime.bundle.reader import BUILT_IN


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_drawn_set(tmp_path_factory.mktemp("drawn"), 105)


@pytest.fixture(scope="module")
def recipe():
    return replace(load_recipe("quick"), mask=None, segmenter=None)


def finder_of(checkpoint):
    return PalmFinder.from_engine(checkpoint.spec, ReferenceEngine(checkpoint.models))


def test_a_model_trained_from_nothing_finds_new_hands(recipe, photos):
    said = []
    finder = finder_of(train(recipe, photos, say=said.append))
    located = 0
    for seed in range(500, 520):
        picture, hand = draw_hand(seed, (320, 240))
        palm = finder.find(picture)
        located += palm.found and valley_error(as_complex(palm.valleys), hand.points) < 0.1
    assert located >= 18
    # Drawn hands are all spread palms, and a model without these tests would pass a back.
    assert len(said) == 1 and "backs of hands or closed fingers" in said[0]
    assert finder.spec.quality.svms.fit_length
    assert finder.spec.cascade.mean_shape == load_checkpoint("default").spec.cascade.mean_shape


def test_the_seed_decides_the_weights(recipe, photos):
    small = replace(recipe, search=None, judge=None, scenes=replace(recipe.scenes, most=60))
    first, again, other = (
        train(replace(small, seed=seed), photos[:20]).models["stage_1"].weights
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


def test_a_model_without_a_verifier_is_never_usable(photos):
    paper = replace(load_recipe("paper"), segmenter=None)
    paper = replace(paper, scenes=replace(paper.scenes, per_hand=20, most=1200))
    picture, hand = draw_hand(7, (512, 512), length=430, angle=0, centre=256 + 256j, side="left")
    palm = finder_of(train(paper, photos)).find(picture)
    assert valley_error(as_complex(palm.valleys), hand.points) < 0.1
    assert Problem.UNVERIFIED in palm.problems


def test_the_stage_regression_is_scikit_learn_s():
    random = np.random.default_rng(0)
    features, wanted = random.normal(3, 1, (5000, 20)), random.normal(size=(5000, 4))
    weights = random.uniform(0.5, 1.5, 5000)
    ours = weighted_ridge(features, wanted, weights, np.full(20, 500.0))
    theirs = Ridge(500).fit(features, wanted, weights / weights.mean())
    assert np.allclose(ours.weights, theirs.coef_.T, atol=1e-5)
    assert np.allclose(ours.bias, theirs.intercept_, atol=1e-4)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("scale_step", "scale_stop", "did you mean 'scale_step'"),
        ("rotations = 16", "rotations = 18", "multiple of 4"),
        ("window = 8", "window = 7", "even number"),
        ("window = 8", 'window = "8"', "expected a whole number"),
        ("cell = 2.8", 'cell = "2.8"', "expected a number"),
        ('"ring_lower",', '"ring_lowr",', "did you mean 'ring_lower'"),
    ],
)
def test_a_wrong_recipe_is_explained(right, wrong, message, tmp_path):
    text = (BUILT_IN.parent / "default.toml").read_text()
    (tmp_path / "mine.toml").write_text(text.replace(right, wrong))
    with pytest.raises(OptionError, match=message):
        load_recipe(tmp_path / "mine.toml")
