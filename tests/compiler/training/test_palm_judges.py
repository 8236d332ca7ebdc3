from dataclasses import replace

import numpy as np
import pytest

import spoilers
from palm_compiler.data.drawn import draw_hand, write_drawn_set
from palm_compiler.model.checkpoint import load_checkpoint
from palm_compiler.model.fitted import KernelMachine, LinearSvm
from palm_compiler.model.reference import ReferenceEngine
from palm_compiler.solvers.kernel import KernelRecipe
from palm_compiler.training.borrow import BorrowedParts, with_palm_svms
from palm_compiler.training.palms import matcher
from palm_compiler.training.palms.svms import QualityRecipe
from palm_compiler.training.quality import adapt_limits, fit_quality, lacking_examples
from palm_compiler.training.recipe import load_recipe
from palm_runtime import Frame, OptionError, PalmFinder, Problem
from palm_runtime.palm.roi import cut_roi

SCENES = [draw_hand(seed, length=340, centre=320 + 240j) for seed in range(6)]


@pytest.fixture(scope="module")
def built_in():
    return load_checkpoint("default")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_drawn_set(tmp_path_factory.mktemp("drawn"), 60, seed=3, size=(560, 420))


def finder_of(checkpoint):
    return PalmFinder.from_engine(checkpoint.spec, ReferenceEngine(checkpoint.models))


def with_limits(checkpoint, **limits):
    spec = checkpoint.spec
    return replace(checkpoint, spec=replace(spec, quality=replace(spec.quality, **limits)))


def with_other_mean(checkpoint, widened=1.05):
    spec = checkpoint.spec
    mean = tuple((widened * x, y) for x, y in spec.cascade.mean_shape)
    cascade, quality = replace(spec.cascade, mean_shape=mean), replace(spec.quality, svms=None)
    return replace(checkpoint, spec=replace(spec, cascade=cascade, quality=quality))


@pytest.mark.parametrize(("linear", "kind"), [(False, KernelMachine), (True, LinearSvm)])
def test_judges_fitted_from_nothing_see_a_card(built_in, photos, linear, kind):
    # Drawn hands are all spread palms, so two of the classes are arbitrary here.
    ticks = [{"facing": "back"}, {"fingers": "together"}, {}, {}, {}, {}, {}, {}]
    hands = [photo for photo in photos if photo.hand]
    hands = [replace(p, hand=replace(p.hand, **ticks[i % 8])) for i, p in enumerate(hands)]
    recipe, small = load_recipe("quick"), KernelRecipe(16, 32, epochs=200, noise=0.1)
    judge, quality = replace(recipe.judge, linear=linear), QualityRecipe(1500, 200, small, small)
    recipe = replace(recipe, judge=judge, quality=quality)
    model = fit_quality(built_in, hands, recipe, np.random.default_rng(0))
    assert {type(model.models[name]) for name in model.spec.quality.graphs()} == {kind}
    finder = finder_of(model)
    bare = sum(Problem.COVERED in finder.find(image).problems for image, _ in SCENES)
    hidden = sum(Problem.COVERED in finder.find(spoilers.card(*s)[0]).problems for s in SCENES)
    assert bare <= 1 and hidden >= 5


def test_drawn_hands_lack_backs_and_closed_fingers(photos):
    assert lacking_examples(photos) == ["backs of hands", "closed fingers"]


def test_limits_ease_to_pass_the_user_s_palms_and_no_further(built_in, photos):
    said, rng = [], np.random.default_rng(0)
    strict = with_limits(built_in, max_cover=-1.1, max_back=-9, min_brightness=150)
    assert not any(finder_of(strict).find(photo.path).usable for photo in photos[:8])
    eased = adapt_limits(strict, photos, rng, said.append)
    limits = eased.spec.quality
    assert -1.1 < limits.max_cover <= -0.5 and limits.max_back == -8.4
    assert limits.min_brightness < 120 and limits.max_blur == built_in.spec.quality.max_blur
    assert "max_back -9 to -8.4" in said[0]
    assert adapt_limits(strict, photos[:20], rng, said.append) is strict


def test_a_verifier_is_not_borrowed_across_mean_shapes(built_in):
    borrowed = BorrowedParts(built_in, ["judge"], adapt=False)
    with pytest.raises(OptionError, match="mean shape"):
        borrowed.add("judge", with_other_mean(built_in))


def test_only_the_content_judges_are_borrowed_across_mean_shapes(built_in):
    said = []
    model = with_palm_svms(with_other_mean(built_in), built_in, load_recipe(), said.append)
    assert list(model.spec.quality.graphs()) == ["content"] and "unverified" in said[0]
    assert Problem.UNVERIFIED in finder_of(model).find(SCENES[0][0]).problems


def test_all_the_judges_are_borrowed_for_nearly_the_same_mean_shape(built_in):
    said = []
    model = with_palm_svms(with_other_mean(built_in, 1.001), built_in, load_recipe(), said.append)
    assert list(model.spec.quality.graphs()) == ["content", "posture"] and not said
    assert finder_of(model).find(SCENES[0][0]).usable


def test_the_matcher_tells_palms_apart():
    def code(seed, angle):
        image, hand = draw_hand(seed, length=340, angle=angle, side="left")
        return matcher.encode(cut_roi(Frame(image), spoilers.labelled_roi(hand)[2], matcher.SIZE))

    again, *others = matcher.distance(code(0, 0), np.array([code(seed, 40) for seed in range(4)]))
    assert again < 0.15 and min(others) > 0.3
