"""Learns to predict a hand's outline from its points: the shape prior of the mask."""

from itertools import pairwise

import cv2
import numpy as np
from sklearn.linear_model import Ridge

from palm_compiler.data.metrics import hand_axis
from palm_compiler.data.photo import POINTS, Hand
from palm_compiler.geometry import apply
from palm_compiler.model.fitted import Regressor
from palm_compiler.training.augment import random_tilt
from palm_runtime.errors import OptionError
from palm_runtime.mask.view import fitted_pose

# The outline is cut into arcs at these points. Each number is the corners of the arc that follows.
ARCS = {
    "wrist": 10,
    "thumb_tip": 7,
    "valley_a": 9,
    "index_tip": 9,
    "valley_b": 9,
    "middle_tip": 9,
    "valley_c": 9,
    "ring_tip": 9,
    "valley_d": 8,
    "little_tip": 17,
}
VERTICES = sum(ARCS.values())
ANCHORS = [POINTS.index(name) for name in ARCS]
HANDS, EXAMPLES, EXAMPLES_PER_HAND = 2000, 6000, 200
# Fewer than ENOUGH_HANDS show too few postures, so they are bent by up to BEND hand lengths.
ENOUGH_HANDS, BEND = 300, 0.02
RIDGE = 1e-5
TILT = 40  # degrees, at most
# The cascade's usual errors in hand lengths, each way. A digit swings as a whole, by a share of
# its tip's error at each joint, and is now and then lost.
POINT_ERROR, WRIST_ERROR, TIP_ERROR, STRAY_ERROR, STRAY_RATE = 0.007, 0.022, 0.015, 0.06, 0.08
SWING = {"lower": 0.45, "upper": 0.7, "tip": 1.0}


def gaussian(random: np.random.Generator, count: int) -> np.ndarray:
    """Complex [count] normal noise, with a standard deviation of 1 in x and in y."""
    return random.standard_normal(2 * count).view(complex)


def is_traceable(hand: Hand | None, columns: list[int]) -> bool:
    """Whether a hand has a mask, a length, the points of ARCS, and those at `columns` of POINTS."""
    if hand is None or hand.outline is None:
        return False
    return bool(np.isfinite(hand.points[ANCHORS + columns]).all()) and abs(hand_axis(hand)) > 1


def point_errors(names: tuple[str, ...], random: np.random.Generator) -> np.ndarray:
    """Random errors like a cascade's for the named points: complex [points] in hand lengths."""
    errors = gaussian(random, len(names)) * [
        WRIST_ERROR if name == "wrist" else POINT_ERROR for name in names
    ]
    swings: dict[str, complex] = {}
    for index, name in enumerate(names):
        digit, _, joint = name.partition("_")
        if digit not in swings:
            spread = STRAY_ERROR if random.random() < STRAY_RATE else TIP_ERROR
            swings[digit] = spread * gaussian(random, 1)[0]
        errors[index] += SWING.get(joint, 0) * swings[digit]
    return errors * random.uniform(0.4, 1.6)


def mean_shape(hands: list[Hand], names: tuple[str, ...]) -> np.ndarray:
    """The mean of the named points, complex [points] in the hand frame, centred."""
    shapes = []
    for hand in hands:
        point = dict(zip(POINTS, hand.points, strict=True))
        upright = (hand.points - point["wrist"]) / (point["middle_tip"] - point["wrist"]) * -1j
        upright = upright if upright[1].real < upright[3].real else -upright.conj()
        shapes.append(upright[[POINTS.index(name) for name in names]])
    mean = np.mean(shapes, axis=0)
    return mean - mean.mean()


def traced_outline(hand: Hand) -> np.ndarray | None:
    """The edge of a hand's mask as complex [VERTICES] pixels, starting at the wrist.

    None if the edge does not pass the points of ARCS in their order.
    """
    mask = hand.mask()
    assert mask is not None
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    if not contours:
        return None
    longest = max(contours, key=len).astype(float).view(complex).ravel()
    anchors = hand.points[ANCHORS]
    for edge in (longest, longest[::-1]):
        nearest = np.abs(edge[:, None] - anchors).argmin(axis=0)
        cuts = np.append((nearest - nearest[0]) % len(edge), len(edge))
        if (np.diff(cuts) > 0).all():
            loop = np.append(np.roll(edge, -nearest[0]), edge[nearest[0]])
            along = np.append(0, np.abs(np.diff(loop)).cumsum())
            arcs = zip(pairwise(along[cuts]), ARCS.values(), strict=True)
            stops = [np.linspace(*ends, count, endpoint=False) for ends, count in arcs]
            return np.interp(np.concatenate(stops), along, loop)
    return None


def fit_outline(
    hands: list[Hand], names: tuple[str, ...], random: np.random.Generator
) -> tuple[np.ndarray, Regressor]:
    """The mean shape, and a ridge regression from a noisy shape to its outline.

    The regression maps [2 * points] to [2 * VERTICES], both as x, y pairs in the hand frame.
    """
    hands = [hands[index] for index in random.permutation(len(hands))[:HANDS]]
    traced = [(hand, edge) for hand in hands if (edge := traced_outline(hand)) is not None]
    if not traced:
        raise OptionError(
            "mask: no hand has a mask that follows its four valleys, wrist and fingertips; "
            "label some, or take [mask] out of the recipe"
        )
    mean = mean_shape([hand for hand, _ in traced], names)
    columns = [POINTS.index(name) for name in names]
    bend = BEND * max(0.0, 1 - len(traced) / ENOUGH_HANDS)
    rows = []
    for index in np.arange(min(EXAMPLES, EXAMPLES_PER_HAND * len(traced))) % len(traced):
        hand, outline = traced[index]
        both = np.append(hand.points[columns], outline)
        both = fitted_pose(both[: len(names)], mean).to_hand(both)
        bumps = np.exp(-(np.abs(both[:, None] - both[: len(names)]) ** 2) / 0.05)
        both = apply(random_tilt(random, TILT), both) + bumps @ gaussian(random, len(names)) * bend
        both[: len(names)] += point_errors(names, random)
        rows.append(fitted_pose(both[: len(names)], mean).to_hand(both).view(float))
    shapes, outlines = np.split(np.array(rows), [2 * len(names)], axis=1)
    ridge = Ridge(RIDGE * len(rows), solver="cholesky").fit(shapes, outlines)
    return mean, Regressor(np.ascontiguousarray(ridge.coef_.T), ridge.intercept_)
