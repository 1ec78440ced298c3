"""Rust: all of the crate `keel-sys` that follows from the headers, and the typed operators of the crate `keel`."""

from ...api import NOTICE, Api
from . import operators, raw


def emit(api: Api) -> dict[str, str]:
    """Gives the files."""
    files = {
        "keel-sys/src/generated.rs": raw.declarations(api),
        "keel-sys/tests/layouts.rs": raw.layout_test(api),
        "keel/src/ops/generated.rs": operators.wrappers(api),
    }
    return {f"bindings/rust/{name}": "\n".join([f"// {NOTICE}", *lines, ""]) for name, lines in files.items()}
