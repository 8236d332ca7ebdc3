"""Fits the part of a model that decides whether a located palm is usable."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from palm_compiler import Say
from palm_compiler.data.drawn import write_drawn_set
from palm_compiler.data.photo import Photo
from palm_compiler.graphs.building import serialise
from palm_compiler.graphs.export import export
from palm_compiler.model.fitted import Checkpoint
from palm_compiler.training.judge import JudgeRecipe
from palm_compiler.training.palms.examples import hand_examples, palm_examples
from palm_compiler.training.palms.limits import refit_limits
from palm_compiler.training.palms.shots import Studio
from palm_compiler.training.palms.subjects import Subject
from palm_compiler.training.palms.svms import fit_svms
from palm_compiler.training.recipe import Recipe
from palm_compiler.training.scenes import backgrounds
from palm_compiler.training.shapes import labelled_shapes
from palm_runtime.bundle.spec import ModelSpec
from palm_runtime.describer import Describer
from palm_runtime.engine import OnnxEngine
from palm_runtime.locate.cascade import as_points
from palm_runtime.locate.locator import Locator
from palm_runtime.palm.quality import QualitySpec
from palm_runtime.palm.roi import RoiPlacer
from palm_runtime.palm.svms import SvmSpec

FEWEST = 20  # backs, closed hands and large palms, each, to fit the SVMs on
_LARGE = 40  # pixels from B to D
# Photos of large, pale, sharp palms are rare, so drawn ones join them.
_DRAWN_SIZE, _DRAWN_SEEDS = (640, 480), 2000
_BURNT = 245.0  # the grey level of half the ROI


def lacking_examples(photos: Sequence[Photo]) -> list[str]:
    """The kinds of hand that `photos` show too few of to fit the SVMs."""
    hands = [photo.hand for photo in photos if photo.hand]
    spans = [abs(hand.points[1] - hand.points[3]) for hand in hands if hand.facing == "palm"]
    counts = {
        "backs of hands": sum(hand.facing == "back" for hand in hands),
        "closed fingers": sum(hand.fingers == "together" for hand in hands),
        "large palms": sum(span >= _LARGE for span in spans),
    }
    return [kind for kind, count in counts.items() if count < FEWEST]


def fit_quality(
    model: Checkpoint, photos: Sequence[Photo], recipe: Recipe, rng: np.random.Generator
) -> Checkpoint:
    """`model`, which has a locator, with the palm's SVMs fitted to its fits of `photos`."""
    assert recipe.judge and model.spec.judge
    spec = model.spec
    studio = Studio(RoiPlacer(spec.roi, spec.cascade), backgrounds(photos, rng), rng)
    locator = Locator(spec, OnnxEngine(serialise(export(model))))
    with TemporaryDirectory() as folder:
        count, seed = recipe.scenes.drawn // 2, recipe.seed + _DRAWN_SEEDS
        drawn = write_drawn_set(Path(folder), count, seed, _DRAWN_SIZE) if count else []
        subjects = subjects_of([*photos, *drawn], spec)
        examples = palm_examples(subjects, studio, recipe.quality.palms)
        examples += hand_examples(subjects, studio, locator, recipe.quality.hands)
    svms, models = fit_svms(examples, spec.cascade, recipe.quality, recipe.judge.linear, rng)
    judge = replace(model.spec.judge, back=False, together=False)
    spec = replace(spec, judge=judge, quality=default_limits(svms, recipe.judge))
    models = model.models | models
    return replace(model, spec=spec, models={name: models[name] for name in spec.graphs()})


def adapt_limits(
    model: Checkpoint, photos: Sequence[Photo], rng: np.random.Generator, say: Say
) -> Checkpoint:
    """`model`, whose SVMs were fitted to other photos, with its limits refitted to these."""
    spec, engine = model.spec, OnnxEngine(serialise(export(model)))
    subjects = subjects_of(photos, spec)
    refitted = refit_limits(subjects, Locator(spec, engine), Describer(spec, engine), rng)
    if refitted is None:
        return model
    old, new = vars(spec.quality), vars(refitted)
    moved = [f"{name} {old[name]:g} to {new[name]:g}" for name in old if old[name] != new[name]]
    say(f"Refitted the palm's limits to these photos: {', '.join(moved) or 'none had to move'}.")
    return replace(model, spec=replace(spec, quality=refitted))


def default_limits(svms: SvmSpec, recipe: JudgeRecipe) -> QualitySpec:
    """The limits that go with these SVMs. A recipe's strictness counts from its default."""
    return QualitySpec(
        max_side=1.0,
        crowded_side=0.6,
        needs_valley_a=False,
        max_brightness=_BURNT,
        max_back=round(recipe.back_strictness - JudgeRecipe.back_strictness, 6),
        max_together=round(recipe.together_strictness - JudgeRecipe.together_strictness, 6),
        svms=svms,
    )


def subjects_of(photos: Sequence[Photo], spec: ModelSpec) -> list[Subject]:
    placer, mean = RoiPlacer(spec.roi, spec.cascade), as_points(spec.cascade.mean_shape)
    return [Subject(hand, placer) for hand in labelled_shapes(photos, spec.cascade.points, mean)[0]]
