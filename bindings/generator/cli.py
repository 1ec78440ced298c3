"""The command line."""

import argparse
import importlib
import pkgutil
import sys
from pathlib import Path

from abicheck.tools import CheckError

from . import languages
from .api import ROOT, read_api

LANGUAGES = [module.name for module in pkgutil.iter_modules(languages.__path__)]


def main() -> int:
    """Writes the files that are stale, or with --check names them and fails."""
    arguments = _parse_arguments()
    try:
        api = read_api(arguments.library)
    except CheckError as error:
        print(f"generate: {error}", file=sys.stderr)
        return 2

    files: dict[str, str] = {}
    for language in arguments.language or LANGUAGES:
        files |= importlib.import_module(f"{languages.__name__}.{language}").emit(api)

    stale = [name for name, text in files.items() if not _holds(ROOT / name, text)]
    for name in stale:
        if arguments.check:
            print(f"{name} is behind the headers or the schemas: run bindings/generate", file=sys.stderr)
        else:
            (ROOT / name).parent.mkdir(parents=True, exist_ok=True)
            (ROOT / name).write_text(files[name], encoding="utf-8")
            print(f"wrote {name}")
    return int(arguments.check and bool(stale))


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_text(encoding="utf-8") == text


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Writes the generated parts of the bindings.")
    parser.add_argument("--language", action="append", choices=LANGUAGES, help="only this one; may be repeated")
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a file is stale")
    parser.add_argument(
        "--library",
        type=Path,
        default=ROOT / "build/src/libkeel.so.1",
        metavar="PATH",
        help="the build to take the schemas from (build/src/libkeel.so.1)",
    )
    return parser.parse_args()
