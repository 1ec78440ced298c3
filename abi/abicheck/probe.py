"""Asks the C compiler for the values of integer expressions, since only it knows offsets and macros for certain."""

import tempfile
from pathlib import Path

from .headers import Headers
from .tools import run


def evaluate(headers: Headers, expressions: list[str]) -> dict[str, int]:
    """Evaluates each expression in a strict C99 program that includes every header."""
    lines = ["#include <stdio.h>", *(f"#include <keel/{path.name}>" for path in headers.files), "int main(void) {"]
    # `| 0` refuses a real number, which the cast alone would quietly truncate.
    lines += [f'  printf("%lld\\n", (long long)(({expression}) | 0));' for expression in expressions]
    lines += ["  return 0;", "}", ""]
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "probe.c"), Path(folder, "probe")
        source.write_text("\n".join(lines), encoding="utf-8")
        run("cc", "-std=c99", "-pedantic-errors", "-I", headers.files[0].parents[1], source, "-o", program)
        values = run(str(program)).stdout.split()
    return dict(zip(expressions, map(int, values), strict=True))
