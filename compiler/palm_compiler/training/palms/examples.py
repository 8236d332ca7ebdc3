"""Renders examples for the judges, and says what each judge should make of them.

A label is True, False, or missing where either answer would do.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from palm_compiler.data.metrics import valley_error
from palm_compiler.geometry import apply
from palm_compiler.training.palms import matcher
from palm_compiler.training.palms.shots import BLURS, COVERS, Fault, Shot, Studio, View, log_uniform
from palm_compiler.training.palms.subjects import Subject, repeated
from palm_runtime.images.frame import Frame
from palm_runtime.locate.locator import Fit, Locator
from palm_runtime.palm.features import describe_patch
from palm_runtime.palm.patch import sample_patch
from palm_runtime.palm.roi import cut_roi
from palm_runtime.palm.svms import shear_matrix

# How often each fault is rendered, in pictures of the palm alone and of the whole hand.
_PALM_FAULTS: dict[Fault, float] = {
    "none": 31, "mild": 11, "thing": 16, "fingers": 8, "light": 7, "file": 3, "glove": 7,
    "defocus": 6, "motion": 7, "crushed": 5,
}  # fmt: skip
_HAND_FAULTS: dict[Fault, float] = {
    "none": 68, "mild": 20, "thing": 4, "fingers": 1, "light": 2, "glove": 2, "defocus": 1.5,
    "motion": 1.5,
}  # fmt: skip
_SMALLEST, _MATCHED = 26, 48  # pixels of an ROI's side: to show any content, and to be matched
_BARE, _COVERED = 0.04, 0.17  # shares of the ROI that are hidden
_FLAT, _STEEP = 31, 46  # degrees of tilt
_FLAT_SHEAR, _STEEP_SHEAR = 0.176, 0.156  # the most and the least that their labels may have
_FIT_JITTER, _START_JITTER = 0.03, 0.08  # of points, in ROI sides
_LOST, _REJECTED = 0.2, -0.3  # the valley error and verifier's margin of a fit that teaches nothing
_SENSOR = 1.5  # grey levels of noise by which two shots of one palm differ at the least
# The matcher's distances at which it surely accepts and surely rejects.
_ALIKE, _UNLIKE = 0.08, 0.42


class Example(NamedTuple):
    """The `patch`'s features [LENGTH], the `fit` if the locator ran, and labels by margin name.

    The label `mismatch` is a chance, 0 to 1.
    """

    patch: np.ndarray
    fit: Fit | None
    labels: dict[str, float]
    fault: Fault


def palm_examples(subjects: Sequence[Subject], studio: Studio, count: int) -> list[Example]:
    """Pictures of the palm alone, which are quick to render, at its labels' place."""
    rng, examples = studio.rng, []
    subjects = [each for each in subjects if each.is_whole and each.side >= _SMALLEST]
    worth = [np.clip(each.side / 70, 0.3, 1.25) ** 2.5 for each in subjects]
    for subject in repeated(subjects, worth, count, "palms"):
        fault = "none" if subject.is_back and rng.random() < 0.85 else _pick(_PALM_FAULTS, rng)
        usual = rng.random() < (0.4 if fault == "crushed" else 0.8)
        side = log_uniform(rng, 56, 130) if usual else log_uniform(rng, 30, 240)
        side = min(side, subject.side * rng.uniform(0.95, 1.3))
        shot = studio.shoot(subject, View(side, rng.triangular(0, 0, 45), False), fault)
        jitter = rng.normal(0, _FIT_JITTER * side, (len(shot.shape) + 1, 2)) @ [1, 1j]
        corners = studio.placer.corners(shot.shape + jitter[1:] + jitter[0] / 2, "default")
        labels = _content_labels(subject, fault, shot)
        if fault in ("none", "mild") and not subject.is_back:
            labels["mismatch"] = _mismatch(shot, corners, corners, rng)
        patch = sample_patch(Frame(shot.picture), corners, shot.mirrored)
        examples.append(Example(describe_patch(patch).features[0], None, labels, fault))
    return examples


