"""The manual's pages and their fenced blocks."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))]
# Other tests hold these to their sources, and their blocks are declarations and formulas.
GENERATED = ["docs/c-reference.md", "docs/operators.md"]
FENCED = re.compile(r"^(?:<!-- not run: ([^\n]*) -->\n)?( *)```([^\n]*)\n(.*?)^\2```$", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str
    excuse: str | None
    """What the line `<!-- not run: ... -->` above it says."""

    def __str__(self):
        return f"{self.page}:{self.line}"


def read(page):
    return (ROOT / page).read_text("utf-8")


def blocks(page):
    text = read(page)
    return [
        Block(page, text.count("\n", 0, match.start(3)) + 1, match[3], match[4], match[1])
        for match in FENCED.finditer(text)
    ]


def find(language, containing="", page="docs/installing.md"):
    found = [block for block in blocks(page) if block.language == language and containing in block.text]
    assert found, f"{page} has no {language} block with '{containing}'"
    return found[0]


def snippet(*arguments, **named):
    """The text of such a block, for a test that runs it. Given constants, test_snippets.py leaves it be."""
    return find(*arguments, **named).text
