"""Nodes that give shapes, or move elements without changing them."""

import itertools
import logging
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import numpy_helper

from keel.onnx import _sizes
from keel.onnx._builder import END, Builder
from keel.onnx._folding import sizes_array
from keel.onnx._node import Node, axis_of
from keel.onnx._sizes import Dim, Size, describe
from keel.onnx._tensor import Array, Operand, Refusal, Tensor

_log = logging.getLogger("keel.onnx")


def _shape(builder: Builder, node: Node) -> Array:
    if isinstance(x := node[0], Tensor):
        for axis, size in enumerate(x.shape):
            if isinstance(size, Size):
                builder.measured.setdefault(size, (x, axis))
    return sizes_array(x.shape[node.attribute("start", 0) : node.attribute("end")])


def _reshape(builder: Builder, node: Node) -> Tensor:
    x = node[0]
    shape, whole = node.reshaped(x.shape), _sizes.count(x.shape)
    if isinstance(whole, Size) and not any(isinstance(size, Size) for size in shape):
        raise Refusal(
            f"it makes {describe(x.shape)} into {describe(shape)}, which suits only the size that it was exported with"
        )
    return builder.reshape(x, shape)


def _flatten(builder: Builder, node: Node) -> Tensor:
    x, axis = node[0], node.attribute("axis", 1)
    return builder.reshape(x, (_sizes.count(x.shape[:axis]), _sizes.count(x.shape[axis:])))


def _squeeze(builder: Builder, node: Node) -> Tensor:
    x = node[0]
    if (given := node.setting("axes", 1)) is not None:
        axes = [axis_of(axis, x.ndim) for axis in np.ravel(given).tolist()]
    else:
        axes = [axis for axis, size in enumerate(x.shape) if size == 1]
        if any(isinstance(size, Size) for size in x.shape):
            _log.warning("Squeeze '%s' names no axes, and will keep a variable one even where it is 1", node.name)
    return builder.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in axes])


def _transpose(builder: Builder, node: Node) -> Tensor:
    x = builder.tensor(node[0])
    if sorted(axes := node.attribute("perm", range(x.ndim)[::-1])) != list(range(x.ndim)):
        raise Refusal(f"perm={axes} is no order of {x.ndim} axes")
    return x.transpose(axes)


def _bound(bound: Dim, size: Dim) -> int:
    """As a number, which counts from the end if it is negative."""
    if isinstance(bound, int):
        return bound
    if isinstance(from_end := bound - size, Size):
        raise Refusal(f"it cuts an axis of {size} at {bound}, which is no fixed distance from either end")
    return from_end if from_end < 0 else END


def _slice(builder: Builder, node: Node) -> Tensor:
    x = builder.tensor(node[0])
    starts, ends = node.setting("starts", 1, sizes=True), node.setting("ends", 2, sizes=True)
    lists = node.setting("axes", 3, range(len(starts))), starts, ends, node.setting("steps", 4, [1] * len(starts))
    if len(set(map(len, lists))) > 1 or 0 in lists[-1]:
        raise Refusal("its starts, ends, axes and steps differ in length, or a step is 0")
    for given_axis, start, end, step in zip(*lists, strict=True):
        size = x.shape[axis := axis_of(given_axis, x.ndim)]
        if step < 0 and isinstance(size, int) and isinstance(start, int):
            start = max(start, -size)  # Python would take nothing.
        first, last = _bound(start, size), _bound(end, size)
        # On a shorter axis a view would clamp these. ONNX counts a negative `size - 5` from the end once more, and
        # moves a backward start to the first element.
        reaches = [-own for own, given in ((first, start), (last, end)) if isinstance(given, Size)]
        reach = max([*reaches, -first if step < 0 and last < 0 else 0])
        if isinstance(size, Size) and reach > 1:
            builder.require_length(x, axis, reach)
        x = builder.slice(x, axis, first, last, step)
        if step == -1 and start == -1 and isinstance(end, int) and end <= -END + 1:
            x = x.like(x.stored, axis, size)
    return x


