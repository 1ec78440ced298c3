"""layer_norm and rms_norm."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from .floats import EPS, F16, F32, FLOATS, NAMES, assert_close, assert_same_bits, normal, rounded, wide
from .strategies import axes, examples, floats, rngs, shapes

both_norms = pytest.mark.parametrize("name", ["layer_norm", "rms_norm"])
maybe_float = st.none() | floats


def check_scaled(y, dtype, unit, unit_error, weight, bias):
    weight, bias = 1.0 if weight is None else wide(weight), 0.0 if bias is None else wide(bias)
    error = np.abs(weight) * (unit_error + 8 * EPS * np.abs(unit)) + EPS * np.abs(bias)
    assert_close(y, unit * weight + bias, dtype, error)


def check_layer_norm(y, s, weight=None, bias=None, axis=-1, epsilon=1e-5):
    over = tuple(range(axis % s.ndim, s.ndim))
    count = np.prod([s.shape[axis] for axis in over])
    centred = wide(s) - wide(s).sum(over, keepdims=True) / count
    spread = np.sqrt((centred**2).sum(over, keepdims=True) / count + epsilon)
    mean_error = 4 * EPS * np.abs(wide(s)).sum(over, keepdims=True) / count
    check_scaled(y, s.dtype, centred / spread, mean_error / spread, weight, bias)


def check_rms_norm(y, s, weight, bias=None, epsilon=1e-6, weight_offset=0.0):
    unit = wide(s) / np.sqrt((wide(s) ** 2).sum(-1, keepdims=True) / s.shape[-1] + epsilon)
    check_scaled(y, s.dtype, unit, 0, wide(weight) + weight_offset, bias)


CHECKS = {"layer_norm": check_layer_norm, "rms_norm": check_rms_norm}


def optional(rng, shape, dtype):
    return None if dtype is None else normal(rng, shape, dtype)


@examples(100)
@given(st.data(), rngs, shapes(), floats, maybe_float, maybe_float, st.sampled_from([1e-5, 1e-12, 0.5]))
def test_layer_norm(host, data, rng, shape, dtype, weight_dtype, bias_dtype, epsilon):
    axis = data.draw(axes(len(shape)))
    x = normal(rng, shape, dtype, 3)
    options = {
        "weight": optional(rng, shape[axis:], weight_dtype),
        "bias": optional(rng, shape[axis:], bias_dtype),
        "axis": axis,
        "epsilon": epsilon,
    }
    check_layer_norm(host.run("layer_norm", x=x, **options), x, **options)


@examples(80)
@given(rngs, shapes(), floats, floats, maybe_float, st.sampled_from([1e-6, 1e-12, 0.5]), st.sampled_from([0.0, 1.0]))
def test_rms_norm(host, rng, shape, dtype, weight_dtype, bias_dtype, epsilon, weight_offset):
    x = normal(rng, shape, dtype, 3)
    options = {
        "weight": normal(rng, shape[-1], weight_dtype),
        "bias": optional(rng, shape[-1], bias_dtype),
        "epsilon": epsilon,
        "weight_offset": weight_offset,
    }
    check_rms_norm(host.run("rms_norm", x=x, **options), x, **options)


@both_norms
@examples(40)
@given(rngs, shapes(), floats, st.sampled_from([1.0, 0.3, -2.0]))
def test_a_residual_gives_the_bits_of_adding_first(host, name, rng, shape, dtype, scale):
    x, residual, weight = normal(rng, shape, dtype), normal(rng, shape, dtype), normal(rng, shape[-1])
    scale, options = (scale, {"residual_scale": scale}) if name == "layer_norm" else (1.0, {})

    y, total = host.run(name, x=x, weight=weight, residual=residual, outputs=["y", "sum"], **options)

    added = scale * wide(residual)
    if scale == 1:
        assert_same_bits(total, rounded(wide(x) + added, dtype))
    assert_close(total, wide(x) + added, dtype, 2 * EPS * (np.abs(wide(x)) + np.abs(added)))
    assert_same_bits(y, host.run(name, x=total, weight=weight))
    assert_same_bits(y, host.run(name, x=x, weight=weight, residual=residual, outputs=["y"], **options))


@both_norms
@pytest.mark.parametrize("shape", [(601, 577), (2, 70_001), (3, 0)])
def test_many_long_and_empty_rows(host, rng, name, shape):
    x, weight, bias = normal(rng, shape), normal(rng, shape[-1]), normal(rng, shape[-1])
    CHECKS[name](host.run(name, x=x, weight=weight, bias=bias), x, weight, bias)


@both_norms
def test_the_default_epsilon(host, rng, name):
    x, weight = normal(rng, (3, 40), scale=1e-3), np.ones(40, F32)
    x[1] = 0
    CHECKS[name](host.run(name, x=x, weight=weight), x, weight)


@pytest.mark.parametrize("length", [7, 768, 4099])
def test_layer_norm_of_a_large_mean_with_a_small_spread(host, rng, length):
    x = 1000 + normal(rng, (4, length), scale=0.1)
    check_layer_norm(host.run("layer_norm", x=x), x)


@both_norms
def test_f16_values_whose_squares_overflow_f16(host, rng, name):
    x, weight = rng.uniform(-65000, 65000, (3, 129)).astype(F16), normal(rng, 129, F16)
    CHECKS[name](host.run(name, x=x, weight=weight), x, weight)


@both_norms
@pytest.mark.parametrize("dtype", FLOATS, ids=NAMES.get)
def test_nan_and_infinity_keep_to_their_rows(host, rng, name, dtype):
    x, weight = normal(rng, (5, 37), dtype), normal(rng, 37)
    x[1, -1], x[3, 0] = np.nan, np.inf
    CHECKS[name](host.run(name, x=x, weight=weight), x, weight)


@both_norms
def test_a_row_has_the_same_bits_alone(host, rng, name):
    x, weight = normal(rng, (9, 1003)), normal(rng, 1003)
    assert_same_bits(host.run(name, x=x[5], weight=weight), host.run(name, x=x, weight=weight)[5])


def test_layer_norm_of_a_long_row_whose_parts_have_different_means(host, rng):
    x = 1000 + normal(rng, (2, 50_000), scale=0.1) + np.linspace(0, 1, 50_000, dtype=F32)
    check_layer_norm(host.run("layer_norm", x=x), x)


@both_norms
@pytest.mark.parametrize("dtype", [F32, F16], ids=NAMES.get)
def test_a_long_row_sums_onto_its_residual_once(host, rng, name, dtype):
    x, residual, weight = normal(rng, (2, 40_001), dtype), normal(rng, (2, 40_001), dtype), normal(rng, 40_001)
    total = rounded(wide(x) + wide(residual), dtype)
    host.run_once(name, x=x, weight=weight, residual=residual, out=[x, residual])
    assert_same_bits(residual, total)
    CHECKS[name](x, total, weight)
