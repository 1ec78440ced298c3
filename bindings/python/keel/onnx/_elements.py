"""Nodes that work element by element: arithmetic, comparisons and activations."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx

from keel.onnx._builder import Builder
from keel.onnx._node import Node
from keel.onnx._tensor import FLOATS, Operand, Refusal, Tensor, dtype_of

_FUNCTIONS = "Abs Add And Cos Div Equal Exp Greater Less Log Mul Neg Not Or Sin Sqrt Sub Where"
# erf(x) is tanh(x·P(x²)), to within 1e-7 of its size, for |x| up to 4. Beyond that it rounds to ±1.
_ERF_POLYNOMIAL = (
    1.12837927,
    0.102769055,
    -0.000191828489,
    -0.000619787349,
    8.7638628e-05,
    -5.66874192e-06,
    1.41871105e-07,
)
_LARGEST_F32 = float(np.finfo(np.float32).max)


def _function(builder: Builder, node: Node) -> Tensor:
    return builder.apply(node.op.lower(), *node.given)


def _combined(builder: Builder, node: Node) -> Operand:
    op = "add" if node.op in ("Sum", "Mean") else node.op.lower()
    total: Operand = functools.reduce(lambda a, b: builder.apply(op, a, b), node.given)
    return builder.apply("div", total, len(node.given)) if node.op == "Mean" else total


def _or_equal(builder: Builder, node: Node) -> Tensor:
    strictly = builder.apply(node.op.removesuffix("OrEqual").lower(), *node.given)
    return builder.apply("or", strictly, builder.apply("equal", *node.given))


def _power(builder: Builder, node: Node) -> Tensor:
    base, exponent = builder.tensor(node[0]), node[1]
    if base.dtype == "f32" and (isinstance(exponent, Tensor) or exponent.size > 1):
        exponent = builder.cast(exponent, "f32")
    return builder.apply("pow", base, exponent)


def _sign(builder: Builder, node: Node) -> Tensor:
    x = builder.tensor(node[0])
    above, below = (builder.cast(builder.apply(test, x, 0), x.dtype) for test in ("greater", "less"))
    return builder.apply("where", builder.apply("equal", x, x), builder.apply("sub", above, below), x)


def _is_infinite(builder: Builder, node: Node) -> Tensor:
    above = builder.apply("greater", node[0], _LARGEST_F32 if node.attribute("detect_positive", 1) else np.inf)
    below = builder.apply("less", node[0], -_LARGEST_F32 if node.attribute("detect_negative", 1) else -np.inf)
    return builder.apply("or", above, below)


def _cast(builder: Builder, node: Node) -> Tensor:
    node.read.update(("saturate", "round_mode"))  # Only for types that Keel lacks.
    like = node.optional(1)
    if isinstance(like, Tensor):
        dtype = like.dtype
    else:
        dtype = dtype_of(node.attribute("to") if like is None else onnx.helper.np_dtype_to_tensor_dtype(like.dtype))
    return builder.widened(builder.cast(node[0], "f32" if dtype == "f64" else dtype))


def _clip(builder: Builder, node: Node) -> Operand:
    x = node[0]
    for op, name, index in (("max", "min", 1), ("min", "max", 2)):
        bound = node.attribute(name, node.optional(index))
        if isinstance(bound, np.ndarray) and bound.dtype == np.float64:
            bound = np.where(np.abs(bound) > _LARGEST_F32, np.copysign(np.inf, bound), bound).astype(np.float32)
        x = x if bound is None else builder.apply(op, x, bound)
    return x


def _hard_sigmoid(builder: Builder, x: Operand, slope: float, offset: float) -> Tensor:
    line = builder.apply("add", builder.apply("mul", x, slope), offset)
    return builder.apply("min", builder.apply("max", line, 0), 1)


def _erf(builder: Builder, node: Node) -> Tensor:
    x = builder.apply("min", builder.apply("max", node[0], -4), 4)
    square = builder.apply("mul", x, x)
    total = builder.apply("mul", square, _ERF_POLYNOMIAL[-1])
    for coefficient in _ERF_POLYNOMIAL[-2:0:-1]:
        total = builder.apply("mul", builder.apply("add", total, coefficient), square)
    return builder.apply("tanh", builder.apply("mul", builder.apply("add", total, _ERF_POLYNOMIAL[0]), x))


def _expm1(builder: Builder, node: Node) -> Tensor:
    """`elu` keeps the digits near 0. Above 0, it is -e^x·(e^-x - 1)."""
    below = builder.activate("elu", builder.apply("neg", builder.apply("abs", node[0])))
    above = builder.apply("mul", builder.apply("exp", node[0]), builder.apply("abs", below))
    return builder.apply("where", builder.apply("less", node[0], 0), below, above)


def _log1p(builder: Builder, node: Node) -> Tensor:
    """Near 0, the term x - (u - 1) restores what rounding u = 1 + x lost."""
    u = builder.apply("add", node[0], 1)
    logarithm = builder.apply("log", u)
    lost = builder.apply("div", builder.apply("sub", node[0], builder.apply("sub", u, 1)), u)
    is_near = builder.apply("less", builder.apply("abs", node[0]), 1)
    return builder.apply("where", is_near, builder.apply("add", logarithm, lost), logarithm)


def _prelu(builder: Builder, node: Node) -> Tensor:
    x, slope = builder.tensor(node[0]), node[1]
    if x.dtype in FLOATS and not isinstance(slope, Tensor) and slope.size == 1:
        return builder.activate("leaky_relu", x, negative_slope=float(slope.item()))
    return builder.apply("add", builder.apply("max", x, 0), builder.apply("mul", builder.apply("min", x, 0), slope))


def _selu(builder: Builder, node: Node) -> Tensor:
    unscaled = builder.activate("elu", node[0], beta=node.attribute("alpha", 1.6732632423543772))
    return builder.apply("mul", unscaled, node.attribute("gamma", 1.0507009873554805))


def _celu(builder: Builder, node: Node) -> Tensor:
    if (alpha := node.attribute("alpha", 1.0)) <= 0:
        raise Refusal(f"alpha={alpha} is not supported")
    return builder.apply("mul", builder.activate("elu", builder.apply("div", node[0], alpha)), alpha)


def _thresholded(builder: Builder, node: Node) -> Tensor:
    kept = builder.apply("greater", node[0], node.attribute("alpha", 1.0))
    return builder.apply("where", kept, node[0], 0.0)


def _gelu(builder: Builder, node: Node) -> Tensor:
    return builder.activate("gelu_tanh" if node.require("approximate", "none", "tanh") == "tanh" else "gelu", node[0])


def _dropout(_builder: Builder, node: Node) -> Operand:
    node.read.update(("seed", "ratio"))
    if node.setting("training_mode", 2, False) and node.setting("ratio", 1, 0.5) != 0:
        raise Refusal("it was exported in training mode; call model.eval() first")
    return node[0]


LOWERINGS: dict[str, Callable[[Builder, Node], Any]] = {
    **dict.fromkeys(_FUNCTIONS.split(), _function),
    **dict.fromkeys(("Max", "Mean", "Min", "Sum"), _combined),
    **dict.fromkeys(("GreaterOrEqual", "LessOrEqual"), _or_equal),
    **dict.fromkeys(("Cast", "CastLike"), _cast),
    **dict.fromkeys(("Relu", "Sigmoid", "Softplus", "Tanh"), lambda b, node: b.activate(node.op.lower(), node[0])),
    "Celu": _celu,
    "Clip": _clip,
    "Dropout": _dropout,
    "Elu": lambda b, node: b.activate("elu", node[0], beta=node.attribute("alpha", 1.0)),
    "Erf": _erf,
    "Expm1": _expm1,
    "Gelu": _gelu,
    "HardSigmoid": lambda b, node: _hard_sigmoid(b, node[0], node.attribute("alpha", 0.2), node.attribute("beta", 0.5)),
    "HardSwish": lambda b, node: b.apply("mul", node[0], _hard_sigmoid(b, node[0], 1 / 6, 0.5)),
    "Identity": lambda _, node: node[0],
    "IsInf": _is_infinite,
    "IsNaN": lambda b, node: b.apply("not", b.apply("equal", node[0], node[0])),
    "LeakyRelu": lambda b, node: b.activate("leaky_relu", node[0], negative_slope=node.attribute("alpha", 0.01)),
    "Log1p": _log1p,
    "Mish": lambda b, node: b.activate("tanh", b.activate("softplus", node[0]), up=b.tensor(node[0])),
    "PRelu": _prelu,
    "Pow": _power,
    "Reciprocal": lambda b, node: b.apply("div", 1.0, node[0]),
    "Selu": _selu,
    "Sign": _sign,
    "Softsign": lambda b, node: b.apply("div", node[0], b.apply("add", b.apply("abs", node[0]), 1)),
    "Swish": lambda b, node: b.activate("silu", node[0], beta=node.attribute("alpha", 1.0)),
    "ThresholdedRelu": _thresholded,
}