def _split(builder: Builder, node: Node) -> list[Tensor]:
    x = builder.tensor(node[0])
    axis, parts = axis_of(node.attribute("axis", 0), x.ndim), node.attribute("num_outputs", len(node.outputs))
    whole = x.shape[axis]
    if (sizes := node.setting("split", 1)) is None:
        if isinstance(whole, Size):
            raise Refusal(f"it cuts the variable size {whole} into equal parts")
        sizes = np.diff(np.minimum(np.arange(parts + 1) * -(-whole // max(parts, 1)), whole)).tolist()
    if len(sizes) != len(node.outputs):
        raise Refusal(f"it has {len(node.outputs)} outputs for {len(sizes)} parts")
    if sum(sizes) != whole:
        raise Refusal(f"its parts {sizes} do not make up an axis of {whole}")
    return [builder.slice(x, axis, *ends) for ends in itertools.pairwise([0, *itertools.accumulate(sizes)])]


def _gather_nd(builder: Builder, node: Node) -> Tensor:
    """As x[index] is exported. The axes that are indexed become one."""
    node.require("batch_dims", 0)
    x, index = builder.tensor(node[0]), node.constant(1)
    sizes = np.array(x.shape[: index.shape[-1]])
    if sizes.size == 1:
        return _gather(builder, x, index[..., 0], 0)
    if sizes.dtype == object:
        raise Refusal(f"it indexes several axes of {describe(x.shape)}, and one is variable")
    places = np.ravel_multi_index(tuple(np.moveaxis(index + sizes * (index < 0), -1, 0)), tuple(sizes))
    return _gather(builder, builder.reshape(x, (int(sizes.prod()), *x.shape[sizes.size :])), np.asarray(places), 0)


def _gather(builder: Builder, x: Tensor, index: Operand, axis: int) -> Tensor:
    axis = axis_of(axis, x.ndim)
    if isinstance(size := x.shape[axis], int) and isinstance(index, np.ndarray) and index.dtype != object:
        outside = index[(index < -size) | (index >= size)]
        if outside.size:
            raise Refusal(f"the index {outside[0]} is outside an axis of {size}")
    value = builder.graph.node("gather", x.value, builder.tensor(index).value, axis=axis)
    return Tensor.of(value, (*x.shape[:axis], *index.shape, *x.shape[axis + 1 :]))


def _constant_of_shape(builder: Builder, node: Node) -> Tensor:
    given = node.attribute("value")
    value = np.zeros((), np.float32) if given is None else numpy_helper.to_array(given).reshape(())
    return builder.expand(value, tuple(node.constant(0).tolist()))


def _tile(builder: Builder, node: Node) -> Tensor:
    x = builder.tensor(node[0])
    if len(repeats := node.constant(1).tolist()) != x.ndim:
        raise Refusal(f"it has {len(repeats)} counts for {x.ndim} axes")
    for axis, times in enumerate(repeats):
        if x.shape[axis] == 1:
            x = builder.expand(x, (*x.shape[:axis], times, *x.shape[axis + 1 :]))
        elif isinstance(times, Size):
            raise Refusal(f"it repeats an axis of {x.shape[axis]} a variable number of times")
        else:
            x = builder.concat([x] * times, axis) if times > 0 else builder.slice(x, axis, 0, 0)
    return x


def pad_axis(
    builder: Builder, x: Tensor, axis: int, before: int, after: int, mode: str = "constant", value: float = 0
) -> Tensor:
    """A negative margin cuts."""
    size = x.shape[axis]
    if before < 0 or after < 0:
        x = builder.slice(x, axis, max(-before, 0), after if after < 0 else END)
        size, before, after = x.shape[axis], max(before, 0), max(after, 0)
    if before == after == 0:
        return x
    if size == 0:
        raise Refusal("it pads an empty axis")
    # Counting from each end suits any variable size that is long enough, and a run fails for one that is not.
    length = size if isinstance(size, int) else before + after + 1
    numpy_mode: Any = "edge" if mode == "constant" else mode
    places = np.pad(np.arange(length), (before, after), numpy_mode)
    margins = []
    for sources, from_end in ((places[:before], mode == "wrap"), (places[before + length :], mode != "wrap")):
        margin = [builder.take(x, axis, sources - length * from_end)] if sources.size else []
        margins.append([builder.fill(part, value) if mode == "constant" else part for part in margin])
    return builder.concat([*margins[0], x, *margins[1]], axis)


def _pad(builder: Builder, node: Node) -> Tensor:
    x, mode = builder.tensor(node[0]), node.require("mode", "constant", "edge", "reflect", "wrap")
    pads, axes = node.setting("pads", 1), node.setting("axes", 3, range(x.ndim))
    if len(pads) != 2 * len(axes):
        raise Refusal(f"it has {len(pads)} margins for {len(axes)} axes")
    value = float(np.ravel(node.setting("value", 2, 0))[0])
    for axis, before, after in zip(axes, pads, pads[len(axes) :], strict=False):
        x = pad_axis(builder, x, axis_of(axis, x.ndim), before, after, mode, value)
    return x


LOWERINGS: dict[str, Callable[[Builder, Node], Any]] = {
    "Concat": lambda b, node: b.concat(node.given, axis_of(node.attribute("axis"), node[0].ndim)),
    "ConstantOfShape": _constant_of_shape,
    "Expand": lambda b, node: b.expand(node[0], tuple(node.constant(1).tolist())),
    "Flatten": _flatten,
    "Gather": lambda b, node: _gather(b, b.tensor(node[0]), node[1], node.attribute("axis", 0)),
    "GatherND": _gather_nd,
    "Pad": _pad,
    "Reshape": _reshape,
    "Shape": _shape,
    "Size": lambda _, node: sizes_array([_sizes.count(node[0].shape)]).reshape(()),
    "Slice": _slice,
    "Split": _split,
    "Squeeze": _squeeze,
    "Tile": _tile,
    "Transpose": _transpose,
    "Unsqueeze": lambda b, node: b.reshape(node[0], node.unsqueezed(node[0].shape)),
}
