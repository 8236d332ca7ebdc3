"""Sets each quality limit where it best tells training palms from spoilt copies of them."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from palm_compiler.data.photo import Photo
from palm_runtime.images.frame import Frame
from palm_runtime.palm.quality import QualitySpec, measure
from palm_runtime.palm.roi import JUDGED_SIZE, cut_roi, roi_corners

MIN_PALMS, MAX_PALMS = 30, 400
BLUR = 3.0  # sigma in ROI pixels, at which the principal lines fade
NOISE = 1.0  # sigma in grey levels, added after the blur
DARK_GAIN = 0.2
BURNT_MEAN = 280.0  # the palm's mean grey level, were the sensor not to clip


def fit_quality(photos: Sequence[Photo], seed: int) -> QualitySpec:
    """Fit on palms with labelled valleys that are large enough; too few leave the defaults."""
    spec, rng = QualitySpec(), np.random.default_rng(seed)
    squares = [
        (photo, roi_corners(hand.points[:4], "default", flipped=False))
        for photo in photos
        if (hand := photo.hand) and hand.has_valleys and hand.facing == "palm"
    ]
    squares = [square for square in squares if _judgeable(*square, spec)]
    if len(squares) < MIN_PALMS:
        return spec
    chosen = rng.permutation(len(squares))[:MAX_PALMS].tolist()
    plain, blurred, dark, burnt = np.array(
        [_measure(squares[i][0], squares[i][1], rng) for i in chosen]
    ).swapaxes(0, 1)
    return replace(
        spec,
        min_sharpness=_boundary(blurred[:, 1], plain[:, 1]),
        # Bright studio photos alone must not raise the limit to where dark skin lies.
        min_brightness=min(_boundary(dark[:, 0], plain[:, 0]), spec.min_brightness),
        max_brightness=max(_boundary(plain[:, 0], burnt[:, 0]), spec.max_brightness),
    )


def _judgeable(photo: Photo, corners: np.ndarray, spec: QualitySpec) -> bool:
    xy = np.stack((corners.real, corners.imag), axis=1)
    inside = bool(((xy >= 0) & (xy <= np.subtract(photo.size, 1))).all())
    return inside and abs(corners[1] - corners[0]) >= spec.min_side


def _measure(photo: Photo, corners: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """[4, 2]: brightness and sharpness of the palm as it is, blurred, dark and burnt."""
    channels = np.dstack(
        [cut_roi(Frame(plane, "grey"), corners, JUDGED_SIZE) for plane in cv2.split(photo.pixels())]
    ).astype(np.float32)
    noise = rng.normal(0, NOISE, (JUDGED_SIZE, JUDGED_SIZE, 1))
    blurred = cv2.GaussianBlur(channels, (0, 0), BLUR) + noise
    burnt = channels * (BURNT_MEAN / max(_grey(channels).mean(), 1))
    copies = channels, blurred, channels * DARK_GAIN, burnt
    return np.array([measure(_grey(copy)) for copy in copies])


def _grey(bgr: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(bgr.round().clip(0, 255).astype(np.uint8), cv2.COLOR_BGR2GRAY)


def _boundary(low: np.ndarray, high: np.ndarray) -> float:
    """The middle of the limits that put the fewest of `low` above them and of `high` below."""
    limits = np.linspace(np.median(low), np.median(high), 200)[:, None]
    errors = (low > limits).sum(axis=1) + (high < limits).sum(axis=1)
    return round(float(np.median(limits[errors == errors.min()])), 3)
