"""Turns labelled hands into the cascade's shapes: fills in valleys, and drops impossible labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import Ridge

from palm_compiler.data.photo import POINTS, Photo
from palm_runtime.locate.pose import pose_matrix
from palm_runtime.palm.roi import RoiSpec

FRAME_POINTS = ("wrist", "middle_tip", "index_lower", "little_lower")  # give a hand's axis and side
_WRIST, _TIP, _INDEX, _LITTLE = map(POINTS.index, FRAME_POINTS)
# A label further than this from the mean shape, in hand lengths, is wrong or not an open hand.
_IMPOSSIBLE = 0.15


class Labelled(NamedTuple):
    """A photo's hand as a `shape`, complex [points] in the photo's pixels.

    It is `mirrored` if it looks like a right palm. `axis` is that of its pose as a left palm; its
    absolute value is the hand's length in pixels.
    """

    photo: Photo
    shape: np.ndarray
    mirrored: bool
    axis: complex


def pose_weights(points: Sequence[str]) -> np.ndarray:
    """Each point's weight in fitting a pose: less for fingertips and thumb, which move freely."""
    return np.array([0.2 if "tip" in name or "thumb" in name else 1.0 for name in points])


def roi_spec(points: Sequence[str]) -> RoiSpec:
    """The ROI of a new model with these points. Without the wrist, it has no whole-palm fit."""
    named = {"valley_a": 0.3, "valley_b": 1.0, "valley_c": 1.0, "valley_d": 1.0, "wrist": 0.5}
    weights = tuple(named.get(name, 0.1 * name.endswith("_lower")) for name in points)
    return RoiSpec(weights=weights if "wrist" in points else None, blurred_from=1.3)


def labelled_shapes(
    photos: Sequence[Photo], points: Sequence[str], mean: np.ndarray | None = None
) -> tuple[list[Labelled], np.ndarray]:
    """The hands that can be trained on, and the mean shape, complex [points] in the hand frame.

    A hand needs all of `points` but the valleys, and a shape near the mean. If `mean` is not given,
    it is the hands' median shape.
    """
    columns = [POINTS.index(name) for name in points]
    needed = [*columns[4:], _WRIST, _TIP, _INDEX, _LITTLE]
    kept = [p for p in photos if p.hand and np.isfinite(p.hand.points[needed]).all()]
    every = np.array([photo.hand.points for photo in kept if photo.hand])
    mirrored = (
        (every[:, _LITTLE] - every[:, _INDEX]).conj() * (every[:, _WRIST] - every[:, _INDEX])
    ).imag < 0
    every[mirrored] = every[mirrored].conj()
    axes = (every[:, _TIP] - every[:, _WRIST])[:, None] * 1j
    origins = every[:, [_WRIST]]
    upright = _with_valleys((every - origins) / axes, needed)[:, columns]
    shapes = upright * axes + origins

    if mean is None:
        x, y = np.median(upright.real, axis=0), np.median(upright.imag, axis=0)
        mean = x - (x.min() + x.max()) / 2 + 1j * (y + 0.5)
    pose = shapes @ pose_matrix(mean, pose_weights(points))
    distance = np.abs((shapes - pose[:, 1:]) / pose[:, :1] - mean).mean(axis=1)
    shapes[mirrored] = shapes[mirrored].conj()
    return [
        Labelled(kept[i], shapes[i], bool(mirrored[i]), pose[i, 0])
        for i in np.flatnonzero(distance < _IMPOSSIBLE)
    ], mean


def _with_valleys(shapes: np.ndarray, joints: list[int]) -> np.ndarray:
    """Fill in the NaN valleys of upright `shapes`, complex [n, all points], in place.

    Each is predicted from the columns `joints`, by a regression on the hands that have it.
    """
    known = np.hstack((shapes[:, joints].real, shapes[:, joints].imag))
    for valley in shapes.T[:4]:
        missing = np.isnan(valley)
        if missing.any():
            seen = valley[~missing]
            model = Ridge(0.05).fit(known[~missing], np.stack((seen.real, seen.imag), axis=1))
            valley[missing] = model.predict(known[missing]) @ [1, 1j]
    return shapes
