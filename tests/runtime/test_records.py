import pickle
from dataclasses import FrozenInstanceError, asdict, dataclass, field, replace
from functools import cached_property

import pytest

from palm_runtime.records import record


@record
class Box:
    width: int
    height: int = 2
    tags: tuple = field(default_factory=tuple)

    def __post_init__(self):
        if self.width < 0:
            raise ValueError("width")

    @cached_property
    def area(self):
        return self.width * self.height


@record
class Crate(Box):
    depth: int = 3


@dataclass(frozen=True)
class Oracle:
    width: int
    height: int = 2
    tags: tuple = field(default_factory=tuple)


@pytest.mark.parametrize(
    ("ordered", "named"), [((1,), {}), ((1, 5, ("a",)), {}), ((), {"tags": ("b",), "width": 4})]
)
def test_a_record_behaves_as_a_frozen_dataclass(ordered, named):
    box, oracle = Box(*ordered, **named), Oracle(*ordered, **named)
    assert (asdict(box), hash(box)) == (asdict(oracle), hash(oracle))
    assert repr(box) == repr(oracle).replace("Oracle", "Box")
    assert box.area == box.width * box.height
    assert box == replace(box) == pickle.loads(pickle.dumps(box))
    assert box not in (replace(box, height=9), oracle, Crate(*ordered, **named))
    with pytest.raises(FrozenInstanceError):
        box.width = 0
    with pytest.raises(FrozenInstanceError):
        del box.width


@pytest.mark.parametrize(
    ("ordered", "named"), [((), {}), ((1, 2, (), 4), {}), ((1,), {"width": 1}), ((1,), {"x": 1})]
)
@pytest.mark.parametrize("kind", [Box, Oracle])
def test_wrong_arguments_are_refused(kind, ordered, named):
    with pytest.raises(TypeError):
        kind(*ordered, **named)


def test_a_subclass_adds_fields_and_keeps_the_checks():
    assert asdict(Crate(1, depth=7)) == {"width": 1, "height": 2, "tags": (), "depth": 7}
    assert Crate(1, depth=7) != Crate(1)
    with pytest.raises(ValueError, match="width"):
        replace(Crate(1), width=-1)
