"""Nodes whose results are known before any run: those of constants, and the arithmetic on shapes."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from keel.onnx._node import Node
from keel.onnx._sizes import Size, count
from keel.onnx._tensor import Array, Refusal

_NOT_CONSTANT = ("Bernoulli", "Dropout", "Multinomial", "If", "Loop", "Scan")
# Before these opsets they meant something else, or the evaluator takes them to be training.
_EVALUATED_SINCE = {"BatchNormalization": 14, "GroupNormalization": 21, "Hardmax": 13, "LogSoftmax": 13, "Softmax": 13}
_REARRANGING = ("Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze", "Unsqueeze")
# The types that only move elements, and the inputs whose elements they move.
_MOVES = {**dict.fromkeys(_REARRANGING, slice(1)), "Concat": slice(None), "ScatterElements": slice(0, 3, 2)}


def _equal(a: Any, b: Any) -> bool:
    # Exporters ask whether a size is -1, which none is.
    if isinstance(a - b, Size) and not any(isinstance(size, int) and size < 0 for size in (a, b)):
        raise Refusal(f"only a run can tell whether {a} equals {b}")
    return bool(a == b)


def _divide(a: Any, b: Any) -> Any:
    return a // b if isinstance(a * b, Size) or a * b >= 0 else -(-a // b)


_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": _divide,
    "Equal": _equal,
    "Where": lambda condition, a, b: a if condition else b,
}


def fold(node: Node) -> Sequence[Array] | None:
    """The results of a node whose operands are all constants, or None if it must be converted after all."""
    arrays: list[Any] = node.operands
    if not all(array is None or isinstance(array, np.ndarray) for array in arrays):
        return None
    if node.proto is None or node.op in _NOT_CONSTANT or node.op.startswith("Random") or not onnx.defs.has(node.op):
        return None
    if node.opset < _EVALUATED_SINCE.get(node.op, 0):
        return None
    if not any(array is not None and array.dtype == object for array in arrays):
        return _evaluate(node, node.proto, arrays)
    results = _fold_sizes(node, node.proto, arrays)
    return results and [_settled(np.asarray(result, object)) for result in results]


def _evaluate(node: Node, proto: onnx.NodeProto, arrays: Sequence[Array | None]) -> list[Array]:
    alone = onnx.helper.make_node(
        node.op, [f"x{i}" if name else "" for i, name in enumerate(node.inputs)], node.outputs
    )
    alone.attribute.extend(proto.attribute)
    feeds = {name: array for name, array in zip(alone.input, arrays, strict=True) if name}
    ports = [[onnx.ValueInfoProto(name=name) for name in names if name] for names in (feeds, node.outputs)]
    try:
        with np.errstate(all="ignore"):
            graph = onnx.helper.make_graph([alone], "", ports[0], ports[1])
            results = ReferenceEvaluator(graph, opsets={"": node.opset}).run(None, feeds)
    except Exception as error:  # The evaluator raises whatever NumPy does.
        raise Refusal(f"its constant result cannot be computed: {error}") from error
    if not all(isinstance(result, np.ndarray | np.generic) and result.dtype.kind not in "OSU" for result in results):
        raise Refusal("its result is no tensor of numbers")
    return [np.asarray(result) for result in results]


def _fold_sizes(node: Node, proto: onnx.NodeProto, arrays: list[Any]) -> Sequence[Any] | None:
    if node.op in _ARITHMETIC:
        return [np.frompyfunc(_ARITHMETIC[node.op], len(arrays), 1)(*(array.astype(object) for array in arrays))]
    if node.op == "Cast" and node.attribute("to") in (onnx.TensorProto.INT64, onnx.TensorProto.INT32):
        return arrays
    if node.op == "ReduceProd" and arrays[0].ndim == 1 and not node.attribute("noop_with_empty_axes"):
        return [[count(arrays[0])] if node.attribute("keepdims", 1) else count(arrays[0])]
    if node.op not in _MOVES or node.attributes.get("reduction", b"none") != b"none":
        return None
    # The evaluator moves the elements' numbers in their stead.
    moved, stand_ins = arrays[_MOVES[node.op]], list(arrays)
    pool = np.concatenate([array.astype(object).ravel() for array in moved])
    numbers = np.split(np.arange(pool.size), np.cumsum([array.size for array in moved]))
    stand_ins[_MOVES[node.op]] = [part.reshape(array.shape) for part, array in zip(numbers, moved, strict=False)]
    if any(array is not None and array.dtype == object for array in stand_ins):
        return None
    return [pool[places] for places in _evaluate(node, proto, stand_ins)]


def sizes_array(sizes: Sequence[Any] | Array) -> Array:
    return _settled(np.array(sizes, object))


def _settled(array: Array) -> Array:
    """An ordinary array, if no Size is left in it."""
    if any(isinstance(item, Size) for item in array.flat):
        return array
    return array.astype(bool if array.size and isinstance(array.flat[0], bool) else np.int64)
