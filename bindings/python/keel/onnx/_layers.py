"""Dense layers, norms, and nodes that work along axes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from keel.onnx import _sizes
from keel.onnx._builder import Builder
from keel.onnx._node import Node, axis_of
from keel.onnx._sizes import describe
from keel.onnx._tensor import Operand, Refusal, Tensor


def dense(
    builder: Builder, x: Operand, weight: Operand, bias: Operand | None, residual: Tensor | None = None
) -> Tensor:
    """x·weightᵀ + bias + residual, where the bias broadcasts."""
    x, weight = builder.tensor(x), builder.tensor(weight, weight=True)
    if x.ndim == 0 or weight.ndim != 2:
        raise Refusal(f"it cannot multiply {describe(x.shape)} by {describe(weight.shape[::-1])}")
    if isinstance(bias, np.ndarray) and bias.ndim <= x.ndim and bias.shape[-1:] == (bias.size,):
        bias = bias.reshape(-1)
    fits = bias is not None and bias.shape == weight.shape[:1]
    own_bias = builder.tensor(bias).value if bias is not None and fits else None
    value = builder.graph.node("linear", x.value, weight.value, own_bias, None if residual is None else residual.value)
    y = Tensor.of(value, (*x.shape[:-1], weight.shape[0]))
    return y if bias is None or fits else builder.apply("add", y, bias)


def multiply(builder: Builder, a: Tensor, b: Tensor) -> Tensor:
    """Stacks of matrices."""
    shape = (*_sizes.broadcast(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    return Tensor.of(builder.graph.node("matmul", a.value, b.value), shape)


def _gemm(builder: Builder, node: Node) -> Tensor:
    a, b, bias = node[0], node[1], node.optional(2)
    if b.ndim != 2:
        raise Refusal(f"its second input must be a matrix, and is {describe(b.shape)}")
    if node.attribute("transA") and a.ndim > 1:
        a = a.transpose((*range(a.ndim - 2), a.ndim - 1, a.ndim - 2))
    b = b if node.attribute("transB") else b.transpose((1, 0))
    alpha, beta = node.attribute("alpha", 1.0), node.attribute("beta", 1.0)
    if bias is not None and beta != 1:
        bias = builder.apply("mul", bias, beta) if beta != 0 else None
    if alpha == 1:
        return dense(builder, a, b, bias)
    y = builder.apply("mul", dense(builder, a, b, None), alpha)
    return y if bias is None else builder.apply("add", y, bias)


def _matmul(builder: Builder, node: Node) -> Tensor:
    if node[1].ndim == 2:
        return dense(builder, node[0], node[1].transpose((1, 0)), node.optional(2))  # A pattern gives it a bias.
    a, b = builder.tensor(node[0]), builder.tensor(node[1], weight=True)
    if 0 in (a.ndim, b.ndim):
        raise Refusal("it cannot multiply a scalar")
    if b.ndim == 1:
        return builder.reshape(dense(builder, a, builder.reshape(b, (1, *b.shape)), None), a.shape[:-1])
    if a.ndim == 1:
        y = multiply(builder, builder.reshape(a, (1, *a.shape)), b)
        return builder.reshape(y, (*y.shape[:-2], y.shape[-1]))
    return multiply(builder, a, b)


def _per_channel(builder: Builder, term: Operand, x: Operand) -> Operand:
    if term.ndim != 1 or x.ndim < 2:
        raise Refusal(f"it needs a number for each channel of {describe(x.shape)}, and has {describe(term.shape)}")
    shape: Any = term.shape + (1,) * (x.ndim - 2)
    return builder.reshape(term, shape) if isinstance(term, Tensor) else term.reshape(shape)


def _scale_channels(builder: Builder, x: Operand, scale: Operand, shift: Operand) -> Tensor:
    scaled = builder.apply("mul", x, _per_channel(builder, scale, x))
    return builder.apply("add", scaled, _per_channel(builder, shift, x))


def _batch_norm(builder: Builder, node: Node) -> Tensor:
    node.read.add("momentum")
    node.require("spatial", 1)
    if node.attribute("training_mode") or any(node.outputs[1:]):
        raise Refusal("it was exported in training mode; call model.eval() first")
    scale, shift, mean, variance = (node.constant(index).astype(np.float64) for index in range(1, 5))
    if not scale.shape == shift.shape == mean.shape == variance.shape:
        raise Refusal("its scale, bias, mean and variance differ in shape")
    # Inputs with a large mean would lose digits if it went into the shift.
    centred = builder.apply("sub", node[0], _per_channel(builder, mean, node[0]))
    return _scale_channels(builder, centred, scale / np.sqrt(variance + node.attribute("epsilon", 1e-5)), shift)


def _standardised(builder: Builder, node: Node, x: Tensor, axis: int, *terms: Operand | None) -> Tensor:
    node.read.add("stash_type")  # Sums are f32.
    values = [None if term is None else builder.tensor(term).value for term in terms]
    epsilon = node.attribute("epsilon", 1e-5)
    return Tensor.of(builder.graph.node("layer_norm", x.value, *values, axis=axis, epsilon=epsilon), x.shape)


def _layer_norm(builder: Builder, node: Node) -> list[Tensor]:
    x, scale, shift = builder.tensor(node[0]), node[1], node.optional(2)
    axis = axis_of(node.attribute("axis", -1), x.ndim)
    if all(term is None or term.shape == x.shape[axis:] for term in (scale, shift)):
        y = _standardised(builder, node, x, axis, scale, shift)
    else:
        y = builder.apply("mul", _standardised(builder, node, x, axis), scale)
        y = y if shift is None else builder.apply("add", y, shift)
    if not node.wanted.intersection(node.outputs[1:]):
        return [y]
    mean = reduced(builder, "mean", x, range(axis, x.ndim))
    return [y, mean, _inverse_rms(builder, node, builder.apply("sub", x, mean), axis)]


def _inverse_rms(builder: Builder, node: Node, x: Tensor, axis: int) -> Tensor:
    mean = reduced(builder, "mean", builder.apply("mul", x, x), range(axis, x.ndim))
    return builder.apply("rsqrt", builder.apply("add", mean, node.attribute("epsilon", 1e-5)))


def _instance_norm(builder: Builder, node: Node) -> Tensor:
    y = _standardised(builder, node, builder.tensor(node[0]), 2)
    # PyTorch's group norm is one of these that neither scales nor shifts.
    if all(isinstance(node[i], np.ndarray) and np.all(node[i] == neutral) for i, neutral in ((1, 1), (2, 0))):
        return y
    return _scale_channels(builder, y, node[1], node[2])


def _group_norm(builder: Builder, node: Node) -> Tensor:
    x, groups = builder.tensor(node[0]), node.attribute("num_groups")
    if x.ndim < 2 or groups < 1 or (channels := _sizes.quotient(x.shape[1], groups)) is None:
        raise Refusal(f"the channels of {describe(x.shape)} do not make {groups} groups")
    y = _standardised(builder, node, builder.reshape(x, (x.shape[0], groups, channels, *x.shape[2:])), 2)
    if node[1].shape != x.shape[1:2]:  # Before opset 21, the scale and the bias are a group's.
        return builder.reshape(_scale_channels(builder, y, node[1], node[2]), x.shape)
    return _scale_channels(builder, builder.reshape(y, x.shape), node[1], node[2])


def _rms_norm(builder: Builder, node: Node) -> Tensor:
    node.read.add("stash_type")
    x, scale, epsilon = builder.tensor(node[0]), node[1], node.attribute("epsilon", 1e-5)
    axis = axis_of(node.attribute("axis", -1), x.ndim)
    if axis == x.ndim - 1 and scale.shape == x.shape[axis:]:
        return Tensor.of(builder.graph.node("rms_norm", x.value, builder.tensor(scale).value, epsilon=epsilon), x.shape)
    return builder.apply("mul", builder.apply("mul", x, _inverse_rms(builder, node, x, axis)), scale)


def _log_softmax(builder: Builder, x: Tensor, axis: int) -> Tensor:
    """For a probability near 1, the logarithm of a sum has lost the digits that the others' total still has."""
    y = builder.along("softmax", x, axis, log=True)
    is_near = builder.apply("greater", y, -1e-3)
    others = reduced(builder, "sum", builder.apply("where", is_near, 0.0, builder.apply("exp", y)), [axis])
    near = builder.apply("mul", others, builder.apply("sub", builder.apply("mul", others, -0.5), 1))
    return builder.apply("where", is_near, near, y)


