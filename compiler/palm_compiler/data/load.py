"""Finds the label files under `--data` paths and reads them, whatever their format."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

from palm_compiler.data.coco_reader import has_keypoints, is_coco, is_masks_file, read_coco
from palm_compiler.data.errors import DataError, noting, parsing
from palm_compiler.data.labelfile import Labels, read_json
from palm_compiler.data.labelme import is_labelme, read_labelme
from palm_compiler.data.photo import Photo
from palm_compiler.data.pictures import PictureFolders
from palm_compiler.data.table import NotLabels, read_table
from palm_runtime.images.reading import SUFFIXES as PICTURE_SUFFIXES

_SUFFIXES = (".json", ".csv", ".tsv")


def load_photos(paths: Sequence[Path]) -> list[Photo]:
    """The photos of label files or folders of them. Unlike `checked_photos`, it checks little."""
    labels = read_labels(paths)
    if labels.faults:
        raise DataError(*labels.faults)
    return labels.photos


def read_labels(paths: Sequence[Path]) -> Labels:
    """All labels at `paths`, with faults collected, not raised. Each path's are sorted by photo."""
    labels = Labels()
    for path in map(Path, paths):
        found = labels_at(path)
        if not found.photos and not found.faults:
            found.faults = found.notes or [
                f"{path}: holds no labels (COCO, LabelMe or CSV); palm-compile label drafts some"
            ]
        else:
            labels.notes += found.notes
        labels.photos += sorted(found.photos, key=lambda photo: photo.path.resolve().parts)
        labels.faults += found.faults
        labels.unfinished += found.unfinished
        labels.mask_files += found.mask_files
    return labels


def labels_at(path: Path) -> Labels:
    """The labels of one file or folder. Finding none is no fault here."""
    found = Labels()
    folders = cache(PictureFolders)  # LabelMe files share their folder's listing
    for file in _label_files(path) if os.path.isdir(path) else [path]:  # noqa: PTH112
        with noting(found.faults):
            _read(file, found, folders)
    return found


def _label_files(top: Path) -> Iterator[Path]:
    # Hidden files, macOS's archive leftovers and Excel's lock files are nobody's labels.
    litter = (".", "__MACOSX", "~$")
    for folder, folders, files in os.walk(top):
        folders[:] = sorted(name for name in folders if not name.startswith(litter))
        for name in sorted(files):
            if name.lower().endswith(_SUFFIXES) and not name.startswith(litter):
                yield Path(folder, name)


def _read(file: Path, into: Labels, folders: Callable[[Path], PictureFolders]) -> None:
    if file.suffix.lower() in (".zip", ".xlsx", ".xls", ".ods", ".xml"):
        raise DataError(f"{file}: not JSON or CSV; unpack it, or export it as COCO or CSV")
    if file.suffix.lower() in PICTURE_SUFFIXES:
        raise DataError(f"{file}: a picture, not labels; give its label file or its folder")
    if file.suffix.lower() != ".json":
        try:
            read_table(file, into)
        except NotLabels as error:
            into.notes.append(str(error))
    elif is_coco(document := read_json(file)) and has_keypoints(document):
        read_coco(file, document, into)
    elif is_labelme(document):
        with parsing(into.faults, file):
            read_labelme(document, folders(file.parent), into)
    elif not is_coco(document):
        into.notes.append(f"{file}: is neither COCO nor LabelMe; export it as one of them")
    elif not is_masks_file(file):
        into.notes.append(
            f"{file}: is COCO, but none of its labels is a skeleton with keypoints; mark the "
            'valleys as one (in CVAT, a skeleton label, exported as "COCO Keypoints 1.0")'
        )
