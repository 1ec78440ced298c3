"""The JSON form in which every baseline but libabigail's is kept."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Record = dict[str, Any]


def load(path: Path) -> Record:
    """Reads a baseline."""
    record: Record = json.loads(path.read_text(encoding="utf-8"))
    return record


def save(path: Path, record: Record) -> None:
    """Writes a baseline, with a line per field, port or symbol, so that its diffs are easy to review."""
    path.write_text(_format(dict(sorted(record.items())), "") + "\n", encoding="utf-8")


def changes(subject: str, old: Record, new: Record, *keys: str) -> Iterator[str]:
    """Describes how `keys` differ between two records of the same thing."""
    for key in keys:
        if old[key] != new[key]:
            yield f"{subject}: {key} changed from {json.dumps(old[key])} to {json.dumps(new[key])}"


def _format(value: object, indent: str) -> str:
    inner = indent + "  "
    if isinstance(value, dict) and (not indent or any(_is_table(item) for item in value.values())):
        lines = [f"{inner}{json.dumps(key)}: {_format(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and _is_table(value):
        return "[\n" + ",\n".join(inner + json.dumps(row) for row in value) + f"\n{indent}]"
    return json.dumps(value)


def _is_table(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(row, dict) for row in value)
