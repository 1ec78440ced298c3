"""Reads the public headers.

They keep to a few plain forms of declaration. Any other form is an error, so nothing escapes the check unseen.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .tools import CheckError

# Macros that shape declarations and have no value.
DECORATIONS = frozenset({"KEEL_API", "KEEL_NOEXCEPT", "KEEL_BEGIN_DECLS", "KEEL_END_DECLS"})

# The name in a macro, a struct, a pointer to a function, or any other declaration.
DECLARED_NAME = re.compile(
    r"#\s*define (\w+)|struct (\w+) \{|\w+[ *]*\(\*(\w+)\)|\b(?!__|visibility)(\w+)(?:\((?!\*)|[;[])"
)


@dataclass(frozen=True)
class Variable:
    """A parameter or a field. `type` holds no names, and its spacing does not depend on the header's."""

    name: str
    type: str


@dataclass(frozen=True)
class Function:
    """A function's prototype."""

    name: str
    result: str
    parameters: tuple[Variable, ...]

    @property
    def pointer_type(self) -> str:
        """The type of a pointer to it."""
        return f"{self.result} (*)({', '.join(parameter.type for parameter in self.parameters) or 'void'})"


@dataclass
class Headers:
    """Everything that a folder of headers declares."""

    files: list[Path]
    functions: dict[str, Function] = field(default_factory=dict)
    """What libkeel exports."""
    plugin_functions: dict[str, Function] = field(default_factory=dict)
    """What a plugin exports."""
    opaque_types: list[str] = field(default_factory=list)
    typedefs: dict[str, str] = field(default_factory=dict)
    structs: dict[str, list[Variable]] = field(default_factory=dict)
    constants: dict[str, str] = field(default_factory=dict)
    """How each is spelt. Only the compiler knows its value: see `probe`."""
    spelt_macros: dict[str, str] = field(default_factory=dict)  # With parameters, or text.
    docs: dict[str, str] = field(default_factory=dict)
    """The doc comments, by the name that each describes: "keel_op_run", "keel_attr.kind" or "op.h"."""
    statements: list[str] = field(default_factory=list)
    """Each declaration but the macros, in order and on one line, with its parameters' names."""


def read_headers(include: Path) -> Headers:
    """Reads every header in `include`/keel."""
    return read_header_files(include, sorted((include / "keel").glob("*.h")))


def read_header_files(include: Path, files: list[Path]) -> Headers:
    """Reads these headers of `include`/keel, and not those that they include."""
    headers = Headers(files)
    if not headers.files:
        raise CheckError(f"there are no headers in {include / 'keel'}")
    for path in headers.files:
        source = path.read_text(encoding="utf-8").replace("\\\n", "")
        headers.docs.update(_docs(source, path.name))
        text = re.sub(r"/\*.*?\*/|//[^\n]*", " ", source, flags=re.DOTALL)
        _read_macros(text, headers)
        for statement in _statements(text):
            headers.statements.append(statement)
            try:
                _read_statement(statement, headers)
            except ValueError as error:
                raise CheckError(f"{path.name}: cannot read `{error}` in `{statement}`") from error
    return headers


def read_symbol_map(path: Path) -> dict[str, str]:
    """Gives the version node of each symbol in a linker version script."""
    text = re.sub(r"/\*.*?\*/", " ", path.read_text(encoding="utf-8"), flags=re.DOTALL)
    versions: dict[str, str] = {}
    for node, body in re.findall(r"([\w.]+)\s*\{(.*?)\}", text, flags=re.DOTALL):
        exported = body.partition("local:")[0].replace("global:", "")
        for symbol in exported.replace(";", " ").split():
            if symbol in versions:
                raise CheckError(f"{path.name} lists {symbol} twice")
            versions[symbol] = node
    return versions


def _docs(source: str, file_name: str) -> Iterator[tuple[str, str]]:
    code = re.sub(r"/\*.*?\*/", lambda comment: " " * len(comment[0]), source, flags=re.DOTALL)
    structs = list(re.finditer(r"typedef struct (\w+) \{[^}]*\}", code))
    for comment in re.finditer(r"/\*\*(<?)(.*?)\*/", source, flags=re.DOTALL):
        text = re.sub(r"^ *\* ?", "", comment[2], flags=re.MULTILINE).strip()
        if text.startswith("@file"):
            yield file_name, text.removeprefix("@file").strip()
            continue
        start = code.rfind("\n", 0, comment.start()) if comment[1] else comment.end()
        if declared := DECLARED_NAME.search(code, start):
            owners = [struct[1] for struct in structs if struct.start() < comment.start() < struct.end()]
            yield ".".join([*owners, next(filter(None, declared.groups()))]), text


def _read_macros(text: str, headers: Headers) -> None:
    for name, parameters, body in re.findall(r"^#\s*define (\w+)(\([^)]*\))?(.*)$", text, flags=re.MULTILINE):
        if parameters or body.lstrip().startswith('"'):
            headers.spelt_macros[name] = " ".join((parameters + body).split())
        elif body.strip() and name not in DECORATIONS:
            headers.constants[name] = body.strip()


def _statements(text: str) -> Iterator[str]:
    code = re.sub(r"^#.*$|\bKEEL_(BEGIN_DECLS|END_DECLS|NOEXCEPT)\b", " ", text, flags=re.MULTILINE)
    for statement in re.findall(r"(?:[^;{]|\{[^}]*\})+", code):
        if statement.strip():
            yield " ".join(statement.split())


def _read_statement(statement: str, headers: Headers) -> None:
    if match := re.fullmatch(r"KEEL_API (.*)", statement):
        function = _function(match[1])
        headers.functions[function.name] = function
    elif match := re.fullmatch(r'__attribute__\(\(visibility\("default"\)\)\) (.*)', statement):
        function = _function(match[1])
        headers.plugin_functions[function.name] = function
    elif match := re.fullmatch(r"typedef struct (\w+) \1", statement):
        headers.opaque_types.append(match[1])
    elif match := re.fullmatch(r"typedef struct (\w+) \{(.*); \} \1", statement):
        headers.structs[match[1]] = [_variable(member) for member in match[2].split(";")]
    elif match := re.fullmatch(r"typedef (.*)", statement):
        typedef = _variable(match[1])
        headers.typedefs[typedef.name] = typedef.type
    else:
        raise ValueError(statement)


def _function(text: str) -> Function:
    match = re.fullmatch(r"([\w *]+?)(\w+)\((.*)\)", text)
    if not match:
        raise ValueError(text)
    parameters = [] if match[3].strip() == "void" else match[3].split(",")
    return Function(match[2], _type(match[1]), tuple(_variable(parameter) for parameter in parameters))


def _variable(text: str) -> Variable:
    text = text.strip()
    if match := re.fullmatch(r"([\w *]+)\(\*(\w+)\)(\(.*\))", text):
        return Variable(match[2], _function("".join(match.groups())).pointer_type)
    if match := re.fullmatch(r"([\w *]+[ *])(\w+)(\[\w+\])?", text):
        return Variable(match[2], _type(match[1]) + (match[3] or ""))
    raise ValueError(text)


def _type(text: str) -> str:
    words = [word for word in re.findall(r"\w+|\*", text) if word != "struct"]
    return " ".join(words).replace("* ", "*")
