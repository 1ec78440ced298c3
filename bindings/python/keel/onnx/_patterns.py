"""Puts back together what exporters take apart, so that a layer with its bias and activation is one kernel."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from keel.onnx._node import Node
from keel.onnx._tensor import Array, Indices, Operand

# A node's type and the patterns of its inputs; a number; or a name, which is one value throughout.
_Pattern: TypeAlias = tuple[Any, ...] | float | str


def _halved(factor: _Pattern) -> list[_Pattern]:
    """½·x·factor, in each order."""
    return [("Mul", ("Mul", "x", factor), 0.5), ("Mul", ("Mul", "x", 0.5), factor), ("Mul", ("Mul", factor, 0.5), "x")]


def _tanh_form(cube: _Pattern) -> _Pattern:
    return ("Add", ("Tanh", ("Mul", ("Add", "x", ("Mul", cube, 0.044715)), math.sqrt(2 / math.pi))), 1.0)


_ACTIVATIONS: list[tuple[str, dict[str, str], list[_Pattern]]] = [
    ("Swish", {}, [("Mul", "x", ("Sigmoid", "x"))]),
    ("Gelu", {}, _halved(("Add", ("Erf", ("Div", "x", math.sqrt(2))), 1.0))),
    ("Gelu", {}, _halved(("Add", ("Erf", ("Mul", "x", math.sqrt(0.5))), 1.0))),
    ("Gelu", {"approximate": "tanh"}, _halved(_tanh_form(("Pow", "x", 3.0)))),
    ("Gelu", {"approximate": "tanh"}, _halved(_tanh_form(("Mul", "x", ("Mul", "x", "x"))))),
]


class Rewriter:
    """A match replaces its last node. The others stay for as long as something else reads them."""

    def __init__(self, nodes: Sequence[Node], known: dict[str, Operand | Indices], results: Sequence[str]) -> None:
        self._known = known
        self._uses = Counter([*results, *(name for node in nodes for name in node.inputs)])
        self._makers: dict[str, Node] = {}

    def rewrite(self, node: Node) -> Node:
        """Takes the nodes in order."""
        node = self._activation(node) or self._biased_product(node) or self._normalised_product(node) or node
        self._makers.update(dict.fromkeys(node.outputs, node))
        return node

    def _constant(self, name: str) -> Array | None:
        return value if isinstance(value := self._known.get(name), np.ndarray) else None

    def _activation(self, node: Node) -> Node | None:
        for op, attributes, patterns in _ACTIVATIONS:
            for pattern in patterns:
                if found := self._match_node(pattern, node, {}):
                    return Node(op, node.name, [found["x"]], node.outputs, dict(attributes), node.opset)
        return None

    def _match(self, pattern: _Pattern, name: str, bound: Mapping[str, str]) -> Mapping[str, str] | None:
        if isinstance(pattern, str):
            return {**bound, pattern: name} if bound.get(pattern, name) == name else None
        if isinstance(pattern, float):
            value = self._constant(name)
            is_close = value is not None and value.ndim == 0 and math.isclose(value.item(), pattern, rel_tol=2e-7)
            return bound if is_close else None
        return self._match_node(pattern, self._makers[name], bound) if name in self._makers else None

    def _match_node(self, pattern: Any, node: Node, bound: Mapping[str, str]) -> Mapping[str, str] | None:
        if node.op != pattern[0] or len(node.inputs) != len(pattern) - 1:
            return None
        for inputs in [node.inputs, node.inputs[::-1]] if node.op in ("Add", "Mul") else [node.inputs]:
            found: Mapping[str, str] | None = bound
            for part, name in zip(pattern[1:], inputs, strict=True):
                found = None if found is None else self._match(part, name, found)
            if found is not None:
                return found
        return None

    def _passing(self, name: str, op: str) -> Node | None:
        """The node of type `op` that gives `name`, if that has one reader and its weight is a constant matrix."""
        maker = self._makers.get(name)
        if maker is None or maker.op != op or self._uses[name] != 1:
            return None
        weight = self._constant(maker.inputs[1])
        return maker if weight is not None and weight.ndim == 2 else None

    def _biased_product(self, node: Node) -> Node | None:
        """A dense layer on more than two axes is MatMul and Add."""
        for product, bias in (node.inputs, node.inputs[::-1]) if node.op == "Add" else ():
            maker, value = self._passing(product, "MatMul"), self._constant(bias)
            if maker and len(maker.inputs) == 2 and value is not None:
                return Node("MatMul", maker.name, [*maker.inputs, bias], node.outputs, {}, node.opset)
        return None

    def _normalised_product(self, node: Node) -> Node | None:
        """A batch norm goes into the weights of the dense layer before it."""
        if node.op != "BatchNormalization" or node.attributes.get("training_mode") or any(node.outputs[1:]):
            return None
        maker = self._passing(node.inputs[0], "Gemm")
        if maker is None or {"alpha": 1, "beta": 1, "transA": 0} | maker.attributes != {
            "alpha": 1,
            "beta": 1,
            "transA": 0,
            "transB": 1,
        }:
            return None
        arrays = [self._constant(name) for name in (*maker.inputs[1:], *node.inputs[1:])]
        weight, *terms = (array.astype(np.float64) for array in arrays if array is not None)
        if len(terms) != len(arrays) - 1 or any(term.shape != weight.shape[:1] for term in terms):
            return None
        *bias, scale, shift, mean, variance = terms
        factor = scale / np.sqrt(variance + node.attributes.get("epsilon", 1e-5))
        names = [f"{node.outputs[0]}\0{part}" for part in ("weight", "bias")]
        self._known.update(zip(names, (weight * factor[:, None], (sum(bias) - mean) * factor + shift), strict=True))
        return Node("Gemm", maker.name, [maker.inputs[0], *names], node.outputs[:1], {"transB": 1}, node.opset)
