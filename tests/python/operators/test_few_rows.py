"""Layers with compute="bf16" on the few rows of a generation step, for which CUDA has its own kernels."""

import numpy as np
import pytest

import keel

from .floats import BF16, EPS, F16, F32, NAMES, assert_close, assert_same_bits, normal, wide
from .harness import as_arrays
from .layouts import Scattered
from .products import check

# (rows, depth): one stage and many, ragged ends, a second eight rows, and input that does not fit in shared memory.
SIZES = [(1, 8), (1, 2184), (3, 136), (9, 1032), (16, 264), (2, 8328)]


def already_narrow(rng, shape, dtype=F32):
    """Rounding these to bf16 loses nothing, so a result must have f32's accuracy."""
    return normal(rng, shape, BF16).astype(dtype)


def run(host, program, inputs, constants):
    graph = keel.Graph()
    values = {name: graph.input(name, NAMES[x.dtype], ["rows", *x.shape[1:]]) for name, x in inputs.items()}
    values |= {name: graph.constant(name, array) for name, array in constants.items()}
    for number, value in enumerate(program(graph.node, **values)):
        graph.output(f"y{number}", value)
    return as_arrays(graph.compile(host.parallel)(**inputs))


def linear(node, x, weight, **more):
    return node("linear", x=x, weight=weight, compute="bf16", **more)


@pytest.mark.parametrize(("rows", "depth"), SIZES)
@pytest.mark.parametrize("dtype", [F32, BF16], ids=NAMES.get)
def test_one_layer(host, rng, rows, depth, dtype):
    x, residual = already_narrow(rng, (rows, depth), dtype), normal(rng, (rows, 37))
    constants = {"weight": normal(rng, (37, depth), BF16), "bias": normal(rng, 37, F16)}

    def layer(x, residual):
        return host.run_once("linear", x=x, residual=residual, constants=constants, compute="bf16")

    y = layer(x, residual)
    check(y, dtype, x, constants["weight"], constants["bias"], residual)
    assert_same_bits(layer(Scattered(x, rng).array, Scattered(residual, rng).array), y, "other layouts")
    assert_same_bits(layer(x[-1:], residual[-1:]), y[-1:], "a row alone")


def test_a_layer_of_more_tiles_than_a_device_has_units(host, rng):
    x, weight = already_narrow(rng, (2, 72)), normal(rng, (16 * 600 + 3, 72), BF16)
    check(host.run_once("linear", x=x, constants={"weight": weight}, compute="bf16"), F32, x, weight)


@pytest.mark.parametrize(("rows", "depth"), SIZES[1:4])
def test_layers_that_share_their_input(host, rng, rows, depth):
    def program(node, x, r, a, b, c, d, bias):
        first = linear(node, x, a)
        rest = [linear(node, x, b, bias=bias), linear(node, x, c, residual=r, dtype="bf16")]
        return [first, *rest, linear(node, x, d, residual=first)]

    x, r, bias = already_narrow(rng, (rows, depth)), normal(rng, (rows, 5)), normal(rng, 32)
    w = {name: normal(rng, (n, depth), BF16) for name, n in zip("abcd", (19, 32, 5, 19), strict=True)}
    a, b, c, d = run(host, program, {"x": x, "r": r}, w | {"bias": bias})
    check(a, F32, x, w["a"])
    check(b, F32, x, w["b"], bias)
    check(c, BF16, x, w["c"], None, r)
    check(d, F32, x, w["d"], None, a)


def test_a_layer_whose_residual_is_its_neighbours_result(host, rng):
    def program(node, x, a, b):
        first = linear(node, x, a)
        return [first, linear(node, x, b, residual=first)]

    x, w = already_narrow(rng, (2, 64)), {name: normal(rng, (40, 64), BF16) for name in "ab"}
    first, second = run(host, program, {"x": x}, w)
    check(second, F32, x, w["b"], None, first)


@pytest.mark.parametrize(("rows", "depth"), SIZES)
@pytest.mark.parametrize("gated", [False, True])
def test_a_norm_and_the_layers_after_it(host, rng, rows, depth, gated):
    def program(node, x, gain, a, b, a_bias, b_bias):
        normed = node("rms_norm", x=x, weight=gain, epsilon=0.25, weight_offset=1.0)
        pair = [linear(node, normed, a, bias=a_bias), linear(node, normed, b, bias=b_bias)]
        return [node("activation", x=pair[0], up=pair[1], kind="silu")] if gated else pair

    # With few weights that are not 0, the bound on rounding is far below any one term.
    w = {name: (normal(rng, (43, depth)) * (rng.random((43, depth)) < 8 / depth)).astype(BF16) for name in "ab"}
    small = {"gain": normal(rng, depth, BF16), "a_bias": normal(rng, 43), "b_bias": normal(rng, 43, BF16)}
    x = normal(rng, (rows, depth)) * np.arange(1, rows + 1, dtype=F32)[:, None]
    results = run(host, program, {"x": x}, w | small)

    normed = wide(x) / np.sqrt(np.mean(wide(x) ** 2, axis=1, keepdims=True) + 0.25) * (wide(small["gain"]) + 1)
    a, b = (normed @ wide(w[name]).T + wide(small[f"{name}_bias"]) for name in "ab")
    a_error, b_error = (2.0**-8 * np.abs(normed) @ np.abs(wide(w[name])).T + 32 * EPS for name in "ab")
    if gated:
        silu, silu_error = a / (1 + np.exp(-a)), 1.1 * a_error  # Its slope is never more.
        assert_close(results[0], silu * b, F32, silu_error * (np.abs(b) + b_error) + np.abs(silu) * b_error)
    else:
        assert_close(results[0], a, F32, a_error)
        assert_close(results[1], b, F32, b_error)


def test_a_norm_whose_result_is_wanted_too(host, rng):
    def program(node, x, gain, a):
        normed = node("rms_norm", x=x, weight=gain)
        return [linear(node, normed, a), normed]

    x, gain, a = normal(rng, (2, 64)), normal(rng, 64), normal(rng, (16, 64), BF16)
    y, normed = run(host, program, {"x": x}, {"gain": gain, "a": a})
    assert_same_bits(normed, host.run_once("rms_norm", x=x, weight=gain), "the norm")
    check(y, F32, normed, a, slack=2.0**-8 * np.abs(wide(normed)) @ np.abs(wide(a)).T)
