"""The baseline of macros, which leave no trace in the library."""

from collections.abc import Iterator

from .headers import Headers
from .probe import evaluate
from .record import Record

# Every release moves these.
MOVING = frozenset({"KEEL_VERSION", "KEEL_VERSION_MINOR", "KEEL_VERSION_PATCH"})


def describe(headers: Headers) -> Record:
    """Records each constant's value, and the text of each macro that takes arguments."""
    return {**evaluate(headers, [name for name in headers.constants if name not in MOVING]), **headers.spelt_macros}


def breaks(old: Record, new: Record) -> Iterator[str]:
    """Macros may only be added."""
    for name, value in old.items():
        if name not in new:
            yield f"{name} was removed"
        elif new[name] != value:
            yield f"{name} changed from {value} to {new[name]}"
