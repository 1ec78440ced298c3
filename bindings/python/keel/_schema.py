"""What an operator takes and gives."""

import functools
from dataclasses import dataclass
from typing import Any

from keel import _core
from keel._dtype import BY_CODE, DType

_PORT_OPTIONAL = 1
_PORT_IN_PLACE = 2
_PORT_VARIADIC = 4
_ATTR_REQUIRED = 1
_KINDS = {1: "int", 2: "real", 3: "text", 4: "ints", 5: "reals", 6: "handle"}


@dataclass(frozen=True)
class Port:
    """An input or output. <keel/schema.h> gives the notation of `shape`."""

    name: str
    shape: str
    dtypes: tuple[DType, ...]
    type_of: str
    may_alias: tuple[str, ...]
    optional: bool
    in_place: bool
    variadic: bool
    doc: str


@dataclass(frozen=True)
class Attribute:
    """A setting of an operator. A required one has the default None."""

    name: str
    kind: str
    default: int | float | str | tuple[float, ...] | None
    required: bool
    choices: tuple[str, ...]
    minimum: float
    maximum: float
    doc: str


@dataclass(frozen=True)
class Schema:
    """The interface of an operator or a graph."""

    name: str
    since: tuple[int, int]
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    attrs: tuple[Attribute, ...]
    doc: str


def schemas() -> list[Schema]:
    """Every operator's schema, sorted by name."""
    return [parse_schema(fields) for fields in _core.schema_list()]


@functools.cache
def schema(name: str) -> Schema:
    """The schema of the operator `name`."""
    return parse_schema(_core.schema_find(name))


def parse_schema(fields: dict[str, Any]) -> Schema:
    return Schema(
        name=fields["name"],
        since=divmod(fields["since"] // 1000, 1000),
        inputs=tuple(_port(*port) for port in fields["inputs"]),
        outputs=tuple(_port(*port) for port in fields["outputs"]),
        attrs=tuple(_attribute(*attr) for attr in fields["attrs"]),
        doc=fields["doc"],
    )


def _port(name: str, shape: str, type_of: str, may_alias: str, doc: str, dtype_bits: int, flags: int) -> Port:
    dtypes = tuple(dtype for code, dtype in BY_CODE.items() if dtype_bits >> code & 1)
    optional, in_place, variadic = (bool(flags & bit) for bit in (_PORT_OPTIONAL, _PORT_IN_PLACE, _PORT_VARIADIC))
    return Port(name, shape, dtypes, type_of, tuple(may_alias.split()), optional, in_place, variadic, doc)


def _attribute(
    name: str, kind: int, default: Any, choices: str, doc: str, minimum: float, maximum: float, flags: int
) -> Attribute:
    required = bool(flags & _ATTR_REQUIRED)
    return Attribute(
        name, _KINDS[kind], None if required else default, required, tuple(choices.split()), minimum, maximum, doc
    )
