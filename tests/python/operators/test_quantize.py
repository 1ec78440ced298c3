import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from .codes import any_codes, code_range, dequantized, spread, stored, unpacked
from .floats import EPS, F16, F32, I8, NAMES, assert_close, assert_same_bits, normal, wide
from .harness import refused
from .strategies import batches, broadcastable_to, examples, floats, lengths, rngs

ALL = ["q", "scale_out", "zero_out"]
both_widths = pytest.mark.parametrize("bits", [8, 4])


@st.composite
def blocked(draw):
    """Bits, a block, the shape of the floats, and the shape that scales broadcast to."""
    bits, batch = draw(st.sampled_from([8, 4])), draw(batches())
    length, blocks = draw(lengths) * 8 // bits, draw(st.integers(0, 5))
    if blocks == 0:
        return bits, 0, (*batch, length), (*batch, length)
    return bits, length, (*batch, length * blocks), (*batch, blocks)


def check_codes(q, x, scale, zero, bits, block):
    """Only a quotient that f32 may round onto a tie can have either code."""
    quotient = wide(x) / spread(scale, block)
    low, high = (
        np.clip(np.rint(quotient + side * EPS * np.abs(quotient)) + spread(zero, block), *code_range(bits))
        for side in (-1, 1)
    )
    codes = unpacked(q, bits)
    assert codes.shape == x.shape
    assert ((low <= codes) & (codes <= high)).all()


def check_dynamic(host, x, bits, block, symmetric, scale_dtype=F32):
    q, scale, zero = host.run(
        "quantize", x=x, bits=bits, block=block, symmetric=symmetric, scale_dtype=NAMES[scale_dtype], outputs=ALL
    )
    blocks = wide(x).reshape(*x.shape[:-1], x.shape[-1] // block if block else 1, block or x.shape[-1])
    low, high = blocks.min(-1, initial=0), blocks.max(-1, initial=0)
    bottom, top = code_range(bits)
    exact = np.maximum(high, -low) / top if symmetric else (high - low) / (top - bottom)
    assert_close(scale, np.where(exact == 0, 1, exact), scale_dtype, 2 * EPS * exact)
    exact_zero = 0 if symmetric else np.minimum(bottom - low / wide(scale), top)
    assert (np.abs(zero - exact_zero) <= 0.5001).all()
    check_codes(q, x, scale, zero, bits, block)


@examples(60)
@given(rngs, blocked(), floats, floats, st.booleans(), st.data())
def test_given_scales_both_ways(host, rng, layout, dtype, scale_dtype, has_zero, data):
    bits, block, shape, scales = layout
    scale = np.asarray(rng.uniform(0.01, 0.3, data.draw(broadcastable_to(scales)))).astype(scale_dtype)
    zero = any_codes(rng, data.draw(broadcastable_to(scales)), bits) if has_zero else None
    options = {"scale": scale, "zero": zero, "bits": bits, "block": block}

    x = normal(rng, shape, dtype, 3)
    check_codes(host.run("quantize", x=x, **options), x, scale, zero, bits, block)

    codes = any_codes(rng, shape, bits)
    exact = dequantized(codes, scale, zero, block)
    y = host.run("dequantize", q=stored(codes, bits), dtype=NAMES[dtype], **options)
    assert_close(y, exact, dtype, EPS * np.abs(exact))


@examples(60)
@given(rngs, blocked(), floats, st.booleans(), st.sampled_from([F32, F16]))
def test_dynamic_scales(host, rng, layout, dtype, symmetric, scale_dtype):
    bits, block, shape, _ = layout
    check_dynamic(host, normal(rng, shape, dtype), bits, block, symmetric, scale_dtype)


@both_widths
@pytest.mark.parametrize(
    ("shape", "block"), [((2, 70002), 0), ((1, 80004), 40002), ((2, 40000), 32), ((3000, 34), 0), ((3, 0), 0)]
)
def test_long_short_and_empty_rows(host, rng, shape, block, bits):
    x = normal(rng, shape)
    check_dynamic(host, x, bits, block, symmetric=bits == 8)
    codes, scale = any_codes(rng, shape, bits), normal(rng, shape[-1] // (block or 1), F16)
    y = host.run("dequantize", q=stored(codes, bits), scale=scale, bits=bits, block=block)
    assert_same_bits(y, dequantized(codes, scale, None, block).astype(F32))


def test_ties_saturation_and_nan(host):
    x = np.array([0.5, 1.5, 2.5, -0.5, -1.5, 126.5, 1e30, -1e30, np.inf, -np.inf, np.nan, 5e6], F32)
    q = host.run("quantize", x=x, scale=np.ones((), F32), zero=np.ones((), I8))
    assert q.tolist() == [1, 3, 3, 1, -1, 127, 127, -128, 127, -128, 1, 127]


@pytest.mark.parametrize("options", [{}, {"symmetric": 0}, {"method": "search"}, {"scale_dtype": "f16"}], ids=str)
def test_blocks_of_zeros_nan_infinity_and_extremes(host, options):
    x = np.array([[0, 0], [1, np.nan], [np.inf, 1], [1e-45, 0], [3e38, -3e38]], F32)
    q, scale, zero = host.run("quantize", x=x, outputs=ALL, **options)
    y = host.run("dequantize", q=q, scale=scale, zero=zero)
    assert scale[0] == 1
    assert not y[0].any()
    assert np.isnan(y[1:3]).all()
    assert 0 < scale[3] < 1e-7
    np.testing.assert_allclose(y[4], np.nan if scale.dtype == F16 else x[4], rtol=0.01)


@both_widths
def test_the_search_is_close_to_a_fine_scan_and_never_worse_than_the_range(host, rng, bits):
    x = rng.standard_t(5, (100, 32)).astype(F32)
    bottom, top = code_range(bits)

    def error_of(method):
        q, scale = host.run("quantize", x=x, bits=bits, block=32, method=method, outputs=ALL[:2])
        check_codes(q, x, scale, None, bits, 32)
        return np.square(dequantized(unpacked(q, bits), scale) - x).sum(-1)

    targets = np.linspace(0.7 * top, 1.3 * top, 600)[:, None, None]
    scales = np.abs(wide(x)).max(-1, keepdims=True) / np.concatenate([targets, -targets])
    least = np.square(np.clip(np.rint(x / scales), bottom, top) * scales - x).sum(-1).min(0)
    searched = error_of("search")
    assert (searched <= error_of("range") * 1.001).all()
    assert searched.sum() <= least.sum() * (1.01 if bits == 4 else 1.15)


def test_a_given_scale_is_not_given_back(host):
    x = np.ones((2, 4), F32)
    with refused("scale_out"):
        host.run_once("quantize", x=x, scale=x, outputs=ALL[:2])
