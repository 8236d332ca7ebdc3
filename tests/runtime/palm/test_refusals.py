"""What the built-in judges refuse and accept, on spoilt copies that they were not trained on."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest

import refusals
import spoilers
from palm_compiler.data.drawn import draw_hand, draw_scene
from palm_compiler.data.load import load_photos
from palm_compiler.evaluation import close_ups, degrade
from palm_compiler.evaluation.clips import noisy
from palm_runtime import PalmFinder, Problem


def with_noise(sigma):
    return lambda image, hand: (noisy(image, sigma, np.random.default_rng(0)), hand)


SCENES = [draw_hand(seed, length=340, centre=320 + 240j) for seed in range(8)]
COVERS = {
    "card": spoilers.card,
    "thing": partial(spoilers.thing, pictures=[draw_scene(seed) for seed in range(4)]),
    "strap": spoilers.strap,
    "fingers": partial(spoilers.fingers, others=SCENES),
    "filler": spoilers.filler,
    "shadow": spoilers.hard_shadow,
    "dappled": spoilers.dappled,
    "glove": spoilers.gloved,
}
BLURS = {
    "defocus": refusals.then_compressed(spoilers.defocused),
    "motion": refusals.then_compressed(spoilers.shaken),
    "quality 5": partial(spoilers.compressed, low=5, high=5),
}
HARMLESS = {
    "plain": refusals.unchanged,
    "grey": degrade.grey,
    "jpeg": spoilers.compressed,
    "noise": with_noise(4),
    "tilt": partial(spoilers.leant, degrees=25),
}
SPOILT = [
    *(pytest.param(change, Problem.COVERED, id=name) for name, change in COVERS.items()),
    *(pytest.param(change, Problem.BLURRED, id=name) for name, change in BLURS.items()),
    pytest.param(partial(spoilers.leant, degrees=60), Problem.TILTED, id="tilt"),
]


def burnt(image):
    """In grey, with a little over half of the palm at the sensor's limit."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    return cv2.convertScaleAbs(grey, alpha=258 / np.median(grey[210:270, 290:350]))


def find_all(finder, change, scenes=SCENES):
    return [finder.find(change(*scene)[0]) for scene in scenes]


@pytest.fixture(scope="module")
def real(data):
    palms = refusals.large_palms(load_photos([data / "test-phone", data / "test-crops"]), 80)
    return [(photo.pixels(), photo.hand) for photo in palms[::3]]


@pytest.mark.parametrize(("change", "problem"), SPOILT)
def test_a_spoilt_palm_is_refused_by_name(finder, change, problem):
    palms = find_all(finder, change)
    assert not any(palm.usable for palm in palms)
    found = [palm for palm in palms if palm.found]
    assert sum(problem in palm.problems for palm in found) >= 0.7 * len(found)


@pytest.mark.parametrize("name", HARMLESS)
def test_a_bare_palm_is_usable(finder, name):
    assert sum(palm.usable for palm in find_all(finder, HARMLESS[name])) >= len(SCENES) - 1


def test_stripes_do_not_close_the_fingers(finder):
    found = [palm for palm in find_all(finder, spoilers.before_stripes) if palm.found]
    assert len(found) >= 5 and not any(Problem.FINGERS_TOGETHER in p.problems for p in found)


@pytest.mark.parametrize("change", [close_ups.close_up, close_ups.scanned])
def test_close_ups_and_vein_pictures_pass_the_judges_where_the_roi_is_whole(finder, change):
    palms = find_all(finder, change)
    whole = [palm for palm in palms if palm.found and Problem.CUT_OFF not in palm.problems]
    assert len(whole) >= 3 and all({Problem.UNVERIFIED}.issuperset(p.problems) for p in whole)


@pytest.mark.parametrize(
    ("problem", "change"),
    [
        (Problem.TOO_DARK, lambda image: image // 5),
        (
            Problem.TOO_BRIGHT,
            burnt,
        ),
        (
            Problem.TOO_FAR,
            lambda image: cv2.resize(image, (280, 210), interpolation=cv2.INTER_AREA),
        ),
    ],
)
def test_an_ignored_problem_leaves_a_bare_palm_usable_but_not_a_covered_one(problem, change):
    finder = PalmFinder(ignore=[problem])
    bare = [finder.find(change(image)) for image, _ in SCENES]
    excused = [palm for palm in bare if problem in palm.ignored]
    assert len(excused) >= 4 and sum(palm.usable for palm in excused) >= len(excused) - 1
    for image, hand in SCENES:
        # A burnt card on a burnt palm would not show, so the card comes after the change.
        image = np.atleast_3d(change(image)) + np.zeros(3, np.uint8)
        moved = replace(hand, points=hand.points * image.shape[1] / 640)
        assert not finder.find(spoilers.card(image, moved)[0]).usable


def test_a_limit_moves_a_verdict(finder):
    image = spoilers.card(*SCENES[0])[0]
    assert Problem.COVERED in finder.find(image).problems
    assert Problem.COVERED not in PalmFinder(limits={"max_cover": 9}).find(image).problems


def test_quality_falls_with_blur_and_noise(finder):
    changes = refusals.unchanged, partial(spoilers.defocused, share=0.03), with_noise(14)
    best, soft, grainy = np.array([[p.quality for p in find_all(finder, c)] for c in changes])
    assert ((best <= 1) & (best > np.maximum(soft, grainy)) & (np.maximum(soft, grainy) > 0)).all()


@pytest.mark.parametrize("changes", [COVERS, BLURS], ids=["covered", "blurred"])
def test_spoilt_real_palms_are_refused(finder, real, changes):
    usable = [[palm.usable for palm in find_all(finder, each, real)] for each in changes.values()]
    assert np.mean(usable) <= 0.03 and np.mean(usable, axis=1).max() <= 0.06


def test_real_palms_of_any_skin_are_usable(finder, real):
    assert np.mean([palm.usable for palm in find_all(finder, refusals.unchanged, real)]) >= 0.93
