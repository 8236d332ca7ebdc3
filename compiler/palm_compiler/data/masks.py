"""Masks to and from the forms that label files hold. Inside, each is compressed COCO RLE."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as rle

from palm_compiler.data.errors import DataError
from palm_runtime.images.reading import Encoded, read_image

Outline = dict[str, Any]
_POLYGON_TOLERANCE = 0.002  # of the square root of the hand's area, and at least a pixel


def encode_mask(mask: np.ndarray) -> Outline:
    """The non-zero pixels of [height, width], ready for JSON."""
    return _plain(rle.encode(np.asfortranarray(mask > 0).view(np.uint8)))


def read_mask(source: Encoded) -> np.ndarray:
    """bool [height, width]: the pixels over half of the picture's brightest, in any colour."""
    blue, green, red = cv2.split(read_image(source))
    levels = np.maximum(np.maximum(blue, green), red)
    return levels > levels.max() // 2


def merged(outlines: Sequence[Outline]) -> Outline | None:
    """The union of masks of one size."""
    return _plain(rle.merge(list(outlines))) if outlines else None


def from_polygon(corners: Any, size: tuple[int, int]) -> Outline:
    """`corners` is x, y, x, y... or pairs; `size` is the picture's (width, height)."""
    xy = np.array(corners, float).reshape(-1, 2)
    # pycocotools allocates by the length of the edges, and takes two corners for a box.
    if len(xy) < 3 or not (np.abs(xy) <= 2 * max(size)).all():
        raise DataError("a polygon has under 3 corners or lies far outside the picture; redraw it")
    return _plain(rle.frPyObjects([xy.ravel().tolist()], size[1], size[0])[0])


def from_rle(encoded: dict[str, Any], size: tuple[int, int]) -> Outline:
    """Compressed or plain COCO RLE, checked, since pycocotools trusts it."""
    width, height = size
    rows, columns = (int(float(side)) for side in encoded["size"])
    if (columns, rows) != size:
        raise size_error("the mask", (columns, rows), size)
    counts = encoded["counts"]
    runs = _runs(counts) if isinstance(counts, str) else np.array(counts, np.int64)
    if runs.min() < 0 or runs.max() > width * height or runs.sum() != width * height:
        raise DataError("the mask's RLE does not fill the picture; export the labels again")
    if isinstance(counts, str):
        return {"size": [height, width], "counts": counts}
    return _plain(
        rle.frPyObjects({"size": [height, width], "counts": runs.tolist()}, height, width)
    )


def size_error(what: str, found: tuple[int, ...], size: tuple[int, int]) -> DataError:
    return DataError(
        f"{what} is {found[0]}x{found[1]} but the picture is {size[0]}x{size[1]}; "
        "make it on the picture as it is shown"
    )


def covers(outline: Outline, point: complex) -> bool:
    """Whether the mask holds the pixel at x + iy, without decoding it."""
    (height, width), x, y = outline["size"], round(point.real), round(point.imag)
    if not (0 <= x < width and 0 <= y < height):
        return False
    index = x * height + y
    return bool(np.searchsorted(_runs(outline["counts"]).cumsum(), index, "right") % 2)


def to_polygon(mask: np.ndarray) -> list[list[float]]:
    """The largest region's outline as (x, y) corners, few enough to correct; [] if it has none."""
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return []
    contour = max(contours, key=cv2.contourArea)
    tolerance = max(1.0, _POLYGON_TOLERANCE * cv2.contourArea(contour) ** 0.5)
    corners = cv2.approxPolyDP(contour, tolerance, closed=True)[:, 0]
    return (corners + 0.5).tolist() if len(corners) > 2 else []  # polygons count from pixel corners


def _runs(counts: str) -> np.ndarray:
    """Run lengths of compressed RLE: signed, five bits a character, relative to two runs back."""
    codes = np.frombuffer(counts.encode("ascii"), np.uint8).astype(np.int64) - 48
    ends = np.flatnonzero(codes & 32 == 0)
    if codes.min() < 0 or codes.max() > 63 or ends[-1] != len(codes) - 1:
        raise ValueError("not compressed RLE")
    lengths = np.diff(ends, prepend=-1)
    starts = ends + 1 - lengths
    shifts = 5 * (np.arange(len(codes)) - np.repeat(starts, lengths))
    runs = np.add.reduceat((codes & 31) << shifts, starts)
    runs -= (codes[ends] & 16) << (shifts[ends] + 1)
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return runs


def _plain(encoded: Any) -> Outline:
    """pycocotools' RLE in types that JSON can hold."""
    return {"size": [int(side) for side in encoded["size"]], "counts": encoded["counts"].decode()}
