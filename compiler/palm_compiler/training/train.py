"""Fits the parts of a recipe in turn, and gathers them in a checkpoint."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from palm_compiler import Say
from palm_compiler.data.drawn import write_drawn_set
from palm_compiler.data.fingerprint import fingerprint
from palm_compiler.data.photo import POINTS, Photo
from palm_compiler.model.fitted import Checkpoint, Fitted, Stage
from palm_compiler.training import scenes
from palm_compiler.training.borrow import (
    BorrowedParts,
    choose_palm_donor,
    choose_parts,
    mean_for,
    with_palm_svms,
)
from palm_compiler.training.cascade import fit_cascade
from palm_compiler.training.follow import fit_follow
from palm_compiler.training.judge import fit_judge, run_trials
from palm_compiler.training.mask import fit_mask
from palm_compiler.training.quality import adapt_limits, fit_quality
from palm_compiler.training.recipe import Recipe
from palm_compiler.training.scenes import Scene
from palm_compiler.training.search.recipe import search_engine
from palm_compiler.training.search.screen import fit_searches
from palm_compiler.training.segmenter import fit_segmenter
from palm_compiler.training.shapes import FRAME_POINTS, labelled_shapes, roi_spec
from palm_runtime.bundle.spec import ModelSpec
from palm_runtime.errors import OptionError
from palm_runtime.images.frame import Frame
from palm_runtime.locate.cascade import Cascade

Steps = Callable[[str, Callable[[], Checkpoint]], Checkpoint]
_DRAWN_SEEDS = 1000  # apart from those of golden cases and tests
_PARTS = ("cascade", "search", "judge", "mask", "segmenter", "quality")


def train(
    recipe: Recipe,
    photos: Sequence[Photo],
    start_from: Checkpoint | None = None,
    steps: Steps | None = None,
    say: Say = print,
) -> Checkpoint:
    """Fit `recipe` to `photos`, whose hands need the recipe's joints and a mask.

    With `start_from`, its cascade is adapted, the palm's limits are refitted, and its other parts
    are kept. `steps(name, fit)` may return a stored result instead of calling `fit`. The result
    is the same either way.
    """
    _check_points(recipe, photos)
    borrowed = choose_parts(recipe, photos, start_from, say)
    palm_donor = choose_palm_donor(recipe, photos, start_from, say)
    mean = borrowed.mean if borrowed else mean_for(palm_donor, recipe)
    with TemporaryDirectory() as folder:
        drawn = 0 if borrowed else recipe.scenes.drawn
        extra = write_drawn_set(Path(folder), drawn, recipe.seed + _DRAWN_SEEDS) if drawn else []
        training = _Training(recipe, photos, extra, borrowed, mean)
        for part in _PARTS:
            if borrowed and part in borrowed.parts:
                training.result = borrowed.add(part, training.result)
            elif part == "quality" and palm_donor:
                model = with_palm_svms(training.result, palm_donor.donor, recipe, say)
                training.result = adapt_limits(model, photos, training.rng("limits"), say)
            elif getattr(recipe, "judge" if part == "quality" else part):
                fit = getattr(training, f"fit_{part}")
                training.result = steps(part, fit) if steps else fit()
    return training.result


def _check_points(recipe: Recipe, photos: Sequence[Photo]) -> None:
    known = np.isfinite([photo.hand.points for photo in photos if photo.hand])
    needed = (*recipe.cascade.points, *FRAME_POINTS)
    known = known.reshape(-1, len(POINTS))[:, [POINTS.index(name) for name in needed]]
    if not known.all(axis=1).any():
        rarest = needed[known.sum(axis=0).argmin()]
        spare = "" if rarest in FRAME_POINTS else ", or take it out of the recipe"
        raise OptionError(f"cascade.points: no hand has them all; label {rarest}{spare}")


class _Training:
    """Each `fit_` method returns `result` with one more part. Scenes are made when first needed."""

    def __init__(
        self,
        recipe: Recipe,
        photos: Sequence[Photo],
        drawn: Sequence[Photo],
        borrowed: BorrowedParts | None,
        mean: np.ndarray | None,
    ) -> None:
        self.recipe, self.photos = recipe, photos
        self.prior = _stages(borrowed.donor) if borrowed and borrowed.adapt else None
        self.hands, mean = labelled_shapes([*photos, *drawn], recipe.cascade.points, mean)
        if not recipe.cascade.aligned:
            mean = scenes.framed_mean(self.scenes)
        self.cascade = Cascade(recipe.cascade.spec(mean))
        roi = roi_spec(recipe.cascade.points)
        spec = ModelSpec(self.cascade.spec, roi=roi, roi_geometry=recipe.roi_geometry)
        self.result = Checkpoint(spec, {}, asdict(recipe), fingerprint(photos))

    def rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self.recipe.seed, *purpose.encode()])

    @cached_property
    def pool(self) -> list[np.ndarray]:
        return scenes.backgrounds(self.photos, self.rng("backgrounds"))

    @cached_property
    def scenes(self) -> list[Scene]:
        framed = not self.recipe.cascade.aligned
        pool = [] if framed else self.pool
        return scenes.hand_scenes(self.hands, pool, self.recipe.scenes, self.rng("hands"), framed)

    @cached_property
    def empty(self) -> list[Frame]:
        return scenes.empty_scenes(self.photos, self.pool, self.recipe.scenes, self.rng("empty"))

    def fit_cascade(self) -> Checkpoint:
        stages = fit_cascade(
            self.scenes, self.cascade, self.recipe.cascade, self.rng("cascade"), self.prior
        )
        return self._with(dict(zip(self.cascade.spec.graphs(), stages, strict=True)))

    def fit_search(self) -> Checkpoint:
        recipe = self.recipe.search
        assert recipe
        models = fit_searches(self.scenes, self.empty, self.cascade, recipe, self.rng("search"))
        return self._with(models, search=recipe.layout)

    def fit_judge(self) -> Checkpoint:
        recipe, search = self.recipe.judge, self.result.spec.search
        assert recipe and search
        models = {name: self.result.models[name] for name in search.graphs(0)}
        engine = search_engine(search, self.cascade, **models)
        # New scenes: on those that it was fitted to, the cascade errs too seldom.
        self._forget("scenes", "empty")
        layout = replace(self.recipe.scenes, most=recipe.scenes, empty=recipe.empty)
        stages, rng = _stages(self.result), self.rng("judge")
        hands = scenes.hand_scenes(self.hands, self.pool, layout, rng)
        empty = scenes.empty_scenes(self.photos, self.pool, layout, rng)
        trials = run_trials(hands, empty, self.cascade, stages, search, engine, rng)
        follow = fit_follow(hands, self.cascade, rng)
        del hands, empty
        spec, models = fit_judge(trials, self.cascade, recipe, rng)
        return self._with(models | {"follow": follow}, judge=spec)

    def fit_quality(self) -> Checkpoint:
        self._forget("scenes", "empty", "pool")
        return fit_quality(self.result, self.photos, self.recipe, self.rng("quality"))

    def fit_mask(self) -> Checkpoint:
        assert self.recipe.mask
        self._forget("scenes", "empty", "pool")
        points = self.recipe.cascade.points
        spec, models = fit_mask(self.photos, points, self.recipe.mask, self.recipe.seed)
        return self._with(models, mask=spec)

    def fit_segmenter(self) -> Checkpoint:
        assert self.recipe.segmenter
        spec, models = fit_segmenter(self.photos, self.recipe.segmenter, self.recipe.seed)
        return self._with(models, segmenter=spec)

    def _forget(self, *cached: str) -> None:
        """Free their memory for the later parts."""
        for name in cached:
            self.__dict__.pop(name, None)

    def _with(self, models: dict[str, Fitted], **parts: Any) -> Checkpoint:
        spec = replace(self.result.spec, **parts)
        return replace(self.result, spec=spec, models=self.result.models | models)


def _stages(checkpoint: Checkpoint) -> list[Stage]:
    stages = [checkpoint.models[name] for name in checkpoint.spec.cascade.graphs()]
    return [stage for stage in stages if isinstance(stage, Stage)]
