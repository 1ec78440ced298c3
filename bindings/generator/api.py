"""What the bindings are generated from."""

import re
from dataclasses import dataclass
from pathlib import Path

from abicheck.headers import Headers, read_header_files, read_symbol_map
from abicheck.probe import evaluate
from abicheck.schema_reader import Operator, read_operators

# For each generated file to start with, as a comment.
NOTICE = "Written by bindings/generate from Keel's headers and schemas. Do not edit."


@dataclass(frozen=True)
class Api:
    """Keel's interface for applications: <keel/keel.h> and the built-in operators."""

    headers: Headers
    values: dict[str, int]
    """Each constant's value, as an int64_t holds it. `headers.constants` has how it is spelt."""
    versions: dict[str, str]
    """Each function's version node, such as "KEEL_1.0"."""
    operators: list[Operator]

    def doc(self, name: str) -> str:
        """Gives the comment on a declaration as Markdown, or "". A field's name is "keel_attr.kind"."""
        text = re.sub(r"\s*@since [\d.]+", "", self.headers.docs.get(name, ""))
        text, mark, failures = text.partition("@retval")
        items = (" ".join(item.split()).split(" ", 1) for item in (mark + failures).split("@retval")[1:])
        return text + "\n".join(f"- `{status}`: {meaning}" for status, meaning in items)


def read_api(library: Path, include: Path, symbol_map: Path) -> Api:
    """Reads the headers in `include`/keel, and the schemas in a build of them."""
    names = re.findall(r"#include <(.*)>", (include / "keel/keel.h").read_text(encoding="utf-8"))
    headers = read_header_files(include, [include / name for name in names])
    return Api(
        headers=headers,
        values=evaluate(headers, list(headers.constants)),
        versions=read_symbol_map(symbol_map),
        # Only a plugin's operators have a dot in their names, and which plugins are found depends on the machine.
        operators=[operator for operator in read_operators(library) if "." not in operator.name],
    )
