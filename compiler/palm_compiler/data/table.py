"""CSV files of four valleys a photo, as spreadsheets save them, with optional PNG masks."""

import csv
import io
import re
import unicodedata
from collections import Counter
from itertools import islice
from pathlib import Path, PureWindowsPath

from palm_compiler.data.errors import DataError, noting
from palm_compiler.data.fields import CHOICES, POINT_INDEX, make_photo, plain
from palm_compiler.data.labelfile import Labels, read_limited
from palm_compiler.data.masks import Outline, encode_mask, read_mask, size_error
from palm_compiler.data.photo import POINTS, VALLEYS
from palm_compiler.data.pictures import PictureFolders, upright_size

HEADER = "file,a_x,a_y,b_x,b_y,c_x,c_y,d_x,d_y"
_TITLE_ROWS = 50  # rows that may stand above the header
_FILE = ("file", "filename", "filepath", "path", "image", "imagename", "imagepath", "photo")
# Each accepted heading, in plain form, and the column's name here.
_COLUMNS = (
    dict.fromkeys(_FILE, "file")
    | {name: name for name in (*CHOICES, "person", "source", "mask")}
    | {"group": "person", "subject": "person"}
    | {
        heading: f"{POINTS[index]}_{axis}"
        for name, index in POINT_INDEX.items()
        for axis in "xy"
        for heading in (name + axis, axis + name)
    }
)
_NEEDED = ["file", *(f"{name}_{axis}" for name in VALLEYS for axis in "xy")]
_BLANK = ("", "na", "n/a", "nan", "null", "none", "-")
# 1,234 and 1.234 may each be a thousand and more, or one and a bit.
_AMBIGUOUS = re.compile(r"-?[1-9]\d?([.,])\d{3}")

Row = dict[str, str]


class NotLabels(DataError):
    """A CSV file about something else."""


def read_table(file: Path, into: Labels) -> None:
    """Add the photos of a CSV file, and their faults, to `into`."""
    faults = into.faults
    rows = _rows(file, faults)
    folders = PictureFolders(file.parent, file.parent / "images")
    masks = PictureFolders(file.parent / "masks", file.parent)
    cells = (cell for _, row in rows for key, cell in row.items() if key.endswith(("_x", "_y")))
    decimal_marks = {_decimal_mark(cell) for cell in cells if not _AMBIGUOUS.fullmatch(cell)} - {""}
    stems = Counter(PureWindowsPath(row["file"]).stem.casefold() for _, row in rows)
    photos = []
    for line, row in rows:
        with noting(faults, f"{file}, line {line} ({row['file']:.200})"):
            if not row["file"]:
                raise DataError("the row names no file; fill it in, or delete the row")
            points = _points(row, decimal_marks)
            path = folders.require(row["file"])
            size = upright_size(path)
            mask = _mask_file(row, masks, stems[path.stem.casefold()] == 1)
            into.mask_files += [mask] if mask else []
            outline = _outline(mask, size) if mask and points else None
            photos.append(make_photo(path, size, points, outline, row))
    hands = [photo.hand for photo in photos if photo.hand]
    if hands and not any(hand.outline for hand in hands) and any(file.parent.glob("masks/*")):
        faults.append(f"{file.parent / 'masks'}: no mask matches; x.jpg's must be masks/x.png")
    into.photos += photos


def _rows(file: Path, faults: list[str]) -> list[tuple[int, Row]]:
    """Each row that is not empty, by column name, with its line number."""
    try:
        text = read_limited(file).decode("utf-8-sig")
        delimiter, skip, columns = _header(file, text)
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
        records = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except UnicodeError:
        raise DataError(f'{file}: not UTF-8 text; save it as "CSV UTF-8"') from None
    except csv.Error as error:
        raise DataError(f"{file}: not valid CSV ({error}); check its quotes") from None
    rows = []
    for line, cells in records[skip + 1 :]:
        if any(cells[len(columns) :]):
            faults.append(
                f"{file}, line {line}: more cells than the header has; with decimal commas, "
                "separate the cells by semicolons"
            )
        elif any(cells) and cells != records[skip][1]:
            rows.append((line, {"file": ""} | dict(zip(columns, cells, strict=False))))
    return rows


