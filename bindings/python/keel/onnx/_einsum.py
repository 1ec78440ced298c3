"""Einsum, as products of two operands at a time."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from keel.onnx import _sizes
from keel.onnx._builder import Builder
from keel.onnx._layers import dense, multiply, reduced
from keel.onnx._node import Node
from keel.onnx._sizes import Shape, describe
from keel.onnx._tensor import Operand, Refusal, Tensor

_TERM = r"[A-Za-z]*(\.\.\.)?[A-Za-z]*"


class _Term(NamedTuple):
    """An operand, with a label for each axis. Those of an ellipsis are digits, which count from its end."""

    operand: Operand
    labels: list[str]

    def sizes(self, labels: Sequence[str]) -> Shape:
        return tuple(self.operand.shape[self.labels.index(label)] for label in labels)

    def arranged(self, labels: Sequence[str]) -> Operand:
        return self.operand.transpose([self.labels.index(label) for label in labels])

    def merged(self, builder: Builder, *groups: Sequence[str]) -> Operand:
        """With one axis for each group. A constant stays one."""
        x = self.arranged([label for group in groups for label in group])
        shape: Any = [_sizes.count(self.sizes(group)) for group in groups]
        return builder.reshape(x, shape) if isinstance(x, Tensor) else x.reshape(shape)

    def summed(self, builder: Builder, kept: Collection[str]) -> "_Term":
        if not (axes := [axis for axis, label in enumerate(self.labels) if label not in kept]):
            return self
        total = reduced(builder, "sum", self.operand, axes, keep=False)
        return _Term(total, [label for label in self.labels if label in kept])


def _labels(text: str, hidden: int) -> list[str]:
    before, dots, after = text.partition("...")
    return [*before, *map(str, reversed(range(hidden if dots else 0))), *after]


def _parse(node: Node) -> tuple[list[_Term], list[str]]:
    equation = node.attribute("equation").replace(" ", "")
    left, arrow, right = equation.partition("->")
    texts = left.split(",")
    if len(texts) != len(node.given) or not all(re.fullmatch(_TERM, text) for text in (*texts, right)):
        raise Refusal(f"'{equation}' is no equation for {len(node.given)} inputs")
    terms = [_Term(x, _labels(text, x.ndim - len(text) + 3)) for x, text in zip(node.given, texts, strict=True)]
    given = [label for term in terms for label in term.labels]
    if not arrow:
        right = "..." + "".join(sorted(label for label in given if label.isalpha() and given.count(label) == 1))
    result = _labels(right, len(set(filter(str.isdigit, given))))
    if any(len(term.labels) != term.operand.ndim for term in terms) or not set(result) <= set(given):
        raise Refusal(f"'{equation}' does not suit {', '.join(describe(x.shape) for x in node.given)}")
    if any(len(set(labels)) < len(labels) for labels in (result, *(term.labels for term in terms))):
        raise Refusal(f"'{equation}' takes a diagonal")
    return terms, result


def _product(builder: Builder, a: _Term, b: _Term, kept: Collection[str]) -> _Term:
    if not isinstance(a.operand, Tensor):
        a, b = b, a
    a, b = a.summed(builder, {*kept, *b.labels}), b.summed(builder, {*kept, *a.labels})
    stack = [label for label in a.labels if label in b.labels and label in kept]
    inner = [label for label in a.labels if label not in kept]
    rows = [label for label in a.labels if label not in b.labels]
    columns = [label for label in b.labels if label not in a.labels]
    labels = stack + rows + columns
    # Merging axes would hide which of them is broadcast.
    if not inner or not (rows or columns) or a.sizes(inner) != b.sizes(inner):
        spread = (
            x.merged(builder, *([label] if label in x.labels else [] for label in labels + inner)) for x in (a, b)
        )
        return _Term(builder.apply("mul", *spread), labels + inner).summed(builder, kept)
    if stack:
        each = [[label] for label in stack]
        left, right = a.merged(builder, *each, rows, inner), b.merged(builder, *each, inner, columns)
        y = multiply(builder, builder.tensor(left), builder.tensor(right, weight=True))
    else:
        left = a.merged(builder, *([label] for label in rows), inner)
        y = dense(builder, left, b.merged(builder, columns, inner), None)
    return _Term(builder.reshape(y, y.shape[: len(stack)] + a.sizes(rows) + b.sizes(columns)), labels)


def _einsum(builder: Builder, node: Node) -> Operand:
    (total, *rest), result = _parse(node)
    while rest:
        term = rest.pop(0)
        total = _product(builder, total, term, {*result, *(label for later in rest for label in later.labels)})
    return total.summed(builder, result).arranged(result)


LOWERINGS: dict[str, Callable[[Builder, Node], Any]] = {"Einsum": _einsum}
