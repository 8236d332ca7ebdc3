"""Sorts scored views into the groups that a report lists."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise

from palm_compiler.data.metrics import side_of
from palm_compiler.evaluation.scoring import Record

SECTOR_DEGREES = 45
SIZE_EDGES = (0.35, 0.55, 0.75, 1.0)
_SIZES = (
    f"under {SIZE_EDGES[0]}",
    *(f"{low} to {high}" for low, high in pairwise(SIZE_EDGES)),
    f"over {SIZE_EDGES[-1]}",
)

# A group's rank in its table and its name, or None for a view that belongs in none.
Group = tuple[int, str] | None


def _rotation(record: Record) -> Group:
    if not record.scored:
        return None
    degrees = round(record.rotation / SECTOR_DEGREES) * SECTOR_DEGREES % 360
    return degrees, f"{degrees}°"


def _side(record: Record) -> Group:
    hand = record.hand
    if hand is None or not record.scored:
        return None
    return 0, f"{side_of(hand)} {hand.facing}"


def _source(record: Record) -> Group:
    return 0, record.photo.source or str(record.photo.path.parent)


def _hand_size(record: Record) -> Group:
    if not record.scored:
        return None
    index = bisect(SIZE_EDGES, record.hand_size)
    return index, _SIZES[index]


TOPICS: dict[str, Callable[[Record], Group]] = {
    "rotation": _rotation,
    "side": _side,
    "source": _source,
    "hand size": _hand_size,
}


def breakdown(records: Sequence[Record]) -> dict[str, dict[str, list[Record]]]:
    """The records of each group of each topic. Groups depend on the labels alone."""
    topics = {}
    for topic, group_of in TOPICS.items():
        groups = defaultdict(list)
        for record in records:
            if group := group_of(record):
                groups[group].append(record)
        topics[topic] = {name: groups[rank, name] for rank, name in sorted(groups)}
    return topics
