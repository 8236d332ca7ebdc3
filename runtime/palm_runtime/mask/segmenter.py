"""The unguided segmenter of Gao and Li: an RBF SVM on Laws-mask energies of YCbCr patches."""

from typing import Annotated

import cv2
import numpy as np

from palm_runtime.engine import Engine, Signatures
from palm_runtime.images.frame import Frame
from palm_runtime.records import record
from palm_runtime.schema import Range

# Level, edge and spot. Feature n (1 to 9) has LAWS[(n-1) // 3] down and LAWS[(n-1) % 3] across.
LAWS = np.array([[1, 2, 1], [-1, 0, 1], [-1, 2, -1]], np.float32)
# Features 10 and 11 are the first mask on Cb and on Cr; the values index a YCrCb picture.
CHROMA_CHANNELS = {10: 2, 11: 1}
COLOUR_FEATURES = (1, 10, 11)


@record
class SegmenterSpec:
    """The picture is scaled to `patches` square patches of `patch_size` px along its long side.

    `features` are the paper's numbers. `neighbours` adds the colour of the four adjacent patches.
    Margins are limited to `sure` either way before they are enlarged to the picture's size.
    """

    patches: Annotated[int, Range(4, 128)] = 64
    patch_size: Annotated[int, Range(1, 16)] = 4
    features: Annotated[tuple[Annotated[int, Range(1, 11)], ...], Range(1, 11)] = (1, 4, 7, 10, 11)
    neighbours: bool = True
    sure: Annotated[float, Range(0.1, 100)] = 2.0

    def graphs(self) -> Signatures:
        width = len(self.features) + 4 * len(COLOUR_FEATURES) * self.neighbours
        return {"segmenter": ((None, width), (None, 1))}


def segment(frame: Frame, spec: SegmenterSpec, engine: Engine) -> np.ndarray:
    """Whatever looks like a hand, as a buffer-sized uint8 picture of 0 and 255."""
    features = patch_features(working_picture(frame, spec), spec)
    margins = engine.run("segmenter", features.reshape(-1, features.shape[2]))
    levels = margin_levels(margins.reshape(features.shape[:2]), spec.sure)
    return cv2.threshold(cv2.resize(levels, frame.buffer_size), 127, 255, cv2.THRESH_BINARY)[1]


def margin_levels(margins: np.ndarray, sure: float) -> np.ndarray:
    """Margins from -sure to sure as uint8, above 127 where positive: quicker to enlarge."""
    return np.clip(margins * (128 / sure) + 128, 0, 255).astype(np.uint8)


def working_picture(frame: Frame, spec: SegmenterSpec) -> np.ndarray:
    """uint8 YCrCb [height, width, 3]: the buffer resized to a whole number of patches each way."""
    scale = spec.patches / max(frame.buffer_size)
    columns, rows = (max(1, round(side * scale)) for side in frame.buffer_size)
    return frame.colour((columns * spec.patch_size, rows * spec.patch_size))


def patch_features(picture: np.ndarray, spec: SegmenterSpec) -> np.ndarray:
    """float32 [rows, columns, features] for the patches of a `working_picture`.

    A patch's own features come first, then the colour of those above, below, left and right of it.
    A patch on the border stands in for its missing neighbour.
    """
    energies = {
        number: _energy(picture, number, spec.patch_size)
        for number in {*spec.features, *COLOUR_FEATURES}
    }
    planes = [energies[number] for number in spec.features]
    if spec.neighbours:
        colour = np.dstack([energies[number] for number in COLOUR_FEATURES])
        colour = cv2.copyMakeBorder(colour, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
        planes += [colour[:-2, 1:-1], colour[2:, 1:-1], colour[1:-1, :-2], colour[1:-1, 2:]]
    return np.dstack(planes)


def _energy(picture: np.ndarray, number: int, patch_size: int) -> np.ndarray:
    """float32 [rows, columns]: the absolute response of filter `number`, summed over each patch."""
    down, across = (0, 0) if number in CHROMA_CHANNELS else divmod(number - 1, 3)
    plane = cv2.extractChannel(picture, CHROMA_CHANNELS.get(number, 0))
    response = np.abs(cv2.sepFilter2D(plane, cv2.CV_32F, LAWS[across], LAWS[down]))
    size = (plane.shape[1] // patch_size, plane.shape[0] // patch_size)
    return cv2.resize(response, size, interpolation=cv2.INTER_AREA) * patch_size**2
