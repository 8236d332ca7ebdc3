"""COCO keypoints files, in the layouts that CVAT and Roboflow export too."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as rle

from palm_compiler.data.errors import DataError, parsing
from palm_compiler.data.fields import POINT_INDEX, checked_size, make_photo, plain
from palm_compiler.data.labelfile import Labels, read_json, write_json
from palm_compiler.data.masks import Outline, from_polygon, from_rle, merged, to_polygon
from palm_compiler.data.photo import POINTS, VALLEYS, Hand, Photo
from palm_compiler.data.pictures import PictureFolders

Entry = dict[str, Any]
# CVAT exports skeletons and masks apart, each file named after the subset.
_CVAT_POINTS, _CVAT_MASKS = "person_keypoints_", "instances_"


def is_coco(document: Any) -> bool:
    """Whether parsed JSON is COCO with keypoints, rather than boxes or masks alone."""
    if not isinstance(document, dict) or "images" not in document:
        return False
    lists = (document.get(key) for key in ("categories", "annotations"))
    entries = (entry for items in lists if isinstance(items, list) for entry in items)
    return any(isinstance(entry, dict) and entry.get("keypoints") for entry in entries)


def is_cvat_masks(file: Path) -> bool:
    """Whether `read_coco` takes this file's masks along with another's keypoints."""
    partner = file.with_name(_CVAT_POINTS + file.name.removeprefix(_CVAT_MASKS))
    return file.name.startswith(_CVAT_MASKS) and partner.is_file()


def read_coco(file: Path, document: Entry, into: Labels) -> None:
    subset, above = file.stem.removeprefix(_CVAT_POINTS), file.parent / ".."
    folders = PictureFolders(
        file.parent, file.parent / "images", above / "images" / subset, above / "images", above
    )
    with parsing(into.faults, file):
        names = {str(c["id"]): c.get("keypoints") for c in document.get("categories", [])}
        orders = {key: _order(value) for key, value in names.items() if value}
        if orders and not any(orders.values()):
            raise DataError(
                f"no category has the keypoints {', '.join(VALLEYS)}; rename them. It has "
                f"{next(filter(None, names.values()))!r:.200}"
            )
        mask_file = file.with_name(f"{_CVAT_MASKS}{subset}.json")
        masks = _by_image(read_json(mask_file)) if mask_file.is_file() else []
        masks_by_name = {image["file_name"]: entries for image, entries in masks}
        for image, entries in _by_image(document):
            name = image["file_name"]
            with parsing(into.faults, f"{file}, {name!s:.200}"):
                hands = [(_points(entry, orders), entry) for entry in entries]
                points, entry = max(hands, key=lambda hand: _extent(hand[0]), default=({}, {}))
                size = checked_size(image["width"], image["height"])
                loose = [e for e in entries if not e.get("keypoints")] + masks_by_name.get(name, [])
                outline = (_outline([entry], size) or _outline(loose, size)) if points else None
                extras = image | (entry.get("attributes") or {})
                photo = make_photo(folders.require(name), size, points, outline, extras)
                if photo.hand or (photo.scene != "open_hand" and not entries):
                    into.photos.append(photo)
                else:
                    into.leave_out(photo.path, "is marked as a hand but has no points; add them")


def _by_image(document: Entry) -> list[tuple[Entry, list[Entry]]]:
    entries = defaultdict(list)
    for entry in document["annotations"]:
        entries[str(entry["image_id"])].append(entry)
    ids = {str(image["id"]) for image in document["images"]}
    if len(ids) < len(document["images"]):
        raise DataError("two images have one id; give each export its own --data, unmerged")
    if unknown := entries.keys() - ids:
        raise DataError(
            f"no image has the annotated id {min(unknown):.40}; export the labels again"
        )
    return [(image, entries[str(image["id"])]) for image in document["images"]]


def _order(names: Sequence[Any]) -> dict[int, int]:
    """Position in `keypoints` to index in POINTS; empty if the category is not a hand."""
    keys = [plain(str(name)) for name in names]
    order = {at: POINT_INDEX[key] for at, key in enumerate(keys) if key in POINT_INDEX}
    if len(set(order.values())) < len(order):
        raise DataError("a category names one keypoint twice; rename one")
    if set(order.values()) >= set(range(len(VALLEYS))):
        return order
    # Labelling programs number the points that nobody named.
    numbered = [re.fullmatch(r"(?:newpoint|keypoint|point|valley|kp|p)?(\d+)", key) for key in keys]
    numbers = [int(match[1]) for match in numbered if match]
    if len(numbers) == len(names) in (len(VALLEYS), len(POINTS)):
        return {at: rank for rank, at in enumerate(np.argsort(numbers).tolist())}
    return {}


def _points(entry: Entry, orders: dict[str, dict[int, int]]) -> dict[int, complex]:
    values = entry.get("keypoints")
    if not values:
        return {}
    order = orders.get(str(entry.get("category_id")))
    if order is None:
        order = _order(range(len(values) // 3))
        if not order:
            raise DataError("unnamed keypoints must be 4 or 25; name them in their category")
    if len(values) % 3 or len(values) < 3 * (max(order, default=0) + 1):
        raise DataError("keypoints must hold x, y and v for each name in the category")
    return {
        index: complex(float(values[3 * at]), float(values[3 * at + 1]))
        for at, index in order.items()
        if float(values[3 * at + 2]) > 0
    }


def _extent(points: dict[int, complex]) -> float:
    """Of several hands in a photo the largest is taken, as it is by the finder."""
    xy = np.array([point for index, point in points.items() if index < len(VALLEYS)])
    return float(xy.std()) if len(xy) else -1.0 / (1 + len(points))


def _outline(entries: list[Entry], size: tuple[int, int]) -> Outline | None:
    parts = []
    for shape in filter(None, (entry.get("segmentation") for entry in entries)):
        if isinstance(shape, dict):
            parts.append(from_rle(shape, size))
        else:
            parts.extend(from_polygon(corners, size) for corners in shape if corners)
    return merged(parts)


def write_coco(
    file: Path, photos: Sequence[Photo], points: Sequence[str] = POINTS, polygons: bool = False
) -> None:
    """Write the first `len(points)` points of photos under the file's folder."""
    images, annotations = [], []
    for number, photo in enumerate(photos, 1):
        name = photo.path.relative_to(file.parent).as_posix()
        extras = {"source": photo.source, "group": photo.group, "scene": photo.scene}
        image = {"id": number, "file_name": name, "width": photo.size[0], "height": photo.size[1]}
        images.append(image | {key: value for key, value in extras.items() if value})
        if photo.hand:
            entry = {"id": number, "image_id": number, "category_id": 1, "iscrowd": 0}
            annotations.append(entry | _annotation(photo, photo.hand, len(points), polygons))
    chain = [[index, index + 1] for index in range(1, len(VALLEYS))]
    hand = {"id": 1, "name": "hand", "supercategory": "", "keypoints": points, "skeleton": chain}
    parts = {"categories": [hand], "images": images, "annotations": annotations}
    write_json(file, {"info": {}, "licenses": [], **parts})


def _annotation(photo: Photo, hand: Hand, count: int, polygons: bool) -> Entry:
    keypoints: list[float] = []
    for point in hand.points[:count].astype(complex).round(2):
        keypoints += [0, 0, 0] if np.isnan(point) else [point.real, point.imag, 2]
    attributes = {"facing": hand.facing, "fingers": hand.fingers, "person": photo.group}
    if count > len(VALLEYS):  # from valleys alone the reader works it out, after any correction
        attributes["side"] = hand.side
    segmentation: Any = hand.outline or []
    if polygons and (mask := hand.mask()) is not None:
        segmentation = [np.ravel(corners).tolist()] if (corners := to_polygon(mask)) else []
    return {
        "keypoints": keypoints,
        "num_keypoints": int(np.isfinite(hand.points[:count]).sum()),
        "segmentation": segmentation,
        "area": int(rle.area(hand.outline)) if hand.outline else 0,
        "bbox": rle.toBbox(hand.outline).tolist() if hand.outline else [0, 0, *photo.size],
        "attributes": {key: value for key, value in attributes.items() if value},
    }
