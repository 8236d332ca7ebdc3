"""Compares two finders view by view: mean errors over different photos would mislead."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from palm_compiler.evaluation.scoring import Record


@dataclass(frozen=True)
class Comparison:
    """`error_change` is the second's error less the first's, on views that both located.

    `uncertainty` is half its 95% interval. Views of one photo count as one measurement.
    """

    both: int
    only_first: int
    only_second: int
    error_change: float | None
    uncertainty: float | None


def compare(first: Sequence[Record], second: Sequence[Record]) -> Comparison:
    """`first` and `second` hold the same views in the same order."""
    changes = defaultdict(list)
    for one, other in zip(first, second, strict=True):
        if one.located and other.located:
            changes[one.photo.path].append(other.error - one.error)
    both = sum(map(len, changes.values()))
    means = np.array([np.mean(change) for change in changes.values()])
    count, uncertainty = len(means), None
    if count > 1:
        uncertainty = float(stdtrit(count - 1, 0.975) * means.std(ddof=1) / np.sqrt(count))
    return Comparison(
        both=both,
        only_first=sum(record.located for record in first) - both,
        only_second=sum(record.located for record in second) - both,
        error_change=float(means.mean()) if count else None,
        uncertainty=uncertainty,
    )


def in_words(comparison: Comparison, first: str, second: str) -> str:
    text = (
        f"Both located {comparison.both} views; only {first}, {comparison.only_first}; "
        f"only {second}, {comparison.only_second}."
    )
    change, uncertainty = comparison.error_change, comparison.uncertainty
    if change is None or uncertainty is None:
        return text
    verdict = f"{second if change < 0 else first} is closer to the labels"
    return (
        f"{text}\nWhere both did, the error changes by {change:+.4f} ± {uncertainty:.4f} (95%): "
        f"{verdict if abs(change) > uncertainty else 'no clear difference'}."
    )
