"""Makes scenes: the augmented pictures that the search, cascade and verifier are fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import cv2
import numpy as np

from palm_compiler.data.metrics import LENGTH_PER_SPAN
from palm_compiler.data.photo import POINTS, Hand, Photo
from palm_compiler.geometry import apply, resized, shift_inside, similarity
from palm_compiler.progress import progress
from palm_compiler.training import augment
from palm_compiler.training.augment import Cutout
from palm_compiler.training.infrared import scanner
from palm_compiler.training.patterns import pattern
from palm_compiler.training.shapes import Labelled
from palm_runtime.images.frame import Frame
from palm_runtime.locate.cascade import Hands, picture_pose
from palm_runtime.schema import Range

_LENGTHS = 64, 180  # of a scene's hand, in pixels
_BACKGROUNDS, _BACKGROUND_SIDE = 700, 448
_EMPTY_SIZE = 272, 208
_ENDS = [POINTS.index("wrist"), POINTS.index("middle_tip")]
_GESTURES = 0.6  # the share of hand-free scenes that show another gesture
_DISTANT = 0.25  # the share of whole-hand scenes with a small hand and much around it
_CLOSE_UP_LENGTHS = 1.15, 2.7  # of a close-up's hand, over the picture's short side
_STUB = 0.04  # the least of each gap that a close-up shows, in hand lengths
_PALM = 0.02 + 0.08j  # the middle of a close-up, in the hand frame
FRAMED_SIDE, FRAMED_LENGTH = 512, 0.85


@dataclass(frozen=True)
class SceneRecipe:
    """`per_hand` scenes from each labelled hand, but `most` in all; `empty` ones without a hand.

    `drawn` hands join the photos. Hands lean up to `tilt` degrees from the camera. The share
    `close_ups` of a spread hand's scenes show only a palm and stubs of fingers. The share
    `infrared` of those, and a sixth as many of the others, look as a vein scanner sees them. The
    share `patterns` of all the backgrounds are drawn stripes, checks or clutter.
    """

    per_hand: Annotated[int, Range(1, 200)] = 40
    most: Annotated[int, Range(1, 200_000)] = 24_000
    empty: Annotated[int, Range(0, 50_000)] = 6_000
    drawn: Annotated[int, Range(0, 10_000)] = 0
    tilt: Annotated[float, Range(1, 60)] = 45.0
    close_ups: Annotated[float, Range(0, 1)] = 0.0
    infrared: Annotated[float, Range(0, 1)] = 0.0
    patterns: Annotated[float, Range(0, 1)] = 0.0


class Scene(NamedTuple):
    """A training picture of one hand, and the labels of the `hand` that it was made from.

    `shape`, complex64 [points], is the true shape in the frame's pixels. As in the cascade, it is
    conjugated if the hand is `mirrored`, which means that it looks like a right palm.
    """

    frame: Frame
    shape: np.ndarray
    mirrored: bool
    hand: Hand

    @property
    def min_hand(self) -> float:
        """A `min_hand` with which the search covers this hand's size.

        It is rounded to tenths, so that scenes share their cached search plans.
        """
        length = abs(self.shape[0] - self.shape[3]) * LENGTH_PER_SPAN
        return min(max(round(0.75 * length / min(self.frame.size), 1), 0.2), 0.7)


def truth(scenes: Sequence[Scene]) -> Hands:
    """The scenes' frames and true shapes, as the cascade takes them."""
    shapes = np.array([scene.shape for scene in scenes])
    return Hands([scene.frame for scene in scenes], shapes, [scene.mirrored for scene in scenes])


def framed_mean(scenes: Sequence[Scene]) -> np.ndarray:
    """The mean shape, complex [points], of scenes that were made with `framed`.

    Its origin is the picture's middle, and its unit the picture's short side.
    """
    axis, origin = picture_pose(scenes[0].frame)
    return (truth(scenes).shapes.mean(axis=0) - origin) / axis


def backgrounds(photos: Sequence[Photo], rng: np.random.Generator) -> list[np.ndarray]:
    """A pool of BGR pictures to crop backgrounds from: a sample of the hand-free photos."""
    large = [photo for photo in photos if photo.hand is None and _is_scenery(photo)]
    chosen = [large[i] for i in rng.permutation(len(large))[:_BACKGROUNDS]]
    return [_shrunk(p.pixels(), _BACKGROUND_SIDE / min(p.size))[0] for p in chosen]


