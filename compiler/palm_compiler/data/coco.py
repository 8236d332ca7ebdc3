"""Writes COCO keypoints files: whole data sets, and drafts that CVAT can import."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as rle

from palm_compiler.data.labelfile import write_json
from palm_compiler.data.masks import to_polygon
from palm_compiler.data.photo import POINTS, VALLEYS, Hand, Photo

Entry = dict[str, Any]


def write_coco(file: Path, photos: Sequence[Photo], points: Sequence[str] = POINTS) -> None:
    """Write the first `len(points)` points, and the masks, of photos below the file's folder."""
    annotations = [
        _ids(number, number) | _skeleton(photo, photo.hand, len(points))
        for number, photo in enumerate(photos, 1)
        if photo.hand
    ]
    chain = [[index, index + 1] for index in range(1, len(VALLEYS))]
    _write(file, photos, {"name": "hand", "keypoints": points, "skeleton": chain}, annotations)


def write_for_cvat(file: Path, masks_file: Path, photos: Sequence[Photo]) -> None:
    """Write the valleys to `file`, and any masks to `masks_file` as polygons labelled "mask".

    CVAT makes a skeleton of every annotation in a keypoints file, and a skeleton's label cannot
    hold a polygon, so the polygons need a file and a label of their own.
    """
    polygons = []
    for number, photo in enumerate(photos, 1):
        mask = photo.hand.mask() if photo.hand else None
        if photo.hand and mask is not None and (corners := to_polygon(mask)):
            shape = _extent(photo, photo.hand) | {"segmentation": [np.ravel(corners).tolist()]}
            # CVAT groups annotations that share an id, and then exports only one's attributes.
            polygons.append(_ids(len(photos) + number, number) | shape)
    if polygons:
        _write(masks_file, photos, {"name": "mask"}, polygons)
    bare = [replace(p, hand=p.hand and replace(p.hand, outline=None)) for p in photos]
    write_coco(file, bare, VALLEYS)


def _write(file: Path, photos: Sequence[Photo], category: Entry, annotations: list[Entry]) -> None:
    images = []
    for number, photo in enumerate(photos, 1):
        name = photo.path.relative_to(file.parent).as_posix()
        extras = {"source": photo.source, "group": photo.group, "scene": photo.scene}
        image = {"id": number, "file_name": name, "width": photo.size[0], "height": photo.size[1]}
        images.append(image | {key: value for key, value in extras.items() if value})
    categories = [{"id": 1, "supercategory": "", **category}]
    parts = {"categories": categories, "images": images, "annotations": annotations}
    write_json(file, {"info": {}, "licenses": [], **parts})


def _ids(annotation: int, image: int) -> Entry:
    return {"id": annotation, "image_id": image, "category_id": 1, "iscrowd": 0}


def _extent(photo: Photo, hand: Hand) -> Entry:
    return {
        "area": int(rle.area(hand.outline)) if hand.outline else 0,
        "bbox": rle.toBbox(hand.outline).tolist() if hand.outline else [0, 0, *photo.size],
    }


def _skeleton(photo: Photo, hand: Hand, count: int) -> Entry:
    keypoints: list[float] = []
    for point in hand.points[:count].astype(complex).round(2):
        keypoints += [0, 0, 0] if np.isnan(point) else [point.real, point.imag, 2]
    attributes = {"facing": hand.facing, "fingers": hand.fingers, "person": photo.group}
    if count > len(VALLEYS):  # from valleys alone the reader works it out, after any correction
        attributes["side"] = hand.side
    return _extent(photo, hand) | {
        "keypoints": keypoints,
        "num_keypoints": int(np.isfinite(hand.points[:count]).sum()),
        "segmentation": hand.outline or [],
        "attributes": {key: value for key, value in attributes.items() if value},
    }
