#!/usr/bin/env python3
"""Compares what Keel and its test double assume of CUDA, in src/vendor/cuda, with a toolkit's own headers.

The C++ compiler (CXX, or c++) works out both sides. The exit status is 1 if anything differs, if a header of the
toolkit's lacks something, or if nothing could be confirmed. A library that is not installed is only listed.
"""

import argparse
import re
import sys
from pathlib import Path

from vendor_headers import SOURCES, Item, ask, compile_text, our_answers, report, struct_names

COUNTERPARTS = {
    "cublaslt.h": "cublasLt.h",
    "driver.h": "cuda.h",
    "nccl.h": "nccl.h",
    "nvrtc.h": "nvrtc.h",
    "nvtx.h": "nvtx3/nvToolsExt.h",
}
# The first has NVTX declare its calls and not define them. The last makes the default streams' handles integers.
INCLUSION = '#define NVTX_NO_IMPL\n#include "{}"\n#define CUstream long\n'
# The newer name has the same parameters, but only drivers from CUDA 12.8 on export it.
KNOWINGLY_OLD = {"cuEventElapsedTime"}


def renamed_calls(source: str, folders: list[Path]) -> dict[str, str]:
    """Where a macro gives a call a newer name, the bare one is exported too, with the old parameters."""
    macros = compile_text(source, "-E", "-dM", *(f"-I{folder}" for folder in folders)).stdout
    return {
        old: new for old, new in re.findall(r"^#define (\w+) .*?(\w+_v\d+)", macros, re.M) if old not in KNOWINGLY_OLD
    }


def main() -> int:
    """Prints what differs and what could not be confirmed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER", help="such as /usr/local/cuda/include")
    parser.add_argument("--ours", type=Path, default=SOURCES / "vendor/cuda", help="the declarations to check")
    parser.add_argument("--verbose", action="store_true", help="also list what was confirmed, and by which header")
    arguments = parser.parse_args()
    folders = [folder.resolve() for folder in arguments.folders]

    ours: dict[Item, str] = {}
    theirs: dict[Item, tuple[str, Path]] = {}
    obstacles: dict[Item, str] = {}
    for own in sorted(arguments.ours.resolve().glob("*.h")):
        if own.name not in COUNTERPARTS:
            parser.error(f"COUNTERPARTS does not say what to compare {own.name} with")
        header = next((path for folder in folders if (path := folder / COUNTERPARTS[own.name]).is_file()), None)
        if header is None:
            print(f"not installed: {COUNTERPARTS[own.name]}")
            continue
        declared = our_answers([own])
        source = INCLUSION.format(header)
        reply = ask(source, {item: [] for item in declared}, struct_names(declared), folders)
        renamed = renamed_calls(source, folders)
        ours |= declared
        for item, answer in reply.answers.items():
            theirs[item] = (f"it as {renamed[item.name]}" if item.name in renamed else answer, header)
        obstacles |= dict.fromkeys(declared if reply.failure else [], f"{header.name}: {reply.failure}")
    return 1 if report(ours, theirs, obstacles, arguments.verbose) or not theirs or len(theirs) < len(ours) else 0


if __name__ == "__main__":
    sys.exit(main())
