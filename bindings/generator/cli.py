"""The command line."""

import argparse
import importlib
import pkgutil
import sys
from pathlib import Path

from abicheck.tools import CheckError

from . import languages
from .api import read_api

ROOT = Path(__file__).resolve().parents[2]
LANGUAGES = [module.name for module in pkgutil.iter_modules(languages.__path__)]


def main() -> int:
    """Writes the files that are stale, or with --check names them and fails."""
    arguments = _parse_arguments()
    try:
        api = read_api(arguments.library, arguments.include, arguments.map)
    except CheckError as error:
        print(f"generate: {error}", file=sys.stderr)
        return 2

    files: dict[str, str] = {}
    for language in arguments.language or LANGUAGES:
        files |= importlib.import_module(f"{languages.__name__}.{language}").emit(api)

    stale = [name for name, text in files.items() if not _holds(arguments.output / name, text)]
    for name in stale:
        if arguments.check:
            print(f"{name} is behind the headers or the schemas: run bindings/generate", file=sys.stderr)
        else:
            (arguments.output / name).parent.mkdir(parents=True, exist_ok=True)
            (arguments.output / name).write_text(files[name], encoding="utf-8")
            print(f"wrote {name}")
    return int(arguments.check and bool(stale))


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_text(encoding="utf-8") == text


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Writes the generated parts of the bindings, and the C reference.")
    parser.add_argument("--language", action="append", choices=LANGUAGES, help="only this one; may be repeated")
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a file is stale")
    for name, default, meaning in (
        ("--library", "build/src/libkeel.so.1", "the build to take the schemas from"),
        ("--include", "include", "the folder that holds keel/keel.h"),
        ("--map", "abi/keel.map", "the symbol map"),
        ("--output", ".", "the folder that holds bindings/ and docs/"),
    ):
        parser.add_argument(name, type=Path, default=ROOT / default, metavar="PATH", help=f"{meaning} ({default})")
    return parser.parse_args()
