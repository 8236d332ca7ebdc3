"""Notices labels that are a finder's own output, on which its score says nothing."""

from collections.abc import Sequence

from palm_compiler.data.metrics import as_complex, valley_errors
from palm_compiler.evaluation.scoring import Finder, Record
from palm_runtime import PalmFinder

# In |AD|. Rounding and another processor move a valley by less, and a correction by more.
_UNMOVED = 0.003
# Reading a large JPEG at another size moves the valleys by less than this mean error.
_NEARBY = 0.03


def is_own_draft(finder: Finder, record: Record) -> bool:
    """Whether all four labelled valleys lie where `finder` puts them. `record` is view 0's."""
    if record.errors.max() < _UNMOVED:
        return True
    if not (record.error < _NEARBY and record.photo.hand and isinstance(finder, PalmFinder)):
        return False
    valleys = finder.find(record.photo.path).valleys  # as `label` reads the photo
    if valleys is None:
        return False
    return bool(valley_errors(as_complex(valleys), record.photo.hand.points).max() < _UNMOVED)


def draft_warning(name: str, drafts: int, records: Sequence[Record]) -> str:
    """The warning for a finder that drafted `drafts` of the photos in `records`."""
    hands = sum(record.scored and record.view == 0 for record in records)
    return (
        f"Warning: {drafts} of {hands} hands are labelled exactly where {name} puts the valleys. "
        "They look like its own uncorrected drafts, which flatter it; correct them first."
    )
