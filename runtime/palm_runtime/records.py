"""Frozen dataclasses that are quick to define.

`@dataclass(frozen=True)` compiles six methods for each class on every import, which for the specs
was a tenth of a new process's time to its first result. Here all classes share one set of methods.
"""

from dataclasses import MISSING, FrozenInstanceError, dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(cls: type[T]) -> type[T]:
    """Like `@dataclass(frozen=True)`, for a class with plain fields and defaults.

    `fields`, `replace` and `asdict` work on it. A subclass must be a record too.
    """
    dataclass(cls, init=False, repr=False, eq=False)
    values = attrgetter(*(each.name for each in fields(cls)))  # type: ignore[arg-type]
    for name, method in (*_METHODS.items(), ("_values_of", values)):
        setattr(cls, name, method)
    return cls


def _init(self: Any, /, *ordered: Any, **named: Any) -> None:
    kind = type(self).__name__
    known: tuple[Any, ...] = fields(self)
    if len(ordered) > len(known):
        raise TypeError(f"{kind} has {len(known)} fields, but got {len(ordered)} values")
    for index, each in enumerate(known):
        value = ordered[index] if index < len(ordered) else named.pop(each.name, each.default)
        if value is MISSING:
            if each.default_factory is MISSING:
                raise TypeError(f"{kind} needs a value for {each.name!r}")
            value = each.default_factory()
        object.__setattr__(self, each.name, value)
    if named:
        raise TypeError(f"{kind} got an unknown or repeated field {next(iter(named))!r}")
    if hasattr(self, "__post_init__"):
        self.__post_init__()


def _eq(self: Any, other: Any) -> Any:
    if type(other) is not type(self):
        return NotImplemented
    return self._values_of(self) == self._values_of(other)


def _hash(self: Any) -> int:
    return hash(self._values_of(self))


def _repr(self: Any) -> str:
    shown = ", ".join(f"{each.name}={getattr(self, each.name)!r}" for each in fields(self))
    return f"{type(self).__qualname__}({shown})"


def _refuse(self: Any, name: str, *_: Any) -> None:
    raise FrozenInstanceError(f"cannot change the field {name!r}; use dataclasses.replace")


_METHODS = {
    "__init__": _init,
    "__eq__": _eq,
    "__hash__": _hash,
    "__repr__": _repr,
    "__setattr__": _refuse,
    "__delattr__": _refuse,
}
