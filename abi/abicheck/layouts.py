"""The baseline of types: every struct's fields and every typedef, whether or not an export reaches it."""

from collections.abc import Iterator

from .headers import Headers
from .probe import evaluate
from .record import Record, changes


def describe(headers: Headers) -> Record:
    """Records each typedef's meaning, and each struct's size and fields."""
    expressions = [f"sizeof({struct})" for struct in headers.structs]
    for struct, fields in headers.structs.items():
        expressions += [ask(struct, field.name) for field in fields for ask in (_offset, _size)]
    values = evaluate(headers, expressions)

    record: Record = {name: {"type": "opaque"} for name in headers.opaque_types}
    record |= {name: {"type": meaning} for name, meaning in headers.typedefs.items()}
    for struct, fields in headers.structs.items():
        rows = [
            {
                "name": field.name,
                "offset": values[_offset(struct, field.name)],
                "size": values[_size(struct, field.name)],
                "type": field.type,
            }
            for field in fields
        ]
        record[struct] = {"type": "struct", "size": values[f"sizeof({struct})"], "fields": rows}
    return record


def hidden_padding(record: Record) -> Iterator[str]:
    """Finds padding, in which a later field could land without changing the struct's size."""
    for name, struct in record.items():
        if struct["type"] == "struct" and sum(field["size"] for field in struct["fields"]) != struct["size"]:
            yield f"{name} has hidden padding"


def breaks(old: Record, new: Record) -> Iterator[str]:
    """Types may be added, and a struct that starts with its size may gain fields at its end."""
    for name, before in old.items():
        if name not in new:
            yield f"{name} was removed"
        elif before["type"] == new[name]["type"] == "struct":
            yield from _struct_breaks(name, before["fields"], new[name]["fields"])
        else:
            yield from changes(name, before, new[name], "type")


def grown_structs(old: Record, new: Record) -> list[str]:
    """Names the structs that start with their size and have gained fields."""
    return [
        name
        for name, before in old.items()
        if before["type"] == "struct"
        and _starts_with_size(before["fields"])
        and len(new.get(name, {}).get("fields", [])) > len(before["fields"])
    ]


def _struct_breaks(struct: str, old_fields: list[Record], new_fields: list[Record]) -> Iterator[str]:
    by_name = {field["name"]: field for field in new_fields}
    for field in old_fields:
        subject = f"{struct}.{field['name']}"
        if field["name"] in by_name:
            yield from changes(subject, field, by_name.pop(field["name"]), "offset", "size", "type")
        else:
            yield f"{subject} was removed"
    if not _starts_with_size(old_fields):
        for name in by_name:
            yield f"{struct}.{name} was added, but {struct} does not start with its size and cannot grow"


def _starts_with_size(fields: list[Record]) -> bool:
    return (fields[0]["name"], fields[0]["type"]) == ("size", "size_t")


def _offset(struct: str, field: str) -> str:
    return f"offsetof({struct}, {field})"


def _size(struct: str, field: str) -> str:
    return f"sizeof((({struct} *)0)->{field})"