def hand_examples(
    subjects: Sequence[Subject], studio: Studio, locator: Locator, count: int
) -> list[Example]:
    """Pictures of the whole hand, as the locator fits them. Those that it loses are left out."""
    rng, examples, own_corners = studio.rng, [], {}
    affine = shear_matrix(locator.cascade.mean)
    for subject in repeated(subjects, list(map(_posture_worth, subjects)), count, "postures"):
        fault = _pick(_HAND_FAULTS, rng)
        steep = not subject.is_back and subject.gaps > 0 and rng.random() < 0.22
        tilt = rng.uniform(_STEEP, 62) if steep else rng.triangular(0, 15, 42)
        side = max(min(log_uniform(rng, 40, 76), subject.side * rng.uniform(0.9, 1.4)), 22)
        shot = studio.shoot(subject, View(side, tilt, True), fault)
        frame = Frame(shot.picture)
        fit = _locate(locator, frame, shot.shape, side, rng)
        if fit.margin < _REJECTED or valley_error(fit.shape, shot.shape) > _LOST:
            continue
        less, more = np.sort(np.abs(shot.shape @ affine))
        labels = _posture_labels(subject, tilt, less / more)
        corners = studio.placer.corners(fit.shape, "default")
        if side >= _MATCHED and not subject.is_back and fault in ("none", "mild"):
            if subject not in own_corners:
                own = subject.fit(locator)[1].shape
                own_corners[subject] = studio.placer.corners(own, "default")
            true = _parallelogram(apply(shot.matrix, own_corners[subject]))
            true = true[[1, 0, 3, 2]] if shot.mirrored != subject.mirrored else true
            labels["match"] = 1 - _mismatch(shot, corners, true, rng)
        if subject.side >= _SMALLEST:
            labels |= _content_labels(subject, fault, shot)
        features = describe_patch(sample_patch(frame, corners, fit.mirrored)).features[0]
        fit = fit._replace(features=fit.features.astype(np.float16))
        examples.append(Example(features, fit, labels, fault))
    return examples


def _locate(
    locator: Locator, frame: Frame, shape: np.ndarray, side: float, rng: np.random.Generator
) -> Fit:
    """A fit from a rough start, as the search gives; at times fitted again, as a tracker does.

    The start's shape is among the fit's features, so it must vary and must not give the truth away.
    """
    jitter = rng.normal(0, _START_JITTER * side, (2, len(shape), 2)) @ [1, 1j]
    start, mirrored = locator.start_from((shape + jitter[0])[:4])
    fit = locator.refine(frame, start + rng.uniform(0, 1.3) * jitter[1], mirrored)
    return locator.refine(frame, fit.shape, mirrored) if rng.random() < 0.3 else fit


def _pick(odds: dict[Fault, float], rng: np.random.Generator) -> Fault:
    shares = np.array(list(odds.values()))
    return list(odds)[rng.choice(len(odds), p=shares / shares.sum())]


def _posture_worth(subject: Subject) -> float:
    """A subject's relative number of examples. Open backs are rarest, and most like a palm."""
    rarity = 3 if subject.is_back and subject.gaps else 1
    return rarity * float(np.clip(subject.side / 45, 0.4, 1.6))


def _content_labels(subject: Subject, fault: Fault, shot: Shot) -> dict[str, float]:
    labels: dict[str, float] = {}
    if shot.hidden > _COVERED or (shot.hidden < _BARE and fault not in (*COVERS, "crushed")):
        labels["covered"] = shot.hidden > _COVERED
    if fault not in ("mild", "file", "glove"):
        labels["blurred"] = fault in BLURS
    if labels.get("covered") or labels.get("blurred"):
        labels["mismatch"] = 1
    # Veins look alike on both sides, and a back that is hidden shows nothing.
    if not subject.is_back or (fault in ("none", "mild") and not shot.infrared):
        labels["back_skin"] = subject.is_back
    return labels


def _posture_labels(subject: Subject, tilt: float, shear: float) -> dict[str, float]:
    labels: dict[str, float] = {"back_shape": subject.is_back}
    # The mask of a small hand often misses gaps that are there.
    closed = subject.hand.fingers == "together" or (not subject.gaps and subject.side > 40)
    if closed or subject.gaps == 2:
        labels["closed"] = closed
    # The photo may be tilted or stretched already, so the labelled shape has to agree.
    if (tilt < _FLAT and shear < _FLAT_SHEAR) or (tilt > _STEEP and shear > _STEEP_SHEAR):
        labels["leaning"] = tilt > _STEEP
    return labels


def _mismatch(shot: Shot, found: np.ndarray, true: np.ndarray, rng: np.random.Generator) -> float:
    """The chance that the shot's ROI at `found` fails to match the clean one at `true`."""
    pairs = (shot.picture, found), (shot.clean, true)
    rois = np.array([cut_roi(Frame(picture), at, matcher.SIZE) for picture, at in pairs])
    rois = rois + _SENSOR * rng.standard_normal(rois.shape, np.float32)
    distance = matcher.distance(*map(matcher.encode, rois))
    return float(np.clip((distance - _ALIKE) / (_UNLIKE - _ALIKE), 0, 1))


def _parallelogram(corners: np.ndarray) -> np.ndarray:
    """The parallelogram that is nearest to four corners."""
    signs = np.array([1, -1, 1, -1])
    return corners - signs * (corners @ signs) / 4
