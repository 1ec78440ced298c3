"""Every type of node that can be converted, and the function that adds it to a graph."""

from collections.abc import Callable
from typing import Any

from keel.onnx import _assignment, _einsum, _elements, _layers, _movement, _resize, _windows
from keel.onnx._builder import Builder
from keel.onnx._node import Node

# Each gives an Operand, or a list of them for several outputs.
LOWERINGS: dict[str, Callable[[Builder, Node], Any]] = {
    **_assignment.LOWERINGS,
    **_einsum.LOWERINGS,
    **_elements.LOWERINGS,
    **_layers.LOWERINGS,
    **_movement.LOWERINGS,
    **_resize.LOWERINGS,
    **_windows.LOWERINGS,
}
NODE_TYPES = tuple(sorted(LOWERINGS))
