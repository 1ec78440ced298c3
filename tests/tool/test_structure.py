"""Includes run one way, as docs/architecture.md says."""

import re
import tempfile
import unittest
from pathlib import Path

from programs import ROOT

CORE = ["api", "heap", "ops", "comm", "share", "sched", "device", "shmem", "loader", "profile", "base"]
PLUGIN = ["base", "vendor", "drivers/common"]
# What each part may include, beside itself and the public headers.
MAY_INCLUDE = {
    **{part: CORE[place + 1 :] for place, part in enumerate(CORE)},
    "drivers/host": ["base"],
    "drivers/common": ["base"],
    "drivers/ascend": PLUGIN,
    "drivers/gpu": PLUGIN,
    "drivers/cuda": [*PLUGIN, "drivers/gpu"],
    "drivers/opencl": [*PLUGIN, "drivers/gpu"],
    "transports/mpi": ["base"],
    "transports/ucx": ["base"],
    "shims": ["vendor"],
    "vendor": [],
    "pch": [],
    "tool": [],
    "examples": [],
    "bindings": [],
    "include": [],
}


def part_of(path):
    folders = path.parts[1:] if path.parts[0] == "src" else path.parts
    return "/".join(folders[: 2 if folders[0] in ("drivers", "transports") else 1])


def wrong_includes(root):
    sources = [path for top in ("src", "include", "examples", "bindings") for path in (root / top).rglob("*")]
    for source in sorted(path for path in sources if path.suffix in (".c", ".cpp", ".h", ".inc")):
        part = part_of(source.relative_to(root))
        allowed = [part, "include", *MAY_INCLUDE[part]]
        for name in re.findall(r'^\s*#\s*include\s*["<](.+)[">]', source.read_text("utf-8"), re.MULTILINE):
            found = [path.resolve() for path in (source.parent / name, root / "src" / name) if path.is_file()]
            if found and part_of(found[0].relative_to(root)) not in allowed:
                yield f"{source.relative_to(root)} includes {name}"


class Structure(unittest.TestCase):
    def test_each_part_includes_only_those_below_it(self):
        self.assertEqual(list(wrong_includes(ROOT.resolve())), [])

    def test_an_include_that_goes_up_or_across_is_found_however_it_is_spelt(self):
        root = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        files = {
            "src/base/a.h": '#include "sched/b.h"',
            "src/sched/b.h": '#include "base/a.h"\n#include <vector>',
            "src/drivers/host/c.cpp": "#  include <sched/b.h>",
            "examples/d.c": '#include "../src/base/a.h"',
        }
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True)
            (root / name).write_text(text)
        self.assertEqual(
            list(wrong_includes(root)),
            [
                "examples/d.c includes ../src/base/a.h",
                "src/base/a.h includes sched/b.h",
                "src/drivers/host/c.cpp includes sched/b.h",
            ],
        )
