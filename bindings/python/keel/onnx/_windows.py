"""Convolutions and pooling. Each place in the window is a strided view of the padded input, here called a tap."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from keel.onnx._builder import END, Builder
from keel.onnx._layers import dense, multiply
from keel.onnx._movement import pad_axis
from keel.onnx._node import Node
from keel.onnx._sizes import Dim, Size, describe
from keel.onnx._tensor import Array, Operand, Refusal, Tensor

# Taps are copied side by side to make one product of them. This bounds the copy's size.
_MOST_TAPS = 16


class _Window:
    """Lists have an entry for each axis after the batch and the channels."""

    def __init__(self, node: Node, kernel: Sequence[int]) -> None:
        rank = node[0].ndim - 2
        self.kernel = list(kernel)
        self.strides: list[int] = node.attribute("strides", [1] * rank)
        self.dilations: list[int] = node.attribute("dilations", [1] * rank)
        pads = node.attribute("pads", [0] * 2 * rank)
        lists = (self.kernel, self.strides, self.dilations)
        if rank < 1 or len(pads) != 2 * rank or any(len(sizes) != rank or min(sizes) < 1 for sizes in lists):
            raise Refusal(f"its kernel, strides, dilations or pads do not suit {describe(node[0].shape)}")
        self.spans = [(size - 1) * gap + 1 for size, gap in zip(self.kernel, self.dilations, strict=True)]
        self.before: list[int] = pads[:rank]
        self.after: list[int] = pads[rank:]
        self.auto_pad = node.require("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")

    def share_out(self, index: int, total: int) -> None:
        self.before[index] = total // 2 if self.auto_pad == "SAME_UPPER" else total - total // 2
        self.after[index] = total - self.before[index]

    def pad_to_same(self, lengths: Sequence[Dim]) -> None:
        for i, length in enumerate(lengths if self.auto_pad.startswith("SAME") else ()):
            rest = 0 if self.strides[i] == 1 else _fixed(length, "auto_pad with a stride") % self.strides[i]
            self.share_out(i, max(self.spans[i] - (rest or self.strides[i]), 0))

    def padded(self, builder: Builder, x: Tensor, value: float = 0) -> Tensor:
        for i, margins in enumerate(zip(self.before, self.after, strict=True)):
            x = pad_axis(builder, x, 2 + i, *margins, value=value)
        return x

    def taps(self, builder: Builder, padded: Tensor, first_axis: int) -> list[Tensor]:
        """In the row-major order of the kernel."""
        taps = [padded]
        for axis, (span, gap, stride) in enumerate(
            zip(self.spans, self.dilations, self.strides, strict=True), first_axis
        ):
            length = padded.shape[axis]
            if isinstance(length, int) and length < span:
                raise Refusal(f"its window of {span} is longer than its padded input of {length}")
            views = (
                builder.slice(tap, axis, at, at + 1 - span or END, stride) for tap in taps for at in range(0, span, gap)
            )
            taps = [view.like(view.stored, axis, (length - span) // stride + 1) for view in views]
        return taps


def _fixed(length: Dim, feature: str) -> int:
    if isinstance(length, Size):
        raise Refusal(f"{feature} needs a fixed length, and has {length}")
    return length


def _channels_last(x: Tensor) -> Tensor:
    return x.transpose((0, *range(2, x.ndim), 1))


def _channels_first(x: Tensor) -> Tensor:
    return x.transpose((0, x.ndim - 1, *range(1, x.ndim - 1)))


def _weights(node: Node) -> tuple[Array, int]:
    x, weight, groups = node[0], node.constant(1), node.attribute("group", 1)
    kernel = list(weight.shape[2:])
    if (
        weight.ndim != x.ndim
        or x.ndim < 3
        or groups < 1
        or weight.shape[0] % groups
        or node.attribute("kernel_shape", kernel) != kernel
    ):
        raise Refusal(f"its weight {describe(weight.shape)} in {groups} groups does not suit {describe(x.shape)}")
    return weight, groups


def _convolve(builder: Builder, x: Tensor, weight: Array, bias: Operand | None, groups: int, window: _Window) -> Tensor:
    outputs, depth = weight.shape[:2]
    if isinstance(x.shape[1], int) and x.shape[1] != groups * depth:
        raise Refusal(f"its weight takes {groups * depth} channels, and its input is {describe(x.shape)}")
    if math.prod(window.kernel) > 1 and x.order[-1] != 1:
        x = _channels_first(builder.copied(_channels_last(x)))  # Once, and not for each tap.
    padded = _channels_last(window.padded(builder, x))
    weight = weight.reshape(outputs, depth, math.prod(window.kernel)).transpose(0, 2, 1)
    if groups == 1:
        return _channels_first(_dense_convolution(builder, window.taps(builder, padded, 1), weight, bias))
    if depth == 1 and outputs == groups:
        terms = (builder.apply("mul", tap, weight[:, i, 0]) for i, tap in enumerate(window.taps(builder, padded, 1)))
        y = _total(builder, "add", terms)
    else:
        taps = window.taps(builder, builder.reshape(padded, (*padded.shape[:-1], groups, depth)), 1)
        y = _grouped_convolution(builder, taps, weight.reshape(groups, outputs // groups, *weight.shape[1:]))
    return _channels_first(y if bias is None else builder.apply("add", y, bias))


def _total(builder: Builder, op: str, terms: Any) -> Tensor:
    total: Tensor = functools.reduce(lambda a, b: builder.apply(op, a, b), terms)
    return total


def _side_by_side(builder: Builder, taps: Sequence[Tensor]) -> Tensor:
    rank = taps[0].ndim
    return taps[0] if len(taps) == 1 else builder.restated(builder.concat(taps, rank - 1, range(rank)))


def _dense_convolution(builder: Builder, taps: Sequence[Tensor], weight: Array, bias: Operand | None) -> Tensor:
    """`weight` is [outputs, taps, channels]."""
    y = None
    for first in range(0, len(taps), _MOST_TAPS):
        some = slice(first, first + _MOST_TAPS)
        matrix = weight[:, some].reshape(len(weight), -1)
        y = dense(builder, _side_by_side(builder, taps[some]), matrix, bias if y is None else None, y)
    assert y is not None
    return y


def _grouped_convolution(builder: Builder, taps: Sequence[Tensor], weight: Array) -> Tensor:
    """The taps end in [groups, channels], and `weight` is [groups, outputs, taps, channels]."""
    rank, (groups, outputs) = taps[0].ndim, weight.shape[:2]
    groups_first = (rank - 2, *range(rank - 2), rank - 1)

    def product(first: int) -> Tensor:
        some = slice(first, first + _MOST_TAPS)
        matrices = weight[:, :, some].reshape(groups, *[1] * (rank - 3), outputs, -1).swapaxes(-1, -2)
        rows = _side_by_side(builder, taps[some]).transpose(groups_first)
        return multiply(builder, rows, builder.tensor(matrices, weight=True))

    y = _total(builder, "add", map(product, range(0, len(taps), _MOST_TAPS))).transpose(
        np.argsort(groups_first).tolist()
    )
    return builder.reshape(y, (*y.shape[:-2], groups * outputs))


def _conv(builder: Builder, node: Node) -> Tensor:
    x, (weight, groups) = builder.tensor(node[0]), _weights(node)
    window = _Window(node, weight.shape[2:])
    window.pad_to_same(x.shape[2:])
    return _convolve(builder, x, weight, node.optional(2), groups, window)


def _spread(builder: Builder, x: Tensor, axis: int, stride: int) -> Tensor:
    """With `stride - 1` zeros after each element of an axis."""
    if stride == 1:
        return x
    column = builder.reshape(x, (*x.shape[: axis + 1], 1, *x.shape[axis + 1 :]))
    spread = pad_axis(builder, column, axis + 1, 0, stride - 1)
    return builder.reshape(spread, (*x.shape[:axis], x.shape[axis] * stride, *x.shape[axis + 1 :]))


def _conv_transpose(builder: Builder, node: Node) -> Tensor:
    """A convolution, with the kernel reversed, of the input spread out by the strides."""
    x, (weight, groups) = builder.tensor(node[0]), _weights(node)
    window = _Window(node, weight.shape[2:])
    node.require("output_shape", None)
    if len(extras := node.attribute("output_padding", [0] * len(window.spans))) != len(window.spans):
        raise Refusal(f"its output_padding does not suit {describe(x.shape)}")
    x = _channels_last(x)
    for i, (span, stride, extra) in enumerate(zip(window.spans, window.strides, extras, strict=True)):
        if window.auto_pad.startswith("SAME"):
            window.share_out(i, max(span + extra - stride, 0))
        window.before[i], window.after[i] = span - 1 - window.before[i], span - stride - window.after[i] + extra
        x = _spread(builder, x, 1 + i, stride)
    window.strides = [1] * len(extras)
    by_group = np.flip(weight, tuple(range(2, weight.ndim))).reshape(groups, -1, *weight.shape[1:]).swapaxes(1, 2)
    weight = by_group.reshape(-1, *by_group.shape[2:])
    return _convolve(builder, _channels_first(x), weight, node.optional(2), groups, window)


def _pool(builder: Builder, node: Node) -> Tensor:
    x, window = builder.tensor(node[0]), _Window(node, node.attribute("kernel_shape"))
    window.pad_to_same(x.shape[2:])
    stated = list(zip(window.before, window.after, strict=True))
    if node.attribute("ceil_mode") and window.auto_pad == "NOTSET":
        for i, (span, stride) in enumerate(zip(window.spans, window.strides, strict=True)):
            end = window.before[i] + _fixed(x.shape[2 + i], "ceil_mode")
            last = -((span - end - window.after[i]) // stride) * stride
            # A window that would start in the padding is left out.
            window.after[i] = max(window.after[i], last + span - end if last < end else 0)
    if node.op == "MaxPool":
        node.read.add("storage_order")  # Only for the indices.
        return _total(builder, "max", window.taps(builder, window.padded(builder, x, -math.inf), 2))

    def sums(tensor: Tensor) -> Tensor:
        return _total(builder, "add", window.taps(builder, window.padded(builder, tensor), 2))

    counted = stated if node.attribute("count_include_pad") else [(0, 0)] * len(stated)
    if counted == list(zip(window.before, window.after, strict=True)):
        return builder.apply("div", sums(x), math.prod(window.kernel))
    # Windows at the ends have fewer elements. The same sums over ones count them.
    ones = builder.slice(builder.slice(x, 0, 0, 1), 1, 0, 1)
    ones = builder.fill(Tensor(ones.stored, (1, 1, *x.shape[2:]), ones.order), 1)
    y = sums(x)
    for i, (before, after) in enumerate(counted):
        ones = pad_axis(builder, ones, 2 + i, before, after, value=1)
        window.before[i], window.after[i] = window.before[i] - before, window.after[i] - after
    return builder.apply("div", y, sums(ones))


LOWERINGS: dict[str, Callable[[Builder, Node], Any]] = {
    "AveragePool": _pool,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "MaxPool": _pool,
}
