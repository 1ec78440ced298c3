"""Python's numbers, timeouts and slices, in the forms that the C interface takes."""

import numbers
import operator
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, SupportsIndex

import numpy as np

from keel._error import Error, Status, invalid

_FOREVER = -1
_LONGEST_DEADLINE = 10**6
_INT64 = range(-(2**63), 2**63)


def int32(name: str, value: Any) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise invalid(f"{name}: expected an integer, got {type(value).__name__}") from None
    if not -(2**31) <= number < 2**31:
        raise Error(Status.LIMIT_EXCEEDED, f"{name}: {number} does not fit in 32 bits")
    return number


def int64(name: str, value: SupportsIndex) -> int:
    number = operator.index(value)
    if number not in _INT64:
        raise Error(Status.LIMIT_EXCEEDED, f"{name}: {number} does not fit in 64 bits")
    return number


def sizes(name: str, values: Iterable[SupportsIndex]) -> list[int]:
    return [int64(name, value) for value in values]


def c_path(path: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise invalid(f"path: {path!r} holds a NUL character")
    return encoded


def named_values(values: Mapping[str, object]) -> dict[str, Any]:
    """Reduces options or attributes to ints, floats, text and lists of numbers."""
    return {name: _plain(name, value) for name, value in values.items()}


def scheduling_options(options: Mapping[str, object]) -> dict[str, Any]:
    """As `named_values`, but `deadline` may be given in seconds, as timeouts are, with None for no deadline."""
    values = dict(options)
    if "deadline" in values:
        seconds = values.pop("deadline")
        if "deadline_ns" in values:
            raise invalid("deadline: expected it or deadline_ns, got both")
        if seconds is None:
            values["deadline_ns"] = 0
        elif isinstance(seconds, numbers.Real) and 0 < float(seconds) <= _LONGEST_DEADLINE:
            values["deadline_ns"] = max(1, round(float(seconds) * 1e9))
        else:
            raise invalid(
                f"deadline: expected None, or more than 0 and at most {_LONGEST_DEADLINE} seconds, got {seconds!r}"
            )
    return named_values(values)


def _plain(name: str, value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple | range):
        return [_number(name, item) for item in value]
    return _number(name, value)


def _number(name: str, value: object) -> int | float:
    if isinstance(value, numbers.Integral):
        return int64(name, int(value))
    if isinstance(value, numbers.Real):
        return float(value)
    raise invalid(f"{name}: expected a number, text or a list of numbers, got {type(value).__name__}")


def nanoseconds(timeout: float | None) -> int:
    """A timeout in seconds, where None is no limit."""
    if timeout is None or timeout * 1e9 >= _INT64.stop:
        return _FOREVER
    if not timeout >= 0:
        raise invalid(f"timeout: expected None or at least 0 seconds, got {timeout}")
    return round(timeout * 1e9)


def slice_bounds(key: slice | tuple[slice, ...]) -> Iterator[tuple[int, int, int, int]]:
    """The axis, start, end and step of each slice in a subscript."""
    for axis, part in enumerate(key if isinstance(key, tuple) else (key,)):
        if not isinstance(part, slice):
            raise TypeError(f"only slices can be subscripts, got {type(part).__name__}")
        step = 1 if part.step is None else int64("step", part.step)
        first, last = (0, _INT64[-1]) if step > 0 else (_INT64[-1], _INT64[0])
        start = first if part.start is None else int64("start", part.start)
        end = last if part.stop is None else int64("end", part.stop)
        yield axis, start, end, step


def address(name: str, value: SupportsIndex) -> int:
    """A pointer, as other libraries give theirs."""
    number = int64(name, value)
    if number < 0:
        raise invalid(f"{name}: expected an address, got {number}")
    return number
