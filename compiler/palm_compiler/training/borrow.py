"""Takes from another checkpoint the parts that a build does not fit itself."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from palm_compiler import Say
from palm_compiler.data.photo import Photo
from palm_compiler.model.checkpoint import load_checkpoint
from palm_compiler.model.fitted import Checkpoint
from palm_compiler.training.recipe import Recipe
from palm_runtime.errors import OptionError
from palm_runtime.locate.cascade import Cascade, CascadeSpec

FEWEST_HAND_FREE = 20  # photos without an open hand, to fit a search and a verifier


class Loan(NamedTuple):
    """The `parts` that `donor` supplies. If `adapt`, the cascade starts from the donor's."""

    donor: Checkpoint
    parts: list[str]
    adapt: bool

    def lend(self, part: str, result: Checkpoint) -> Checkpoint:
        """`result` with the donor's `part`."""
        return _adopt(result, self.donor, **{part: getattr(self.donor.spec, part)})


def choose_loan(
    recipe: Recipe,
    photos: Sequence[Photo],
    start_from: Checkpoint | None,
    say: Say,
) -> Loan | None:
    """All but the cascade of `start_from`; else what `photos` cannot train, from the built-in."""
    if start_from:
        parts = [part for part in ("search", "judge", "mask", "segmenter") if getattr(recipe, part)]
        loan = Loan(start_from, parts, adapt=True)
        lacking = [part for part in parts if getattr(start_from.spec, part) is None]
        if lacking or not _fits(loan, recipe):
            cause = f"has no [{lacking[0]}]" if lacking else "has another [cascade]"
            raise OptionError(
                f"--start-from needs the recipe that its checkpoint was built by, which {cause}"
            )
        kept = f"; keeping the starting model's {_listed(parts)}" if parts else ""
        say(f"Adapting the cascade{kept}.")
        return loan
    if not recipe.search or sum(photo.hand is None for photo in photos) >= FEWEST_HAND_FREE:
        return None
    parts = ["search", "judge"] if recipe.judge else ["search"]
    loan = Loan(load_checkpoint("default"), parts, adapt=False)
    too_few = f"Fewer than {FEWEST_HAND_FREE} training photos show no hand"
    if not _fits(loan, recipe):
        raise OptionError(
            f"{too_few}, and this recipe's points and looks cannot use the built-in model's "
            f"{_listed(parts)}; add more such photos, or use the default recipe's [cascade]"
        )
    say(f"{too_few}, so the built-in model supplies the {_listed(parts)}.")
    return loan


def with_posture_tests(result: Checkpoint, say: Say) -> Checkpoint:
    """Without these two tests a back or a closed hand would pass as a usable palm."""
    judge = result.spec.judge
    if judge is None or judge.complete:
        return result
    missing = {"backs of hands": judge.back, "closed fingers": judge.together}
    what = " or ".join(name for name, fitted in missing.items() if not fitted)
    built_in = load_checkpoint("default")
    if not _reads_like(result.spec.cascade, built_in.spec.cascade):
        say(
            f"The labels show too few {what}, and the built-in tests only fit the default "
            "recipe's points and looks, so every result will be `unverified`."
        )
        return result
    say(f"The labels show too few {what}, so the built-in model supplies that test.")
    return _adopt(result, built_in, judge=replace(judge, back=True, together=True))


def _fits(loan: Loan, recipe: Recipe) -> bool:
    theirs = loan.donor.spec.cascade
    if recipe.cascade.points != theirs.points:
        return False
    ours = recipe.cascade.spec(Cascade(theirs).mean)
    if "judge" in loan.parts:
        return _reads_like(ours, theirs)
    return ours.stages == theirs.stages or not loan.adapt


def _reads_like(ours: CascadeSpec, theirs: CascadeSpec) -> bool:
    """Whether the other model's judges would get the features that they know."""
    return (ours.points, ours.stages) == (theirs.points, theirs.stages)


def _adopt(result: Checkpoint, donor: Checkpoint, **parts: Any) -> Checkpoint:
    """`result` with these parts in its spec, and the donor's models for those that it lacks."""
    spec, models = replace(result.spec, **parts), donor.models | result.models
    return replace(result, spec=spec, models={name: models[name] for name in spec.graphs()})


def _listed(parts: list[str]) -> str:
    *most, last = (part.replace("judge", "verifier") for part in parts)
    return f"{', '.join(most)} and {last}" if most else last
