"""Reads and writes LabelMe's format, one JSON file a photo, which X-AnyLabeling shares."""

import base64
from pathlib import Path
from typing import Any

import numpy as np

from palm_compiler.data.errors import DataError
from palm_compiler.data.fields import POINT_INDEX, checked_size, is_hand_label, make_photo, plain
from palm_compiler.data.labelfile import Labels, write_json
from palm_compiler.data.masks import (
    Outline,
    encode_mask,
    from_polygon,
    merged,
    read_mask,
    to_polygon,
)
from palm_compiler.data.photo import POINTS, VALLEYS, Photo
from palm_compiler.data.pictures import PictureFolders, upright_size
from palm_runtime.schema import suggest

_VERSION = "6.3.1"  # of the LabelMe whose reader these files follow
# X-AnyLabeling puts one of these round each group of points.
_BOXES = ("rectangle", "rotation", "orientedrectangle")


def is_labelme(document: Any) -> bool:
    return isinstance(document, dict) and "shapes" in document


def read_labelme(document: dict[str, Any], folders: PictureFolders, into: Labels) -> None:
    """Add one file's photo to `into`. A draft without points or a ticked `no_hand` is left out."""
    path = folders.require(document["imagePath"])
    declared = document.get("imageWidth"), document.get("imageHeight")
    size = upright_size(path) if None in declared else checked_size(*declared)
    points: dict[int, complex] = {}
    parts, stray_points, stray_areas, boxed = [], [], [], False
    for shape in document["shapes"]:
        label, kind = shape["label"], plain(shape.get("shape_type") or "polygon")
        if (index := POINT_INDEX.get(plain(label))) is not None:
            if kind != "point":
                raise DataError(f"{POINTS[index]} is a {kind:.20}; mark it with Create Point")
            if index in points:
                raise DataError(f"{POINTS[index]} is marked twice; keep one hand's points")
            ((x, y),) = shape["points"]
            points[index] = complex(float(x), float(y))
        elif kind == "point":
            stray_points.append(label)
        elif kind in _BOXES:
            boxed = True
        elif is_hand_label(label) and kind == "polygon":
            parts.append(from_polygon(shape["points"], size))
        elif is_hand_label(label) and kind == "mask":
            parts.append(_placed_mask(shape, size))
        else:
            stray_areas.append(label)
    missing = [name for index, name in enumerate(VALLEYS) if index not in points]
    if stray_points and missing:
        raise DataError(
            f"lacks {', '.join(missing)}, and has an unknown point {stray_points[0]!r:.60}; "
            f"{suggest(stray_points[0], missing)}"
        )
    if stray_points:
        into.notes.append(f"{path}: the point {stray_points[0]!r:.60}; it is no valley or joint")
    if stray_areas:
        advice = "a mask is a polygon labelled 'hand'"
        into.notes.append(f"{path}: the shape {stray_areas[0]!r:.60}; {advice}")
    flags = {plain(name): ticked for name, ticked in (document.get("flags") or {}).items()}
    if flags.get("nohand"):
        points, parts = {}, []
    elif not points and ("nohand" in flags or boxed or stray_areas):
        into.leave_out(path, "has no points; mark the valleys or tick no_hand")
        return
    ticks = {name: flags.get(name) for name in ("backofhand", "fingerstogether")}
    extras = ticks | {"person": document.get("person")}
    into.photos.append(make_photo(path, size, points, merged(parts), extras))


def _placed_mask(shape: dict[str, Any], size: tuple[int, int]) -> Outline:
    """LabelMe keeps a painted mask as a PNG of its bounding box."""
    patch = read_mask(base64.b64decode(shape["mask"]))
    left, top = np.array(shape["points"][0], float).astype(int)
    patch = patch[max(-top, 0) :, max(-left, 0) :]
    mask = np.zeros(size[::-1], np.uint8)
    window = mask[max(top, 0) :, max(left, 0) :][: patch.shape[0], : patch.shape[1]]
    window[:] = patch[: window.shape[0], : window.shape[1]]
    return encode_mask(mask)


def write_labelme(file: Path, photo: Photo) -> None:
    """The valleys and the mask's outline, for a photo in the file's folder."""
    hand, shapes = photo.hand, []
    if hand:
        mask = hand.mask()
        if mask is not None and (corners := to_polygon(mask)):
            shapes.append(_shape("hand", "polygon", corners))
        for name, point in zip(VALLEYS, hand.points.astype(complex).round(2), strict=False):
            if np.isfinite(point):
                shapes.append(_shape(name, "point", [[point.real, point.imag]]))
    document = {
        "version": _VERSION,
        "flags": {
            "no_hand": photo.scene != "open_hand",
            "back_of_hand": bool(hand and hand.facing == "back"),
            "fingers_together": bool(hand and hand.fingers == "together"),
        },
        "shapes": shapes,
        "imagePath": photo.path.name,
        "imageData": None,
        "imageHeight": photo.size[1],
        "imageWidth": photo.size[0],
    }
    write_json(file, document | ({"person": photo.group} if photo.group else {}), indent=2)


def _shape(label: str, kind: str, points: list[list[float]]) -> dict[str, Any]:
    return {"label": label, "points": points, "group_id": None, "shape_type": kind, "flags": {}}
