"""What the functions of `keel.ops` share."""

from collections.abc import Mapping, Sequence
from typing import Any

from keel import _ports
from keel._device import Device
from keel._error import invalid
from keel._graph import Value
from keel._op import read_run
from keel._queue import Queue
from keel._schema import attribute_values, schema


def read_typed_call(
    _op: None,
    device: Device | str | None,
    name: str,
    inputs: Sequence[Any],
    values: Sequence[object],
    updated: Mapping[str, object] | None,
    out: object,
    outputs: _ports.Wanted,
    queue: Queue | None,
    group: object,
) -> Any:
    """A reader for `dispatch`. `values` are the attributes in schema order, of which a later library may have more."""
    specs = schema(name).attrs[: len(values)]
    given = attribute_values(specs, {spec.name: value for spec, value in zip(specs, values, strict=True)})
    # A graph's file then names no attribute that it can do without.
    attrs = {spec.name: given[spec.name] for spec in specs if not _is_default(given[spec.name], spec.default)}
    attrs |= updated or {}
    node_input = next((x for x in _ports.arrays_in([*inputs, updated, out]) if isinstance(x, Value)), None)
    if node_input is None:
        return read_run(None, device, name, inputs, attrs, out, outputs, queue, group)
    if device is not None or queue is not None or group is not None:
        raise invalid(f"{name}: a node takes no device, queue or group; give those to Graph.compile() and to its calls")
    return node_input.graph.node(name, *inputs, out=out, outputs=outputs, **attrs)


def _is_default(value: object, default: object) -> bool:
    """By its text, since -0.0 is not 0.0, nor 1.0 an integer."""
    return repr(tuple(value) if isinstance(value, list) else value) == repr(default)
