"""Lays out free-form source."""

import textwrap
from collections.abc import Iterable

from ...api import NOTICE

WIDTH = 120


def source(lines: Iterable[str]) -> str:
    """Joins the lines of a file. Long ones are continued at a blank, so no text literal may hold one."""
    return "\n".join(part for line in [f"! {NOTICE}", *lines] for part in _continued(line)) + "\n"


def indented(lines: Iterable[str]) -> list[str]:
    """Moves lines in by one level."""
    return [f"  {line}" if line else "" for line in lines]


def _continued(line: str) -> list[str]:
    if len(line.encode()) <= WIDTH:
        return [line]
    margin = line[: len(line) - len(line.lstrip())]
    if line.lstrip().startswith("!"):
        return textwrap.wrap(line, WIDTH, subsequent_indent=f"{margin}!! ", break_on_hyphens=False)
    *parts, last = textwrap.wrap(line, WIDTH - 2, subsequent_indent=f"{margin}    ", break_on_hyphens=False)
    return [*(f"{part} &" for part in parts), last]
