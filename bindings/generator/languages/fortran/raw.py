"""The headers, declaration for declaration."""

import graphlib
import re

from abicheck.headers import Function, Variable

from ...api import Api
from .layout import indented, source

NUMBERS = {
    "int32_t": "integer(c_int32_t)",
    "uint32_t": "integer(c_int32_t)",
    "int64_t": "integer(c_int64_t)",
    "uint64_t": "integer(c_int64_t)",
    "size_t": "integer(c_size_t)",
    "double": "real(c_double)",
}
INTRINSICS = "c_char, c_double, c_funptr, c_int32_t, c_int64_t, c_null_funptr, c_null_ptr, c_ptr, c_size_t"
# A pointer with a plural name is to an array, except these.
ONE_NUMBER = {"out_bytes", "out_previous"}
# C widens these where they are used, and Fortran does not.
WIDE_CONSTANTS = {"KEEL_FOREVER", "KEEL_WHOLE_TENSOR"}


def raw_modules(api: Api) -> str:
    """Gives keel_constants and keel_c, which need no other file."""
    headers = api.headers
    callbacks = {name: pointer for name, pointer in headers.typedefs.items() if "(*)" in pointer}
    held = {name: [f.type for f in fields if f.type in headers.structs] for name, fields in headers.structs.items()}
    structs = graphlib.TopologicalSorter(held).static_order()
    return source(
        [
            "",
            "module keel_constants",
            "  use, intrinsic :: iso_c_binding, only: c_int32_t, c_int64_t",
            "  implicit none",
            "  private",
            "",
            *indented(_constant(api, name) for name in headers.constants),
            "end module",
            "",
            "!> <keel/keel.h> as it is, with c_ before the name of each type and function. The headers are its manual.",
            "!! A handle is a type(c_ptr). Leave an argument out to pass NULL.",
            "module keel_c",
            f"  use, intrinsic :: iso_c_binding, only: {INTRINSICS}",
            "  use keel_constants",
            "  implicit none",
            f"  private :: {INTRINSICS}",
            *indented(line for name in structs for line in _struct(api, name, headers.structs[name])),
            "",
            "  abstract interface",
            *indented(indented(line for name, text in callbacks.items() for line in _callback(api, name, text))),
            "  end interface",
            "",
            "  interface",
            *indented(indented(line for function in headers.functions.values() for line in _function(api, function))),
            "  end interface",
            "end module",
        ]
    )


def _constant(api: Api, name: str) -> str:
    wide = name in WIDE_CONSTANTS or "INT64" in api.headers.constants[name]
    value = f"{api.values[name]}_c_int64_t" if wide else api.values[name]
    return f"integer(c_int{64 if wide else 32}_t), parameter, public :: {name} = {value}"


def _value(api: Api, c_type: str) -> str:
    """The Fortran type that holds one value of a C type."""
    c_type = api.headers.typedefs.get(c_type, c_type)
    if "(*)" in c_type:
        return "type(c_funptr)"
    if "*" in c_type:
        return "type(c_ptr)"
    return f"type(c_{c_type})" if c_type in api.headers.structs else NUMBERS[c_type]


def _struct(api: Api, name: str, fields: list[Variable]) -> list[str]:
    def component(field: Variable) -> str:
        element, _, length = field.type.removesuffix("]").partition("[")
        held = _value(api, element)
        if element in api.headers.structs:
            zero = f"c_{element}()"
        else:
            zero = {"type(c_ptr)": "c_null_ptr", "type(c_funptr)": "c_null_funptr"}.get(held, "0")
        return f"  {held} :: {field.name}{f'({length})' if length else ''} = {zero}"

    return ["", f"type, bind(c) :: c_{name}", *map(component, fields), "end type"]


def _callback(api: Api, name: str, pointer_type: str) -> list[str]:
    result, _, parameters = pointer_type.removesuffix(")").partition(" (*)(")
    dummies = {f"argument{number}": c_type for number, c_type in enumerate(parameters.split(", "), 1)}
    declarations = [f"{_value(api, c_type)}, value :: {dummy}" for dummy, c_type in dummies.items()]
    return _interface(api, result, f"c_{name}({', '.join(dummies)}) bind(c)", declarations)


def _function(api: Api, function: Function) -> list[str]:
    parameters = function.parameters
    if function.name.endswith(("_retain", "_release")):  # These override one binding, so their names must agree.
        parameters = (Variable("object", parameters[0].type),)
    names = ", ".join(parameter.name for parameter in parameters)
    heading = f"c_{function.name}({names}) bind(c, name='{function.name}')"
    first, *rest = _interface(api, function.result, heading, [_dummy(api, one) for one in parameters])
    # Those that cannot fail only look something up, so they may give the length of a text.
    return [first if function.result == "keel_status" else f"pure {first}", *rest]


def _interface(api: Api, result: str, heading: str, declarations: list[str]) -> list[str]:
    kind = "subroutine" if result == "void" else "function"
    prefix = "" if result == "void" else f"{_value(api, result)} "
    return [f"{prefix}{kind} {heading}", "  import", *indented(declarations), f"end {kind}"]


def _dummy(api: Api, parameter: Variable) -> str:
    name, c_type = parameter.name, parameter.type
    pointee = c_type.removesuffix("*").strip()
    element = re.sub(r"^const (?!.*\*)|const$", "", pointee).strip()
    if pointee == c_type or element == "void" or element in api.headers.opaque_types:
        return f"{_value(api, c_type)}, value :: {name}"
    if element == "char":
        return f"character(kind=c_char), intent(in), optional :: {name}(*)"
    plural = name == "shape" or (name.endswith("s") and name not in ONE_NUMBER)
    many = element != pointee if "*" in element else plural
    intent = "inout" if element == pointee else "in"
    return f"{_value(api, element)}, intent({intent}), optional :: {name}{'(*)' if many else ''}"
