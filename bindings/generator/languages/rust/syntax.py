"""How Rust spells names and comments."""

import re

KEYWORDS = frozenset(
    {"as", "box", "break", "const", "continue", "dyn", "else", "enum", "fn", "for", "gen", "if", "impl", "in", "let"}
    | {"loop", "match", "mod", "move", "mut", "pub", "ref", "return", "static", "struct", "trait", "type", "use"}
    | {"where", "while", "yield"}
)


def identifier(name: str) -> str:
    """Keeps a name clear of the keywords."""
    return f"{name}_" if name in KEYWORDS else name


def camel_case(name: str) -> str:
    """Turns `rms_norm` into `RmsNorm`."""
    return "".join(word.capitalize() for word in name.split("_"))


def doc(markdown: str) -> list[str]:
    """Makes a doc comment. rustdoc would take a bare code block for a test, and brackets for a link."""
    text = re.sub(r"^```\n(.*?^```)", r"```text\n\1", markdown, flags=re.DOTALL | re.MULTILINE)
    text = re.sub(r"(`+).*?\1|([][<])", lambda found: f"\\{found[2]}" if found[2] else found[0], text, flags=re.DOTALL)
    return [f"/// {line}".rstrip() for line in text.splitlines()]


def indented(lines: list[str]) -> list[str]:
    """Moves lines in by one level."""
    return [f"    {line}".rstrip() for line in lines]
