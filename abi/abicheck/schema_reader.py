"""Reads the operators' schemas out of a built library, through keel_schema_list() as a binding would."""

import ctypes
from ctypes import POINTER, c_char_p, c_double, c_int64, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass
from pathlib import Path

from .record import Record
from .tools import CheckError

# These and the structs below are fixed for all of 1.x: the other baselines see to that.
KINDS = {1: "int", 2: "real", 3: "text", 4: "ints", 5: "reals", 6: "handle"}
PORT_OPTIONAL = 1
PORT_IN_PLACE = 2
PORT_VARIADIC = 4
ATTR_REQUIRED = 1
SCHEMA_COLLECTIVE = 1

Value = int | float | str | list[int] | list[float] | None


@dataclass(frozen=True)
class Port:
    """An input or output, as keel_port describes it. `dtypes` holds names, such as "bf16"."""

    name: str
    doc: str
    shape: str
    dtypes: list[str]
    type_of: str
    may_alias: list[str]
    flags: int

    @property
    def optional(self) -> bool:
        return bool(self.flags & PORT_OPTIONAL)

    @property
    def in_place(self) -> bool:
        return bool(self.flags & PORT_IN_PLACE)

    @property
    def variadic(self) -> bool:
        return bool(self.flags & PORT_VARIADIC)


@dataclass(frozen=True)
class Attribute:
    """An attribute, as keel_attr_spec describes it. `kind` is one of KINDS. A required one's default is None."""

    name: str
    doc: str
    kind: str
    default: Value
    choices: list[str]
    minimum: float
    maximum: float
    flags: int

    @property
    def required(self) -> bool:
        return bool(self.flags & ATTR_REQUIRED)


@dataclass(frozen=True)
class Operator:
    """An operator's schema. `doc` is Markdown, whose first line is a summary."""

    name: str
    doc: str
    since: int
    inputs: list[Port]
    outputs: list[Port]
    attrs: list[Attribute]
    flags: int

    @property
    def collective(self) -> bool:
        return bool(self.flags & SCHEMA_COLLECTIVE)


class _Attr(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("kind", c_int64),
        ("integer", c_int64),
        ("real", c_double),
        ("text", c_char_p),
        ("ints", POINTER(c_int64)),
        ("reals", POINTER(c_double)),
        ("count", c_size_t),
        ("handle", c_void_p),
    )


class _Port(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("shape", c_char_p),
        ("type_of", c_char_p),
        ("may_alias", c_char_p),
        ("doc", c_char_p),
        ("dtypes", c_uint64),
        ("flags", c_uint64),
    )


class _AttrSpec(ctypes.Structure):
    _fields_ = (
        ("value", _Attr),
        ("choices", c_char_p),
        ("doc", c_char_p),
        ("minimum", c_double),
        ("maximum", c_double),
        ("flags", c_uint64),
    )


class _Schema(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char_p),
        ("doc", c_char_p),
        ("since", c_uint64),
        ("inputs", POINTER(_Port)),
        ("input_count", c_size_t),
        ("outputs", POINTER(_Port)),
        ("output_count", c_size_t),
        ("attrs", POINTER(_AttrSpec)),
        ("attr_count", c_size_t),
        ("flags", c_uint64),
    )


def read_operators(path: Path) -> list[Operator]:
    """Gives the schemas in the library at `path`, sorted by name."""
    try:
        library = ctypes.CDLL(str(path.resolve()))
        list_schemas, dtype_name = library.keel_schema_list, library.keel_dtype_name
    except (OSError, AttributeError) as error:
        raise CheckError(f"cannot read the schemas: {error}") from error
    dtype_name.restype = c_char_p
    dtypes = [dtype_name(dtype).decode() for dtype in range(64)]

    schemas, count = POINTER(POINTER(_Schema))(), c_size_t()
    if status := list_schemas(ctypes.byref(schemas), ctypes.byref(count)):
        raise CheckError(f"keel_schema_list failed with status {status}")
    return [
        Operator(
            name=schema.name.decode(),
            doc=schema.doc.decode(),
            since=schema.since,
            inputs=[_port(port, dtypes) for port in schema.inputs[: schema.input_count]],
            outputs=[_port(port, dtypes) for port in schema.outputs[: schema.output_count]],
            attrs=[_attribute(spec) for spec in schema.attrs[: schema.attr_count]],
            flags=schema.flags,
        )
        for schema in (schemas[index].contents for index in range(count.value))
    ]


def read_schemas(path: Path) -> Record:
    """Records all of each schema but its documentation. Reals are text, since JSON has no infinity or NaN."""
    return {
        operator.name: {
            "since": operator.since,
            "collective": operator.collective,
            "inputs": [_port_record(port) for port in operator.inputs],
            "outputs": [_port_record(port) for port in operator.outputs],
            "attrs": [_attribute_record(attribute) for attribute in operator.attrs],
        }
        for operator in read_operators(path)
    }


def _port(port: _Port, dtypes: list[str]) -> Port:
    return Port(
        name=port.name.decode(),
        doc=port.doc.decode(),
        shape=port.shape.decode(),
        dtypes=[name for bit, name in enumerate(dtypes) if port.dtypes >> bit & 1],
        type_of=port.type_of.decode(),
        may_alias=port.may_alias.decode().split(),
        flags=port.flags,
    )


def _attribute(spec: _AttrSpec) -> Attribute:
    return Attribute(
        name=spec.value.name.decode(),
        doc=spec.doc.decode(),
        kind=KINDS[spec.value.kind],
        default=None if spec.flags & ATTR_REQUIRED else _value(spec.value),
        choices=spec.choices.decode().split(),
        minimum=spec.minimum,
        maximum=spec.maximum,
        flags=spec.flags,
    )


def _value(attr: _Attr) -> Value:
    match KINDS[attr.kind]:
        case "int":
            return int(attr.integer)
        case "real":
            return float(attr.real)
        case "text":
            return str(attr.text.decode())
        case "ints":
            return list(attr.ints[: attr.count])
        case "reals":
            return list(attr.reals[: attr.count])
        case _:
            return None


def _port_record(port: Port) -> Record:
    return {
        "name": port.name,
        "required": not port.optional,
        "other_flags": port.flags & ~PORT_OPTIONAL,
        "shape": port.shape,
        "dtypes": port.dtypes,
        "type_of": port.type_of,
        "may_alias": port.may_alias,
    }


def _attribute_record(attribute: Attribute) -> Record:
    return {
        "name": attribute.name,
        "required": attribute.required,
        "other_flags": attribute.flags & ~ATTR_REQUIRED,
        "kind": attribute.kind,
        "default": _reals_as_text(attribute.default),
        "choices": attribute.choices,
        "minimum": repr(attribute.minimum),
        "maximum": repr(attribute.maximum),
    }


def _reals_as_text(value: Value) -> object:
    if isinstance(value, list):
        return [_reals_as_text(item) for item in value]
    return repr(value) if isinstance(value, float) else value
