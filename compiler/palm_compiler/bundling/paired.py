"""A paired t-test of two engines on the same views, of which several may come from one photo."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
from scipy.special import stdtrit

# One-sided. Each of a build's seven figures is tested after each lossy pass.
CONFIDENCE = 0.995
# Every figure is a share or a small distance, so this much noise means that nothing is known.
UNKNOWN = 1.0

# A view's photo, and how much worse the second engine did on that view.
Difference = tuple[Hashable, float]


def mean_and_noise(differences: Sequence[Difference]) -> tuple[float, float]:
    """The mean difference, and how far it may lie above the true mean at CONFIDENCE.

    Views of one photo tend to fail together, so photos are the independent samples. A few photos
    may agree by chance, so the noise is never less than that of independent views.
    """
    values = np.array([value for _, value in differences], float)
    mean = float(values.mean())
    by_photo: dict[Hashable, float] = defaultdict(float)
    for photo, value in differences:
        by_photo[photo] += value - mean
    groupings = values - mean, np.array(list(by_photo.values()))
    return mean, min(max(_noise(sums, len(values)) for sums in groupings), UNKNOWN)


def _noise(residuals: np.ndarray, views: int) -> float:
    """`residuals` is each independent group's summed distance from the mean."""
    groups = len(residuals)
    if groups < 2:
        return UNKNOWN
    standard_error = np.sqrt(np.square(residuals).sum() * groups / (groups - 1)) / views
    return float(stdtrit(groups - 1, CONFIDENCE) * standard_error)
