"""Scores one or two bundles on the same photos, and gives the result as JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from palm_compiler.data.photo import Photo
from palm_compiler.evaluation.breakdown import breakdown
from palm_compiler.evaluation.compare import Comparison, compare
from palm_compiler.evaluation.scoring import Record, Summary, score, summarise
from palm_compiler.progress import progress
from palm_runtime import PalmError, PalmFinder
from palm_runtime.cli.batch import Picture, each_picture


@dataclass(frozen=True)
class Evaluation:
    """`records` has the same views in the same order under each finder's name."""

    finders: Mapping[str, PalmFinder]
    records: Mapping[str, list[Record]]

    def summaries(self) -> dict[str, Summary]:
        return {name: summarise(records) for name, records in self.records.items()}

    def comparison(self) -> Comparison | None:
        return compare(*self.records.values()) if len(self.records) == 2 else None


def evaluate(finders: Mapping[str, PalmFinder], photos: Sequence[Photo], views: int) -> Evaluation:
    by_path = {photo.path: photo for photo in photos}

    def score_each(picture: Picture) -> list[list[Record]]:
        photo = by_path[picture.path]
        return [
            score(finder, [photo], views, masks=finder.spec.gives_masks)
            for finder in finders.values()
        ]

    evaluation = Evaluation(finders, {name: [] for name in finders})
    results = each_picture(score_each, [Picture(path, path) for path in by_path])
    for _, result in progress(results, "scoring", len(by_path)):
        if isinstance(result, PalmError):
            raise result
        for records, more in zip(evaluation.records.values(), result, strict=True):
            records += more
    return evaluation


def as_json(evaluation: Evaluation) -> dict[str, Any]:
    comparison = evaluation.comparison()
    return {
        "bundles": [
            {
                "name": name,
                "summary": asdict(summarise(records)),
                "by": {
                    topic: {group: asdict(summarise(part)) for group, part in groups.items()}
                    for topic, groups in breakdown(records).items()
                },
                "views": [_view_json(record) for record in records],
            }
            for name, records in evaluation.records.items()
        ],
        "comparison": asdict(comparison) if comparison else None,
    }


def _view_json(record: Record) -> dict[str, Any]:
    accuracy, iou = record.mask or (None, None)
    return {
        "path": str(record.photo.path),
        "view": record.view,
        "found": record.found,
        "located": record.located if record.scored else None,
        "error": record.error if record.scored and record.found else None,
        "problems": record.problems,
        "mask_accuracy": accuracy,
        "mask_iou": iou,
    }
