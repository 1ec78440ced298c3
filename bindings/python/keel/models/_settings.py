"""Typed access to a checkpoint's JSON settings, which remembers what was read so that nothing is ignored in silence."""

from __future__ import annotations

import json
import math
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from keel._error import Error, Status

T = TypeVar("T")


class Settings:
    """One JSON object. A null is an absent value, and a getter without a default requires its key."""

    def __init__(self, where: str, values: Mapping[str, Any]) -> None:
        self._where = where
        self._values = {key: value for key, value in values.items() if value is not None}
        self._nulls = values.keys() - self._values.keys()
        self._read: set[str] = set()

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def is_null(self, key: str) -> bool:
        """For the few settings whose null differs from their absence."""
        return key in self._nulls

    def get(self, key: str, default: Any = None) -> Any:
        self._read.add(key)
        return self._values.get(key, default)

    def count(self, key: str, default: int | None = None, minimum: int = 1, maximum: int = 2**31 - 1) -> int:
        value = self.get(key, default)
        if not _is_number(value) or value != int(value) or not minimum <= value <= maximum:
            raise self.wrong(key, f"a whole number from {minimum} to {maximum}")
        return int(value)

    def real(self, key: str, default: float | None = None, *, allow_zero: bool = False) -> float:
        value = self.get(key, default)
        if not _is_number(value) or value < 0 or (value == 0 and not allow_zero):
            raise self.wrong(key, "a number of at least 0" if allow_zero else "a number above 0")
        return float(value)

    def flag(self, key: str, default: bool) -> bool:
        value = self.get(key, default)
        if value not in (True, False):
            raise self.wrong(key, "true or false")
        return bool(value)

    def text(self, key: str, default: str | None = None) -> str:
        value = self.get(key, default)
        if not isinstance(value, str):
            raise self.wrong(key, "text")
        return value

    def tokens(self, key: str) -> tuple[int, ...]:
        """A token id or a list of them."""
        value = self.get(key, [])
        ids = value if isinstance(value, list | tuple) else [value]
        if not all(type(token) is int for token in ids):
            raise self.wrong(key, "a token id or a list of them")
        return tuple(ids)

    def choice(self, key: str, choices: Mapping[str, T], default: str | None = None) -> T:
        value = self.get(key, default)
        if not isinstance(value, str):
            raise self.wrong(key, f"one of {', '.join(choices)}")
        if value not in choices:
            raise self.unsupported(key, f"Keel has {', '.join(choices)}")
        return choices[value]

    def section(self, key: str) -> Settings:
        value = self.get(key, {})
        if not isinstance(value, dict):
            raise self.wrong(key, "an object")
        return Settings(f"{self._where}: {key}", value)

    def require_neutral(self, neutral: Mapping[str, object]) -> None:
        """Refuses each of these settings unless it is absent, empty or has the value at which it does nothing."""
        for key, value in neutral.items():
            if self.get(key) not in (None, value, [], {}):
                raise self.unsupported(key)

    def unread(self, inert: Collection[str] = ()) -> list[str]:
        return [key for key in self._values if key not in self._read and key not in inert]

    def wrong(self, key: str, expected: str) -> Error:
        return Error(Status.INVALID_ARGUMENT, f"{self._where}: {key}: expected {expected}, got {self._show(key)}")

    def unsupported(self, key: str, advice: str = "") -> Error:
        message = f"{self._where}: {key} = {self._show(key)} is not implemented"
        return Error(Status.UNSUPPORTED, f"{message}; {advice}" if advice else message)

    def _show(self, key: str) -> str:
        text = json.dumps(self._values[key], ensure_ascii=False) if key in self else "nothing"
        return text if len(text) <= 200 else text[:200] + "..."


def _is_number(value: object) -> bool:
    return (type(value) is int and abs(value) < 2**63) or (type(value) is float and math.isfinite(value))
