"""Holds out photos for validation, keeping each person's photos on one side."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence

from palm_compiler.data.photo import Photo

HELD_OUT = 0.12
# Roboflow names each altered copy of IMG_1.jpg "IMG_1_jpg.rf.<hash>.jpg".
_ROBOFLOW_COPY = re.compile(r"_[a-z]+\.rf\.[0-9a-z]+$", re.IGNORECASE)


def split(photos: Sequence[Photo], seed: int = 0) -> tuple[list[Photo], list[Photo]]:
    """(train, validation), each in the given order, with about 12% of each source held out.

    A group stays whole, so a source that is one group stays in training. The choice depends on
    names and the seed alone, not on the photos' order or folder.
    """
    families: dict[str, list[Photo]] = defaultdict(list)
    for photo in photos:
        families[_family(photo)].append(photo)
    # Hand-free pictures are drawn apart, or a small set might hold out nothing else.
    strata: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for name, members in families.items():
        strata[min((photo.source, photo.hand is None) for photo in members)].append(name)
    held: set[str] = set()
    for names in strata.values():
        names.sort(key=lambda name: hashlib.sha256(f"{seed}/{name}".encode()).digest())
        wanted = HELD_OUT * sum(len(families[name]) for name in names)
        count = 0
        for name in names:
            if abs(count + len(families[name]) - wanted) < abs(count - wanted):
                held.add(name)
                count += len(families[name])
        if not count and len(names) > 1:
            held.add(min(names, key=lambda name: len(families[name])))
    return (
        [photo for photo in photos if _family(photo) not in held],
        [photo for photo in photos if _family(photo) in held],
    )


def _family(photo: Photo) -> str:
    """A key shared by photos that must stay together: one person's, or copies of one photo."""
    if photo.group is not None:
        return f"group/{photo.group}"
    return f"photo/{_ROBOFLOW_COPY.sub('', photo.path.stem)}"
