"""A labelled photo, whatever format its labels came in."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pycocotools import mask as rle

from palm_runtime.images.reading import read_image

VALLEYS = ("valley_a", "valley_b", "valley_c", "valley_d")
JOINTS = (
    "wrist",
    *(
        f"{digit}_{joint}"
        for digit in ("thumb", "index", "middle", "ring", "little")
        for joint in ("base", "lower", "upper", "tip")
    ),
)
POINTS = VALLEYS + JOINTS


@dataclass(frozen=True)
class Hand:
    """`points` is complex [25], x + iy in upright pixels in the order of POINTS, NaN if unknown.

    `outline` is the mask as compressed COCO RLE.
    """

    points: np.ndarray
    outline: dict[str, Any] | None = None
    side: Literal["left", "right"] | None = None
    facing: Literal["palm", "back"] = "palm"
    fingers: Literal["spread", "together", "unsure"] = "spread"

    @property
    def has_valleys(self) -> bool:
        return bool(np.isfinite(self.points[:4]).all())

    @property
    def missing_valleys(self) -> list[str]:
        return [name for name, at in zip(VALLEYS, self.points, strict=False) if np.isnan(at)]

    @property
    def has_joints(self) -> bool:
        """Whether any point but the valleys is labelled."""
        return bool(np.isfinite(self.points[4:]).any())

    def mask(self) -> np.ndarray | None:
        """uint8 [height, width], 0 or 255."""
        if self.outline is None:
            return None
        return np.ascontiguousarray(rle.decode(self.outline)) * np.uint8(255)


@dataclass(frozen=True)
class Photo:
    """`hand` is None where the photo has no open hand. `size` is upright (width, height)."""

    path: Path
    size: tuple[int, int]
    hand: Hand | None
    source: str = ""
    group: str | None = None
    scene: Literal["open_hand", "other_gesture", "empty"] = "open_hand"

    def pixels(self) -> np.ndarray:
        """Upright BGR uint8."""
        return read_image(self.path)
