"""Lowers `mask.segmenter`, which gives the mask of a bundle that has no guided one."""

import numpy as np

from palm_compiler.standalone.engine import Engine
from palm_compiler.standalone.frame import Frame
from palm_compiler.standalone.mask import enlarged
from palm_compiler.standalone.sampling import sample
from palm_compiler.standalone.tensors import Tensor, join, op
from palm_runtime.mask.segmenter import CHROMA_CHANNELS, COLOUR_FEATURES, LAWS, SegmenterSpec


def segment(frame: Frame, spec: SegmenterSpec, engine: Engine) -> Tensor:
    """uint8 [height, width], 0 or 255, upright: whatever looks like a hand."""
    patches = op.round(frame.size * (spec.patches / frame.size.max())).clip(2)
    size = patches * spec.patch_size
    picture = frame.colour(size).reshape(1, 3, -1, size[0].to(int).reshape(1))
    features = patch_features(picture, spec)
    margins = engine.run("segmenter", op.flatten(features, axis=2).T).clip(-spec.sure, spec.sure)
    margins = margins.reshape(op.shape(features)[2:])
    return enlarged(
        frame,
        frame.size * [[0, 1]],
        lambda points: sample(margins, (points + 0.5) * (patches / frame.size) - 0.5),
    )


def patch_features(picture: Tensor, spec: SegmenterSpec) -> Tensor:
    """float32 [1, features, rows, columns] from YCrCb [1, 3, h, w]."""
    numbers = [*spec.features, *COLOUR_FEATURES * spec.neighbours]
    filters = np.zeros((len(numbers), 3, 3, 3), np.float32)
    for index, number in enumerate(numbers):
        down, across = (0, 0) if number in CHROMA_CHANNELS else divmod(number - 1, 3)
        filters[index, CHROMA_CHANNELS.get(number, 0)] = np.outer(LAWS[down], LAWS[across])
    responses = abs(op.conv(op.pad(picture, [0, 0, 1, 1] * 2, mode="reflect"), filters))
    patch = [spec.patch_size] * 2
    energies = op.average_pool(responses, kernel_shape=patch, strides=patch) * spec.patch_size**2
    if not spec.neighbours:
        return energies
    own, colour = energies.split(len(spec.features), len(COLOUR_FEATURES), axis=1)
    colour = op.pad(colour, [0, 0, 1, 1] * 2, mode="edge")
    above, below = colour[:, :, :-2, 1:-1], colour[:, :, 2:, 1:-1]
    return join([own, above, below, colour[:, :, 1:-1, :-2], colour[:, :, 1:-1, 2:]], 1)
