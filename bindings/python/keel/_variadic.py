"""Spells a variadic port out as one port per entry, `x[0]`, `x[1]` and so on, as the library does."""

import numbers
from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from typing import NamedTuple

from keel._error import Error, Status, invalid
from keel._schema import Port, Schema

_MOST_ENTRIES = 1024  # KEEL_MAX_VARIADIC


class Call(NamedTuple):
    schema: Schema
    inputs: Sequence[object]
    named: Mapping[str, object]
    out: object


def usual_outputs(schema: Schema, attrs: Mapping[str, object]) -> int:
    """How many outputs there are when a call does not say. Of the built-in operators, only `split` has a choice."""
    if schema.name != "split":
        return len(schema.outputs)
    sizes, parts = attrs.get("sizes"), attrs.get("parts", 2)
    if isinstance(sizes, Sized) and len(sizes) > 0:
        return len(sizes)
    return max(int(parts), 1) if isinstance(parts, numbers.Integral) else 1


def spell_out(call: Call, wanted: object, usual_count: int) -> Call:
    """Entries may be given one by one, or as one list in the port's place or under its name."""
    schema, inputs, named, out = call
    if schema.inputs and schema.inputs[-1].variadic:
        name, fixed = schema.inputs[-1].name, len(schema.inputs) - 1
        entries = _entries(named[name]) if name in named else inputs[fixed:]
        if name in named and len(inputs) > fixed:
            raise invalid(f"{schema.name}: the input {name} is given twice")
        if len(entries) == 1:
            entries = _entries(entries[0])
        inputs = [*inputs[:fixed], *[None] * (fixed - len(inputs)), *entries]
        named = {port: value for port, value in named.items() if port != name}
        schema = replace(schema, inputs=_repeated(schema, schema.inputs, len(inputs)))
    if schema.outputs and schema.outputs[-1].variadic:
        name, fixed = schema.outputs[-1].name, len(schema.outputs) - 1
        count = int(wanted) if isinstance(wanted, numbers.Integral) else usual_count
        if isinstance(out, Mapping) and name in out:
            entries = _entries(out[name])
            others = {port: place for port, place in out.items() if port != name}
            out = others | {f"{name}[{index}]": place for index, place in enumerate(entries)}
            count = fixed + len(entries)
        elif isinstance(out, list | tuple) and len(out) > fixed:
            count = len(out)
        schema = replace(schema, outputs=_repeated(schema, schema.outputs, count))
    return Call(schema, inputs, named, out)


def _entries(given: object) -> Sequence[object]:
    return given if isinstance(given, list | tuple) else [given]


def _repeated(schema: Schema, ports: tuple[Port, ...], total: int) -> tuple[Port, ...]:
    *fixed, last = ports
    count = max(total - len(fixed), 1)
    if count > _MOST_ENTRIES:
        message = f"{schema.name}: {last.name}: expected at most {_MOST_ENTRIES} entries, got {count}"
        raise Error(Status.LIMIT_EXCEEDED, message)
    return (*fixed, *(replace(last, name=f"{last.name}[{index}]") for index in range(count)))
