"""The baseline's own copy of the headers, against which the tests build the programs of an earlier release."""

import re
from pathlib import Path

NOTICE = "/* Frozen by abi/check --record, without its comments. Do not edit. */"


def write_headers(include: Path, target: Path) -> None:
    """Replaces the headers in `target`/keel. Comments are left out, so that only a change of interface shows."""
    (target / "keel").mkdir(parents=True, exist_ok=True)
    for earlier in target.glob("keel/*.h"):
        earlier.unlink()
    for path in include.glob("keel/*.h"):
        code = re.sub(r"/\*.*?\*/", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)
        lines = [line.rstrip() for line in code.splitlines() if line.strip()]
        (target / "keel" / path.name).write_text("\n".join([NOTICE, *lines, ""]), encoding="utf-8")
