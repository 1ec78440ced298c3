import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from .floats import BF16, EPS, F16, F32, NAMES, SMALLEST_NORMAL, any_bits, assert_close, every_value, normal, wide
from .strategies import axes, examples, floats, rngs, shapes

KINDS = ["relu", "sigmoid", "tanh", "log", "silu", "gelu", "gelu_tanh", "quick_gelu", "leaky_relu", "elu", "softplus"]

erfc = np.vectorize(math.erfc, otypes=[float])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def activation(x, kind, beta=1.0):
    """f(x), and how far from it f32 arithmetic may land."""
    x = wide(x)
    if kind in ("gelu", "gelu_tanh"):
        inner = math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)
        y = 0.5 * x * (erfc(-x / math.sqrt(2)) if kind == "gelu" else 1 + np.tanh(inner))
        # 1 + erf(x) cancels on the left, until it is zero.
        return y, 4 * EPS * np.maximum(np.abs(y), np.minimum(np.abs(x), 8))
    if kind in ("silu", "quick_gelu"):
        argument = x * (beta if kind == "silu" else 1.702)
        y = x * sigmoid(argument)
        # Rounding the argument moves a small sigmoid by that much in proportion.
        return y, EPS * np.abs(y) * (6 + np.clip(-argument, 0, 200)) + 4 * SMALLEST_NORMAL * np.minimum(np.abs(x), 999)
    if kind in ("leaky_relu", "elu"):
        y = np.where(x < 0, beta * np.expm1(x) if kind == "elu" else 0.01 * x, x)
        return y, 4 * EPS * np.abs(y) + 4 * SMALLEST_NORMAL
    if kind == "softplus":
        y = np.logaddexp(0, beta * x) / beta
        return y, 6 * EPS * np.abs(y) + 8 * SMALLEST_NORMAL
    y = {"relu": lambda x: np.maximum(x, 0), "sigmoid": sigmoid, "tanh": np.tanh, "log": np.log}[kind](x)
    return y, 4 * EPS * np.abs(y) + 4 * SMALLEST_NORMAL


def check(y, x, kind, up=1.0, beta=1.0):
    exact, error = activation(x, kind, beta)
    exact = exact * wide(up)
    assert_close(y, exact, x.dtype, error * np.abs(wide(up)) + EPS * np.abs(exact))


@pytest.mark.parametrize("dtype", [F32, F16, BF16], ids=NAMES.get)
@pytest.mark.parametrize("kind", KINDS)
def test_the_whole_range(host, rng, kind, dtype):
    if dtype == F32:
        special = np.array([0, -0.0, np.inf, np.nan, 3.4e38, -3.4e38], F32)
        x = np.concatenate(
            [special, any_bits(rng, 20_000, F32), normal(rng, 20_000, scale=4), normal(rng, 999, F32, 60)]
        )
    else:
        x = every_value(dtype)
    if kind == "silu" or "gelu" in kind:
        x = x[x != -np.inf]  # The formula gives infinity times zero.
    check(host.run("activation", x=x, kind=kind), x, kind)


@examples(80)
@given(rngs, shapes(), floats, st.none() | floats, st.sampled_from(KINDS), st.sampled_from([1.0, 0.5, -2.0, 0.0]))
def test_with_and_without_up(host, rng, shape, dtype, up_dtype, kind, beta):
    x = normal(rng, shape, dtype, 3)
    up = None if up_dtype is None else normal(rng, shape, up_dtype)
    beta = beta if kind in ("silu", "elu") or (kind == "softplus" and beta != 0) else 1.0
    check(host.run("activation", x=x, up=up, kind=kind, beta=beta), x, kind, 1.0 if up is None else up, beta)


@examples(60)
@given(st.data(), rngs, shapes(), floats, st.sampled_from(KINDS))
def test_gated_splits_any_axis(host, data, rng, shape, dtype, kind):
    axis = data.draw(axes(len(shape)))
    a, b = normal(rng, shape, dtype, 3), normal(rng, shape, dtype)
    check(host.run("activation", x=np.concatenate([a, b], axis), kind=kind, gated=1, axis=axis), a, kind, b)


@pytest.mark.parametrize("slope", [0.25, -2.0, 0.0])
def test_leaky_relu_takes_its_slope(host, rng, slope):
    x = normal(rng, 99)
    y = host.run("activation", x=x, kind="leaky_relu", negative_slope=slope)
    assert_close(y, np.where(x < 0, slope * wide(x), x), F32, 0)


def test_gated_over_many_tiles(host, rng):
    x = normal(rng, (131, 2 * 1537), BF16, 3)
    check(host.run("activation", x=x, kind="silu", gated=1), x[:, :1537], "silu", x[:, 1537:])
