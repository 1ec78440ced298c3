"""Compiles with the real NVRTC the sources that the double for CUDA has left in a folder, and names any that fail.

Of the forms of one kernel that differ only in their arguments, it takes the first.
"""

import re
import sys
from pathlib import Path

from .nvrtc import CompileError, Nvrtc


def sources_in(folder):
    """Each source, by its kernel's name with any template arguments, and the text before its entry point."""
    sources = {}
    for path in sorted(folder.glob("*.cu"), key=lambda path: path.stat().st_mtime_ns):
        source = path.read_text()
        kernel = re.match(r"  (.+?)\(work\b", source.splitlines()[-2])[1]
        sources.setdefault((kernel, source.partition('#line 1 "entry"')[0]), source)
    return sources


def main(folder):
    nvrtc = Nvrtc()
    # The whole compiler and assembler run, but optimise little.
    quickly = ["--Ofast-compile=max"] if nvrtc.version >= (12, 9) else []
    failures = []
    for (kernel, _), source in sources_in(folder).items():
        options = source.partition("\n")[0].split()[1:]
        try:
            nvrtc.compile(source, [*options, *quickly, "--disable-warnings"])
        except CompileError as error:
            failures.append(f"{kernel} with {options[0]}:\n{error}")
    return "\n".join(failures) or None


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
