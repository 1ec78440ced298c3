"""Resize, as PyTorch's Upsample and interpolate export it: nearest or linear, one axis at a time."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from keel.onnx._builder import Builder
from keel.onnx._node import Node, axis_of
from keel.onnx._sizes import Dim, Size
from keel.onnx._tensor import Array, Refusal, Tensor

_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda places: np.ceil(places - 0.5),
    "round_prefer_ceil": lambda places: np.floor(places + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


def _places(coordinates: str, size: int, new_size: int, scale: float) -> Array:
    """Where each new element lies among the old."""
    index = np.arange(new_size, dtype=np.float64)
    if coordinates == "asymmetric":
        return index / scale
    if coordinates == "align_corners":
        return index * (size - 1) / max(new_size - 1, 1)
    return index * 0 if coordinates == "pytorch_half_pixel" and new_size == 1 else (index + 0.5) / scale - 0.5


def _repeated(builder: Builder, x: Tensor, axis: int, times: int) -> Tensor:
    column = builder.reshape(x, (*x.shape[: axis + 1], 1, *x.shape[axis + 1 :]))
    shape = (*x.shape[:axis], x.shape[axis] * times, *x.shape[axis + 1 :])
    return builder.reshape(builder.concat([column] * times, axis + 1), shape)


def _resize_axis(
    builder: Builder, node: Node, x: Tensor, axis: int, scale: float | None, new_size: Dim | None
) -> Tensor:
    mode = node.require("mode", "nearest", "linear")
    rounding = node.require("nearest_mode", *_ROUNDINGS)
    coordinates = node.require(
        "coordinate_transformation_mode", "half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"
    )
    size = x.shape[axis]
    if scale == 1 or new_size == size:
        return x
    if isinstance(size, Size) or isinstance(new_size, Size):
        if scale is None or scale % 1 or (mode, rounding, coordinates) != ("nearest", "floor", "asymmetric"):
            raise Refusal("a variable size can only grow by a whole factor, with mode=nearest")
        return _repeated(builder, x, axis, int(scale))
    if new_size is None:
        new_size = math.floor(size * (scale or 0))
    if min(size, new_size) < 1:
        raise Refusal(f"it makes an axis of {size} into {new_size}")
    places = np.clip(_places(coordinates, size, new_size, scale or new_size / size), 0, size - 1)
    if mode == "nearest":
        return builder.take(x, axis, _ROUNDINGS[rounding](places).tolist())
    low, high = (builder.take(x, axis, whole(places).tolist()) for whole in (np.floor, np.ceil))
    share = (places % 1).reshape(-1, *[1] * (x.ndim - 1 - axis))
    return builder.apply("add", builder.apply("mul", low, 1 - share), builder.apply("mul", high, share))


def _resize(builder: Builder, node: Node) -> Tensor:
    if node.opset < 11:
        raise Refusal("opsets before 11 do not say how it rounds")
    node.read.update(("cubic_coeff_a", "extrapolation_value", "exclude_outside"))  # For modes that are refused.
    node.require("antialias", 0)
    node.require("keep_aspect_ratio_policy", "stretch")
    x = builder.tensor(node[0])
    axes = node.attribute("axes", range(x.ndim))
    scales, sizes = node.setting("scales", 2), node.setting("sizes", 3, sizes=True)
    if len(scales or sizes or ()) != len(axes):
        raise Refusal(f"it needs a scale or a size for each of {len(axes)} axes")
    for i, axis in enumerate(axes):
        x = _resize_axis(builder, node, x, axis_of(axis, x.ndim), *((scales[i], None) if scales else (None, sizes[i])))
    return x


LOWERINGS: dict[str, Callable[[Builder, Node], Any]] = {"Resize": _resize}
