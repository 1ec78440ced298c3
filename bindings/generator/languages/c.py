"""C needs no binding, so it gets its reference: every header, the plugins' too, as one page of the manual."""

import re
from collections.abc import Iterator
from dataclasses import replace

from abicheck.headers import DECLARED_NAME, read_header_files, read_headers

from ..api import NOTICE, Api

WIDTH = 110
INTRODUCTION = """\
This page is generated from [the headers](../include/keel). [The rules in base.h](#baseh) hold for every call.
A call is in 1.0 unless it says otherwise. To get started, see [the tutorial](tutorial.md).
"""


def emit(api: Api) -> dict[str, str]:
    """Gives the page."""
    include = api.headers.files[0].parents[1]
    whole = replace(api, headers=read_headers(include))
    for_programs = sorted(api.headers.files, key=lambda path: path.name != "base.h")
    for_plugins = [path for path in whole.headers.files if path not in for_programs and path.name != "keel.h"]

    parts = [f"<!-- {NOTICE} -->", "# C reference", INTRODUCTION]
    for title, paths in (("Programs include `<keel/keel.h>`, which has", for_programs), ("Plugins use", for_plugins)):
        parts.append(f"{title} {', '.join(f'[{path.name}](#{path.stem}h)' for path in paths)}.")
    for path in for_programs + for_plugins:
        parts += [f"## {path.name}", _prose(whole, path.name)]
        headers = read_header_files(include, [path])
        if headers.opaque_types:
            parts.append(f"Opaque types: {', '.join(f'`{name}`' for name in headers.opaque_types)}.")
        parts.append(_macro_table(whole, headers.constants, headers.spelt_macros))
        for statement in headers.statements:
            if _name(statement) not in headers.opaque_types:
                parts += _entry(whole, statement)
    return {"docs/c-reference.md": "\n\n".join(part.strip() for part in parts if part) + "\n"}


def _macro_table(api: Api, constants: dict[str, str], spelt: dict[str, str]) -> str:
    rows = [(name, f"`{value}`") for name, value in constants.items()]
    for name, text in spelt.items():
        rows.append((name + text[: text.index(")") + 1], "") if text.startswith("(") else (name, f"`{text}`"))
    lines = [f"| `{name}` | {value} | {_line(api, name.partition('(')[0])} |" for name, value in rows]
    return "\n".join(["| Macro | Value | Meaning |", "|---|---|---|", *lines]) if lines else ""


def _entry(api: Api, statement: str) -> Iterator[str]:
    statement = re.sub(r"^(KEEL_API|__attribute__\S*) ", "", statement)
    name = _name(statement)
    yield f"### {name}"
    if name in api.headers.structs:
        yield _prose(api, name)
        fields = statement[statement.index("{") + 1 : statement.rindex(";")].split(";")
        items = [f"- `{field.strip()}`: {_line(api, f'{name}.{_name(field)}')}" for field in fields]
        yield "\n".join(item.removesuffix(": ") for item in items)
    else:
        yield f"```c\n{_wrapped(statement)};\n```"
        yield _prose(api, name)
    if (since := api.versions.get(name, "KEEL_1.0")) != "KEEL_1.0":
        yield f"Since {since.removeprefix('KEEL_')}."


def _name(declaration: str) -> str:
    declared = DECLARED_NAME.search(declaration + ";")
    assert declared
    return next(filter(None, declared.groups()))


def _wrapped(declaration: str) -> str:
    first, *parameters = declaration.split(", ")
    lines = [first]
    for parameter in parameters:
        lines[-1] += ","
        if len(lines[-1]) + len(parameter) < WIDTH:
            lines[-1] += f" {parameter}"
        else:
            lines.append(f"    {parameter}")
    return "\n".join(lines)


def _prose(api: Api, name: str) -> str:
    """Gives a comment with its calls as links, and with nothing that Markdown would take for a tag or emphasis."""

    def marked(match: re.Match[str]) -> str:
        if match[1] in api.headers.functions or match[1] in api.headers.plugin_functions:
            return f"[{match[0]}](#{match[1]})"
        return f"\\{match[0]}" if match[0] in "<*" else match[0]

    text = re.sub(r"`[^`]*`|(keel_\w+)\(\)|[<*]", marked, api.doc(name))
    return re.sub(r"\s*^- (?=`KEEL_)", "\n\nFailures:\n\n- ", text, count=1, flags=re.MULTILINE)


def _line(api: Api, name: str) -> str:
    return " ".join(_prose(api, name).split()).replace("|", "\\|")
