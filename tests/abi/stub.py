"""A stand-in for libkeel that builds in a moment: the real headers and map, empty functions and two small schemas."""

import shutil
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from abicheck.headers import Function, read_headers

ROOT = Path(__file__).resolve().parents[2]
DEFINED_WITH_SCHEMAS = {"keel_schema_list", "keel_dtype_name"}


@dataclass(frozen=True)
class Edit:
    """Replaces text that occurs exactly once in one of the stub's files."""

    file: str
    old: str
    new: str


def build(folder: Path, edits: Iterable[Edit] = (), flags: Iterable[str] = ()) -> None:
    """Copies the interface into `folder`, edits it there, and builds a library that agrees with the result."""
    shutil.copytree(ROOT / "include/keel", folder / "keel")
    shutil.copy(ROOT / "abi/keel.map", folder)
    shutil.copy(Path(__file__).with_name("stub_schemas.c"), folder)
    for edit in edits:
        text = (folder / edit.file).read_text(encoding="utf-8")
        if text.count(edit.old) != 1:
            raise ValueError(f"{edit.file} has {edit.old!r} {text.count(edit.old)} times, not once")
        (folder / edit.file).write_text(text.replace(edit.old, edit.new), encoding="utf-8")

    functions = [item for item in read_headers(folder).functions.values() if item.name not in DEFINED_WITH_SCHEMAS]
    source = "\n".join(["#include <keel/keel.h>", *map(_definition, functions), ""])
    (folder / "stub.c").write_text(source, encoding="utf-8")
    command = ["cc", "-g", "-shared", "-fPIC", "-I.", "stub.c", "stub_schemas.c", "-o", "libkeel.so.1"]
    subprocess.run([*command, "-Wl,--version-script=keel.map,-soname,libkeel.so.1", *flags], cwd=folder, check=True)


def check(folder: Path, baseline: Path, *options: str) -> subprocess.CompletedProcess[str]:
    """Runs abi/check on the stub in `folder`."""
    paths = {"library": folder / "libkeel.so.1", "include": folder, "map": folder / "keel.map", "baseline": baseline}
    return run_check(*(f"--{name}={path}" for name, path in paths.items()), *options)


def run_check(*options: str) -> subprocess.CompletedProcess[str]:
    """Runs abi/check as its users do."""
    command = [sys.executable, str(ROOT / "abi/check"), *options]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)


def _definition(function: Function) -> str:
    parameters = ", ".join(f"{parameter.type} {parameter.name}" for parameter in function.parameters)
    return f"{function.result} {function.name}({parameters or 'void'}) {{ return 0; }}"
