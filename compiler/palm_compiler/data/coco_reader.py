"""Reads COCO keypoints files, in the layouts that CVAT, Label Studio and Roboflow export too."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from palm_compiler.data.coco_masks import Region, hand_outline, regions_of
from palm_compiler.data.errors import DataError, parsing
from palm_compiler.data.fields import POINT_INDEX, checked_size, is_hand_label, make_photo, plain
from palm_compiler.data.labelfile import Labels, read_json
from palm_compiler.data.photo import POINTS, VALLEYS
from palm_compiler.data.pictures import PictureFolders, upright_size

Entry = dict[str, Any]
# For one category: the index in POINTS of each position in `keypoints`. Empty if it is no hand.
Order = dict[int, int]
# CVAT exports skeletons and masks apart, each file named after the subset.
_POINTS_PREFIX, _MASKS_PREFIX = "person_keypoints_", "instances_"


def is_coco(document: Any) -> bool:
    """Whether parsed JSON is COCO, with or without keypoints."""
    return isinstance(document, dict) and "images" in document


def has_keypoints(document: Entry) -> bool:
    """Whether a COCO document has points, rather than boxes or masks alone."""
    lists = (document.get(key) for key in ("categories", "annotations"))
    entries = (entry for items in lists if isinstance(items, list) for entry in items)
    return any(isinstance(entry, dict) and entry.get("keypoints") for entry in entries)


def masks_file(file: Path) -> Path:
    """The COCO instances file that holds the masks of a keypoints file, if it exists."""
    return file.with_name(f"{_MASKS_PREFIX}{file.stem.removeprefix(_POINTS_PREFIX)}.json")


def is_masks_file(file: Path) -> bool:
    """Whether `file` is read along with a keypoints file beside it."""
    subset = file.name.removeprefix(_MASKS_PREFIX)
    partners = (file.with_name(prefix + subset) for prefix in (_POINTS_PREFIX, ""))
    return subset != file.name and any(partner.is_file() for partner in partners)


def read_coco(file: Path, document: Entry, into: Labels) -> None:
    """Add the photos of `document`, parsed from `file`, and their faults to `into`."""
    subset, above = file.stem.removeprefix(_POINTS_PREFIX), file.parent / ".."
    folders = PictureFolders(
        file.parent, file.parent / "images", above / "images" / subset, above / "images", above
    )
    from_cvat = subset != file.stem
    advice = 'in CVAT, export with "Save images" switched on' if from_cvat else None
    with parsing(into.faults, file):
        orders, images = _orders(document), _by_image(document)
        beside = []
        if masks_file(file).is_file():
            into.mask_files.append(masks_file(file))
            beside = _by_image(read_json(masks_file(file)))
        masks_by_name = {image["file_name"]: entries for image, entries in beside}
        has_hand_masks = any(
            entry.get("segmentation") and is_hand_label(entry["label"])
            for _, entries in images + beside
            for entry in entries
        )
        for image, entries in images:
            name = image["file_name"]
            with parsing(into.faults, f"{file}, {name!s:.200}"):
                path, masks = folders.require(name, advice), masks_by_name.get(name, [])
                declared = image["width"], image["height"]  # Label Studio may leave them null
                size = upright_size(path) if None in declared else checked_size(*declared)
                hands = [(points, e) for e in entries if (points := _points(e, orders))]
                hands.sort(key=lambda hand: -_extent(hand[0]))
                points, entry = hands[0] if hands else ({}, {})
                outline = None
                if hands:
                    loose = [e for e in entries if not e.get("keypoints")] + masks
                    own = Region.of(entry, size)
                    outline, notes = hand_outline(
                        [points for points, _ in hands],
                        entry["label"],
                        own,
                        regions_of(loose, size),
                        any_label=not has_hand_masks,
                    )
                    into.notes += [f"{path}: {note}" for note in notes]
                extras = image | (entry.get("attributes") or {})
                photo = make_photo(path, size, points, outline, extras)
                marked = entries or any(is_hand_label(mask["label"]) for mask in masks)
                if photo.hand or (photo.scene != "open_hand" and not marked):
                    into.photos.append(photo)
                else:
                    into.leave_out(path, "is marked as a hand but has no points; add them")


def _by_image(document: Entry) -> list[tuple[Entry, list[Entry]]]:
    """Each image with its annotations, which gain their category's name as "label"."""
    labels = {str(c["id"]): str(c.get("name", "")) for c in document.get("categories", [])}
    entries = defaultdict(list)
    for entry in document["annotations"]:
        label = labels.get(str(entry.get("category_id")), "")
        entries[str(entry["image_id"])].append(entry | {"label": label})
    ids = {str(image["id"]) for image in document["images"]}
    if len(ids) < len(document["images"]):
        raise DataError("two images have one id; give each export its own --data, unmerged")
    if unknown := entries.keys() - ids:
        raise DataError(
            f"no image has the annotated id {min(unknown):.40}; export the labels again"
        )
    return [(image, entries[str(image["id"])]) for image in document["images"]]


def _orders(document: Entry) -> dict[str, Order]:
    """By category id. A category is absent if nothing says what its keypoints are."""
    names = {str(c["id"]): c.get("keypoints") for c in document.get("categories", [])}
    orders = {key: _order(value) for key, value in names.items() if value}
    if orders and not any(orders.values()):
        raise DataError(
            f"no category has the keypoints {', '.join(VALLEYS)}; rename them. It has "
            f"{next(filter(None, names.values()))!r:.200}"
        )
    if len(orders) == 1:
        # CVAT files a skeleton that is grouped with a box or polygon under that shape's category.
        return dict.fromkeys(names, *orders.values())
    return orders


def _order(names: Sequence[Any]) -> Order:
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


def _points(entry: Entry, orders: dict[str, Order]) -> dict[int, complex]:
    """An annotation's known points as x + iy, by index in POINTS."""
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
    try:
        return {
            index: complex(float(values[3 * at]), float(values[3 * at + 1]))
            for at, index in order.items()
            if float(values[3 * at + 2]) > 0
        }
    except (TypeError, ValueError):
        raise DataError("a keypoint is not a number; write an unknown one as 0, 0, 0") from None


def _extent(points: dict[int, complex]) -> float:
    """Ranks a photo's hands by the spread of their valleys, since the finder takes the largest."""
    xy = np.array([point for index, point in points.items() if index < len(VALLEYS)])
    return float(xy.std()) if len(xy) else -1.0 / (1 + len(points))
