"""Reading a checkpoint's small files, as people really have them."""

import codecs
import json
from pathlib import Path
from typing import Any

from keel._error import Error, Status

_LFS_POINTER = b"version https://git-lfs"


def damaged(path: Path | str, problem: str) -> Error:
    return Error(Status.IO_ERROR, f"{path} {problem}")


def refuse_lfs_pointer(path: Path, first_bytes: bytes) -> None:
    if first_bytes.startswith(_LFS_POINTER):
        raise damaged(path, "is a Git LFS pointer, not the file itself: run `git lfs pull` in its folder")


def read_text(path: Path) -> str:
    """UTF-8 with or without a byte order mark, or UTF-16 with one, as Windows editors save it."""
    try:
        data = path.read_bytes()
        refuse_lfs_pointer(path, data)
        return data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except OSError as error:
        raise damaged(path, f"cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise damaged(path, f"is not UTF-8 text: {error}") from error


def read_json(path: Path) -> dict[str, Any]:
    return parse_json(path, read_text(path))


def parse_json(where: Path | str, text: str) -> dict[str, Any]:
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise damaged(where, f"is not valid JSON: {error}") from error
    if not isinstance(content, dict):
        raise damaged(where, "does not hold a JSON object")
    return content
