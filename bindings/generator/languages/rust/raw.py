"""The C API as Rust declares it."""

import re

from abicheck import layouts
from abicheck.headers import Function

from ...api import Api
from .syntax import doc, identifier, indented

SCALARS = {
    "char": "c_char",
    "double": "f64",
    "int32_t": "i32",
    "int64_t": "i64",
    "size_t": "usize",
    "uint32_t": "u32",
    "uint64_t": "u64",
    "void": "c_void",
}

# A macro has no type in C. Each gets that of the place where it is used; the first pattern that matches counts.
CONSTANT_TYPES = {
    r"KEEL_VERSION.*|KEEL_TENSOR_.*": "u32",
    r"KEEL_TAG_.*|KEEL_ATTR_SPEC_REQUIRED|KEEL_(CUSTOM|PORT|SCHEMA)_.*": "u64",
    r"KEEL_ATTR_.*|KEEL_FOREVER|KEEL_WHOLE_TENSOR|KEEL_MAX_(TENSOR|MESSAGE)_BYTES": "i64",
    r"KEEL_MAX_.*": "usize",
    r".*": "i32",
}


def declarations(api: Api) -> list[str]:
    """Gives the constants, the types, and the list of functions for the macro that links or loads them."""
    headers = api.headers
    lines = ["", "use std::os::raw::{c_char, c_void};", ""]
    for name, value in api.values.items():
        kind = next(kind for pattern, kind in CONSTANT_TYPES.items() if re.fullmatch(pattern, name))
        lines += [*doc(api.doc(name)), f"pub const {name}: {kind} = {value % 2**64 if kind == 'u64' else value};"]
    lines.append("")
    for name, meaning in headers.typedefs.items():
        lines += [*doc(api.doc(name)), f"pub type {name} = {_type(meaning)};"]
    lines += ["", "opaque_types! {", *indented([f"{name}," for name in headers.opaque_types]), "}"]
    for name, fields in headers.structs.items():
        lines += ["", *doc(api.doc(name)), "#[repr(C)]", "#[derive(Clone, Copy, Debug)]", f"pub struct {name} {{"]
        for field in fields:
            comment = doc(api.doc(f"{name}.{field.name}"))
            lines += indented([*comment, f"pub {identifier(field.name)}: {_type(field.type)},"])
        lines += ["}", f"zeros_by_default!({name});"]
    lines += ["", "functions! {"]
    for function in headers.functions.values():
        lines += indented([*doc(api.doc(function.name)), _prototype(function)])
    return [*lines, "}"]


def layout_test(api: Api) -> list[str]:
    """Gives a test that holds Rust's layouts to what the C compiler says."""
    lines = [
        "//! The sizes and offsets here are the C compiler's.",
        "",
        "use std::mem::{size_of, size_of_val};",
        "",
        "fn place<S, F>(whole: &S, field: &F) -> (usize, usize) {",
        "    (field as *const F as usize - whole as *const S as usize, size_of_val(field))",
        "}",
    ]
    for name, struct in layouts.describe(api.headers).items():
        if struct["type"] != "struct":
            continue
        checks = [
            f"assert_eq!(place(&whole, &whole.{identifier(field['name'])}), ({field['offset']}, {field['size']}));"
            for field in struct["fields"]
        ]
        size = f"assert_eq!(size_of::<keel_sys::{name}>(), {struct['size']});"
        body = [size, f"let whole = keel_sys::{name}::default();", *checks]
        lines += ["", "#[test]", f"fn {name}() {{", *indented(body), "}"]
    return lines


def _prototype(function: Function) -> str:
    parameters = ", ".join(f"{identifier(item.name)}: {_type(item.type)}" for item in function.parameters)
    return f"fn {function.name}({parameters}) -> {_type(function.result)};"


def _type(c_type: str) -> str:
    if callback := re.fullmatch(r"(.*) \(\*\)\((.*)\)", c_type):
        parameters = ", ".join(_type(item) for item in callback[2].split(", ") if item != "void")
        result = "" if callback[1] == "void" else f" -> {_type(callback[1])}"
        return f'Option<unsafe extern "C" fn({parameters}){result}>'
    if array := re.fullmatch(r"(.*)\[(\w+)\]", c_type):
        return f"[{_type(array[1])}; {array[2]}]"
    pointee, star, _ = c_type.rpartition("*")
    if star:
        is_const = "const" in pointee.rpartition("*")[2].split()
        return f"*{'const' if is_const else 'mut'} {_type(pointee)}"
    name = c_type.removeprefix("const ").strip()
    return SCALARS.get(name, name)
