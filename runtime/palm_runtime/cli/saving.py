"""A result as files and as JSON."""

from pathlib import Path
from typing import Any

from palm_runtime.images.frame import Frame
from palm_runtime.images.reading import write_image
from palm_runtime.palm.draw import overlay
from palm_runtime.result import Palm


def save(frame: Frame, palm: Palm, stem: Path) -> None:
    """Write STEM.overlay.jpg, and STEM.roi.png and STEM.mask.png where the result has them."""
    pictures = {"roi.png": palm.roi, "mask.png": palm.mask, "overlay.jpg": overlay(frame, palm)}
    for ending, picture in pictures.items():
        if picture is not None:
            write_image(Path(f"{stem}.{ending}"), picture)


def record(palm: Palm) -> dict[str, Any]:
    """Every field but the pictures, as JSON types."""
    valleys, corners = (
        None if points is None else points.astype(float).round(3).tolist()
        for points in (palm.valleys, palm.roi_corners)
    )
    return {
        "found": palm.found,
        "usable": palm.usable,
        "problems": [str(problem) for problem in palm.problems],
        "valleys": valleys,
        "roi_corners": corners,
        "side": palm.side,
        "score": round(palm.score, 4),
    }
