"""Fits the guided mask: the outline regressor, then the SVMs of the area and of the edge."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np

from palm_compiler.data.metrics import hand_axis
from palm_compiler.data.photo import POINTS, Photo
from palm_compiler.model.fitted import Fitted
from palm_compiler.model.reference import ReferenceEngine
from palm_compiler.progress import progress
from palm_compiler.solvers.sparse_svm import fit_sparse_svm
from palm_compiler.training import mask_scenes, outline
from palm_compiler.training.mask_scenes import Scene
from palm_compiler.training.scenes import backgrounds
from palm_runtime.errors import OptionError
from palm_runtime.images.frame import WARP, Frame
from palm_runtime.images.reading import as_frame
from palm_runtime.mask.edge import MIDDLE, Edge, sample, trace
from palm_runtime.mask.guided import CoarseMask
from palm_runtime.mask.spec import Doubt, HandLength, MaskSpec, check_hand_length
from palm_runtime.schema import Range

PIXELS_PER_SCENE = 100
SCENES_PER_PHOTO = 20  # at most, on average


@dataclass(frozen=True)
class MaskRecipe:
    """Each SVM has `centres` support vectors, and is fitted to `scenes` altered photos."""

    hand_length: HandLength = 48
    doubt: Doubt = 4.0
    centres: Annotated[int, Range(2, 512)] = 16
    scenes: Annotated[int, Range(1, 20_000)] = 1200
    iterations: Annotated[int, Range(1, 5000)] = 400

    def __post_init__(self) -> None:
        check_hand_length(self.hand_length)


def fit_mask(
    photos: Sequence[Photo], point_names: tuple[str, ...], recipe: MaskRecipe, seed: int
) -> tuple[MaskSpec, dict[str, Fitted]]:
    """The mask's spec, and its fitted graphs by name, for a cascade with these points.

    It trains on the hands that have a mask and all four valleys. It needs no trained cascade: the
    shapes that guide it are the labels plus errors like a cascade's.
    """
    random = np.random.default_rng(seed)
    columns = [POINTS.index(name) for name in point_names]
    usable = [photo for photo in photos if outline.is_traceable(photo.hand, columns)]
    hands = [photo.hand for photo in usable if photo.hand]
    mean, regressor = outline.fit_outline(hands, point_names, random)
    mean_shape = tuple((z.real, z.imag) for z in mean.tolist())
    spec = MaskSpec(mean_shape, outline.VERTICES, recipe.hand_length, recipe.doubt)
    models: dict[str, Fitted] = {"mask_outline": regressor}

    count = min(recipe.scenes, SCENES_PER_PHOTO * len(usable))
    clutter = backgrounds([photos[i] for i in random.permutation(len(photos))[:count]], random)
    for name, examples in ("mask_0", _area_examples), ("mask_1", _edge_examples):
        rows = []
        # Each SVM gets new scenes, so the second sees the mistakes that the first really makes.
        for scene in _scenes(usable, clutter, count, random):
            shape = scene.points[columns] + outline.point_errors(point_names, random) * scene.length
            frame = as_frame(scene.image)
            coarse = CoarseMask(frame, shape, spec, ReferenceEngine(models))
            rows += examples(coarse, frame, scene.mask, random)
        if not rows:
            raise OptionError("mask: no hand lies inside its photo; check the labels")
        features, labels = (np.concatenate(column) for column in zip(*rows, strict=True))
        models[name] = fit_sparse_svm(features, labels, recipe.centres, recipe.iterations, seed)
    return spec, models


def _scenes(
    photos: list[Photo], clutter: list[np.ndarray], count: int, random: np.random.Generator
) -> Iterator[Scene]:
    """`count` altered photos. Large hands are picked more often, since their masks are finer."""
    lengths = [abs(hand_axis(photo.hand)) for photo in photos if photo.hand]
    weights = np.minimum(lengths, mask_scenes.HAND_LENGTH) ** 1.5
    draws = random.multinomial(count, weights / weights.sum())
    for index in progress(np.flatnonzero(draws), "mask"):
        scene = mask_scenes.cut_out(photos[index])
        for _ in range(draws[index]):
            yield mask_scenes.varied(scene, clutter, random)


def _area_examples(
    coarse: CoarseMask, frame: Frame, mask: np.ndarray, random: np.random.Generator
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Features [n, AREA_FEATURES] and labels [n] of some doubtful pixels; [] if there are none."""
    pixels = coarse.doubtful
    pixels = random.permutation(pixels[_trusted(coarse).take(pixels) > 0])[:PIXELS_PER_SCENE]
    truth = cv2.warpAffine(mask, coarse.view.matrix(), coarse.view.size, flags=WARP)
    return [(coarse.area.features(pixels), truth.take(pixels) > 127)] if len(pixels) else []


def _edge_examples(
    coarse: CoarseMask, frame: Frame, mask: np.ndarray, random: np.random.Generator
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Features [n, EDGE_FEATURES] and labels [n] of samples across the edge; [] without an edge."""
    margins = coarse.margins()
    loops = trace(margins, coarse.spec)
    if not loops:
        return []
    edge = Edge(loops, coarse.view, coarse.spec)
    samples = edge.samples()[MIDDLE]
    chosen = random.permutation(np.flatnonzero(sample(_trusted(coarse), samples)))[
        :PIXELS_PER_SCENE
    ]
    truth = sample(mask, coarse.view.to_buffer(samples)).take(chosen) > 127
    return [(edge.features(frame, coarse.area, margins)[chosen], truth)] if len(chosen) else []


def _trusted(coarse: CoarseMask) -> np.ndarray:
    """uint8 [height, width] of the view: 1 inside the photo and clear of the wrist's vague end."""
    trusted = coarse.area.seen.copy()
    trusted[-max(round(coarse.spec.wrist_zone * coarse.view.hand_length), 1) :] = 0
    return trusted
