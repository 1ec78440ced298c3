"""keel.ops: a typed function for each operator. Its stub adds the overloads for graph values and optional outputs."""

import math
import textwrap

from abicheck.schema_reader import Attribute, Operator, Port

from ..api import NOTICE, Api

KINDS = {"int": "int", "real": "float", "text": "str", "ints": "Sequence[int]", "reals": "Sequence[float]"}
WIDTH = 120

HEAD = f"""\
# {NOTICE}
# fmt: off
"""
DOC = '''\
# ruff: noqa: RUF002
"""A typed function for each built-in operator.

Each runs on arrays as `keel.run` does, and takes its `device`, `queue`, `group`, `out` and `outputs`. Given a graph's
values, it adds a node to that graph instead.
"""
'''
MODULE_IMPORTS = """
import math
from collections.abc import Sequence
from typing import Any, Literal

from keel._device import Device
from keel._dtype import DType
from keel._group import Group
from keel._ports import Array, Places, Wanted
from keel._queue import Queue
from keel._replay import dispatch as _dispatch
from keel._tensor import Tensor
from keel._typed_call import read_typed_call as _read
"""
STUB_IMPORTS = """
from collections.abc import Sequence
from typing import Any, Literal, overload

from keel._device import Device
from keel._dtype import DType
from keel._graph import Value
from keel._group import Group
from keel._ports import Array, Places, Wanted
from keel._queue import Queue
from keel._tensor import Tensor
"""


def emit(api: Api) -> dict[str, str]:
    """Gives the module and its stub."""
    names = "".join(f'    "{operator.name}",\n' for operator in api.operators)
    functions = "".join(f"\n\n{_function(operator)}" for operator in api.operators)
    overloads = "".join(f"\n{_overloads(operator)}" for operator in api.operators)
    return {
        "bindings/python/keel/ops.py": f"{HEAD}{DOC}{MODULE_IMPORTS}\n__all__ = [\n{names}]\n{functions}",
        "bindings/python/keel/ops.pyi": f"{HEAD}{STUB_IMPORTS}{overloads}",
    }


def _function(operator: Operator) -> str:
    keywords = _keywords(operator)
    updated = ", ".join(f'"{port.name}": {port.name}' for port in operator.outputs if port.in_place)
    arguments = [
        f'_read, None, device, "{operator.name}"',
        _tuple([port.name for port in operator.inputs]),
        _tuple([attribute.name for attribute in operator.attrs]),
        f"{{{updated}}}" if updated else "None",
        *(name if name in keywords else "None" for name in ("out", "outputs", "queue", "group")),
    ]
    parameters = "".join(f"    {one},\n" for one in [*_parameters(operator, "Array"), *keywords.values()])
    result = "Any" if "outputs" in keywords else _result(operator, "Tensor")
    call = _wrapped(", ".join(arguments), " " * 8, " " * 8)
    body = f"{_docstring(operator)}\n    return _dispatch(\n{call}\n    )\n"
    return f"def {operator.name}(\n{parameters}) -> {result}:\n{body}"


def _overloads(operator: Operator) -> str:
    keywords = _keywords(operator)
    optional = keywords.pop("outputs", None) is not None
    forms = [("Array", "Tensor", [*keywords.values()])]
    if any(not port.optional for port in operator.inputs):  # Otherwise there may be no value to find the graph by.
        forms.append(("Value", "Value", ["out: Any = None"] if "out" in keywords else []))
    signatures = []
    for given, kind, rest in forms:
        parameters = [*_parameters(operator, given), *rest]
        signatures.append((parameters, _result(operator, kind)))
        if optional:
            signatures.append(([*parameters, "outputs: Wanted"], "Any"))
    mark = "@overload\n" if len(signatures) > 1 else ""
    return (
        "".join(
            f"{mark}def {operator.name}(\n{_packed(parameters)}) -> {result}: ...\n"
            for parameters, result in signatures
        )
        .replace("-math.inf", "...")
        .replace("math.inf", "...")
        .replace("math.nan", "...")
    )


def _parameters(operator: Operator, array: str) -> list[str]:
    """The inputs, the outputs that are updated in place, and the attributes."""
    last_required = max((i for i, port in enumerate(operator.inputs) if not port.optional), default=-1)
    return [
        *(_port(port, array, has_default=i > last_required) for i, port in enumerate(operator.inputs)),
        "*",
        *(_port(port, array, has_default=port.optional) for port in operator.outputs if port.in_place),
        *map(_attribute, operator.attrs),
    ]


