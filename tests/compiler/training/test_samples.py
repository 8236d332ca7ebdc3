from dataclasses import replace

import numpy as np
import pytest

from palm_compiler.data.drawn import draw_scene, write_drawn_set
from palm_compiler.model.checkpoint import load_checkpoint
from palm_compiler.solvers.kernel import outputs
from palm_compiler.training.patterns import pattern
from palm_compiler.training.scenes import SceneRecipe, hand_scenes
from palm_compiler.training.search.hits import HitSamples
from palm_compiler.training.search.recipe import lenient
from palm_compiler.training.shapes import labelled_shapes
from palm_runtime import Frame


@pytest.mark.parametrize("size", [(272, 208), (64, 300)])
def test_patterns_keep_the_size_and_are_seeded_and_busy(size):
    plain = np.full((*size[::-1], 3), 120, np.uint8)
    drawn = [pattern(plain, np.random.default_rng(seed)) for seed in [*range(30), 0]]
    assert all(each.shape == plain.shape and each.dtype == np.uint8 for each in drawn)
    assert np.array_equal(drawn[0], drawn[-1]) and (plain == 120).all()
    assert np.median([each[..., 1].std() for each in drawn]) > 20


def samples_of(finder, scenes, empty, draft=None):
    spec = lenient(replace(finder.spec.search, close_up=None, hit_threshold=-3.0))
    samples = HitSamples(finder.locator.cascade, spec, finder.engine, np.random.default_rng(0))
    samples.add(scenes, empty, draft)
    return samples.arrays()


@pytest.fixture(scope="module")
def scenes(finder, tmp_path_factory):
    cascade, photos = finder.locator.cascade, write_drawn_set(tmp_path_factory.mktemp("drawn"), 8)
    hands = labelled_shapes(photos, cascade.spec.points, cascade.mean)[0]
    return hand_scenes(hands, [], SceneRecipe(most=24, patterns=0.5), np.random.default_rng(0))


def test_only_hits_on_a_hand_have_moves_and_those_beside_it_count_less(finder, scenes):
    _, labels, moves, worth = samples_of(finder, scenes, [])
    assert moves[labels].any(axis=1).all() and not moves[~labels].any()
    assert np.median(np.abs(moves[labels])) < 0.1
    assert worth[~labels].max() < worth[labels].min()


def test_a_draft_picks_harder_negatives_than_chance_does(finder, scenes):
    draft = load_checkpoint("default").models["screen"]
    empty = [Frame(draw_scene(seed, (320, 240))) for seed in range(6)]
    means = []
    for picker in None, draft:
        features, labels, _, _ = samples_of(finder, scenes, empty, picker)
        means.append(outputs(draft, features[~labels].astype(np.float32))[:, 0].mean())
    assert means[1] > means[0] + 0.05
