"""What identifies a data set: its pictures and labels, not their format or folder."""

import hashlib
from collections.abc import Sequence

import numpy as np

from palm_compiler.data.photo import Photo


def fingerprint(photos: Sequence[Photo]) -> str:
    """A SHA-256 in hex. Points count to a hundredth of a pixel."""
    digest = hashlib.sha256()
    for photo in photos:
        digest.update(content_digest(photo) + label_digest(photo))
    return digest.hexdigest()


def content_digest(photo: Photo) -> bytes:
    """The SHA-256 of the picture's file."""
    with photo.path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def label_digest(photo: Photo) -> bytes:
    """A SHA-256 of the photo's person, points, mask and fields."""
    labels: list[object] = [photo.group]
    if hand := photo.hand:
        points = np.nan_to_num(np.rint(100 * hand.points.astype(complex).view(float)), nan=1e9)
        mask = hand.outline and hand.outline["counts"]
        labels += [points.astype(np.int64).tolist(), mask, hand.side, hand.facing, hand.fingers]
    return hashlib.sha256(ascii(labels).encode()).digest()
