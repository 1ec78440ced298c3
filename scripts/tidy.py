"""usage: tidy.py BUILD_FOLDER SOURCE...

Runs clang-tidy on the sources. Most of its time goes to headers, so C++ files are read as one unit if the build
compiles them as one, or if they share a folder and a target.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

# A file that includes itself, or that configures a header, cannot follow another.
STANDS_ALONE = re.compile(r"^#define (HWY_TARGET_INCLUDE|FMT_HEADER_ONLY)", re.MULTILINE)
IN_SYSTEM_HEADERS = re.compile(r"^\d+ warnings? generated\.\n", re.MULTILINE)


class Unit(NamedTuple):
    flags: tuple[str, ...]
    sources: list[Path]


def compiled_sources(build: Path) -> Iterator[tuple[Path, tuple[Path, tuple[str, ...]]]]:
    """Each source, with a key that it shares with the rest of its unit: a path, and the flags."""
    for entry in json.loads((build / "compile_commands.json").read_text("utf-8")):
        if entry["file"].endswith(".f90"):
            continue
        words = shlex.split(entry["command"])
        flags = tuple(words[1 : words.index("-MD")])
        source = (build / entry["file"]).resolve()
        if "-unity" in source.name:
            for member in re.findall(r"#include<(.*)>", source.read_text("utf-8")):
                path = Path(member).resolve()
                yield path, (source if source.suffix == ".cpp" else path, flags)
        else:
            joins = source.suffix == ".cpp" and not STANDS_ALONE.search(source.read_text("utf-8"))
            yield source, (source.parent if joins else source, flags)


def plan_units(build: Path, sources: list[Path]) -> list[Unit]:
    key_of = dict(compiled_sources(build))
    if strays := [str(source) for source in sources if source not in key_of]:
        sys.exit(f"tidy: {build} does not compile {', '.join(strays)}")
    members: dict[tuple[Path, tuple[str, ...]], list[Path]] = defaultdict(list)
    for source in sorted(sources):
        members[key_of[source]].append(source)
    units = [Unit(flags, group) for (_, flags), group in members.items()]
    return sorted(units, key=lambda unit: -len(unit.sources))


def check(build: Path, number: int, unit: Unit) -> bool:
    main_file = unit.sources[0]
    if len(unit.sources) > 1:
        # The static analyser looks into the files that are included only under this name.
        main_file = build / "tidy" / f"UnifiedSource{number}.cpp"
        lines = [f'#include "{source}"  // NOLINT(bugprone-suspicious-include)\n' for source in unit.sources]
        main_file.write_text("".join(lines), "utf-8")
    settings = next(path for folder in unit.sources[0].parents if (path := folder / ".clang-tidy").exists())
    command = ["clang-tidy-22", "--quiet", f"--config-file={settings}", str(main_file), "--", *unit.flags]
    result = subprocess.run(command, cwd=build, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    print(IN_SYSTEM_HEADERS.sub("", result.stdout), end="", flush=True)
    return result.returncode == 0


def main() -> int:
    build, *sources = (Path(argument).resolve() for argument in sys.argv[1:])
    units = plan_units(build, sources)
    (build / "tidy").mkdir(exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda numbered: check(build, *numbered), enumerate(units)))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