def _header(file: Path, text: str) -> tuple[str, int, list[str]]:
    """The delimiter, the header's row index and its column names ("" where unknown)."""
    candidates = [
        (delimiter, index, [_COLUMNS.get(plain(re.sub(r"\(.*\)", "", c[:80])), "") for c in cells])
        for delimiter in ",;\t|"
        for index, cells in enumerate(
            islice(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter), _TITLE_ROWS)
        )
    ]
    best = max(candidates, key=lambda one: len(set(one[2]) & set(_NEEDED)), default=("", 0, []))
    columns = best[2]
    missing = [name.removeprefix("valley_") for name in _NEEDED if name not in columns]
    if len(missing) >= len(_NEEDED) - 1:
        raise NotLabels(f"{file}: has no header of valleys; expected {HEADER}")
    if missing:
        raise DataError(f"{file}: the header lacks {', '.join(missing)}; expected {HEADER}")
    if twice := [name for name, count in Counter(columns).items() if name and count > 1]:
        raise DataError(f"{file}: two columns give {twice[0]}; remove or rename one")
    return best


def _points(row: Row, decimal_marks: set[str]) -> dict[int, complex]:
    """The row's points as x + iy, by index in POINTS."""
    points = {}
    for index, name in enumerate(POINTS):
        x, y = (_number(row.get(f"{name}_{axis}", ""), decimal_marks) for axis in "xy")
        if x is not None and y is not None:
            points[index] = complex(x, y)
        elif x is not None or y is not None:
            raise DataError(f"{name} has only one of x and y; give both or neither")
    return points


def _decimal_mark(cell: str) -> str:
    """The cell's last full stop or comma, or "" if it has none."""
    return "".join(re.findall("[.,]", cell)[-1:])


def _number(cell: str, decimal_marks: set[str]) -> float | None:
    """A cell's number, or None if it is blank.

    `decimal_marks` are those of the file's unambiguous cells. They decide what 1,234 means.
    """
    cell = unicodedata.normalize("NFKC", cell)  # East Asian keyboards type wide digits
    if cell.lower() in _BLANK:
        return None
    mark = _decimal_mark(cell)
    if _AMBIGUOUS.fullmatch(cell):
        if len(decimal_marks) != 1:
            raise DataError(
                f"{cell!r} may hold thousands or decimals; write it without a thousands "
                "separator, or with one or two decimals"
            )
        (mark,) = decimal_marks
    grouping = "." if mark == "," else ","
    digits = re.sub(rf"(?<=\d)[{grouping}'\u2019\s](?=\d{{3}}(?!\d))", "", cell)
    try:
        return float(digits.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        raise DataError(f"{cell!r:.40} is not a number of pixels; correct it") from None


def _mask_file(row: Row, masks: PictureFolders, unique_stem: bool) -> Path | None:
    """The mask that the row names, or else masks/PHOTO.png if that exists."""
    if row.get("mask"):
        return masks.require(row["mask"])
    name = PureWindowsPath(row["file"])
    parts = (*name.parts[:-1], f"{name.stem}.png")
    # Sub-folders may be left out of masks/ only where that leaves no doubt.
    starts = range(len(parts)) if unique_stem else range(1 + (parts[0].lower() == "images"))
    return next(filter(None, (masks.find("/".join(("masks", *parts[i:]))) for i in starts)), None)


def _outline(file: Path, size: tuple[int, int]) -> Outline:
    mask = read_mask(file)
    if mask.shape[::-1] != size:
        raise size_error(f"the mask {file}", mask.shape[::-1], size)
    if mask.all() or not mask.any():
        raise DataError(f"the mask {file} is one colour; save it as white on black, 8 bits, opaque")
    return encode_mask(mask)
