"""Nodes that replace parts of a tensor, as assignments such as `y[:, :2] = v` are exported."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from keel.onnx._builder import Builder
from keel.onnx._folding import sizes_array
from keel.onnx._indices import as_indices, place_along
from keel.onnx._node import Node, axis_of
from keel.onnx._sizes import Shape, Size, count, describe
from keel.onnx._tensor import Array, Indices, Refusal, Tensor, fixed_part


def _indices(node: Node) -> Indices:
    if (indices := as_indices(node.operands[1])) is None:
        raise Refusal(f"its indices '{node.inputs[1]}' must be constant integers")
    return indices


def _places(shape: Shape, axis: int) -> Array:
    """Each element's place along an axis."""
    line = np.array([place_along(size)]) if isinstance(size := shape[axis], Size) else np.arange(size)
    return np.broadcast_to(line.reshape(-1, *[1] * (len(shape) - axis - 1)), fixed_part(shape))


def _whole_axes(x: Tensor, coordinates: Sequence[Array], shape: Shape) -> dict[int, int]:
    """The axes of `x` that are taken as `:` takes them, each with the axis of `shape` that runs along it."""
    whole: dict[int, int] = {}
    for along, size in enumerate(shape):
        places = _places(shape, along)
        for axis, own in enumerate(coordinates):
            if axis in whole or x.shape[axis] != size or not np.array_equal(own, places):
                continue
            if size == 0 or all(other is own or (other == other.take([0], along)).all() for other in coordinates):
                whole[axis] = along
                break
    return whole


def _merged(coordinates: Sequence[Array], sizes: Shape) -> Array:
    """Indices into the one axis that those of `sizes` make."""
    merged = np.zeros((), np.int64)
    for own, size in zip(coordinates, sizes, strict=True):
        if isinstance(size, Size):
            if len(sizes) > 1:
                raise Refusal(f"it indexes several axes, {describe(sizes)}, and one is variable")
            return own
        if (outside := own[(own < -size) | (own >= size)]).size:
            raise Refusal(f"the index {outside[0]} is outside an axis of {size}")
        merged = merged * size + own + size * (own < 0)
    return merged.ravel()


def _assign(builder: Builder, node: Node, coordinates: Sequence[Array], shape: Shape) -> Tensor:
    """`coordinates` index the first axes of the data. Each is the pattern of indices of this shape."""
    adds = node.require("reduction", "none", "add") == "add"
    x, updates = builder.tensor(node[0]), builder.tensor(node[2])
    expected = (*shape, *x.shape[len(coordinates) :])
    # Two symbols may turn out to be equal, which a run checks.
    if len(coordinates) > x.ndim or fixed_part(updates.shape, -1) != fixed_part(expected, -1):
        raise Refusal(f"its updates {describe(updates.shape)} do not fit its indices and its data {describe(x.shape)}")
    whole = _whole_axes(x, coordinates, shape)
    indexed = [axis for axis in range(len(coordinates)) if axis not in whole]
    listed = [along for along in range(len(shape)) if along not in whole.values()]
    axes = [*indexed, *whole, *range(len(coordinates), x.ndim)]
    x = x.transpose(axes)
    updates = updates.transpose([*listed, *whole.values(), *range(len(shape), updates.ndim)])
    if updates.shape == x.shape and not indexed and not listed:
        result = builder.apply("add", x, updates) if adds else updates
    else:
        key = tuple(slice(None) if along in listed else slice(1) for along in range(len(shape)))
        lists = [sizes_array(coordinates[axis][key].ravel()) for axis in indexed]
        if isinstance(length := count(updates.shape[: len(listed)]), Size) or any(own.dtype == object for own in lists):
            raise Refusal("its indices depend on a variable size, other than by taking a whole axis")
        index = np.broadcast_to(_merged(lists, x.shape[: len(indexed)]), length)
        rows = builder.reshape(x, (count(x.shape[: len(indexed)]), *x.shape[len(indexed) :]))
        updates = builder.reshape(updates, (length, *updates.shape[len(listed) :]))
        result = builder.reshape(builder.scatter(rows, index, updates, "add" if adds else "set"), x.shape)
    return result.transpose(np.argsort(axes).tolist())


def _scatter_nd(builder: Builder, node: Node) -> Tensor:
    indices = _indices(node)
    if isinstance(depth := indices.shape[-1], Size):
        raise Refusal(f"each of its indices has {depth} parts")
    return _assign(builder, node, [indices.pattern[..., axis] for axis in range(depth)], indices.shape[:-1])


def _scatter_elements(builder: Builder, node: Node) -> Tensor:
    indices, rank = _indices(node), node[0].ndim
    if len(indices.shape) != rank:
        raise Refusal(f"its indices {describe(indices.shape)} and its data {describe(node[0].shape)} differ in rank")
    coordinates = [_places(indices.shape, axis) for axis in range(rank)]
    coordinates[axis_of(node.attribute("axis", 0), rank)] = indices.pattern
    return _assign(builder, node, coordinates, indices.shape)


LOWERINGS: dict[str, Callable[[Builder, Node], Any]] = {"ScatterElements": _scatter_elements, "ScatterND": _scatter_nd}
