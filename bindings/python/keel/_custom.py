"""Operators written in Python. native/custom.cpp is the other half."""

from __future__ import annotations

import types
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import numpy as np

from keel import _core
from keel._arguments import sizes
from keel._dtype import BY_CODE, DType, TensorType, code_of
from keel._error import Error, Status, invalid
from keel._schema import Attribute, Port, attribute_fields, attribute_values, port_fields
from keel._tensor import NUMPY_TYPES, numpy_bfloat16

_Failure = tuple[int, bytes] | None
_CType = tuple[int, tuple[int, ...]]
_Operand = tuple[_CType, tuple[int, ...], int]
_PLACEHOLDERS = {"int": 0, "real": 0.0, "text": ""}


class Registration:
    """Makes a Python function the host operator `name`, such as "acme.swish", until it is closed or dropped.

    Operators and graphs that use it keep working after that.

    Args:
        kernel: Called with a NumPy array for each input and then each output, None for an absent one, and the
            attributes as keywords. It writes the outputs. The arrays are valid only until it returns.
        shape_rule: For outputs whose ports leave their type or shape open. Called with a `TensorType` or None for each
            input, and the attributes. It gives a list with a (dtype, shape) for each output. An open size is -1.

    Either may run on any thread, and must not wait for Keel. A `keel.Error` that it raises keeps its status.
    """

    def __init__(
        self,
        name: str,
        kernel: Callable[..., object],
        *,
        inputs: Iterable[Port] = (),
        outputs: Iterable[Port] = (),
        attrs: Iterable[Attribute] = (),
        shape_rule: Callable[..., Sequence[tuple[str, Iterable[int]] | None]] | None = None,
    ) -> None:
        def run_kernel(sources: list[_Operand], places: list[_Operand], values: dict[str, Any]) -> None:
            arrays = [*(_array(x, writable=False) for x in sources), *(_array(y, writable=True) for y in places)]
            if kernel(*arrays, **values) is not None:
                raise TypeError("a kernel writes its outputs, as in y[...] = result, and returns None")

        def apply_rule(sources: list[_CType], results: list[_CType], values: dict[str, Any]) -> None:
            assert shape_rule is not None
            given = shape_rule(
                *(TensorType(BY_CODE[code], shape) if code else None for code, shape in sources), **values
            )
            if len(given) != len(results):
                raise ValueError(f"expected the shape rule to give {len(results)} types, got {len(given)}")
            results[:] = [(0, ()) if y is None else (code_of(y[0]), tuple(sizes("shape", y[1]))) for y in given]

        specs = list(attrs)
        defaults = {a.name: _PLACEHOLDERS.get(a.kind, ()) if a.default is None else a.default for a in specs}
        if len(defaults) != len(specs):
            raise invalid("attrs: expected different names")
        self.name = name
        self._handle: _core.Registration | None = _core.register_operator(
            name,
            kernel.__doc__ or "",
            [port_fields(port) for port in inputs],
            [port_fields(port) for port in outputs],
            attribute_values(specs, defaults),
            [attribute_fields(spec) for spec in specs],
            None if shape_rule is None else _reporting(apply_rule),
            _reporting(run_kernel),
        )

    def close(self) -> None:
        """Frees the name."""
        self._handle = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _reporting(function: Callable[..., None]) -> Callable[..., _Failure]:
    """Only an exception's text is kept, since its traceback holds arrays that are about to be invalid."""

    def call(*arguments: object) -> _Failure:
        try:
            function(*arguments)
        except Error as error:
            return error.status, error.message.encode(errors="backslashreplace")
        except Exception as error:
            return Status.INTERNAL, f"{type(error).__name__}: {error}".encode(errors="backslashreplace")
        return None

    return call


def _array(operand: _Operand, *, writable: bool) -> Any:
    (code, shape), strides, address = operand
    if not code:
        return None
    dtype = BY_CODE[code]
    interface = {
        "version": 3,
        "typestr": np.dtype(NUMPY_TYPES[dtype]).str,
        "shape": shape,
        "strides": tuple(stride * dtype.itemsize for stride in strides),
        "data": (address or dtype.itemsize, not writable),  # NumPy takes no null pointer, even for no elements.
    }
    array = np.asarray(types.SimpleNamespace(__array_interface__=interface))
    return array.view(numpy_bfloat16()) if dtype is DType.BF16 else array
