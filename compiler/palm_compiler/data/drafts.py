"""First-draft labels from a bundle, for people to correct. No label file is ever replaced."""

from dataclasses import dataclass
from itertools import count
from os.path import lexists
from pathlib import Path
from typing import Literal

import numpy as np

from palm_compiler.data.coco import write_for_cvat
from palm_compiler.data.coco_reader import masks_file
from palm_compiler.data.errors import DataError
from palm_compiler.data.labelme import write_labelme
from palm_compiler.data.load import labels_at
from palm_compiler.data.masks import encode_mask
from palm_compiler.data.metrics import as_complex
from palm_compiler.data.photo import POINTS, Hand, Photo
from palm_compiler.progress import progress
from palm_runtime import PalmError, PalmFinder, Problem
from palm_runtime.cli.batch import Picture, each_picture, list_pictures
from palm_runtime.images.reading import as_frame

Format = Literal["labelme", "coco"]


@dataclass(frozen=True)
class Draft:
    """One photo's draft label, with the finder's score and problems."""

    photo: Photo
    score: float
    problems: tuple[Problem, ...]


@dataclass(frozen=True)
class Drafts:
    """`drafts` has the least certain first; `kept` counts photos that had labels already."""

    drafts: list[Draft]
    kept: int
    errors: list[PalmError]
    written: Path


def write_drafts(
    folder: Path, finder: PalmFinder, form: Format = "labelme", by_person: bool = False
) -> Drafts:
    """Label the photos below `folder`. With `by_person`, each sub-folder holds one person's."""
    if not folder.is_dir():
        raise DataError(f"{folder}: not a folder; give the folder that holds the photos")
    labels = labels_at(folder)
    if labels.faults:  # some of the photos that have labels are then unknown
        raise DataError(*labels.faults)
    labelled = {path.resolve() for path in [*(p.path for p in labels.photos), *labels.unfinished]}
    pictures = list_pictures([folder], skip=folder / "masks")
    wanted = [each for each in pictures if each.error or each.path.resolve() not in labelled]
    written = folder if form == "labelme" else _free_coco_file(folder)

    def work(picture: Picture) -> Draft:
        parts = picture.path.relative_to(folder).parts
        return _draft(picture.path, finder, parts[0] if by_person and parts[1:] else None)

    drafts, errors = [], []
    results = each_picture(work, wanted)
    for picture, draft in progress(results, "labelling", len(wanted)):
        beside = picture.path.with_suffix(".json")
        if isinstance(draft, PalmError):
            errors.append(draft)
        elif form == "labelme" and lexists(beside):
            errors.append(DataError(f"{picture.path}: {beside.name} is not its label; rename one"))
        else:
            drafts.append(draft)
            if form == "labelme":
                write_labelme(beside, draft.photo)
    if form == "coco" and drafts:
        write_for_cvat(written, masks_file(written), [draft.photo for draft in drafts])
    drafts.sort(key=lambda draft: draft.score)
    return Drafts(drafts, len(pictures) - len(wanted), errors, written)


def _free_coco_file(folder: Path) -> Path:
    files = (folder / f"annotations{f'-{n}' * (n > 1)}.json" for n in count(1))
    return next(file for file in files if not lexists(file) and not lexists(masks_file(file)))


def _draft(path: Path, finder: PalmFinder, person: str | None) -> Draft:
    frame = as_frame(path)
    palm = finder.find(frame, mask=finder.spec.gives_masks)
    hand = None
    if palm.valleys is not None:
        points = np.full(len(POINTS), complex(np.nan, np.nan))
        points[:4] = as_complex(palm.valleys)
        hand = Hand(
            points,
            None if palm.mask is None else encode_mask(palm.mask),
            facing="back" if Problem.BACK_OF_HAND in palm.problems else "palm",
            fingers="together" if Problem.FINGERS_TOGETHER in palm.problems else "spread",
        )
    return Draft(Photo(path, frame.size, hand, group=person), palm.score, palm.problems)