def hand_scenes(
    hands: Sequence[Labelled],
    pool: Sequence[np.ndarray],
    recipe: SceneRecipe,
    rng: np.random.Generator,
    framed: bool = False,
) -> list[Scene]:
    """Scenes of the labelled `hands`, in random order, on backgrounds from `pool`.

    The hands lie at any angle. If `framed`, they are upright left hands that fill the picture and
    keep their own background.
    """
    worth = np.array([_worth(hand) for hand in hands])
    total = min(recipe.most, recipe.per_hand * len(hands))
    counts = np.diff(np.round(np.cumsum(worth) / worth.sum() * total), prepend=0).astype(int)
    scenes = []
    for i in progress(np.flatnonzero(counts).tolist(), "scenes"):
        photo, shape, mirrored, _ = hands[i]
        assert photo.hand
        longest = FRAMED_SIDE if framed else 1.1 * _LENGTHS[1]
        cutout, into = _cutout(photo, photo.hand, longest)
        gaps = apply(into, photo.hand.points[1:4])
        for _ in range(counts[i]):
            if framed:
                picture, matrix = _framed(cutout, mirrored, rng)
            else:
                picture, matrix = _placed(cutout, gaps, pool, recipe, rng)
            moved = apply(matrix @ into, shape).astype(np.complex64)
            flipped = mirrored != (np.linalg.det(matrix) < 0)
            frame = _frame(picture)
            scenes.append(Scene(frame, moved.conj() if flipped else moved, flipped, photo.hand))
    return [scenes[i] for i in rng.permutation(len(scenes))]


def empty_scenes(
    photos: Sequence[Photo],
    pool: Sequence[np.ndarray],
    recipe: SceneRecipe,
    rng: np.random.Generator,
) -> list[Frame]:
    """`recipe.empty` frames without an open hand: clutter, faces and other gestures."""
    gestures = [photo for photo in photos if photo.hand is None and not _is_scenery(photo)]
    frames, fewer = [], replace(recipe, close_ups=recipe.close_ups / 2)
    for _ in progress(range(recipe.empty), "hand-free scenes"):
        if gestures and rng.random() < _GESTURES:
            picture = gestures[rng.integers(len(gestures))].pixels()
            height, width = picture.shape[:2]
            cutout = Cutout(picture, None, complex(width / 2, height), complex(width / 2, 0))
            picture = _placed(cutout, np.empty(0, complex), pool, fewer, rng)[0]
        else:
            picture = augment.photograph(_background(pool, _EMPTY_SIZE, recipe, rng), rng)
        frames.append(_frame(picture))
    return frames


def _background(
    pool: Sequence[np.ndarray], size: augment.Size, recipe: SceneRecipe, rng: np.random.Generator
) -> np.ndarray:
    photo = augment.background(pool, size, rng)
    return pattern(photo, rng) if rng.random() < recipe.patterns else photo


def _is_scenery(photo: Photo) -> bool:
    """Whether a hand-free photo can be a background. Small ones are taken as other gestures."""
    return min(photo.size) >= _EMPTY_SIZE[0] or photo.scene == "empty"


def _worth(labelled: Labelled) -> float:
    """A hand's relative number of scenes: more if it is large or a back, fewer if it is unsure."""
    hand = labelled.photo.hand
    assert hand
    detail = np.clip(abs(labelled.axis) / 110, 0.5, 1.7)
    return detail * (0.6 if hand.fingers == "unsure" else 1) * (1.2 if hand.facing == "back" else 1)


def _shrunk(picture: np.ndarray, factor: float) -> tuple[np.ndarray, np.ndarray]:
    """`picture` scaled by `factor` but never enlarged, and the 3x3 matrix to its new pixels."""
    return resized(picture, min(factor, 1))


def _cutout(photo: Photo, hand: Hand, longest: float) -> tuple[Cutout, np.ndarray]:
    """The photo shrunk to a hand of at most `longest` pixels, and the 3x3 matrix into it."""
    ends = hand.points[_ENDS]
    factor = longest / abs(ends[1] - ends[0])
    picture, into = _shrunk(photo.pixels(), factor)
    mask = hand.mask()
    wrist, tip = apply(into, ends)
    return Cutout(picture, None if mask is None else _shrunk(mask, factor)[0], wrist, tip), into


def _to_unit(cutout: Cutout) -> np.ndarray:
    """The 3x3 matrix that centres the cutout's hand, one unit long, with fingers towards -y."""
    gain = -1j / (cutout.tip - cutout.wrist)
    return similarity(gain, -gain * (cutout.tip + cutout.wrist) / 2)


