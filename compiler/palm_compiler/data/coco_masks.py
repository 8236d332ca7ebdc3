"""Decides which of a photo's COCO segmentations are the mask of its labelled hand."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pycocotools import mask as rle

from palm_compiler.data.errors import DataError
from palm_compiler.data.fields import is_hand_label
from palm_compiler.data.masks import Outline, covers, from_polygon, from_rle, merged
from palm_compiler.data.photo import VALLEYS

# A hand covers about 10 times the variance of its valleys; a whole person, hundreds of times.
_LARGEST_HAND = 40

Points = Mapping[int, complex]


@dataclass(frozen=True)
class Region:
    """One annotation's segmentation, and the name of its category."""

    label: str
    outline: Outline

    @classmethod
    def of(cls, entry: Mapping[str, Any], size: tuple[int, int]) -> "Region | None":
        """None if the annotation has no segmentation. `size` is the picture's (width, height)."""
        shape = entry.get("segmentation") or []
        if isinstance(shape, dict):
            return cls(entry["label"], from_rle(shape, size))
        outline = merged([from_polygon(corners, size) for corners in shape if corners])
        return cls(entry["label"], outline) if outline else None

    @property
    def area(self) -> int:
        return int(rle.area(self.outline))

    def __str__(self) -> str:
        return f"{self.label!r:.60} ({self.area} px)"


def regions_of(entries: Sequence[Mapping[str, Any]], size: tuple[int, int]) -> list[Region]:
    """The annotations' segmentations, without repeats."""
    regions: list[Region] = []
    for entry in entries:
        if (region := Region.of(entry, size)) and region not in regions:
            regions.append(region)
    return regions


def hand_outline(
    hands: Sequence[Points], label: str, own: Region | None, loose: list[Region], any_label: bool
) -> tuple[Outline | None, list[str]]:
    """The mask of `hands[0]`, and a note for each shape on its palm that was passed over.

    `label` is its skeleton's category, `own` the segmentation stored with that skeleton, and
    `loose` the photo's other ones. With `any_label`, no mask in the file is labelled as a hand,
    so a shape of any label counts if it lies on the palm and has a hand's size.
    """
    valleys = [_valleys_of(hand) for hand in hands]

    def on_palm(region: Region, hand: int = 0) -> bool:
        return covers(region.outline, valleys[hand].mean())

    def hand_sized(region: Region) -> bool:
        return on_palm(region) and region.area < _LARGEST_HAND * valleys[0].var()

    # CVAT repeats a skeleton's polygon in the instances file.
    loose = [region for region in loose if not own or region.outline != own.outline]
    loose = [r for r in loose if on_palm(r) or not any(on_palm(r, h) for h in range(len(hands)))]
    names = {r.label for r in loose if r.label == label or is_hand_label(r.label)}
    if any_label and not own and not names:
        names = {region.label for region in loose if hand_sized(region)}
    notes = [
        f"the shape {region} on the palm; if it is the hand's outline, label it 'mask'"
        for region in loose
        if region.label not in names and hand_sized(region)
    ]
    parts = [region for region in loose if region.label in names]
    # A shape under the skeleton's label is a draft, which one under a label of its own replaces.
    if any(on_palm(region) for region in parts if region.label != label):
        parts = [region for region in parts if region.label != label]
    rivals = [region for region in parts if on_palm(region)]
    if len(rivals) > 1:
        raise DataError(f"{rivals[0]} and {rivals[1]} both outline the palm; delete one")
    if own and not rivals:
        return own.outline, notes
    return merged([region.outline for region in parts]), notes


def _valleys_of(hand: Points) -> np.ndarray:
    """Complex [n]: the hand's known valleys, or its joints if it has none."""
    valleys = [point for index, point in hand.items() if index < len(VALLEYS)]
    return np.array(valleys or list(hand.values()))
