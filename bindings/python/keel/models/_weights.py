"""The tensors of a checkpoint or of a model file, by name."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import keel
from keel import Device, DType, Error, Graph, Status, Tensor
from keel.models._conversion import GROUP, Converter, bytes_of, pieces
from keel.models._files import damaged
from keel.models._safetensors import StoredTensor, read_index

FLOAT_TYPES = {"F32": DType.F32, "F16": DType.F16, "BF16": DType.BF16}
QUANTISED_BITS = {"q8": 8, "q4": 4}

_BASE_MODEL_PREFIX = re.compile(r"^(model|transformer)\.")  # Absent if the model was saved without its head.
_DERIVED_BUFFER = re.compile(r"(rotary_emb\.inv_freq|\.attn\.bias|\.attn\.masked_bias)$")  # Older code saved these.

_log = logging.getLogger("keel.models")


@dataclass(frozen=True)
class Matrix:
    """[outputs, inputs] floats, or codes of so many bits with their scales."""

    values: Tensor
    scales: Tensor | None = None
    bits: int = 0


class Weights:
    """Hands a checkpoint's tensors out, mapped from their files, and converted on `host` to the format named."""

    def __init__(self, model: str, files: Iterable[Path], weight_format: str, host: Device) -> None:
        self._model = model
        self._dtype = DType(weight_format) if weight_format in FLOAT_TYPES.values() else None
        self._bits = QUANTISED_BITS.get(weight_format, 0)
        self._converter = Converter(host)
        self._unquantised: set[str] = set()
        self._taken: set[str] = set()
        self._stored: dict[str, StoredTensor] = {}
        for path in files:
            for full_name, tensor in read_index(path).items():
                name = _BASE_MODEL_PREFIX.sub("", full_name)
                if name in self._stored:
                    raise damaged(path, f"holds {name}, and so does {self._stored[name].path.name}")
                if not _DERIVED_BUFFER.search(name):
                    self._stored[name] = tensor

    def __contains__(self, name: str) -> bool:
        return name in self._stored

    def take(self, name: str, shape: tuple[int, ...], rows: range) -> Tensor:
        """Some rows of a tensor of floats."""
        stored, dtype = self._find(name, shape)
        stored = stored.rows(rows)
        if self._dtype is None or self._dtype == dtype:
            return keel.map_file(stored.path, stored.shape, dtype, stored.offset)
        return self._converter.cast(name, stored, dtype, self._dtype)

    def take_matrix(self, name: str, shape: tuple[int, int], rows: range, transposed: bool, least_bits: int) -> Matrix:
        """Some rows of an [outputs, inputs] matrix, which may be quantised. A `transposed` one is stored as that."""
        inputs, stored_shape = shape[1], shape[::-1] if transposed else shape
        if self._bits and inputs % GROUP == 0:
            bits = max(self._bits, least_bits)
            return Matrix(
                *self._converter.quantize(name, *self._find(name, stored_shape), bits, transposed, rows), bits
            )
        if self._bits:
            self._unquantised.add(name)
        if transposed:
            return Matrix(self.take(name, stored_shape, range(inputs)).permute(1, 0)[rows.start : rows.stop])
        return Matrix(self.take(name, shape, rows))

    def drop_if_duplicate(self, name: str, original: str) -> None:
        """Forgets `name` if it has the same bits as `original`, as a tied weight that was saved twice does."""
        one, other = self._stored.get(name), self._stored.get(original)
        if one is None or other is None or (one.dtype, one.shape) != (other.dtype, other.shape):
            return
        pairs = zip(pieces(one, _dtype_of(name, one)), pieces(other, _dtype_of(original, other)), strict=True)
        if all(np.array_equal(bytes_of(a), bytes_of(b)) for a, b in pairs):
            del self._stored[name]

    def finish(self) -> None:
        """Refuses tensors that were never taken, and reports those that could not be quantised."""
        if unused := self._stored.keys() - self._taken:
            listed = _some(unused)
            raise Error(Status.UNSUPPORTED, f"{self._model} has tensors that config.json gives no use for: {listed}")
        if self._unquantised:
            message = "%s: these stay as stored, since their count of inputs is no multiple of %d: %s"
            _log.warning(message, self._model, GROUP, _some(self._unquantised))

    def _find(self, name: str, shape: tuple[int, ...]) -> tuple[StoredTensor, DType]:
        if name not in self._stored:
            raise Error(Status.NOT_FOUND, f"{self._model} lacks the tensor {name}, which config.json calls for")
        self._taken.add(name)
        stored = self._stored[name]
        dtype = _dtype_of(name, stored)
        _check_shape(stored.path, name, stored.shape, shape)
        return stored, dtype


class ExportedWeights:
    """Hands out the constants of an exported model as `Weights` does. They are already converted and transposed."""

    def __init__(self, model: str, graph: Graph) -> None:
        self._model = model
        self._graph = graph
        self._names = set(graph.facts["constants"])

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def take(self, name: str, shape: tuple[int, ...], rows: range) -> Tensor:
        tensor = self._graph.find_constant(name)
        _check_shape(self._model, name, tensor.shape, shape)
        return tensor[rows.start : rows.stop]

    def take_matrix(self, name: str, shape: tuple[int, int], rows: range, transposed: bool, least_bits: int) -> Matrix:
        if scale_name(name) not in self:
            return Matrix(self.take(name, shape, rows))
        outputs, inputs = shape
        bits = 8 if self._graph.find_constant(name).dtype is DType.I8 else 4
        codes = self.take(name, (outputs, inputs * bits // 8), rows)
        return Matrix(codes, self.take(scale_name(name), (outputs, inputs // GROUP), rows), bits)

    def drop_if_duplicate(self, name: str, original: str) -> None:
        """Exporting has done so."""


def scale_name(matrix: str) -> str:
    return f"{matrix}_scale"


def _check_shape(where: object, name: str, shape: tuple[int, ...], expected: tuple[int, ...]) -> None:
    if shape != expected:
        message = f"{where}: {name} has the shape {list(shape)}, and config.json calls for {list(expected)}"
        raise Error(Status.INVALID_ARGUMENT, message)


def _some(names: set[str]) -> str:
    return ", ".join(sorted(names)[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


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
