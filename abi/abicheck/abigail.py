"""Compares the library's own debug information with its baseline, using libabigail."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree import ElementTree

from .tools import run

# abidiff's exit status is a set of bits, of which 1 and 2 mean that it could not compare.
CHANGED, INCOMPATIBLE = 4, 8


def dump(library: Path, include: Path) -> str:
    """Describes the exported functions and the public types that they reach, with no path of this build."""
    return run(
        "abidw",
        *("--headers-dir", include, "--drop-private-types", "--exported-interfaces-only", "--drop-undefined-syms"),
        *("--no-corpus-path", "--no-comp-dir-path", "--short-locs", "--no-show-locs"),
        *("--no-architecture", "--no-elf-needed", "--type-id-style", "hash"),
        library,
    ).stdout


def undescribed(description: str, functions: Iterable[str]) -> Iterator[str]:
    """Finds functions without debug information, for which abidiff would pass any change."""
    declarations = ElementTree.fromstring(description).iterfind(".//function-decl[@elf-symbol-id]")
    described = {declaration.attrib["name"] for declaration in declarations}
    if missing := sorted(set(functions) - described):
        yield f"there is no debug information for {len(missing)} functions, such as {missing[0]}: build with -g"


def breaks(baseline: Path, description: str, grown_structs: list[str]) -> Iterator[str]:
    """Gives abidiff's report, if it finds anything but new functions and the growth of `grown_structs`.

    Suppressing a struct's growth also hides other changes to it. The baseline of types catches those.
    """
    rule = "[suppress_type]\n  type_kind = struct\n  name = {}\n  has_data_member_inserted_at = end\n"
    with tempfile.TemporaryDirectory() as folder:
        current, suppressions = Path(folder, "current.abi"), Path(folder, "growth.suppr")
        current.write_text(description, encoding="utf-8")
        suppressions.write_text("".join(rule.format(struct) for struct in grown_structs), encoding="utf-8")
        options = ["--no-default-suppression", "--no-added-syms", "--suppressions", str(suppressions)]
        result = run("abidiff", *options, baseline, current, accept=(0, CHANGED, CHANGED | INCOMPATIBLE))
    if result.returncode:
        yield result.stdout.strip()
