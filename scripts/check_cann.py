#!/usr/bin/env python3
"""Compares what Keel and its test double assume of CANN, in src/vendor/cann, with CANN's own headers.

The C++ compiler (CXX, or c++) works out both sides. The exit status is 1 if anything differs, or if nothing could be
confirmed.
"""

import argparse
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from vendor_headers import SOURCES, Item, Reply, ask, code_of, our_answers, report, struct_names


def namespaces_at(code: str, place: int) -> list[str]:
    """Those that are open at `place`."""
    blocks: list[str] = []
    for name, brace in re.findall(r"(?:\bnamespace\s+([\w:]+)\s*)?([{}])", code[:place]):
        blocks = [*blocks, name] if brace == "{" else blocks[:-1]
    return [name for name in blocks if name]


class Installation:
    """CANN's headers, in any number of folders."""

    def __init__(self, folders: list[Path]) -> None:
        found: set[Path] = set()
        seen = set()
        for folder in folders:  # An installation is full of links, some of them in circles.
            for parent, inner, files in os.walk(folder.resolve(), followlinks=True):
                seen.add(os.path.realpath(parent))
                inner[:] = sorted(name for name in inner if os.path.realpath(Path(parent, name)) not in seen)
                found |= {path for name in files if name.endswith(".h") and (path := Path(parent, name)).is_file()}
        self.headers = sorted(found, key=lambda path: (len(path.parts), path))  # The public ones lie nearest the top.
        self.include_path: list[Path] = []

    def places(self, items: list[Item]) -> Iterator[tuple[Path, dict[Item, list[str]]]]:
        """Each header that seems to define some of the items."""
        by_name = {item.name: item for item in items}
        for header in self.headers:
            names = by_name.keys() & re.findall(r"\w+", header.read_text(errors="replace"))
            code = code_of(header) if names else ""
            matches = {by_name[name]: by_name[name].definition().search(code) for name in sorted(names)}
            yield header, {item: namespaces_at(code, match.start()) for item, match in matches.items() if match}

    def ask(self, header: Path, scopes: dict[Item, list[str]], structs: list[str]) -> Reply:
        """Finds what the header includes, as the compiler misses it."""
        while True:
            reply = ask(f'#include "{header}"', scopes, structs, self.include_path)
            missed = re.search(r"(\S+): No such file", reply.failure)
            ending = f"/{missed[1]}" if missed else None
            roots = [
                Path(str(path).removesuffix(ending)) for path in self.headers if ending and str(path).endswith(ending)
            ]
            nearest = max(roots, key=lambda root: len(os.path.commonpath([root, header])), default=None)
            if nearest is None or nearest in self.include_path:
                return reply
            self.include_path.append(nearest)


def main() -> int:
    """Prints what differs and what could not be confirmed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER", help="searched to any depth for headers")
    parser.add_argument("--verbose", action="store_true", help="also list what was confirmed, and by which header")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        if not folder.is_dir():
            parser.error(f"{folder} is not a folder")

    ours = our_answers(sorted((SOURCES / "vendor/cann").glob("*.h")))
    items, structs = list(ours), struct_names(ours)
    installation = Installation(arguments.folders)
    theirs: dict[Item, tuple[str, Path]] = {}
    obstacles: dict[Item, str] = {}
    for header, found in installation.places(items):
        if scopes := {item: scope for item, scope in found.items() if item not in theirs}:
            reply = installation.ask(header, scopes, structs)
            theirs |= {item: (answer, header) for item, answer in reply.answers.items()}
            obstacles |= dict.fromkeys(
                scopes if reply.failure else [], f"{header.name} does not compile: {reply.failure}"
            )

    return 1 if report(ours, theirs, obstacles, arguments.verbose) or not theirs else 0


if __name__ == "__main__":
    sys.exit(main())
