"""The command line: gathers what a build offers, then compares it with the baselines or records it."""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from . import abigail, constants, exports, frozen, layouts, record, schemas, symbols
from .headers import read_headers, read_symbol_map
from .schema_reader import read_schemas
from .tools import CheckError

ROOT = Path(__file__).resolve().parents[2]
DUMP_FILE = "libkeel.abi"
RULES = {"symbols": symbols.breaks, "types": layouts.breaks, "constants": constants.breaks, "schemas": schemas.breaks}


@dataclass(frozen=True)
class Build:
    """What one build offers, and what is wrong with it whatever came before."""

    records: dict[str, record.Record]
    dump: str
    faults: list[str]


def main() -> int:
    """Returns 0 if the build is compatible, 1 if it is not, and 2 if that could not be found out."""
    options = _parse_arguments()
    try:
        build = _inspect(options.library, options.include, options.map)
        problems = build.faults if options.record else [*build.faults, *_breaks(build, options.baseline)]
        if options.record and not problems:
            _record(build, options.baseline)
            frozen.write_headers(options.include, options.baseline / "include")
    except (CheckError, OSError) as error:
        print(f"abi/check: {error}", file=sys.stderr)
        return 2
    if problems:
        print(*problems, sep="\n")
        print("The ABI check failed. docs/compatibility.md has the rules.")
        return 1
    counts = ", ".join(f"{len(items)} {name}" for name, items in build.records.items())
    print(f"{'Recorded' if options.record else 'Compatible with the baseline'}: {counts}.")
    return 0


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="abi/check", description="Checks a built libkeel against the recorded ABI.")
    for name, default, meaning in (
        ("--library", "build/src/libkeel.so.1", "the library, built with debug information"),
        ("--include", "include", "the folder that holds keel/*.h"),
        ("--map", "abi/keel.map", "the symbol map"),
        ("--baseline", "abi/baseline", "the folder of baselines"),
    ):
        parser.add_argument(name, type=Path, default=ROOT / default, metavar="PATH", help=f"{meaning} ({default})")
    parser.add_argument("--record", action="store_true", help="replace the baselines with this build's")
    return parser.parse_args()


def _inspect(library: Path, include: Path, map_path: Path) -> Build:
    if not library.is_file():
        raise CheckError(f"there is no library at {library}: build it, or name it with --library")
    headers = read_headers(include)
    symbol_map = read_symbol_map(map_path)
    exported = exports.read_exports(library)
    dump = abigail.dump(library, include)
    records = {
        "symbols": symbols.describe(headers, symbol_map),
        "types": layouts.describe(headers),
        "constants": constants.describe(headers),
        "schemas": read_schemas(library),
    }
    faults = [
        *_labelled("exports", exports.disagreements(headers, symbol_map, exported)),
        *_labelled("loading", exports.bad_manners(library, exported)),
        *_labelled("types", layouts.hidden_padding(records["types"])),
        *_labelled("abidiff", abigail.undescribed(dump, (item.name for item in exported if item.name in symbol_map))),
    ]
    return Build(records, dump, faults)


def _breaks(build: Build, folder: Path) -> Iterator[str]:
    baselines = {name: record.load(folder / f"{name}.json") for name in RULES}
    for name, breaks in RULES.items():
        yield from _labelled(name, breaks(baselines[name], build.records[name]))
    grown = layouts.grown_structs(baselines["types"], build.records["types"])
    yield from _labelled("abidiff", abigail.breaks(folder / DUMP_FILE, build.dump, grown))


def _record(build: Build, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, contents in build.records.items():
        record.save(folder / f"{name}.json", contents)
    (folder / DUMP_FILE).write_text(build.dump, encoding="utf-8")


def _labelled(check: str, problems: Iterator[str]) -> Iterator[str]:
    return (f"{check}: {problem}" for problem in problems)
