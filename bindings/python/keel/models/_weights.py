"""A checkpoint's tensors, by name."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import numpy.typing as npt

import keel
from keel import DType, Error, Status, Tensor
from keel.models._files import damaged
from keel.models._safetensors import StoredTensor, read_index

FLOAT_TYPES = {"F32": DType.F32, "F16": DType.F16, "BF16": DType.BF16}

_BASE_MODEL_PREFIX = re.compile(r"^(model|transformer)\.")  # Absent if the model was saved without its head.
_DERIVED_BUFFER = re.compile(r"(rotary_emb\.inv_freq|\.attn\.bias|\.attn\.masked_bias)$")  # Older code saved these.
_PIECE_ELEMENTS = 1 << 19


class Weights:
    """Hands each tensor out once, mapped from its file, and converted to `dtype` if that is given."""

    def __init__(self, model: str, files: Iterable[Path], dtype: DType | None) -> None:
        self._model = model
        self._converter = None if dtype is None else _Converter(dtype)
        self._stored: dict[str, StoredTensor] = {}
        self.taken_bytes = 0
        for path in files:
            for full_name, tensor in read_index(path).items():
                name = _BASE_MODEL_PREFIX.sub("", full_name)
                if name in self._stored:
                    raise damaged(path, f"holds {name}, and so does {self._stored[name].path.name}")
                if not _DERIVED_BUFFER.search(name):
                    self._stored[name] = tensor

    def __contains__(self, name: str) -> bool:
        return name in self._stored

    def take(self, name: str, shape: tuple[int, ...]) -> Tensor:
        if name not in self._stored:
            raise Error(Status.NOT_FOUND, f"{self._model} lacks the tensor {name}, which config.json calls for")
        stored = self._stored.pop(name)
        dtype = _dtype_of(name, stored)
        if stored.shape != shape:
            raise Error(
                Status.INVALID_ARGUMENT,
                f"{stored.path}: {name} has the shape {list(stored.shape)}, and config.json calls for {list(shape)}",
            )
        if self._converter is None or self._converter.dtype == dtype:
            tensor = keel.map_file(stored.path, shape, dtype, stored.offset)
        else:
            tensor = self._converter.convert(name, stored)
        self.taken_bytes += tensor.nbytes
        return tensor

    def drop_if_duplicate(self, name: str, original: str) -> None:
        """Forgets `name` if it has the same bits as `original`, as a tied weight that was saved twice does."""
        one, other = self._stored.get(name), self._stored.get(original)
        if one is None or other is None or (one.dtype, one.shape) != (other.dtype, other.shape):
            return
        pairs = zip(_pieces(name, one), _pieces(original, other), strict=True)
        if all(np.array_equal(_bytes_of(a), _bytes_of(b)) for a, b in pairs):
            del self._stored[name]

    def refuse_leftovers(self) -> None:
        if self._stored:
            names = sorted(self._stored)
            listed = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
            raise Error(Status.UNSUPPORTED, f"{self._model} has tensors that config.json gives no use for: {listed}")


def _dtype_of(name: str, stored: StoredTensor) -> DType:
    if stored.dtype not in FLOAT_TYPES:
        raise Error(
            Status.UNSUPPORTED,
            f"{stored.path}: {name} is {stored.dtype}, which is not implemented; Keel has {', '.join(FLOAT_TYPES)}",
        )
    dtype = FLOAT_TYPES[stored.dtype]
    if stored.nbytes != stored.size * dtype.itemsize:
        raise damaged(stored.path, f"gives {name} {stored.nbytes} bytes, which does not fit its type and shape")
    return dtype


def _pieces(name: str, stored: StoredTensor) -> Iterator[Tensor]:
    """The elements in order, mapped a piece at a time so that little of the file is ever resident."""
    dtype = _dtype_of(name, stored)
    for start in range(0, stored.size, _PIECE_ELEMENTS):
        count = min(_PIECE_ELEMENTS, stored.size - start)
        yield keel.map_file(stored.path, [count], dtype, stored.offset + start * dtype.itemsize)


def _bytes_of(piece: Tensor) -> npt.NDArray[np.uint8]:
    return np.from_dlpack(piece._handle.export_array(piece.dtype is DType.BF16)).view(np.uint8)


class _Converter:
    """Casts tensors by way of files, since Keel gives a mapped constant's pages back as it packs them.

    Copies in memory would all live until the graph was compiled, and so double the peak.
    """

    def __init__(self, dtype: DType) -> None:
        self.dtype = dtype
        self._cast = keel.Op("elementwise", op="cast", dtype=dtype)
        self._buffer = keel.empty(_PIECE_ELEMENTS, dtype)  # One for each piece would leave holes all over the heap.

    def convert(self, name: str, stored: StoredTensor) -> Tensor:
        try:
            with tempfile.NamedTemporaryFile(prefix="keel-") as file:
                for piece in _pieces(name, stored):
                    file.write(_bytes_of(self._cast(piece, out=self._buffer[: piece.shape[0]])).data)
                file.flush()
                return keel.map_file(file.name, stored.shape, self.dtype)
        except OSError as error:
            raise Error(Status.IO_ERROR, f"cannot convert {name} in the temporary folder (TMPDIR): {error}") from error
