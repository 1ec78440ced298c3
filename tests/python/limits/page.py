"""The tables of docs/limits.md, whose figures are what the trials expect."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[3]

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_MINUS = "\N{MINUS SIGN}"
_FIGURE = re.compile(rf"({_MINUS}?[0-9]+(?:[,.][0-9]+)*)([{_SUPERSCRIPTS}]*)( {_MINUS} 1)?")


def rows():
    """The figures in the second cell of each row, by the text of its first."""
    section = (ROOT / "docs/limits.md").read_text(encoding="utf-8").partition("\n## Settings")[0]
    cells = [line.removeprefix("| ").split(" | ") for line in section.splitlines() if line.startswith("| ")]
    return {what: figures(limit) for what, limit, *_ in cells if what != "What"}


def figures(text):
    found = []
    for digits, power, less_one in _FIGURE.findall(text):
        number = (float if "." in digits else int)(digits.replace(",", "").replace(_MINUS, "-"))
        exponent = int(power.translate(str.maketrans(_SUPERSCRIPTS, "0123456789")) or 1)
        found.append(number**exponent - bool(less_one))
    return found
