"""Casting and quantising a checkpoint's tensors, a piece at a time.

Results go by way of files, since Keel gives a mapped constant's pages back as it packs them. Copies in memory would all
live until the graph was compiled, and so double the peak.
"""

import contextlib
import tempfile
from collections.abc import Iterator
from typing import IO

import numpy as np
import numpy.typing as npt

import keel
from keel import DType, Error, Status, Tensor
from keel.models._safetensors import StoredTensor

GROUP = 32
"""So many weights of a row share one f16 scale."""

_PIECE_ELEMENTS = 1 << 19


def pieces(stored: StoredTensor, dtype: DType, multiple: int = 1) -> Iterator[Tensor]:
    """The elements in order, mapped a piece at a time so that little of the file is ever resident."""
    step = _rows_per_piece(multiple) * multiple
    for start in range(0, stored.size, step):
        yield keel.map_file(
            stored.path, [min(step, stored.size - start)], dtype, stored.offset + start * dtype.itemsize
        )


def bytes_of(piece: Tensor) -> npt.NDArray[np.uint8]:
    return np.from_dlpack(piece._handle.export_array(piece.dtype is DType.BF16, -1)).view(np.uint8)


class Converter:
    """Reuses its buffers, because one for each piece would leave holes all over the heap."""

    def __init__(self, device: keel.Device) -> None:
        self._host = device
        self._buffers: dict[tuple[str, DType], Tensor] = {}

    def cast(self, name: str, stored: StoredTensor, dtype: DType, target: DType) -> Tensor:
        cast = keel.Op("elementwise", device=self._host, op="cast", dtype=target)
        with _temporary_file(name) as file:
            for piece in pieces(stored, dtype):
                _append(file, cast(piece, out=self._buffer("values", target, 1, piece.shape[0]).reshape(-1)))
            return keel.map_file(_path(file), stored.shape, target)

    def quantize(
        self, name: str, stored: StoredTensor, dtype: DType, bits: int, transposed: bool, wanted: range
    ) -> tuple[Tensor, Tensor]:
        """The codes and scales of the `wanted` rows of a matrix, or of its transpose. Its rows are whole groups."""
        outputs, inputs = len(wanted), stored.shape[0 if transposed else 1]
        code_type, code_width, groups = DType.I8 if bits == 8 else DType.U8, inputs * bits // 8, inputs // GROUP
        quantize = keel.Op("quantize", device=self._host, bits=bits, block=GROUP, scale_dtype="f16", method="search")
        with _temporary_file(name) as code_file, _temporary_file(name) as scale_file:
            for rows in _rows(stored, dtype, transposed, wanted):
                codes = self._buffer("values", code_type, rows.shape[0], code_width)
                scales = self._buffer("scales", DType.F16, rows.shape[0], groups)
                quantize.launch([rows], [codes, scales])
                _append(code_file, codes)
                _append(scale_file, scales)
            return (
                keel.map_file(_path(code_file), (outputs, code_width), code_type),
                keel.map_file(_path(scale_file), (outputs, groups), DType.F16),
            )

    def _buffer(self, use: str, dtype: DType, rows: int, width: int) -> Tensor:
        key, size = (use, dtype), rows * width
        if key not in self._buffers or self._buffers[key].shape[0] < size:
            self._buffers[key] = keel.empty(max(size, _PIECE_ELEMENTS), dtype, self._host)
        return self._buffers[key][:size].reshape(rows, width)


def _rows_per_piece(width: int) -> int:
    return max(1, _PIECE_ELEMENTS // width)


def _rows(stored: StoredTensor, dtype: DType, transposed: bool, wanted: range) -> Iterator[Tensor]:
    height, width = stored.shape
    if not transposed:
        return (piece.reshape(-1, width) for piece in pieces(stored.rows(wanted), dtype, width))
    # A column crosses every page of the matrix, so mapping less than all of it would save nothing.
    columns, step = (
        keel.map_file(stored.path, stored.shape, dtype, stored.offset).permute(1, 0),
        _rows_per_piece(height),
    )
    return (columns[start : min(start + step, wanted.stop)] for start in wanted[::step])


def _append(file: IO[bytes], piece: Tensor) -> None:
    file.write(bytes_of(piece).data)
    file.flush()


def _path(file: IO[bytes]) -> str:
    """The file has no name, so that a process which is killed leaves nothing behind."""
    return f"/proc/self/fd/{file.fileno()}"


@contextlib.contextmanager
def _temporary_file(name: str) -> Iterator[IO[bytes]]:
    try:
        with tempfile.TemporaryFile(prefix="keel-") as file:
            yield file
    except OSError as error:
        raise Error(Status.IO_ERROR, f"cannot convert {name} in the temporary folder (TMPDIR): {error}") from error
