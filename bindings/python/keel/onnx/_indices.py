"""Follows the indices that exporters build for an assignment, which are known now but for the lengths of some axes.

For `y[:, :2] = v`, TorchScript counts up to the batch, and broadcasts and stacks that with the two columns.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper

from keel.onnx import _sizes
from keel.onnx._builder import Builder
from keel.onnx._folding import sizes_array
from keel.onnx._node import Node, axis_of
from keel.onnx._sizes import Dim, Shape, Size
from keel.onnx._tensor import Array, Indices, Refusal, Tensor, fixed_part


def place_along(size: Size) -> Size:
    """Stands for each of 0, 1, 2 and so on, along the axis of that size."""
    return Size.named(f"place({size})")


def as_indices(value: object) -> Indices | None:
    if isinstance(value, np.ndarray) and value.dtype.kind == "i":
        return Indices(value, value.shape)
    return value if isinstance(value, Indices) else None


def computed(builder: Builder, indices: Indices) -> Tensor:
    """For a node that needs them as a tensor after all."""
    if indices.pattern.dtype == object:
        raise Refusal("it uses a Range over a variable size, which can only select a whole axis in an assignment")
    return builder.expand(indices.pattern, indices.shape)


def _spread(x: Indices, shape: Shape) -> Indices | None:
    shape = _sizes.broadcast(x.shape, shape)
    if any(own not in (1, size) for own, size in zip(x.shape[::-1], shape[::-1], strict=False)):
        return None
    return Indices(np.broadcast_to(x.pattern, fixed_part(shape)), shape)


def _range(node: Node) -> Indices | None:
    start, limit, step = (node.constant(index).item() for index in range(3))
    # Any other polynomial might be negative.
    if (start, step) != (0, 1) or not isinstance(limit, Size) or any(times < 0 for _, times in limit.terms):
        return None
    return Indices(np.array([place_along(limit)], object), (limit,))


def _constant_of_shape(node: Node) -> Indices | None:
    if (given := node.attribute("value")) is None or given.data_type != TensorProto.INT64:
        return None
    return _spread(Indices(numpy_helper.to_array(given).reshape(()), ()), tuple(node.constant(0).tolist()))


def _stretches(shape: Shape) -> list[Dim]:
    """Its variable sizes, and the products of the fixed ones between them."""
    result: list[Dim] = [1]
    for size in shape:
        result[-1:] = [result[-1], size, 1] if isinstance(size, Size) else [result[-1] * size]
    return result


def _reshape(node: Node, x: Indices) -> Indices | None:
    shape = node.reshaped(x.shape) if node.op == "Reshape" else node.unsqueezed(x.shape)
    return Indices(x.pattern.reshape(fixed_part(shape)), shape) if _stretches(shape) == _stretches(x.shape) else None


def _add(_: Node, a: Indices, b: Indices) -> Indices | None:
    wide, other = _spread(a, b.shape), _spread(b, a.shape)
    return wide and other and Indices(wide.pattern + other.pattern, wide.shape)


def _concat(node: Node, *parts: Indices) -> Indices | None:
    axis = axis_of(node.attribute("axis"), len(parts[0].shape))
    others = {(part.shape[:axis], part.shape[axis + 1 :]) for part in parts}
    if len(others) > 1 or any(isinstance(part.shape[axis], Size) for part in parts):
        return None
    pattern, (before, after) = np.concatenate([part.pattern for part in parts], axis), others.pop()
    return Indices(pattern, (*before, pattern.shape[axis], *after))


# How many of a node's first inputs are indices, where None is all, and what it makes of them.
_RULES: dict[str, tuple[int | None, Callable[..., Any]]] = {
    "Add": (None, _add),
    "Cast": (1, lambda node, x: x if node.attribute("to") == TensorProto.INT64 else None),
    "Concat": (None, _concat),
    "ConstantOfShape": (0, _constant_of_shape),
    "Expand": (1, lambda node, x: _spread(x, tuple(node.constant(1).tolist()))),
    "Identity": (1, lambda _, x: x),
    "Range": (0, _range),
    "Reshape": (1, _reshape),
    "Shape": (1, lambda node, x: sizes_array(x.shape[node.attribute("start", 0) : node.attribute("end")])),
    "Unsqueeze": (1, _reshape),
}


def follow(node: Node) -> Indices | Array | None:
    """The result of a node that builds indices or asks for their shape, or None if it must be converted after all."""
    if node.op not in _RULES or any(isinstance(operand, Tensor) for operand in node.operands):
        return None
    count, rule = _RULES[node.op]
    given: Sequence[Any] = [as_indices(operand) for operand in node.operands[:count]]
    if not all(x and x.pattern.dtype in (np.int64, object) for x in given):
        return None
    result: Indices | Array | None = rule(node, *given)
    if isinstance(result, Indices):
        variable = [size for size in result.shape if isinstance(size, Size)]
        # A place could not say which of two such axes it is along.
        return result if len(variable) == len(set(variable)) else None
    return result
