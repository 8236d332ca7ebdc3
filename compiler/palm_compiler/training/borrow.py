"""Takes from another checkpoint, the donor, the parts that a build does not fit itself."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from palm_compiler import Say
from palm_compiler.data.photo import Photo
from palm_compiler.model.checkpoint import load_checkpoint
from palm_compiler.model.fitted import Checkpoint
from palm_compiler.training.quality import default_limits, lacking_examples
from palm_compiler.training.recipe import Recipe
from palm_runtime.errors import OptionError
from palm_runtime.locate.cascade import CascadeSpec, as_points
from palm_runtime.palm.quality import sure_margin

FEWEST_HAND_FREE = 20  # photos without an open hand, to fit a search and a verifier


class BorrowedParts(NamedTuple):
    """The `parts` that come from `donor`. If `adapt`, the cascade starts from the donor's too."""

    donor: Checkpoint
    parts: list[str]
    adapt: bool

    @property
    def mean(self) -> np.ndarray:
        """The donor's mean shape, complex [points], which its parts are only valid for."""
        return as_points(self.donor.spec.cascade.mean_shape)

    def add(self, part: str, model: Checkpoint) -> Checkpoint:
        """`model` with the donor's `part`."""
        if part == "judge" and not _same_features(model.spec.cascade, self.donor.spec.cascade):
            raise OptionError("the borrowed verifier was trained on another cascade or mean shape")
        return _with_parts(model, self.donor, **{part: getattr(self.donor.spec, part)})


def choose_parts(
    recipe: Recipe, photos: Sequence[Photo], start_from: Checkpoint | None, say: Say
) -> BorrowedParts | None:
    """All but the cascade of `start_from`; else what `photos` cannot train, from the built-in."""
    if start_from:
        parts = [part for part in ("search", "judge", "mask", "segmenter") if getattr(recipe, part)]
        borrowed = BorrowedParts(start_from, parts, adapt=True)
        lacking = [part for part in parts if getattr(start_from.spec, part) is None]
        if lacking or not _suits(borrowed, recipe):
            cause = f"has no [{lacking[0]}]" if lacking else "has another [cascade]"
            raise OptionError(
                f"--start-from needs the recipe that its checkpoint was built by, which {cause}"
            )
        kept = f"; keeping the starting model's {_listed(parts)}" if parts else ""
        say(f"Adapting the cascade{kept}.")
        return borrowed
    if not recipe.search or sum(photo.hand is None for photo in photos) >= FEWEST_HAND_FREE:
        return None
    parts = ["search", "judge"] if recipe.judge else ["search"]
    borrowed = BorrowedParts(load_checkpoint("default"), parts, adapt=False)
    too_few = f"Fewer than {FEWEST_HAND_FREE} training photos show no hand"
    if not _suits(borrowed, recipe):
        raise OptionError(
            f"{too_few}, and this recipe's points and patches cannot use the built-in model's "
            f"{_listed(parts)}; add more such photos, or use the default recipe's [cascade]"
        )
    say(f"{too_few}, so the built-in model supplies the {_listed(parts)}.")
    return borrowed


def choose_palm_donor(
    recipe: Recipe, photos: Sequence[Photo], start_from: Checkpoint | None, say: Say
) -> BorrowedParts | None:
    """Where the palm's SVMs come from, or None if they are to be fitted or are not needed."""
    if not recipe.judge:
        return None
    if start_from and start_from.spec.quality.svms:
        return BorrowedParts(start_from, ["quality"], adapt=False)
    if start_from:
        say("The starting model has no judges of the palm, so the built-in model supplies them.")
    elif lacking := lacking_examples(photos):
        what = " or ".join(lacking)
        say(f"The labels show too few {what}, so the built-in model supplies the palm's judges.")
    else:
        return None
    return BorrowedParts(load_checkpoint("default"), ["quality"], adapt=False)


def mean_for(borrowed: BorrowedParts | None, recipe: Recipe) -> np.ndarray | None:
    """The mean shape that the new cascade needs so that `borrowed` reads it, if any can."""
    return borrowed.mean if borrowed and _suits(borrowed, recipe) else None


def with_palm_svms(model: Checkpoint, donor: Checkpoint, recipe: Recipe, say: Say) -> Checkpoint:
    """`model` with the donor's SVMs for the palm, and the default limits.

    Those for the content suit any cascade. Those for the posture are left out unless the cascade
    gives the features that they were trained on.
    """
    svms, cascade = donor.spec.quality.svms, model.spec.cascade
    assert recipe.judge
    if svms is None:
        raise OptionError("the built-in model has no judges of the palm to borrow; reinstall it")
    fit_length = svms.fit_length if _same_features(cascade, donor.spec.cascade) else 0
    svms = replace(svms, mean_shape=cascade.mean_shape, fit_length=fit_length)
    quality = default_limits(svms, recipe.judge)
    if np.isinf(sure_margin(quality, model.spec.judge)):
        say(
            "The built-in tests for backs and closed fingers only fit the default recipe's points "
            "and patches, so every result will be `unverified`."
        )
    judge = model.spec.judge
    if judge and svms.fit_length:
        judge = replace(judge, back=False, together=False)
    return _with_parts(model, donor, judge=judge, quality=quality)


def _suits(borrowed: BorrowedParts, recipe: Recipe) -> bool:
    """Whether the recipe's cascade, on the donor's mean shape, can use these parts."""
    theirs = borrowed.donor.spec.cascade
    if recipe.cascade.points != theirs.points:
        return False
    reads_stages = borrowed.adapt or borrowed.parts != ["search"]
    return recipe.cascade.spec(borrowed.mean).stages == theirs.stages or not reads_stages


def _same_features(ours: CascadeSpec, theirs: CascadeSpec) -> bool:
    """Whether SVMs that were trained on the descriptors of `theirs` can read those of `ours`."""
    if (ours.points, ours.stages, ours.aligned) != (theirs.points, theirs.stages, theirs.aligned):
        return False
    return np.allclose(ours.mean_shape, theirs.mean_shape, rtol=0, atol=1e-3)


def _with_parts(model: Checkpoint, donor: Checkpoint, **parts: Any) -> Checkpoint:
    """`model` with these parts in its spec, and the donor's fitted models for those it lacks."""
    spec, models = replace(model.spec, **parts), donor.models | model.models
    return replace(model, spec=spec, models={name: models[name] for name in spec.graphs()})


def _listed(parts: list[str]) -> str:
    *most, last = (part.replace("judge", "verifier") for part in parts)
    return f"{', '.join(most)} and {last}" if most else last
