#!/usr/bin/env python3
"""Writes the C++ that holds a driver's kernel sources: embed.py OUTPUT FILE..."""

import sys
from pathlib import Path

output, *files = map(Path, sys.argv[1:])
names = [file.name for file in files]
if len(set(names)) < len(names):
    sys.exit(f"kernels are found by their file's name, so these must differ: {sorted(names)}")
entries = "".join(f'    {{"{file.name}", R"source({file.read_text("utf-8")})source"}},\n' for file in files)
output.write_text(
    '#include "drivers/gpu/sources.h"\n\n'
    "std::span<const keel::gpu::SourceFile> keel::gpu::source_files() {\n"
    f"  static constexpr SourceFile kFiles[] = {{\n{entries}  }};\n"
    "  return kFiles;\n}\n",
    "utf-8",
)
