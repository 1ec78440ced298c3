"""The binding keeps up with the headers. bindings/generate --check does the same for keel.ops and the schemas."""

import ast
import re
import subprocess
from pathlib import Path

import pytest

import keel
from keel import _core, _graph, _heap, _schema

ROOT = Path(__file__).parents[3]
PACKAGE = ROOT / "bindings/python/keel"
HEADERS = "".join(
    (ROOT / "include" / name).read_text()
    for name in re.findall(r"#include <(keel/.*)>", (ROOT / "include/keel/keel.h").read_text())
)

# Functions that Python has no need to call, and what does their job.
REPLACED = {
    "keel_dtype_size": keel.DType.itemsize,
    "keel_facts_find": keel.Device.facts,
    "keel_group_adopt_mpi": keel.Group.from_mpi,
    "keel_group_rank": keel.Group.facts,
    "keel_group_size": keel.Group.facts,
    "keel_op_device": keel.Op,
    "keel_status_name": keel.Status,
    "keel_tensor_device": keel.Tensor.device,
    "keel_tensor_read": keel.Tensor.copy,
    "keel_tensor_write": keel.Tensor.copy_from,
    "keel_version": keel.__version__,
}


def test_every_function_of_the_headers_is_called_or_has_its_replacement():
    declared = set(re.findall(r"KEEL_API [^;(]*?\b(keel_\w+)\(", HEADERS))
    symbols = subprocess.check_output(["nm", "--dynamic", "--undefined-only", _core.__file__], text=True)
    called = set(re.findall(r"\bkeel_\w+", symbols))
    assert called <= declared
    # A Python object holds one reference, and Python counts the rest.
    assert {name for name in declared - called if not name.endswith("_retain")} == set(REPLACED)


def public(namespace):
    return {name for name in vars(namespace) if not name.startswith("_")}


def test_all_that_the_extension_offers_is_typed_and_used_by_the_package():
    source = "".join(path.read_text() for path in PACKAGE.glob("*.py"))
    stub = ast.parse((PACKAGE / "_core.pyi").read_text()).body
    typed = {node.name: node for node in stub if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    assert set(typed) == public(_core)
    names = {name for name, node in typed.items() if isinstance(node, ast.FunctionDef)}
    for name in typed.keys() - names:
        methods = {node.name for node in typed[name].body if isinstance(node, ast.FunctionDef)} - {"__init__"}
        assert methods == public(getattr(_core, name)), name
        names |= methods
    assert [name for name in names if not re.search(rf"(\.|import ){name}\b", source)] == []


COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


def constants(prefix):
    found = re.findall(rf"#define KEEL_{prefix}(\w+) \(?(-?\d+)U?\)?", HEADERS)
    return {name.lower(): int(value) for name, value in found}


@pytest.mark.parametrize(
    ("prefix", "known"),
    [
        ("ATOMIC_", {name: code for code, name in enumerate(_heap._OPERATIONS)}),
        ("COMPARE_", {COMPARISONS[sign]: code for code, sign in enumerate(_heap._COMPARISONS)}),
        ("ATTR_", {kind: code for code, kind in _schema._KINDS.items()} | {"spec_required": _schema._ATTR_REQUIRED}),
        (
            "PORT_",
            {name: getattr(_schema, f"_PORT_{name.upper()}") for name in ("optional", "in_place", "variadic")},
        ),
        ("VALUE_", {"none": _graph._ABSENT, "new": _graph._NEW}),
    ],
)
def test_each_family_of_constants_is_whole(prefix, known):
    assert constants(prefix) == known
