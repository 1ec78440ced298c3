"""The values of a network while it is converted: computed in each run, or known now."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from onnx import TensorProto

from keel._graph import Value
from keel.onnx._sizes import Shape, Size

# A constant. One that holds a Size has NumPy's type `object`.
Array: TypeAlias = np.ndarray[Any, Any]

_DTYPES: dict[int, str] = {
    TensorProto.FLOAT: "f32",
    TensorProto.FLOAT16: "f16",
    TensorProto.BFLOAT16: "bf16",
    TensorProto.DOUBLE: "f64",
    TensorProto.INT8: "i8",
    TensorProto.UINT8: "u8",
    TensorProto.INT32: "i32",
    TensorProto.INT64: "i64",
    TensorProto.BOOL: "bool",
}
FLOATS = ("f32", "f16", "bf16", "f64")


class Refusal(Exception):
    """Why one node or port cannot be converted."""


def dtype_of(element_type: int) -> str:
    if element_type not in _DTYPES:
        known = element_type in TensorProto.DataType.values()
        raise Refusal(f"Keel has no type for {TensorProto.DataType.Name(element_type) if known else element_type}")
    return _DTYPES[element_type]


@dataclass(frozen=True)
class Tensor:
    """A value of the graph. Axis `i` of `stored` is axis `order[i]` of the network's tensor, whose shape is `shape`.

    Convolutions want channels last. Keeping that order through the nodes between them saves two transposes a layer.
    """

    stored: Value
    shape: Shape
    order: tuple[int, ...]

    @staticmethod
    def of(value: Value, shape: Sequence[Any]) -> Tensor:
        return Tensor(value, tuple(shape), tuple(range(len(shape))))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> str:
        return self.stored.type.dtype

    @property
    def value(self) -> Value:
        return self.arranged(range(self.ndim))

    def arranged(self, order: Sequence[int]) -> Value:
        """A view whose axis `i` is the tensor's axis `order[i]`."""
        return self.stored if tuple(order) == self.order else self.stored.permute(*map(self.order.index, order))

    def transpose(self, axes: Sequence[int]) -> Tensor:
        return Tensor(self.stored, tuple(self.shape[axis] for axis in axes), tuple(map(list(axes).index, self.order)))

    def like(self, stored: Value, axis: int | None = None, size: Any = None) -> Tensor:
        """Another value with this order and shape, or with another size on one axis."""
        return Tensor(stored, tuple(size if i == axis else own for i, own in enumerate(self.shape)), self.order)


@dataclass(frozen=True)
class Indices:
    """Integers that are known now, though `shape` is variable. They join the graph only if a node computes with them.

    `pattern` has one element for all of a variable axis. That is a number, or a Size that says how it varies there.
    """

    pattern: Array
    shape: Shape


def fixed_part(shape: Shape, variable: int = 1) -> tuple[int, ...]:
    return tuple(variable if isinstance(size, Size) else size for size in shape)


Operand: TypeAlias = Tensor | Array
