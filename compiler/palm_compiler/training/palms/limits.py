"""Refits the judges' limits to a user's own palms, whose camera the judges may never have seen."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from palm_compiler.training.palms import camera, covers
from palm_compiler.training.palms.canvas import Canvas
from palm_compiler.training.palms.subjects import Subject
from palm_runtime.describer import Describer
from palm_runtime.images.frame import Frame
from palm_runtime.locate.locator import Locator
from palm_runtime.palm.quality import QualitySpec, Readings

FEWEST_PALMS, _MOST_PALMS = 30, 400
_ACCEPTED, _SPARE = 0.98, 0.1  # the share of good palms that a limit passes, and by what margin
_MISSED = 0.05  # the share of spoilt copies that a limit may pass
_REACH = 0.6  # how far a limit on a margin may rise
_DARKEST, _BRIGHTEST, _SPARE_LEVELS = 20.0, 252.0, 3.0  # grey levels
_DEFOCUS = 0.04  # standard deviation, in ROI sides
_LARGEST = 250  # pixels of an ROI's side; a larger palm is reduced, for speed
_HIDDEN = 0.2  # the share of an ROI under which a cover does not count


def refit_limits(
    subjects: Sequence[Subject], locator: Locator, describer: Describer, rng: np.random.Generator
) -> QualitySpec | None:
    """The describer's limits, eased until they pass the good palms among `subjects`.

    No limit gets stricter, since a few people do not show all that palms vary in. None is eased so
    far that covered or blurred copies of these palms pass. Returns None for too few palms.
    """
    spec = describer.quality
    palms = [s for s in subjects if s.gaps == 2 and not s.is_back and s.is_whole]
    palms = [subject for subject in palms if subject.side >= spec.min_side]
    if len(palms) < FEWEST_PALMS:
        return None
    chosen = rng.permutation(len(palms))[:_MOST_PALMS]
    readings = np.array([_read(palms[index], locator, describer, rng) for index in chosen])
    bare, covered, blurred = (Readings(*each.T) for each in readings.swapaxes(0, 1))

    def eased(limit: float, good: float, bad: float = 100) -> float:
        most = min(limit + _REACH, np.quantile(bad, _MISSED))
        return round(float(max(min(np.quantile(good, _ACCEPTED) + _SPARE, most), limit)), 3)

    dim = np.quantile(bare.dim, 1 - _ACCEPTED) - _SPARE_LEVELS
    bright = np.quantile(bare.bright, _ACCEPTED) + _SPARE_LEVELS
    return replace(
        spec,
        max_back=eased(spec.max_back, bare.back),
        max_together=eased(spec.max_together, bare.together),
        max_tilt=eased(spec.max_tilt, bare.tilt),
        max_cover=eased(spec.max_cover, bare.cover, covered.cover),
        max_blur=eased(spec.max_blur, bare.blur, blurred.blur),
        min_brightness=round(float(np.clip(dim, _DARKEST, spec.min_brightness)), 1),
        max_brightness=round(float(np.clip(bright, spec.max_brightness, _BRIGHTEST)), 1),
    )


def _read(
    subject: Subject, locator: Locator, describer: Describer, rng: np.random.Generator
) -> list[Readings]:
    """The judges' readings of a subject's palm: as it is, partly covered, and blurred."""
    picture, fit = subject.fit(locator, _LARGEST)
    subject.forget_pixels()
    cut = describer.cut(Frame(picture), fit)
    everywhere = np.full(picture.shape[:2], 255, np.uint8)
    covered, blurred = (Canvas(picture, everywhere, cut.corners, rng) for _ in range(2))
    for _ in range(5):
        if covers.lay_thing(covered, []) > _HIDDEN:
            break
    camera.defocus(blurred, _DEFOCUS)
    pictures = picture, covered.picture, blurred.picture
    return [describer.palm_judge.read(Frame(each), fit, cut) for each in pictures]
