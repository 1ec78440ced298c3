"""Writes a C file that defines each function of Keel's headers as a call through dlvsym and libffi.

A suite links that file instead of libkeel. It reads as any C program does, and meets the library as a binding does.
Usage: generate_calls.py INCLUDE_FOLDER SYMBOL_MAP OUTPUT
"""

import sys
from pathlib import Path

from abicheck.headers import Function, Headers, read_headers, read_symbol_map

FFI_TYPES = {
    "double": "double",
    "int32_t": "sint32",
    "int64_t": "sint64",
    "size_t": "ulong",
    "uint32_t": "uint32",
    "uint64_t": "uint64",
}


def _ffi_type(c_type: str, headers: Headers) -> str:
    meaning = headers.typedefs.get(c_type, c_type)
    return f"&ffi_type_{'pointer' if '*' in meaning else FFI_TYPES[meaning]}"


def _description(function: Function, version: str, headers: Headers) -> str:
    parameters = ", ".join(f'{{"{item.name}", "{item.type}"}}' for item in function.parameters)
    ffi_types = ", ".join(_ffi_type(item.type, headers) for item in function.parameters)
    fields = [
        f'.name = "{function.name}"',
        f'.version = "{version}"',
        f".result = {_ffi_type(function.result, headers)}",
    ]
    if parameters:
        fields += [
            f".count = {len(function.parameters)}",
            f".parameters = {{{parameters}}}",
            f".types = {{{ffi_types}}}",
        ]
    return f"    {{{', '.join(fields)}}},"


def _definition(function: Function, index: int) -> str:
    parameters = ", ".join(f"{item.type} {item.name}" for item in function.parameters) or "void"
    arguments = ", ".join(f"&{item.name}" for item in function.parameters) or "NULL"
    call = f"call_function(&functions[{index}], (void *[]){{{arguments}}})"
    return f"{function.result} {function.name}({parameters}) {{\n  return ({function.result}){call};\n}}\n"


def main() -> None:
    """Writes the file."""
    include, symbol_map, output = map(Path, sys.argv[1:])
    headers = read_headers(include)
    versions = read_symbol_map(symbol_map)
    functions = list(headers.functions.values())
    lines = [
        "/* Written by generate_calls.py from the public headers. */",
        '#include "support/library.h"\n',
        "struct function functions[] = {",
        *(_description(function, versions[function.name], headers) for function in functions),
        "};",
        f"const size_t function_count = {len(functions)};\n",
        *(_definition(function, index) for index, function in enumerate(functions)),
    ]
    output.write_text("\n".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
