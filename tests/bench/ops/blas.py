"""oneDNN and OpenBLAS as peers for `linear`, called through their C interfaces."""

import ctypes
import functools
import importlib
import os
import sys
import weakref
from collections.abc import Callable
from ctypes import byref, c_char_p, c_float, c_int, c_int64, c_long, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from measure import MeasurementError
from ops import arrays
from ops.arrays import Array
from ops.engines import Peer, Prepared, Unsupported, copies_for

# From <cblas.h>.
_ROW_MAJOR, _AS_IS, _TRANSPOSED = 101, 111, 112
# From <dnnl_types.h>.
_CPU, _IN_ORDER, _UNIMPLEMENTED, _STRICT = 1, 1, 3, 0
_ANY_LAYOUT, _BY_ROWS, _BY_COLUMNS = 1, 3, 14
_SOURCE, _RESULT, _WEIGHTS, _BIAS, _SCALES_OF = 1, 17, 33, 41, 4096
_QUERY_NAME, _QUERY_WEIGHTS = 8, 131
_TYPES = {"float16": 1, "bfloat16": 2, "float32": 3, "int8": 5}
_NEW_NAMESPACE = -1  # From <dlfcn.h>.


def start(threads: int) -> str:
    """Gives both so many threads, and describes them."""
    _openblas().scipy_openblas_set_num_threads(threads)
    _onednn().omp_set_num_threads(threads)
    version = ".".join(map(str, _onednn().dnnl_version()[:3]))
    return f"oneDNN {version}, {b' '.join(_openblas().scipy_openblas_get_config().split()[:2]).decode()}"


def _address(array: Array) -> c_void_p:
    return array.ctypes.data_as(c_void_p)  # Which keeps the array alive.


@functools.cache
def _openblas() -> Any:
    # Its threads then spin for 2^22 cycles after a call: through a turn, but not for long after it.
    os.environ["OPENBLAS_THREAD_TIMEOUT"] = "22"
    package = importlib.import_module("scipy_openblas32")
    library = ctypes.CDLL(str(Path(package.get_lib_dir(), package.get_library(fullname=True))))
    library.scipy_openblas_get_config.restype = c_char_p
    return library


class OpenBlas(Peer):
    """x·weightᵀ by sgemm, or by sgemv for one row. With `transposed`, the weight is stored as [depth, outputs]."""

    engine = "OpenBLAS"

    def __init__(self, x: Array, weight: Array, bias: Array | None = None, *, transposed: bool = False) -> None:
        super().__init__("transposed" if transposed else "", None)
        self._x, self._weight, self._bias, self._transposed = x, weight, bias, transposed

    def prepare(self) -> Prepared:
        y = arrays.empty((len(self._x), len(self._weight)))
        stored = arrays.placed(self._weight.T if self._transposed else self._weight)
        calls = [self._call(arrays.placed(stored), y) for _ in range(copies_for(stored.nbytes))]
        calls[0]()
        return Prepared(calls, [y])

    def _call(self, stored: Array, y: Array) -> Callable[[], object]:
        (tokens, depth), outputs, bias = self._x.shape, y.shape[1], self._bias
        one, beta = c_float(1), c_float(bias is not None)
        x, w = _address(self._x), (_address(stored), stored.shape[1])
        if tokens == 1:
            function, form = _openblas().scipy_cblas_sgemv, _TRANSPOSED if self._transposed else _AS_IS
            arguments = form, *stored.shape, one, *w, x, 1, beta, _address(y), 1
        else:
            function, form = _openblas().scipy_cblas_sgemm, _AS_IS if self._transposed else _TRANSPOSED
            arguments = _AS_IS, form, tokens, outputs, depth, one, x, depth, *w, beta, _address(y), outputs
        product = functools.partial(function, _ROW_MAJOR, *arguments)
        return product if bias is None else lambda: (np.copyto(y, bias), product())


@functools.cache
def _onednn() -> Any:
    """It needs a newer libstdc++ than the one that this process may have loaded, so it gets a namespace of its own."""
    libc = ctypes.CDLL(None)
    libc.dlmopen.restype, libc.dlerror.restype = c_void_p, c_char_p
    path = Path(sys.prefix, "onednn/lib/libdnnl.so.3")
    dlerror = libc.dlerror  # Looking it up later would clear the error.
    if not (handle := libc.dlmopen(c_long(_NEW_NAMESPACE), bytes(path), os.RTLD_NOW)):
        raise MeasurementError(f"{dlerror().decode()}. Run scripts/setup ops")
    library = ctypes.CDLL(str(path), handle=handle)
    library.dnnl_version.restype = ctypes.POINTER(c_int)
    library.dnnl_primitive_desc_query_md.restype = c_void_p
    library.dnnl_memory_desc_get_size.restype = c_size_t
    return library


def _dnnl(name: str, *arguments: Any) -> None:
    if (status := getattr(_onednn(), f"dnnl_{name}")(*arguments)) == _UNIMPLEMENTED:
        raise Unsupported
    if status != 0:
        raise MeasurementError(f"dnnl_{name} gave status {status}")