def _placed(
    cutout: Cutout,
    gaps: np.ndarray,
    pool: Sequence[np.ndarray],
    recipe: SceneRecipe,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """A BGR scene with the cutout in it, and the 3x3 matrix from the cutout's pixels into it.

    `gaps` are the valleys B to D in the cutout, NaN if hidden. A close-up must show them all.
    """
    source = abs(cutout.tip - cutout.wrist)
    close_up = bool(np.isfinite(gaps).all()) and rng.random() < recipe.close_ups
    length, turn, room = _close_up(source, rng) if close_up else _whole_hand(source, rng)
    width, height = (2 * round(length * (room[i] + room[i + 2]) / 2) for i in (0, 1))
    # Mirrored or not, broader or narrower, and with the fingers fanned out or drawn in.
    stretch = np.diag([rng.choice([-1, 1]) * np.exp(rng.normal(0, 0.07)), 1, 1])
    stretch[2, 1] = rng.triangular(-0.25, 0, 0.35)
    place = similarity(length * np.exp(2j * np.pi * turn), length * complex(*room[:2]))
    lean = augment.random_tilt(rng, recipe.tilt)
    matrix = place @ lean @ stretch @ similarity(1, -_PALM * close_up) @ _to_unit(cutout)
    if close_up:
        seen = apply(matrix, gaps)
        matrix = similarity(1, shift_inside(seen, (width, height), _STUB * length)) @ matrix
    scene = _background(pool, (width, height), recipe, rng)
    picture = augment.composite(cutout, matrix, scene, rng)
    if rng.random() < recipe.infrared / (1 if close_up else 6):
        lit = (
            np.full(cutout.picture.shape[:2], 255, np.uint8) if cutout.mask is None else cutout.mask
        )
        hand = cv2.warpPerspective(lit, matrix, (width, height))
        palm = apply(matrix, np.array(0.6 * cutout.wrist + 0.4 * cutout.tip))
        wrist = complex(apply(matrix, np.array(cutout.wrist))) if rng.random() < 0.7 else None
        picture = scanner(picture, hand, complex(palm), length, rng, wrist)
    elif room.min() > 0.54 and cutout.mask is not None and rng.random() < 0.15:
        augment.cover_fingertips(picture, cutout, matrix, rng)
    return augment.photograph(picture, rng), matrix


class _Framing(NamedTuple):
    """How a hand lies in its scene.

    `length` is in pixels and `turn` in whole circles. `room` [4] is the distance from the hand's
    middle to the picture's left, top, right and bottom edges, in hand lengths.
    """

    length: float
    turn: float
    room: np.ndarray


def _whole_hand(source: float, rng: np.random.Generator) -> _Framing:
    """A random framing of the whole hand, which is `source` pixels long in its cutout."""
    length = np.clip(source * rng.uniform(0.62, 1.25), *_LENGTHS)
    if rng.random() < 0.3:  # the border cuts fingers or wrist
        return _Framing(
            length, rng.integers(4) / 4 + rng.normal(0, 0.04), rng.uniform(0.26, 0.7, 4)
        )
    if rng.random() < _DISTANT:
        return _Framing(min(length, rng.uniform(64, 100)), rng.random(), rng.uniform(0.7, 2, 4))
    return _Framing(length, rng.random(), rng.uniform(0.55, 0.85, 4))


def _close_up(source: float, rng: np.random.Generator) -> _Framing:
    """A random framing that the palm fills, for a hand `source` pixels long in its cutout."""
    length = np.clip(source * rng.uniform(0.9, 1.4), 110, _LENGTHS[1])
    short = 1 / rng.uniform(*_CLOSE_UP_LENGTHS)
    halves = rng.permutation([short, short * rng.uniform(1, 1.7)]) / 2
    shift = rng.normal(0, 0.08, 2) * short
    turn = rng.random() if rng.random() < 0.6 else rng.integers(4) / 4 + rng.normal(0, 0.04)
    return _Framing(length, turn, np.r_[halves + shift, halves - shift])


def _framed(
    cutout: Cutout, mirrored: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """An upright left hand that fills a square BGR picture, and the 3x3 matrix into that.

    Scale, angle and position vary a little, as in the first paper's training pictures.
    """
    gain = FRAMED_SIDE * FRAMED_LENGTH * np.exp(complex(rng.normal(0, 0.06), rng.normal(0, 0.3)))
    middle = FRAMED_SIDE * complex(*rng.normal(0.5, 0.03, 2))
    matrix = similarity(gain, middle) @ np.diag([-1 if mirrored else 1, 1, 1]) @ _to_unit(cutout)
    size = FRAMED_SIDE, FRAMED_SIDE
    picture = cv2.warpAffine(cutout.picture, matrix[:2], size, borderMode=cv2.BORDER_REPLICATE)
    return picture, matrix


def _frame(picture: np.ndarray) -> Frame:
    """A BGR picture as a YUV 4:2:0 frame, which takes under half the memory of BGR and grey."""
    luma, cr, cb = cv2.split(cv2.cvtColor(picture, cv2.COLOR_BGR2YCrCb))
    u, v = (cv2.resize(plane, None, fx=0.5, fy=0.5) for plane in (cb, cr))
    return Frame.from_planes(luma, u, v, luma.shape[::-1], full_range=True)
