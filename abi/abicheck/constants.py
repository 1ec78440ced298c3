"""The baseline of macros, which leave no trace in the library."""

from collections.abc import Iterator

from .headers import Headers
from .probe import evaluate
from .record import Record

# Every release moves these.
MOVING = frozenset({"KEEL_VERSION", "KEEL_VERSION_MINOR", "KEEL_VERSION_PATCH"})
# Limits that programs and plugins size their arrays by. The others may rise.
FIXED_LIMITS = frozenset(f"KEEL_MAX_{name}" for name in ("CHANNEL", "PHASES", "PIECES", "RANK", "TOKEN_BYTES"))


def describe(headers: Headers) -> Record:
    """Records each constant's value, and the text of each macro that takes arguments."""
    return {**evaluate(headers, [name for name in headers.constants if name not in MOVING]), **headers.spelt_macros}


def breaks(old: Record, new: Record) -> Iterator[str]:
    """Macros may only be added, and most limits raised."""
    for name, value in old.items():
        if name not in new:
            yield f"{name} was removed"
        elif new[name] != value and not (_may_rise(name) and new[name] > value):
            yield f"{name} changed from {value} to {new[name]}"


def _may_rise(name: str) -> bool:
    return name.startswith("KEEL_MAX_") and name not in FIXED_LIMITS
