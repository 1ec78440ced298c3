"""layer_norm and rms_norm with i8 results."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from .floats import F32, I8, any_bits, assert_same_bits, normal, rounded, wide
from .harness import refused
from .strategies import axes, broadcastable_to, examples, floats, rngs, shapes

both_norms = pytest.mark.parametrize("name", ["layer_norm", "rms_norm"])


def normalised(name, s, weight, bias, axis=-1):
    over = tuple(range(axis % s.ndim, s.ndim))
    count = max(np.prod(s.shape[axis:]), 1)
    s = wide(s) - (wide(s).sum(over, keepdims=True) / count if name == "layer_norm" else 0)
    return s / np.sqrt((s**2).sum(over, keepdims=True) / count + 0.01) * wide(weight) + wide(bias)


def check_codes(codes, exact):
    """Each is the nearest code, or next to it where `exact` is all but a tie."""
    assert (codes.dtype, codes.shape) == (I8, exact.shape)
    assert (np.abs(codes - np.clip(exact, -128, 127)) <= 0.502).all()


def check_dynamic(codes, scale, exact, axis=-1):
    peak = np.abs(exact).max(tuple(range(axis % exact.ndim, exact.ndim)), keepdims=True, initial=0)
    expected = np.where(peak == 0, 1, peak / 127)
    assert (scale.dtype, scale.shape) == (F32, exact.shape[:axis])
    np.testing.assert_allclose(scale.ravel(), expected.ravel(), rtol=1e-5)
    check_codes(codes, exact / expected)


def operands(rng, shape, dtype=F32, axis=-1):
    return {"x": normal(rng, shape, dtype, 3), "weight": normal(rng, shape[axis:]), "bias": normal(rng, shape[axis:])}


@both_norms
@examples(30)
@given(st.data(), rngs, shapes(), floats, floats, st.booleans())
def test_a_static_scale_and_zero_broadcast(host, name, data, rng, shape, dtype, scale_dtype, has_zero):
    arrays = operands(rng, shape, dtype)
    scale = np.asarray(rng.uniform(0.01, 0.1, data.draw(broadcastable_to(shape)))).astype(scale_dtype)
    zero = any_bits(rng, data.draw(broadcastable_to(shape)), I8) if has_zero else None
    codes = host.run(name, **arrays, out_scale=scale, out_zero=zero, quant="static", epsilon=0.01)
    check_codes(codes, normalised(name, *arrays.values()) / wide(scale) + (wide(zero) if has_zero else 0))


@both_norms
@examples(30)
@given(st.data(), rngs, shapes(), floats)
def test_a_dynamic_scale_with_a_residual(host, name, data, rng, shape, dtype):
    options = {"axis": data.draw(axes(len(shape)))} if name == "layer_norm" else {}
    arrays, residual = operands(rng, shape, dtype, **options), normal(rng, shape, dtype)
    codes, total, scale = host.run(
        name, **arrays, residual=residual, quant="dynamic", epsilon=0.01, outputs=["y", "sum", "scale"], **options
    )
    assert_same_bits(total, rounded(wide(arrays["x"]) + wide(residual), dtype))
    check_dynamic(codes, scale, normalised(name, total, arrays["weight"], arrays["bias"], **options), **options)


@both_norms
@pytest.mark.parametrize("shape", [(301, 577), (2, 40_001), (3, 0)])
def test_many_long_and_empty_rows(host, rng, name, shape):
    arrays = operands(rng, shape)
    exact = normalised(name, *arrays.values())
    check_dynamic(*host.run(name, **arrays, quant="dynamic", epsilon=0.01, outputs=["y", "scale"]), exact)
    check_codes(host.run(name, **arrays, out_scale=np.array(1 / 64, F32), quant="static", epsilon=0.01), exact * 64)


@both_norms
@pytest.mark.parametrize("length", [37, 20_000])
def test_a_row_of_zeros_gets_scale_one_and_nan_shows_in_the_scale(host, name, length):
    x = np.zeros((2, length), F32)
    x[1, -1] = np.nan
    codes, scale = host.run(name, x=x, weight=np.ones(length, F32), quant="dynamic", outputs=["y", "scale"])
    assert_same_bits(scale, np.array([1, np.nan], F32))
    assert not codes.any()


@both_norms
def test_only_a_dynamic_scale_is_an_output(host, rng, name):
    with refused("scale"):
        host.run_once(name, **operands(rng, (2, 5)), out={"scale": np.zeros(2, F32)})
