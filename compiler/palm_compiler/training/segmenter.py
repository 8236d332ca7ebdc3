"""Fits the segmenter: an SVM that tells hand from background in each patch of a picture."""

from collections.abc import Iterable, Sequence
from typing import Annotated

import cv2
import numpy as np

from palm_compiler.data.metrics import mask_region
from palm_compiler.data.photo import Photo
from palm_compiler.model.fitted import Fitted, RbfSvm
from palm_compiler.progress import progress
from palm_compiler.solvers.sparse_svm import fit_sparse_svm
from palm_compiler.solvers.svm import rbf_svm, train_rbf
from palm_runtime.errors import OptionError
from palm_runtime.images.reading import as_frame
from palm_runtime.mask.segmenter import SegmenterSpec, patch_features, working_picture
from palm_runtime.records import record
from palm_runtime.schema import Range

ITERATIONS = 200
PATCHES_PER_PHOTO = 500  # at most


@record
class SegmenterRecipe(SegmenterSpec):
    """`samples` patches are drawn from at most `photos` photos.

    `centres` is the number of support vectors. With 0, libsvm picks them as in the paper, by
    `cost` and by `gamma` (over the number of features); its time grows as the square of `samples`.
    """

    photos: Annotated[int, Range(1, 100_000)] = 600
    samples: Annotated[int, Range(100, 1_000_000)] = 40_000
    centres: Annotated[int, Range(0, 1024)] = 48
    cost: Annotated[float, Range(1e-3, 1e4)] = 10.0
    gamma: Annotated[float, Range(1e-3, 1e3)] = 1.0

    def spec(self) -> SegmenterSpec:
        return SegmenterSpec(
            self.patches, self.patch_size, self.features, self.neighbours, self.sure
        )


# Features [n, d], and whether each patch is hand [n].
Patches = tuple[np.ndarray, np.ndarray]


def fit_segmenter(
    photos: Sequence[Photo], recipe: SegmenterRecipe, seed: int
) -> tuple[SegmenterSpec, dict[str, Fitted]]:
    """The segmenter's spec, and its fitted graph by name, from the photos that have a mask."""
    random, spec = np.random.default_rng(seed), recipe.spec()
    chosen = choose_photos(photos, recipe, random)
    each = (labelled_patches(photo, spec) for photo in progress(chosen, "segmenter"))
    features, labels = sample_patches(each, recipe.samples // len(chosen), random)
    if labels.all() or not labels.any():
        raise OptionError("segmenter: the masks are all empty or all full; check the labels")
    return spec, {"segmenter": fit_patches(features, labels, recipe, seed)}


def choose_photos(
    photos: Sequence[Photo], recipe: SegmenterRecipe, random: np.random.Generator
) -> list[Photo]:
    """A random sample of the photos with masks. It favours large ones, which show fine texture."""
    masked = [photo for photo in photos if photo.hand and photo.hand.outline]
    if not masked:
        raise OptionError("no photo has a mask; label some, or take [segmenter] out of the recipe")
    side = recipe.patches * recipe.patch_size
    weights = np.minimum([max(photo.size) for photo in masked], 2.0 * side) ** 2
    count = min(recipe.photos, len(masked))
    chosen = random.choice(len(masked), count, replace=False, p=weights / weights.sum())
    return [masked[index] for index in chosen]


def labelled_patches(photo: Photo, spec: SegmenterSpec) -> Patches:
    """A photo's patches on the fingers' side of the wrist, lest the arm count as background."""
    mask = photo.hand.mask() if photo.hand else None
    assert photo.hand and mask is not None
    features = patch_features(working_picture(as_frame(photo.pixels()), spec), spec)
    hand, kept = (
        cv2.resize(plane, features.shape[1::-1], interpolation=cv2.INTER_AREA) > 127
        for plane in (mask, mask_region(photo.hand, mask.shape) * np.uint8(255))
    )
    return features[kept], hand[kept]


def sample_patches(photos: Iterable[Patches], each: int, random: np.random.Generator) -> Patches:
    """Up to `each` random patches of each photo, in one table."""
    rows = []
    for features, labels in photos:
        kept = random.permutation(len(labels))[: np.clip(each, 1, PATCHES_PER_PHOTO)]
        rows.append((features[kept], labels[kept]))
    return np.concatenate([row[0] for row in rows]), np.concatenate([row[1] for row in rows])


def fit_patches(
    features: np.ndarray, labels: np.ndarray, recipe: SegmenterRecipe, seed: int
) -> RbfSvm:
    """An SVM for `features` [n, d] and `labels` [n]: sparse, or libsvm's if `centres` is 0."""
    if recipe.centres:
        return fit_sparse_svm(features, labels, recipe.centres, ITERATIONS, seed)
    gamma = recipe.gamma / features.shape[1]
    return rbf_svm(*train_rbf(features.astype(np.float64), labels, recipe.cost, gamma))
