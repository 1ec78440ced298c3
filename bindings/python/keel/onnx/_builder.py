"""Adds to a graph what the nodes of a network have in common: broadcasting, views and constants."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from keel._graph import Graph, Value
from keel.onnx import _sizes
from keel.onnx._sizes import Dim, Shape, Size, describe
from keel.onnx._tensor import FLOATS, Array, Operand, Refusal, Tensor, dtype_of

END = 2**63 - 1
_COMMUTATIVE = ("add", "mul", "min", "max", "equal", "and", "or")
_MOST_PARTS = 1024  # KEEL_MAX_VARIADIC


class Builder:
    """Every float inside the graph is f32, but for the weights of products, which may stay narrower."""

    def __init__(self) -> None:
        self.graph = Graph()
        self.label = ""  # Of the constants that are added next.
        self.measured: dict[Size, tuple[Tensor, int]] = {}  # A tensor and an axis with each size that was asked for.
        self._constants: dict[object, tuple[Array, Tensor]] = {}

    def tensor(self, operand: Operand, *, weight: bool = False) -> Tensor:
        if isinstance(operand, Tensor):
            return operand
        # By its place in memory, so that a tied weight is stored once.
        key = (operand.ctypes.data, operand.shape, operand.strides, operand.dtype, weight)
        if key not in self._constants:
            value = self.graph.constant(self.label, _storable(operand, weight))
            self._constants[key] = operand, Tensor.of(value, operand.shape)
        return self._constants[key][1]

    def apply(self, op: str, /, *operands: Operand | float, **attrs: Any) -> Tensor:
        """A function of `elementwise`."""
        given = [np.asarray(operand) if isinstance(operand, int | float) else operand for operand in operands]
        if op in _COMMUTATIVE and not isinstance(given[0], Tensor):
            given.reverse()
        shape = _sizes.broadcast(*(operand.shape for operand in given))
        if len(given) == 2 and _is_number(given[1]) and given[1].ndim <= given[0].ndim:
            attrs["scalar"] = float(_storable(np.asarray(given.pop()), weight=False).item())
        whole = [operand for operand in given if isinstance(operand, Tensor) and operand.ndim == len(shape)]
        order = whole[0].order if whole else tuple(range(len(shape)))
        values = [self._arranged(operand, order) for operand in given]
        return Tensor(self.graph.node("elementwise", *values, op=op, **attrs), shape, order)

    def cast(self, x: Operand, dtype: str) -> Tensor:
        x = self.tensor(x)
        return x if x.dtype == dtype else self.apply("cast", x, dtype=dtype)

    def copied(self, x: Tensor) -> Tensor:
        """Stored dense, in the order of its axes."""
        return Tensor.of(self.graph.node("elementwise", x.value, op="cast"), x.shape)

    def widened(self, x: Tensor) -> Tensor:
        return self.cast(x, "f32") if x.dtype in FLOATS else x

    def activate(self, kind: str, x: Operand, up: Tensor | None = None, **attrs: Any) -> Tensor:
        x = self.tensor(x)
        return x.like(
            self.graph.node("activation", x.stored, None if up is None else up.arranged(x.order), kind=kind, **attrs)
        )

    def along(self, op: str, x: Operand, axis: int, **attrs: Any) -> Tensor:
        """An operator that works along one axis and keeps the shape."""
        x = self.tensor(x)
        return x.like(self.graph.node(op, x.stored, axis=x.order.index(axis), **attrs))

    def fill(self, x: Tensor, value: float) -> Tensor:
        return x.like(self.graph.node("fill", x.stored, value=value))

    def reshape(self, x: Operand, shape: Sequence[Dim]) -> Tensor:
        x = self.tensor(x)
        if x.shape == tuple(shape):
            return x
        if (spelt := _spelt(shape)).count(-1) > 1:
            raise Refusal(f"the shape {describe(shape)} has more than one size that is computed from a variable one")
        return Tensor.of(x.value.reshape(*spelt), shape)

    def restated(self, x: Tensor) -> Tensor:
        """A node's result, with the symbols that the graph loses track of when an axis is padded and then cut."""
        spelt = _spelt([x.shape[axis] for axis in x.order])
        return x if -1 in spelt else x.like(x.stored.reshape(*spelt))

    def slice(self, x: Tensor, axis: int, start: int, end: int, step: int = 1) -> Tensor:
        """A view, with bounds as Python has them."""
        whole = x.shape[axis]
        if (start, step) == (0, 1) and end in (END, whole):
            return x
        view = x.stored[(slice(None),) * x.order.index(axis) + (slice(start, end, step),)]
        if isinstance(whole, int):
            return x.like(view, axis, len(range(whole)[start:end:step]))
        # Clamping makes the size no polynomial.
        return x.like(view, axis, Size.named(f"({whole})[{start}:{'' if end == END else end}:{step}]"))

    def require_length(self, x: Tensor, axis: int, least: int) -> None:
        """Has a run refuse a shorter axis. A nested graph's port does that as the run is planned, with no kernel."""
        check, part = Graph(), self.slice(x, axis, 0, least)
        shape = [least if i == axis else f"size{i}" for i in range(x.ndim)]
        check.output("y", check.input(f"{self.label} needs {least} or more along axis {axis}", x.dtype, shape))
        self.graph.node(check, part.value)

    def scatter(self, x: Tensor, index: Array, updates: Tensor, op: str) -> Tensor:
        """A copy of `x` that is updated along its first axis."""
        copy, places = self.graph.node("elementwise", x.stored, op="cast"), self.tensor(index).value
        axis = x.order.index(0)
        return x.like(self.graph.node("scatter", places, updates.arranged(x.order), out=copy, axis=axis, op=op))

    def take(self, x: Tensor, axis: int, index: Sequence[int]) -> Tensor:
        places = self.tensor(np.array(index, np.int64)).value
        return x.like(self.graph.node("gather", x.stored, places, axis=x.order.index(axis)), axis, len(index))

    def concat(self, parts: Sequence[Operand], axis: int, order: Sequence[int] | None = None) -> Tensor:
        if len(parts) > _MOST_PARTS:
            parts = [self.concat(parts[i : i + _MOST_PARTS], axis, order) for i in range(0, len(parts), _MOST_PARTS)]
        tensors = [self.tensor(part) for part in parts]
        if len(tensors) == 1:
            return tensors[0]
        if len({tensor.ndim for tensor in tensors}) > 1:
            raise Refusal(f"its inputs differ in rank: {', '.join(describe(tensor.shape) for tensor in tensors)}")
        order = tuple(order or tensors[0].order)
        joined = self.graph.node("concat", [tensor.arranged(order) for tensor in tensors], axis=order.index(axis))
        shape = [
            sum(sizes) if i == axis else min(sizes, key=lambda size: isinstance(size, Size))
            for i, sizes in enumerate(zip(*(tensor.shape for tensor in tensors), strict=True))
        ]
        return Tensor(joined, tuple(shape), order)

    def expand(self, x: Operand, shape: Shape) -> Tensor:
        """A copy that is broadcast with `shape`."""
        x = self.tensor(x)
        shape = _sizes.broadcast(x.shape, shape)
        x = self.reshape(x, (1,) * (len(shape) - x.ndim) + x.shape)
        for axis, size in enumerate(shape):
            if x.shape[axis] != size:
                line = self.reshape(self._line(size), [size if i == axis else 1 for i in range(len(shape))])
                x = self.apply("where", line, x, x)
        return x

    def _line(self, size: Dim) -> Operand:
        """Some booleans, as many as `size`."""
        if isinstance(size, int):
            return np.ones(size, bool)
        if size not in self.measured:
            raise Refusal(f"no tensor has an axis of {size} to take that size from")
        x, axis = self.measured[size]
        for other in set(range(x.ndim)) - {axis}:
            x = self.slice(x, other, 0, 1)
            x = x.like(x.stored, other, 1)
        return self.cast(x, "bool")

    def _arranged(self, operand: Operand, order: tuple[int, ...]) -> Value:
        if list(order) == sorted(order):
            return self.tensor(operand).value
        shape: Any = (1,) * (len(order) - operand.ndim) + operand.shape
        if isinstance(operand, Tensor):
            return self.reshape(operand, shape).arranged(order)
        return self.tensor(operand.reshape(shape).transpose(order)).value


def _spelt(shape: Sequence[Dim]) -> list[int | str]:
    return [size.symbol or -1 if isinstance(size, Size) else size for size in shape]


def _is_number(operand: Operand) -> bool:
    """Whether an attribute, which is an f64, can stand for it."""
    if isinstance(operand, Tensor) or operand.size != 1 or operand.dtype == object:
        return False
    return operand.dtype.kind not in "iu" or abs(operand.item()) <= 2**53


def _storable(array: Array, weight: bool) -> Array:
    if array.dtype == object:
        raise Refusal(
            f"it computes with {describe(array.flat)}, and a variable size can only give tensors their shapes"
        )
    dtype = dtype_of(onnx.helper.np_dtype_to_tensor_dtype(array.dtype))
    if dtype not in FLOATS or (weight and dtype != "f64"):
        return np.asarray(array, order="C")
    with np.errstate(over="ignore"):
        rounded = np.asarray(array, np.float32, order="C")
    if dtype == "f64":
        # Tiny entries beside ordinary ones matter as little as rounding does.
        lost = np.isinf(rounded) & np.isfinite(array) if rounded.any() else array != 0
        if lost.any():
            raise Refusal(f"its constant {array[lost][0]:g} is outside the range of f32, in which Keel computes")
    return rounded
