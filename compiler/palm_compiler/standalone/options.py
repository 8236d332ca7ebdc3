"""What an exported model takes and gives, besides the bundle that it is made from."""

from dataclasses import dataclass
from typing import Literal

from palm_runtime.palm.roi import JUDGED_SIZE, Geometry
from palm_runtime.stream.capture import Side

CONTRACT = "1"  # the version of the inputs, outputs and metadata
Pixels = Literal["rgb", "rgba", "bgr", "grey", "yuv"]


@dataclass(frozen=True)
class Options:
    """The flags of `palm-compile export`. From `roi_size` on, a finder's or a capture's."""

    pixels: Pixels = "rgb"
    stream: bool = False
    mask: bool = False
    roi_size: int = JUDGED_SIZE
    roi_geometry: Geometry | None = None
    ignore: tuple[str, ...] = ()
    min_hand: float | None = None
    steady_frames: int | None = None
    side: Side | None = None