def _softmax(builder: Builder, node: Node) -> Tensor:
    x = builder.tensor(node[0])
    axis = axis_of(node.attribute("axis", -1 if node.opset >= 13 else 1), x.ndim)
    rows = x if node.opset >= 13 else builder.reshape(x, (*x.shape[:axis], _sizes.count(x.shape[axis:])))
    y = builder.along("softmax", rows, axis) if node.op == "Softmax" else _log_softmax(builder, rows, axis)
    return builder.reshape(y, x.shape)


def reduced(builder: Builder, op: str, x: Operand, axes: Sequence[int], keep: bool = True) -> Tensor:
    x = builder.tensor(x)
    if not axes:
        return x
    if keep:
        value = builder.graph.node("reduce", x.stored, op=op, axes=[x.order.index(axis) for axis in axes], keep_dims=1)
        return Tensor(value, tuple(1 if axis in axes else size for axis, size in enumerate(x.shape)), x.order)
    value = builder.graph.node("reduce", x.value, op=op, axes=list(axes))
    return Tensor.of(value, [size for axis, size in enumerate(x.shape) if axis not in axes])


def _log_sum_exp(builder: Builder, x: Tensor, axes: Sequence[int], keep: bool) -> Tensor:
    most = reduced(builder, "max", x, axes)
    shift = builder.apply("where", builder.apply("less", builder.apply("abs", most), np.inf), most, 0.0)
    total = reduced(builder, "sum", builder.apply("exp", builder.apply("sub", x, shift)), axes)
    y = builder.apply("add", builder.apply("log", total), shift)
    return builder.reshape(y, [size for axis, size in enumerate(y.shape) if keep or axis not in axes])


