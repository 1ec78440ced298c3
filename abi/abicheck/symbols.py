"""The baseline of functions: each one's type, and the version node that holds it."""

from collections.abc import Iterator

from .headers import Headers
from .record import Record, changes


def describe(headers: Headers, symbol_map: dict[str, str]) -> Record:
    """Records every function. A plugin's entry point has no node."""
    functions = headers.functions | headers.plugin_functions
    return {name: {"node": symbol_map.get(name), "type": function.pointer_type} for name, function in functions.items()}


def breaks(old: Record, new: Record) -> Iterator[str]:
    """Functions may only be added, and only in a new node."""
    for name, symbol in old.items():
        if name in new:
            yield from changes(name, symbol, new[name], "node", "type")
        else:
            yield f"{name} was removed"
    released = {symbol["node"] for symbol in old.values()} - {None}
    for name, symbol in new.items():
        if name not in old and symbol["node"] in released:
            yield f"{name} was added to the released node {symbol['node']}, and needs a new one"
