"""Checks what the library shows the dynamic linker. None of this needs a baseline."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .headers import Headers
from .tools import run

SONAME = "libkeel.so.1"
RUNTIMES = re.compile(r"(libc|libm|libdl|libpthread|librt|libgcc_s|libstdc\+\+|ld-linux[\w-]*)\.so\.\d+")


@dataclass(frozen=True)
class Export:
    """One entry of the dynamic symbol table that the library defines."""

    name: str
    version: str
    binding: str


def read_exports(library: Path) -> list[Export]:
    """Lists the symbols that leave the library, without the markers of its version nodes."""
    exports = []
    for line in run("readelf", "--dyn-syms", "--wide", library).stdout.splitlines():
        match line.split():
            case [number, _value, _size, _type, binding, _visibility, section, symbol] if number[:-1].isdigit():
                name, _, version = symbol.partition("@")
                is_version_marker = section == "ABS" and re.fullmatch(r"KEEL_[\d.]+", name)
                if section != "UND" and binding != "LOCAL" and not is_version_marker:
                    exports.append(Export(name, version.lstrip("@"), binding))
    return exports


def disagreements(headers: Headers, symbol_map: dict[str, str], exports: list[Export]) -> Iterator[str]:
    """Compares the headers, the symbol map and the library's exports with one another."""
    places = {
        "the headers": set(headers.functions),
        "the symbol map": set(symbol_map),
        "the library": {export.name for export in exports},
    }
    for name in sorted(set().union(*places.values())):
        if lacking := [place for place, names in places.items() if name not in names]:
            having = [place for place in places if place not in lacking]
            yield f"{name} is in {' and '.join(having)}, but not in {' or '.join(lacking)}"
    for export in exports:
        if not export.name.startswith("keel_"):
            yield f"{export.name} is exported, and only keel_ symbols may be"
        if export.version != symbol_map.get(export.name, export.version):
            yield f"{export.name} is in {symbol_map[export.name]} in the map, and '{export.version}' in the library"


def bad_manners(library: Path, exports: list[Export]) -> Iterator[str]:
    """Finds what would stop a host program from loading the library late, or from unloading it."""
    for export in exports:
        if export.binding == "UNIQUE":
            yield f"{export.name} is STB_GNU_UNIQUE, which defeats dlclose"
    dynamic = run("readelf", "--dynamic", "--wide", library).stdout
    flags = " ".join(re.findall(r"\(FLAGS(?:_1)?\)(.*)", dynamic)).split()
    if "STATIC_TLS" in flags:
        yield "the library has the flag STATIC_TLS, so a late dlopen can fail"
    if "NODELETE" in flags:
        yield "the library has the flag NODELETE, which defeats dlclose"
    for needed in re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic):
        if not RUNTIMES.fullmatch(needed):
            yield f"the library needs {needed}, which is not a C or C++ runtime"
    soname = "".join(re.findall(r"\(SONAME\).*\[(.*)\]", dynamic))
    if soname != SONAME:
        yield f"the soname is '{soname}', not {SONAME}"