def _reduce(builder: Builder, node: Node) -> Tensor:
    x, kind = builder.tensor(node[0]), node.op.removeprefix("Reduce").lower()
    default = () if node.attribute("noop_with_empty_axes") else range(x.ndim)
    axes = [axis_of(axis, x.ndim) for axis in np.ravel(node.setting("axes", 1, [])).tolist() or default]
    if kind == "logsumexp":
        return _log_sum_exp(builder, x, axes, node.attribute("keepdims", 1))
    if kind in ("l1", "l2", "sumsquare"):
        x = builder.apply("abs", x) if kind == "l1" else builder.apply("mul", x, x)
    y = reduced(builder, kind if kind in ("max", "mean", "min") else "sum", x, axes, node.attribute("keepdims", 1))
    return builder.apply("sqrt", y) if kind == "l2" else y


def _position(builder: Builder, node: Node) -> Tensor:
    node.require("select_last_index", 0)
    axis = axis_of(node.attribute("axis", 0), node[0].ndim)
    return builder.cast(reduced(builder, node.op.lower(), node[0], [axis], node.attribute("keepdims", 1)), "i64")


def _cumsum(builder: Builder, node: Node) -> Tensor:
    axis = axis_of(np.ravel(node.setting("axis", 1))[0], node[0].ndim)
    return builder.along(
        "cumsum", node[0], axis, exclusive=node.attribute("exclusive", 0), reverse=node.attribute("reverse", 0)
    )


LOWERINGS: dict[str, Callable[[Builder, Node], Any]] = {
    **dict.fromkeys(("ArgMax", "ArgMin"), _position),
    **dict.fromkeys(("LogSoftmax", "Softmax"), _softmax),
    **{f"Reduce{kind}": _reduce for kind in ("L1", "L2", "LogSumExp", "Max", "Mean", "Min", "Sum", "SumSquare")},
    "BatchNormalization": _batch_norm,
    "CumSum": _cumsum,
    "Gemm": _gemm,
    "GlobalAveragePool": lambda b, node: reduced(b, "mean", node[0], range(2, node[0].ndim)),
    "GlobalMaxPool": lambda b, node: reduced(b, "max", node[0], range(2, node[0].ndim)),
    "GroupNormalization": _group_norm,
    "InstanceNormalization": _instance_norm,
    "LayerNormalization": _layer_norm,
    "MatMul": _matmul,
    "RMSNormalization": _rms_norm,
}
