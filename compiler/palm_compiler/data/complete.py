"""Supplies the joints and masks that users' labels lack, from a trained model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from palm_compiler import Say
from palm_compiler.data.errors import listed
from palm_compiler.data.masks import encode_mask
from palm_compiler.data.metrics import valley_error
from palm_compiler.data.photo import POINTS, Hand, Photo
from palm_compiler.progress import progress
from palm_runtime import PalmFinder
from palm_runtime.images.frame import Frame
from palm_runtime.images.reading import as_frame
from palm_runtime.locate.locator import Locator
from palm_runtime.mask.guided import hand_mask

_AGREES = 0.15  # the valley error under which a fit lies on the labelled hand


def complete(photos: Sequence[Photo], say: Say = print) -> list[Photo]:
    """The photos with the model's joints and a mask for every hand. Given labels never change."""
    if not any(_lacking(photo.hand) for photo in photos):
        return list(photos)
    finder = PalmFinder()
    columns = [POINTS.index(name) for name in finder.spec.cascade.points]
    done, dropped, joints, masks = [], [], 0, 0
    for photo in progress(photos, "completing labels"):
        if (hand := photo.hand) and _lacking(hand):
            frame, points = as_frame(photo.path), hand.points.copy()
            if np.isnan(points[columns[4:]]).any():
                if not hand.has_valleys:
                    dropped.append(f"{photo.path}: has neither four valleys nor all the joints")
                    continue
                points[columns] = _fitted(finder.locator, frame, points[columns])
                joints += 1
            masks += hand.outline is None
            outline = hand.outline or encode_mask(_mask(finder, frame, points[columns]))
            photo = replace(photo, hand=replace(hand, points=points, outline=outline))
        done.append(photo)
    if dropped:
        say(f"Left out:\n{listed(dropped)}")
    say(f"The built-in model supplied the joints of {joints} hands and the masks of {masks}.")
    return done


def name_skipped(photos: Sequence[Photo], say: Say = print) -> None:
    """Name the photos without points in which the built-in model sees a hand.

    They may have been skipped in labelling. Photos with a `source` count as sorted on purpose.
    """
    unlabelled = [photo.path for photo in photos if not photo.hand and not photo.source]
    if unlabelled:
        finder = PalmFinder()
        if seen := [str(path) for path in unlabelled if finder.find(path).found]:
            say(f"These count as hand-free but seem to show a palm; label them:\n{listed(seen)}")


def _lacking(hand: Hand | None) -> bool:
    """Whether there is a hand, and it lacks its mask or a joint."""
    return hand is not None and (hand.outline is None or bool(np.isnan(hand.points[4:]).any()))


def _fitted(locator: Locator, frame: Frame, known: np.ndarray) -> np.ndarray:
    """The shape `known`, complex [points], with its NaNs filled in.

    They come from the cascade's fit if that stays near the known valleys, else from the mean shape.
    """
    shape, mirrored = locator.start_from(known[:4])
    fitted = locator.refine(frame, shape, mirrored).shape
    agrees = valley_error(fitted, known) < _AGREES
    return np.where(np.isnan(known), fitted if agrees else shape, known)


def _mask(finder: PalmFinder, frame: Frame, shape: np.ndarray) -> np.ndarray:
    """The guided mask, uint8 [height, width], around a complex shape that may have NaNs."""
    assert finder.spec.mask
    if np.isnan(shape).any():  # a valley that no gap shows
        known = np.isfinite(shape)
        shape = np.where(known, shape, _mean_over(finder.locator, shape, known))
    return hand_mask(frame, shape.astype(np.complex64), finder.spec.mask, finder.engine)


def _mean_over(locator: Locator, shape: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The mean shape under the affine map, mirroring or not, that best fits the known points."""
    mean = locator.cascade.mean
    basis = np.column_stack([mean, mean.conj(), np.ones(len(mean))])
    return basis @ np.linalg.lstsq(basis[known], shape[known], rcond=None)[0]
