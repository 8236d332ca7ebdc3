"""Just enough of the protobuf wire format to look inside an ONNX file."""

from typing import Any

from palm_runtime.archive import DamagedError, TooLargeError

MAX_FIELDS = 96  # in any one message, which also caps a graph's nodes and weights


def read_message(data: memoryview, names: dict[int, str]) -> dict[str, list[Any]]:
    """Each field's values. `names` has every field allowed, by number: negated for integers."""
    fields: dict[str, list[Any]] = {name: [] for name in names.values()}
    at = 0
    for _ in range(MAX_FIELDS + 1):
        if at == len(data):
            return fields
        key, at = _varint(data, at)
        number = {0: -(key >> 3), 2: key >> 3}.get(key & 7)
        if number not in names:
            raise DamagedError(
                f"it uses a part of ONNX that bundles may not, such as external data "
                f"(field {key >> 3} beside {', '.join(fields)})"
            )
        value, at = _varint(data, at)
        if number < 0:
            fields[names[number]].append(value)
        elif at + value <= len(data):
            fields[names[number]].append(data[at : at + value])
            at += value
        else:
            raise ValueError("truncated")
    raise TooLargeError(f"it has more than {MAX_FIELDS} nodes, weights or fields")


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    """The integer that starts at byte `at`, and the position after it."""
    value = 0
    for shift in range(0, 35, 7):
        byte = data[at]
        at += 1
        value |= (byte & 127) << shift
        if byte < 128:
            return value, at
    raise ValueError("a number is out of range")


def only(values: list[Any]) -> Any:
    """The value of a field that must occur exactly once."""
    if len(values) != 1:
        raise ValueError("a field is missing or repeated")
    return values[0]


def text(values: list[memoryview]) -> str:
    """As `only`, for a field that holds a UTF-8 string."""
    return str(only(values), "utf-8")