def _create(kind: str, *arguments: Any, by: str = "") -> c_void_p:
    """An object that lasts as long as its handle."""
    handle = c_void_p()
    _dnnl(by or f"{kind}_create", byref(handle), *arguments)
    weakref.finalize(handle, _dnnl, f"{kind}_destroy", c_void_p(handle.value)).atexit = False
    return handle


@functools.cache
def _engine() -> c_void_p:
    return _create("engine", _CPU, c_size_t(0))


@functools.cache
def _stream() -> c_void_p:
    return _create("stream", _engine(), _IN_ORDER)


def _sizes(*sizes: int) -> Any:
    return (c_int64 * 12)(*sizes)


def _describe(matrix: Array, layout: int = _BY_ROWS) -> c_void_p:
    arguments = 2, _sizes(*matrix.shape), _TYPES[matrix.dtype.name], layout
    return _create("memory_desc", *arguments, by="memory_desc_create_with_tag")


class _Argument(ctypes.Structure):
    _fields_ = (("role", c_int), ("memory", c_void_p))


def _execution(primitive: c_void_p, operands: dict[int, tuple[c_void_p, Array]]) -> Callable[[], int]:
    """An operand is a description and its memory. On a CPU the call returns when the work is done."""
    memories = {role: _create("memory", kind, _engine(), _address(data)) for role, (kind, data) in operands.items()}
    arguments = (_Argument * len(memories))(*memories.items())
    arguments.keep = memories, operands
    return functools.partial(_onednn().dnnl_primitive_execute, primitive, _stream(), len(arguments), arguments)


class OneDnn(Peer):
    """x·weightᵀ by a matmul primitive, with the bias and any scales fused.

    With `packed`, the weight is in the layout that the primitive prefers. `scales` is [outputs, blocks].
    """

    engine = "oneDNN"

    def __init__(
        self, x: Array, weight: Array, bias: Array | None = None, scales: Array | None = None, *, packed: bool = True
    ) -> None:
        super().__init__(weight.dtype.name, None)
        self._x, self._weight, self._bias, self._scales, self._packed = x, weight.T, bias, scales, packed

    def prepare(self) -> Prepared:
        y = arrays.empty((len(self._x), self._weight.shape[1]))
        plain = {_SOURCE: self._x, _RESULT: y}
        if self._bias is not None:
            plain[_BIAS] = self._bias[None]
        if self._scales is not None:
            plain[_SCALES_OF | _WEIGHTS] = arrays.placed(self._scales.T, np.float32)
        operands = {role: (_describe(matrix), matrix) for role, matrix in plain.items()}
        plan = self._plan({role: kind for role, (kind, _) in operands.items()})
        layout = c_void_p(_onednn().dnnl_primitive_desc_query_md(plan, _QUERY_WEIGHTS, 0))
        stored, primitive = self._reordered(layout), _create("primitive", plan)
        calls = [
            _execution(primitive, {**operands, _WEIGHTS: (layout, arrays.placed(stored))})
            for _ in range(copies_for(stored.nbytes))
        ]
        calls[0]()
        return Prepared(calls, [y])

    def _plan(self, kinds: dict[int, c_void_p]) -> c_void_p:
        attributes = _create("primitive_attr")
        if self._scales is not None:
            blocks = self._scales.shape[1]
            groups = (0b10, 0, None) if blocks == 1 else (0b11, 2, _sizes(len(self._weight) // blocks, 1))
            _dnnl("primitive_attr_set_scales", attributes, _WEIGHTS, *groups, _TYPES["float32"])
        if self._weight.dtype == np.int8 and self._x.dtype == np.float32:  # It widens integers only if it is told to.
            _dnnl("primitive_attr_set_fpmath_mode_v2", attributes, _STRICT, 1)
        weights = _describe(self._weight, _ANY_LAYOUT if self._packed else _BY_COLUMNS)
        ports = kinds[_SOURCE], weights, kinds.get(_BIAS), kinds[_RESULT]
        plan = _create("primitive_desc", _engine(), *ports, attributes, by="matmul_primitive_desc_create")
        name = c_char_p()
        _dnnl("primitive_desc_query", plan, _QUERY_NAME, 0, byref(name))
        if (name.value or b"").startswith(b"ref"):  # Scalar code, which would take seconds.
            raise Unsupported
        return plan

    def _reordered(self, layout: c_void_p) -> Array:
        given, stored = (
            _describe(self._weight, _BY_COLUMNS),
            arrays.empty([_onednn().dnnl_memory_desc_get_size(layout)], np.uint8),
        )
        ports = given, _engine(), layout, _engine(), None
        reorder = _create("primitive", _create("primitive_desc", *ports, by="reorder_primitive_desc_create"))
        _execution(reorder, {_SOURCE: (given, self._weight), _RESULT: (layout, stored)})()
        return stored
