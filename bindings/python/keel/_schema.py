"""What an operator takes and gives."""

import functools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from keel import _core
from keel._arguments import named_values
from keel._dtype import BY_CODE, DType, code_of
from keel._error import invalid

_PORT_OPTIONAL = 1
_PORT_IN_PLACE = 2
_PORT_VARIADIC = 4
_ATTR_REQUIRED = 1
_KINDS = {1: "int", 2: "real", 3: "text", 4: "ints", 5: "reals", 6: "handle"}


@dataclass(frozen=True)
class Port:
    """An input or output. <keel/schema.h> gives the notation of `shape`."""

    name: str
    shape: str = "*"
    dtypes: tuple[str, ...] = (DType.F32,)
    type_of: str = ""
    may_alias: tuple[str, ...] = ()
    optional: bool = False
    in_place: bool = False
    variadic: bool = False
    doc: str = ""


@dataclass(frozen=True)
class Attribute:
    """A setting of an operator. A required one has the default None."""

    name: str
    kind: str
    default: int | float | str | tuple[float, ...] | None = None
    choices: tuple[str, ...] = ()
    minimum: float = -math.inf
    maximum: float = math.inf
    doc: str = ""

    @property
    def required(self) -> bool:
        return self.default is None


@dataclass(frozen=True)
class Schema:
    """The interface of an operator or a graph. One that is, or has, a `collective` requires a group."""

    name: str
    since: tuple[int, int]
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    attrs: tuple[Attribute, ...]
    doc: str
    collective: bool


def schemas() -> list[Schema]:
    """Every operator's schema, sorted by name."""
    return [parse_schema(fields) for fields in _core.schema_list()]


def schema(name: str) -> Schema:
    """The schema of the operator `name`."""
    is_built_in = isinstance(name, str) and "." not in name  # Any other can be registered anew.
    return _lasting_schema(name) if is_built_in else parse_schema(_core.schema_find(name))


@functools.cache
def _lasting_schema(name: str) -> Schema:
    return parse_schema(_core.schema_find(name))


def parse_schema(fields: dict[str, Any]) -> Schema:
    return Schema(
        name=fields["name"],
        since=divmod(fields["since"] // 1000, 1000),
        inputs=tuple(_port(*port) for port in fields["inputs"]),
        outputs=tuple(_port(*port) for port in fields["outputs"]),
        attrs=tuple(_attribute(*attr) for attr in fields["attrs"]),
        doc=fields["doc"],
        collective=fields["collective"],
    )


def _port(name: str, shape: str, type_of: str, may_alias: str, doc: str, dtype_bits: int, flags: int) -> Port:
    dtypes = tuple(dtype for code, dtype in BY_CODE.items() if dtype_bits >> code & 1)
    optional, in_place, variadic = (bool(flags & bit) for bit in (_PORT_OPTIONAL, _PORT_IN_PLACE, _PORT_VARIADIC))
    return Port(name, shape, dtypes, type_of, tuple(may_alias.split()), optional, in_place, variadic, doc)


def _attribute(
    name: str, kind: int, default: Any, choices: str, doc: str, minimum: float, maximum: float, flags: int
) -> Attribute:
    required = bool(flags & _ATTR_REQUIRED)
    return Attribute(name, _KINDS[kind], None if required else default, tuple(choices.split()), minimum, maximum, doc)


def attribute_values(specs: Iterable[Attribute], given: Mapping[str, object]) -> dict[str, Any]:
    """As `named_values`, with reals where they are expected and Python's integers were written."""
    values = named_values(given)
    for spec in specs:
        value = values.get(spec.name)
        if spec.kind == "real" and isinstance(value, int):
            values[spec.name] = float(value)
        elif spec.kind == "reals" and isinstance(value, list):
            values[spec.name] = tuple(float(item) for item in value)
    return values


def port_fields(port: Port) -> tuple[str, str, str, str, str, int, int]:
    """The fields of its keel_port."""
    dtype_bits = sum({1 << code_of(dtype) for dtype in port.dtypes})
    flags = port.optional * _PORT_OPTIONAL | port.in_place * _PORT_IN_PLACE | port.variadic * _PORT_VARIADIC
    return port.name, port.shape, port.type_of, " ".join(port.may_alias), port.doc, dtype_bits, flags


def attribute_fields(spec: Attribute) -> tuple[int, str, str, float, float, int]:
    """Its kind, and the fields of its keel_attr_spec that follow the default."""
    codes = {kind: code for code, kind in _KINDS.items() if kind != "handle"}
    if spec.kind not in codes:
        raise invalid(f"{spec.name}: kind: expected one of {', '.join(codes)}, got {spec.kind!r}")
    flags = spec.required * _ATTR_REQUIRED
    return codes[spec.kind], " ".join(spec.choices), spec.doc, spec.minimum, spec.maximum, flags
