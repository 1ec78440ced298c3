"""Where the tensors of a safetensors file lie. The safetensors package reads data and does not tell the offsets."""

import json
import logging
import math
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from keel.models._files import damaged, refuse_lfs_pointer

_MAX_HEADER_BYTES = 100_000_000  # The format's own limit.
_SAMPLE_BYTES = 4096

_log = logging.getLogger("keel.models")


@dataclass(frozen=True)
class StoredTensor:
    path: Path
    dtype: str
    """In the format's spelling, such as "BF16"."""
    shape: tuple[int, ...]
    offset: int
    """From the start of the file."""
    nbytes: int

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def rows(self, rows: range) -> Self:
        """A stretch of the first axis."""
        row_bytes = self.nbytes // self.shape[0]
        shape = len(rows), *self.shape[1:]
        return replace(self, shape=shape, offset=self.offset + rows.start * row_bytes, nbytes=len(rows) * row_bytes)


def read_index(path: Path) -> dict[str, StoredTensor]:
    """A file is a little-endian 64-bit length, a JSON header of that length, and the data."""
    try:
        with path.open("rb") as file:
            file_bytes = os.fstat(file.fileno()).st_size
            start = file.read(64)
            refuse_lfs_pointer(path, start)
            header_bytes = int.from_bytes(start[:8], "little")
            if header_bytes > _MAX_HEADER_BYTES:
                raise damaged(path, "is not a safetensors file")
            _require_length(path, file_bytes, 8 + header_bytes)
            file.seek(8)
            header = json.loads(file.read(header_bytes))
        header.pop("__metadata__", None)
        tensors = {name: _parse(path, 8 + header_bytes, entry) for name, entry in header.items()}
    except OSError as error:
        raise damaged(path, f"cannot be read: {error.strerror}") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise damaged(path, f"has a damaged safetensors header ({type(error).__name__}: {error})") from error
    _require_length(path, file_bytes, max((tensor.offset + tensor.nbytes for tensor in tensors.values()), default=0))
    _warn_if_unfilled(tensors)
    return tensors


def _warn_if_unfilled(tensors: dict[str, StoredTensor]) -> None:
    """Download managers make a file at its full size and then fill it. A bias may well be zeros, but no weight is."""
    weights = (name for name, tensor in tensors.items() if name.endswith(".weight") and tensor.nbytes)
    if (name := max(weights, key=lambda name: tensors[name].offset, default=None)) is None:
        return
    last = tensors[name]
    size = min(last.nbytes, _SAMPLE_BYTES)
    with last.path.open("rb") as file:
        places = (last.nbytes - size) // 2, last.nbytes - size
        if not any(any(os.pread(file.fileno(), size, last.offset + place)) for place in places):
            _log.warning("%s ends in zeros where %s should be: its download may not have finished", last.path, name)


def _parse(path: Path, data_offset: int, entry: dict[str, Any]) -> StoredTensor:
    begin, end = entry["data_offsets"]
    shape = tuple(entry["shape"])
    if not all(type(number) is int and number >= 0 for number in (begin, end, *shape)) or end < begin:
        raise ValueError(f"impossible shape or offsets in {entry}")
    return StoredTensor(path, str(entry["dtype"]), shape, data_offset + begin, end - begin)


def _require_length(path: Path, actual: int, needed: int) -> None:
    if actual < needed:
        raise damaged(
            path, f"is cut short, at {actual:,} of at least {needed:,} bytes: delete it and download it again"
        )
