"""The rules for changing an operator's schema: every call that was valid stays valid, and means the same."""

import math
from collections.abc import Callable, Iterator

from .record import Record, changes

ItemRule = Callable[[str, Record, Record], Iterator[str]]


def breaks(old: Record, new: Record) -> Iterator[str]:
    """Operators may be added, optional ports and attributes appended, and what they accept widened."""
    for name, before in old.items():
        if name not in new:
            yield f"{name} was removed"
            continue
        after = new[name]
        yield from changes(name, before, after, "since", "collective")
        yield from _list_breaks(f"{name} input", before["inputs"], after["inputs"], _port_breaks)
        yield from _list_breaks(f"{name} output", before["outputs"], after["outputs"], _port_breaks)
        yield from _list_breaks(f"{name} attribute", before["attrs"], after["attrs"], _attribute_breaks)


def _list_breaks(kind: str, old: list[Record], new: list[Record], item_breaks: ItemRule) -> Iterator[str]:
    # Order matters for attributes too, because drivers receive them by position.
    for position, before in enumerate(old):
        subject = f"{kind} {before['name']}"
        if position >= len(new) or new[position]["name"] != before["name"]:
            yield f"{subject} is no longer at position {position}"
            continue
        after = new[position]
        if after["required"] and not before["required"]:
            yield f"{subject} became required"
        yield from changes(subject, before, after, "other_flags")
        yield from item_breaks(subject, before, after)
    for added in new[len(old) :]:
        if added["required"]:
            yield f"{kind} {added['name']} is new, so it cannot be required"


def _port_breaks(subject: str, old: Record, new: Record) -> Iterator[str]:
    yield from changes(subject, old, new, "shape", "type_of")
    yield from _losses(subject, old, new, "dtypes")
    yield from _losses(subject, old, new, "may_alias")


def _attribute_breaks(subject: str, old: Record, new: Record) -> Iterator[str]:
    yield from changes(subject, old, new, "kind")
    if not old["required"]:
        yield from changes(subject, old, new, "default")
    yield from _losses(subject, old, new, "choices")
    if not _bounds_contain(new, old):
        yield f"{subject}: bounds narrowed from {_bounds(old)} to {_bounds(new)}"


def _losses(subject: str, old: Record, new: Record, key: str) -> Iterator[str]:
    if lost := [item for item in old[key] if item not in new[key]]:
        yield f"{subject}: {key} lost {', '.join(lost)}"


def _bounds(attribute: Record) -> list[float]:
    return [float(attribute["minimum"]), float(attribute["maximum"])]


def _bounds_contain(outer: Record, inner: Record) -> bool:
    (low, high), (inner_low, inner_high) = _bounds(outer), _bounds(inner)
    # Bounds of NaN admit everything, even NaN.
    return (math.isnan(low) and math.isnan(high)) or (low <= inner_low and inner_high <= high)
