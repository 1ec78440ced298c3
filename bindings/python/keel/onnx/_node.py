"""A node of a network, as the code that converts its type sees it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx

from keel.onnx._sizes import Dim, Shape, count
from keel.onnx._tensor import Array, Indices, Operand, Refusal, Tensor


@dataclass
class Node:
    op: str
    name: str
    inputs: list[str]  # An absent one is empty.
    outputs: list[str]
    attributes: dict[str, Any]
    opset: int
    proto: onnx.NodeProto | None = None  # Unless it stands for several.
    operands: list[Operand | Indices | None] = field(default_factory=list)
    wanted: set[str] = field(default_factory=set)  # The outputs that something reads.
    # An attribute that nothing has read could change the result unnoticed.
    read: set[str] = field(default_factory=set)

    @staticmethod
    def of(proto: onnx.NodeProto, opset: int) -> Node:
        attributes = {entry.name: onnx.helper.get_attribute_value(entry) for entry in proto.attribute}
        op = proto.op_type if proto.domain in ("", "ai.onnx") else f"{proto.domain}.{proto.op_type}"
        name = proto.name or next(filter(None, proto.output), "")
        return Node(op, name, list(proto.input), list(proto.output), attributes, opset, proto)

    def attribute(self, name: str, default: Any = None) -> Any:
        self.read.add(name)
        value = self.attributes.get(name, default)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def require(self, name: str, *values: Any) -> Any:
        """An attribute that must have one of `values`, of which the first is its default."""
        if (value := self.attribute(name, values[0])) not in values:
            raise Refusal(f"{name}={value} is not supported")
        return value

    def optional(self, index: int) -> Operand | None:
        operand = self.operands[index] if index < len(self.operands) else None
        if isinstance(operand, Indices):
            raise Refusal(f"its input '{self.inputs[index]}' must not have a variable shape")
        return operand

    def __getitem__(self, index: int) -> Operand:
        if (operand := self.optional(index)) is None:
            raise Refusal(f"input {index} is absent")
        return operand

    @property
    def given(self) -> list[Operand]:
        return [self[index] for index in range(len(self.operands))]

    def constant(self, index: int) -> Array:
        if isinstance(operand := self[index], Tensor):
            raise Refusal(f"its input '{self.inputs[index]}' must be a constant")
        return operand

    def setting(self, name: str, index: int, default: Any = None, *, sizes: bool = False) -> Any:
        """What older opsets give as an attribute, and newer ones as an input. With `sizes` it may hold a Size."""
        if self.optional(index) is None:
            return self.attribute(name, default)
        if (array := self.constant(index)).dtype == object and not sizes:
            raise Refusal(f"its {name} must not depend on a variable size")
        return array.tolist()

    def reshaped(self, old: Shape) -> Shape:
        """What a Reshape makes of a shape."""
        shape = self.constant(1).ravel().tolist()
        if not self.attribute("allowzero"):
            shape = [old[axis_of(axis, len(old))] if size == 0 else size for axis, size in enumerate(shape)]
        if shape.count(-1) == 1 and (others := count(size for size in shape if size != -1)) != 0:
            shape[shape.index(-1)] = count(old) // others
        return tuple(shape)

    def unsqueezed(self, old: Shape) -> Shape:
        """What an Unsqueeze makes of a shape."""
        shape, axes = list[Dim](old), np.ravel(self.setting("axes", 1)).tolist()
        for axis in sorted(axis_of(axis, len(shape) + len(axes)) for axis in axes):
            shape.insert(axis, 1)
        return tuple(shape)


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise Refusal(f"axis {axis} is outside a tensor of rank {rank}")
    return axis % rank
