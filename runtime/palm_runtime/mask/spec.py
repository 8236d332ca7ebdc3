"""The guided mask's settings, as a bundle's manifest holds them."""

from typing import Annotated

from palm_runtime.engine import Signatures
from palm_runtime.errors import OptionError
from palm_runtime.locate.descriptors import Coordinate
from palm_runtime.records import record
from palm_runtime.schema import Range

AREA_FEATURES, EDGE_FEATURES = 13, 14
GRID = 16  # a view's sides are whole numbers of 1/GRID hand lengths

HandLength = Annotated[int, Range(GRID, 64)]
Doubt = Annotated[float, Range(0.1, 12)]


@record
class MaskSpec:
    """Lengths are in hand lengths, from the wrist to the middle fingertip, unless noted."""

    # (x, y) of each of the cascade's points in the hand frame, centred.
    mean_shape: Annotated[tuple[tuple[Coordinate, Coordinate], ...], Range(4, 32)]
    vertices: Annotated[int, Range(8, 512)]  # corners of the predicted outline
    hand_length: HandLength  # in the view's pixels
    doubt: Doubt  # fortieths of a hand length each side of the outline that the first SVM judges
    sure: Annotated[float, Range(0.1, 12)] = 2.0  # the largest margin of the other pixels
    padding: Annotated[float, Range(0, 0.5)] = 0.08  # of the view around the outline
    reach: Annotated[float, Range(0.5, 2)] = 1.0  # the outline's furthest from the hand's middle
    wrist_zone: Annotated[float, Range(0, 0.5)] = 0.05  # where labels may end the hand
    # Pieces and holes with less area than this are dropped. A fingertip has about 0.008.
    speck: Annotated[float, Range(1e-4, 0.1)] = 0.002
    smoothing: Annotated[float, Range(0, 0.5)] = 0.15  # the pull of an edge point's neighbours
    edge_step: Annotated[float, Range(1e-3, 0.1)] = 1 / 128  # between samples across the edge
    longest_side: Annotated[float, Range(1, 1e5)] = 20.0  # buffer pixels: longer ones are rounded

    def __post_init__(self) -> None:
        check_hand_length(self.hand_length)

    def graphs(self) -> Signatures:
        """The input and output shape of each of the mask's graphs."""
        return {
            "mask_outline": ((None, 2 * len(self.mean_shape)), (None, 2 * self.vertices)),
            "mask_0": ((None, AREA_FEATURES), (None, 1)),
            "mask_1": ((None, EDGE_FEATURES), (None, 1)),
        }


def check_hand_length(hand_length: int) -> None:
    """Raise OptionError unless a view at this scale has whole pixels in each cell of its grid."""
    if hand_length % GRID:
        raise OptionError(f"mask: hand_length {hand_length} is no multiple of {GRID}")
