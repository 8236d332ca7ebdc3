"""Scores one or two finders on the same photos, and gives the result as JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Protocol

from palm_compiler.data.photo import Photo
from palm_compiler.data.pictures import each_photo
from palm_compiler.evaluation.breakdown import breakdown
from palm_compiler.evaluation.compare import Comparison, compare
from palm_compiler.evaluation.own_drafts import draft_warning, is_own_draft
from palm_compiler.evaluation.scoring import Finder, Record, Summary, score, summarise
from palm_compiler.progress import progress
from palm_runtime import PalmError, PalmFinder


class Model(Finder, Protocol):
    """What `evaluate` needs of a finder that is no PalmFinder."""

    @property
    def gives_masks(self) -> bool: ...


@dataclass(frozen=True)
class Evaluation:
    """Results by each finder's name. `records` has the same views in the same order for each.

    `own_drafts` counts the photos whose label is that finder's own output.
    """

    finders: Mapping[str, Finder]
    records: Mapping[str, list[Record]]
    own_drafts: Mapping[str, int]

    def warnings(self) -> list[str]:
        drafted = {name: count for name, count in self.own_drafts.items() if count}
        return [draft_warning(name, count, self.records[name]) for name, count in drafted.items()]

    def summaries(self) -> dict[str, Summary]:
        return {name: summarise(records) for name, records in self.records.items()}

    def comparison(self) -> Comparison | None:
        return compare(*self.records.values()) if len(self.records) == 2 else None


def evaluate(
    finders: Mapping[str, PalmFinder | Model], photos: Sequence[Photo], views: int
) -> Evaluation:
    """Score each finder on the first `views` views of each photo. Threads share the finders."""

    def score_each(photo: Photo) -> list[tuple[list[Record], bool]]:
        results = []
        for finder in finders.values():
            masks = (finder.spec if isinstance(finder, PalmFinder) else finder).gives_masks
            scored = score(finder, [photo], views, masks)
            results.append((scored, is_own_draft(finder, scored[0])))
        return results

    records: dict[str, list[Record]] = {name: [] for name in finders}
    own_drafts = dict.fromkeys(finders, 0)
    for _, result in progress(each_photo(score_each, photos), "scoring", len(photos)):
        if isinstance(result, PalmError):
            raise result
        for name, (scored, drafted) in zip(finders, result, strict=True):
            records[name] += scored
            own_drafts[name] += drafted
    return Evaluation(finders, records, own_drafts)


def as_json(evaluation: Evaluation) -> dict[str, Any]:
    comparison = evaluation.comparison()
    return {
        "bundles": [
            {
                "name": name,
                "own_drafts": evaluation.own_drafts[name],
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
