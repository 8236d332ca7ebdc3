"""All of `palm-compile build`: from labelled photos, or from a checkpoint, to a bundle."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from palm_compiler import Say
from palm_compiler.bundling.compile import compile_checkpoint
from palm_compiler.bundling.loss import validation_records
from palm_compiler.data.check import checked_split
from palm_compiler.data.complete import complete, name_skipped
from palm_compiler.data.fingerprint import fingerprint
from palm_compiler.data.photo import Photo
from palm_compiler.evaluation.scoring import summarise
from palm_compiler.evaluation.table import summary_table
from palm_compiler.graphs.target import Target
from palm_compiler.model.checkpoint import checkpoint_bytes, load_checkpoint, save_checkpoint
from palm_compiler.model.fitted import Checkpoint
from palm_compiler.training.resume import Steps
from palm_runtime import PalmFinder
from palm_runtime.bundle.reader import Bundle
from palm_runtime.errors import BundleError, OptionError, PalmError
from palm_runtime.files import write_atomically

if TYPE_CHECKING:
    from palm_compiler.training.recipe import Recipe

# A checkpoint has this suffix until its bundle has passed every check.
_PENDING = ".pending.ckpt"


def build(
    recipe: "Recipe",
    data: Sequence[Path],
    out: Path,
    target: Target,
    start_from: Checkpoint | None = None,
    say: Say = print,
    metadata: Mapping[str, Any] | None = None,
) -> Bundle:
    """Train and compile. The checkpoint goes beside `out`; a failed build changes neither."""
    from palm_compiler.training.train import train  # scikit-learn is slow to import

    _check_output(out)
    photos, validation = checked_split(data, recipe.seed, say)
    name_skipped(photos + validation, say)
    photos = complete(photos, say)
    origin = start_from and hashlib.sha256(checkpoint_bytes(start_from)).hexdigest()
    steps = Steps(out.with_suffix(".steps"), [asdict(recipe), fingerprint(photos), origin], say)
    # Compiling what was saved makes this bundle the same as a later one from --from.
    pending = out.with_suffix(_PENDING)
    trained = train(recipe, photos, start_from, steps, say)
    save_checkpoint(replace(trained, metadata=dict(metadata or {})), pending)
    try:
        bundle = _finish(load_checkpoint(pending), validation, out, target, say, pending)
    except PalmError:
        say(f"The training is kept: compile it again with --from {pending}")
        raise
    steps.clear()
    return bundle


def rebuild(
    checkpoint: Checkpoint, data: Sequence[Path], out: Path, target: Target, say: Say = print
) -> Bundle:
    """Compile without training. Of `data`, only the photos that training held out are used."""
    _check_output(out)
    validation = checked_split(data, checkpoint.recipe.get("seed", 0), say)[1] if data else []
    return _finish(checkpoint, validation, out, target, say)


def outputs_of(out: Path, trains: bool) -> list[Path]:
    """The files that a build to `out` may replace."""
    if out.suffix.lower() != ".palm" or os.path.isdir(out):  # noqa: PTH112 (Path's may raise)
        raise OptionError(f"{out}: the output must be a file whose name ends in .palm")
    return [out, out.with_suffix(".ckpt"), out.with_suffix(_PENDING)] if trains else [out]


def _check_output(out: Path) -> None:
    """Raise now, not after minutes of training, if `out` cannot be written."""
    outputs_of(out, trains=False)
    trial = out.with_suffix(".palm.trial")
    write_atomically(trial, b"")
    trial.unlink()


def _finish(
    checkpoint: Checkpoint,
    validation: list[Photo],
    out: Path,
    target: Target,
    say: Say,
    pending: Path | None = None,
) -> Bundle:
    """Compile, give the `pending` checkpoint its final name, and print validation figures."""
    finders = {}
    if validation:  # loaded first, in case `out` replaces it
        try:
            finders["built-in"] = PalmFinder()
        except BundleError as error:
            say(f"No built-in bundle to compare with: {error}")
    bundle = compile_checkpoint(checkpoint, out, target, validation, say)
    if pending:
        say(f"Wrote {pending.replace(out.with_suffix('.ckpt'))}, for --from and --start-from.")
    if validation:
        finders = {"this bundle": PalmFinder(out), **finders}
        summaries = {
            name: summarise(validation_records(finder, validation, checkpoint.spec))
            for name, finder in finders.items()
        }
        say(f"\nOn the validation photos:\n{summary_table(summaries)}")
    return bundle
