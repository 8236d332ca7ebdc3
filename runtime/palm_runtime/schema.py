"""Parsed JSON or TOML to frozen dataclasses, with every key, type and range checked."""

import dataclasses
from collections.abc import Iterable
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from palm_runtime.errors import OptionError
from palm_runtime.records import record

T = TypeVar("T")


@record
class Range:
    """Inclusive limits, in `Annotated`, on a number or on the length of a tuple."""

    low: float
    high: float


def parse(kind: type[T] | Any, data: Any, where: str = "") -> T:
    """Build the dataclass `kind`, or raise an OptionError that names the key, after `where`."""
    return _value(kind, data.item() if isinstance(data, np.generic) else data, where)


def suggest(word: str, choices: Iterable[object]) -> str:
    """The end of an error message: the nearest of `choices`, or all of them."""
    import difflib  # only errors need it, and start-up time counts

    names = [str(choice) for choice in choices]
    near = difflib.get_close_matches(word, names, n=1)
    return f"did you mean {near[0]!r}?" if near else f"expected one of {', '.join(names)}"


def _value(kind: Any, data: Any, key: str) -> Any:
    """`data` as a value of the annotation `kind`. `key` is its dotted path, for errors."""
    if kind is float:
        _expect(type(data) in (int, float) and abs(data) < 1e30, "a number", data, key)
        return float(data)
    if kind is Any or (type(data) is kind and kind in _NAMES):
        return data
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        value, limits = _value(arguments[0], data, key), arguments[1]
        amount, unit = (len(value), " items") if isinstance(value, tuple) else (value, "")
        if not limits.low <= amount <= limits.high:
            raise OptionError(f"{key}: expected {limits.low} to {limits.high}{unit}, not {amount}")
        return value
    if origin in (UnionType, Union):  # always `X | None`
        return None if data is None else _value(arguments[0], data, key)
    if origin is Literal:
        if data not in arguments:
            raise OptionError(f"{key}: {data!r:.60} is unknown; {suggest(str(data), arguments)}")
        return data
    if origin is tuple:
        _expect(isinstance(data, list | tuple), "a list", data, key)
        kinds = arguments[:1] * len(data) if arguments[-1] is ... else arguments
        _expect(len(kinds) == len(data), f"{len(kinds)} items", data, key)
        return tuple(_value(kinds[i], item, f"{key}[{i}]") for i, item in enumerate(data))
    if origin is dict:
        _expect(isinstance(data, dict), "a table", data, key)
        return {name: _value(arguments[1], item, _join(key, name)) for name, item in data.items()}
    if dataclasses.is_dataclass(kind):
        return _table(kind, data, key)
    raise _unexpected(_NAMES[kind], data, key)


_NAMES = {int: "a whole number", str: "text", bool: "true or false"}


@cache
def _hints(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


def _table(kind: Any, data: Any, key: str) -> Any:
    """The dict `data` as the dataclass `kind`."""
    _expect(isinstance(data, dict), "a table", data, key)
    hints = _hints(kind)
    for name in data:
        if name not in hints:
            raise OptionError(f"unknown key {_join(key, name)!r:.80}; {suggest(name, hints)}")
    for field in dataclasses.fields(kind):
        required = field.default is field.default_factory is dataclasses.MISSING
        if required and field.name not in data:
            raise OptionError(f"missing key {_join(key, field.name)!r}")
    return kind(**{name: _value(hints[name], data[name], _join(key, name)) for name in data})


def _join(key: str, name: str) -> str:
    return f"{key}.{name}" if key else name


def _expect(holds: bool, wanted: str, data: Any, key: str) -> None:
    if not holds:
        raise _unexpected(wanted, data, key)


def _unexpected(wanted: str, data: Any, key: str) -> OptionError:
    return OptionError(f"{key or 'top level'}: expected {wanted}, not {data!r:.60}")
