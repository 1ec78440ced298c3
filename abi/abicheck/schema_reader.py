"""Reads the operators' schemas out of a built library, through keel_schema_list() as a binding would."""

import ctypes
from ctypes import POINTER, c_char_p, c_double, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path

from .record import Record
from .tools import CheckError

# These and the structs below are fixed for all of 1.x: the other baselines see to that.
KINDS = {1: "int", 2: "real", 3: "text", 4: "ints", 5: "reals", 6: "handle"}
PORT_OPTIONAL = 1
ATTR_REQUIRED = 1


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
        ("dtypes", c_uint32),
        ("flags", c_uint32),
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
    )


def read_schemas(path: Path) -> Record:
    """Records all of each schema but its documentation. Reals are text, since JSON has no infinity or NaN."""
    try:
        library = ctypes.CDLL(str(path.resolve()))
        list_schemas, dtype_name = library.keel_schema_list, library.keel_dtype_name
    except (OSError, AttributeError) as error:
        raise CheckError(f"cannot read the schemas: {error}") from error
    dtype_name.restype = c_char_p
    dtypes = [dtype_name(dtype).decode() for dtype in range(32)]

    schemas, count = POINTER(POINTER(_Schema))(), c_size_t()
    if status := list_schemas(ctypes.byref(schemas), ctypes.byref(count)):
        raise CheckError(f"keel_schema_list failed with status {status}")
    return {
        schema.name.decode(): {
            "since": schema.since,
            "inputs": [_port(port, dtypes) for port in schema.inputs[: schema.input_count]],
            "outputs": [_port(port, dtypes) for port in schema.outputs[: schema.output_count]],
            "attrs": [_attribute(spec) for spec in schema.attrs[: schema.attr_count]],
        }
        for schema in (schemas[index].contents for index in range(count.value))
    }


def _port(port: _Port, dtypes: list[str]) -> Record:
    return {
        "name": port.name.decode(),
        "required": not port.flags & PORT_OPTIONAL,
        "other_flags": port.flags & ~PORT_OPTIONAL,
        "shape": port.shape.decode(),
        "dtypes": [name for bit, name in enumerate(dtypes) if port.dtypes >> bit & 1],
        "type_of": port.type_of.decode(),
        "may_alias": port.may_alias.decode().split(),
    }


def _attribute(spec: _AttrSpec) -> Record:
    required = bool(spec.flags & ATTR_REQUIRED)
    return {
        "name": spec.value.name.decode(),
        "required": required,
        "other_flags": spec.flags & ~ATTR_REQUIRED,
        "kind": KINDS[spec.value.kind],
        "default": None if required else _value(spec.value),
        "choices": spec.choices.decode().split(),
        "minimum": repr(spec.minimum),
        "maximum": repr(spec.maximum),
    }


def _value(attr: _Attr) -> object:
    match KINDS[attr.kind]:
        case "int":
            return attr.integer
        case "real":
            return repr(attr.real)
        case "text":
            return attr.text.decode()
        case "ints":
            return attr.ints[: attr.count]
        case "reals":
            return [repr(real) for real in attr.reals[: attr.count]]
        case _:
            return None