def _keywords(operator: Operator) -> dict[str, str]:
    made = [port for port in operator.outputs if not port.in_place]
    keywords = {
        "device": "Device | str | None = None",
        "queue": "Queue | None = None",
        "group": "Group" if operator.collective else "",
        "out": "Places = None" if made else "",
        "outputs": "Wanted = None" if any(port.optional for port in made) else "",
    }
    return {name: f"{name}: {rest}" for name, rest in keywords.items() if rest}


def _port(port: Port, array: str, *, has_default: bool) -> str:
    annotation = f"Sequence[{array}]" if port.variadic else array
    return f"{port.name}: {annotation}{' | None' * port.optional}{' = None' * has_default}"


def _attribute(attribute: Attribute) -> str:
    default = attribute.default
    if attribute.kind == "int" and (attribute.minimum, attribute.maximum) == (0, 1):
        annotation, default = "bool", bool(default)
    elif attribute.choices:
        choices = dict.fromkeys([*([] if attribute.required else [default]), *attribute.choices])
        annotation = f"Literal[{', '.join(map(_literal, choices))}]" + " | DType" * attribute.name.endswith("dtype")
    else:
        annotation = KINDS[attribute.kind]
    parameter = f"{attribute.name}: {annotation}" + ("" if attribute.required else f" = {_literal(default)}")
    return _wrapped(parameter, " " * 4, " " * 8).lstrip()


def _literal(value: object) -> str:
    if isinstance(value, list):
        return _tuple([_literal(item) for item in value])
    if isinstance(value, float) and not math.isfinite(value):
        return repr(value).replace("inf", "math.inf").replace("nan", "math.nan")
    return f'"{value}"' if isinstance(value, str) else repr(value)


def _result(operator: Operator, kind: str) -> str:
    """What a call with no `outputs` gives. Some optional outputs come with an optional argument."""
    optional_inputs = {port.name for port in operator.inputs if port.optional}
    if any(port.optional and (port.in_place or port.type_of in optional_inputs) for port in operator.outputs):
        return "Any"
    if any(port.variadic for port in operator.outputs):
        return f"tuple[{kind}, ...]"
    count = sum(not port.optional for port in operator.outputs)
    return kind if count == 1 else f"tuple[{', '.join([kind] * count) or '()'}]"


def _docstring(operator: Operator) -> str:
    summary, _, details = operator.doc.strip().partition("\n")
    arguments = [
        *map(_port_entry, [*operator.inputs, *(port for port in operator.outputs if port.in_place)]),
        *(f"{attribute.name}: {attribute.doc}" for attribute in operator.attrs),
    ]
    results = [_port_entry(port, "Optional." if port.optional else "") for port in operator.outputs]
    parts = [summary, *map(_paragraph, filter(None, details.strip().split("\n\n")))]
    for title, entries in (("Args", arguments), ("Returns", results)):
        if entries:
            parts.append("\n".join([f"    {title}:", *(_wrapped(entry, " " * 8, " " * 12) for entry in entries)]))
    text = "\n\n".join(parts).replace("\\", "\\\\")
    return f'    """{text}\n    """'


def _port_entry(port: Port, note: str = "") -> str:
    shape = "" if port.shape == "*" else f"[{', '.join(port.shape.split())}]"
    dtypes = f"as {port.type_of}" if port.type_of else " ".join(port.dtypes)
    return f"{port.name} ({f'{dtypes} {shape}'.strip()}): {port.doc} {note}"


def _paragraph(text: str) -> str:
    """A table's rows and a list's items keep their own lines."""
    items = text.replace("\n|", "\0|").replace("\n- ", "\0- ").split("\0")
    return "\n".join(_wrapped(item, " " * 4, " " * (6 if item[0] in "|-" else 4)) for item in items)


def _packed(parameters: list[str]) -> str:
    lines = [""]
    for parameter in parameters[:-1] if parameters[-1] == "*" else parameters:
        if lines[-1] and len(lines[-1]) + len(parameter) > WIDTH - 6:
            lines.append("")
        lines[-1] += f" {parameter},"
    return "".join(f"   {line}\n" for line in lines)


def _tuple(items: list[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def _wrapped(text: str, first: str, rest: str) -> str:
    return textwrap.fill(
        text, WIDTH - 1, initial_indent=first, subsequent_indent=rest, break_long_words=False, break_on_hyphens=False
    )
