import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from under_test import DEVICE

from .codes import any_codes, code_range, quantized_weight, stored
from .floats import EPS, F16, F32, I8, NAMES, assert_same_bits, normal, wide
from .products import check, run_plain_and_packed
from .strategies import batches, examples, floats, lengths, rngs

both_widths = pytest.mark.parametrize("bits", [8, 4])
widths = st.sampled_from([8, 4])
row_counts = st.sampled_from([(), (2,), (3,), (4,), (9,), (2, 7), (0,)])


def rounding_slack(x, weight):
    """What rounding x in blocks of 32 may change. A step is at most 1/127 of a block's two largest magnitudes."""
    padded = np.pad(np.abs(wide(x)), [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % 32)])
    steps = np.sort(padded.reshape(*x.shape[:-1], padded.shape[-1] // 32, 32))[..., -2:].sum(-1) / 127
    return np.repeat(steps / 2, 32, -1)[..., : x.shape[-1]] @ np.abs(weight).T


def on_the_grid(rng, shape):
    """Floats that rounding in blocks of 32 leaves as they are: each has one ±127, and no pair that sums to more."""
    blocks = rng.integers(-63, 64, (*shape[:-1], -(-shape[-1] // 32), 32))
    blocks[..., 0], blocks[..., 1] = rng.choice([-127, 127], blocks.shape[:-1]), 0
    scaled = blocks * 2.0 ** rng.integers(-9, -5, (*blocks.shape[:-1], 1))
    return scaled.reshape(*shape[:-1], blocks.shape[-2] * 32)[..., : shape[-1]].astype(F32)


@examples(50)
@given(rngs, batches(), lengths, lengths, st.integers(1, 6), widths, st.booleans(), floats, floats)
def test_float_arithmetic_with_any_groups(host, rng, batch, n, group, groups, bits, has_zero, dtype, scale_dtype):
    groups *= 2 if bits == 4 and group % 2 else 1
    weights, exact = quantized_weight(rng, (n, group * groups), bits, groups, has_zero, scale_dtype)
    inputs = {
        "x": normal(rng, (*batch, group * groups), dtype),
        "bias": normal(rng, n),
        "residual": normal(rng, (*batch, n)),
    }
    check(run_plain_and_packed(host, rng, "linear", **inputs, **weights), dtype, weight=exact, **inputs)


@examples(50)
@given(
    rngs, row_counts, lengths, st.sampled_from([32, 64, 96, 2, 50]), st.integers(1, 5), widths, st.booleans(), floats
)
def test_integer_arithmetic_is_exact_for_x_that_needs_no_rounding(
    host, rng, batch, n, group, groups, bits, has_zero, dtype
):
    weights, exact = quantized_weight(rng, (n, group * groups), bits, groups, has_zero, dtype)
    x, bias = on_the_grid(rng, (*batch, group * groups)), normal(rng, n)
    y = run_plain_and_packed(host, rng, "linear", x=x.astype(dtype), bias=bias, compute="i8", dtype="f32", **weights)
    # The zeros are taken away after the sum, so its rounding is that of the largest codes.
    largest = np.repeat(np.abs(wide(weights["weight_scale"])), group, -1) * 2**bits
    check(y, F32, x, exact, bias, slack=4 * EPS * (np.abs(x) @ largest.T) if has_zero else 0)


@both_widths
@pytest.mark.parametrize(("m", "n", "k"), [(1, 1030, 576), (3, 70, 4128), (135, 90, 320), (6, 17, 33024)])
def test_many_tiles(host, rng, m, n, k, bits):
    weights, exact = quantized_weight(rng, (n, k), bits, k // 32)
    x = normal(rng, (m, k))
    check(run_plain_and_packed(host, rng, "linear", x=x, **weights), F32, x, exact)
    y = run_plain_and_packed(host, rng, "linear", x=x, compute="i8", **weights)
    check(y, F32, x, exact, slack=rounding_slack(x, exact))
    # Plain 8-bit blocks leave 0.55% of error in normal data, and 7-bit ones twice that.
    error = np.linalg.norm(y - x @ exact.T) / np.linalg.norm(x @ exact.T)
    assert (0.003 if DEVICE == "host" else 0) < error < 0.008


@both_widths
@pytest.mark.parametrize("scale_dtype", [F16, F32])
def test_each_height_of_strip_sums_exactly_over_uneven_streams(host, rng, bits, scale_dtype):
    """Few rows read several runs of panels side by side, and the last run is short. Whole numbers leave no rounding."""
    low, high = code_range(bits)
    codes, scales = rng.integers(low, high + 1, (421, 608), I8), rng.integers(1, 3, (421, 19)).astype(scale_dtype)
    constants = {"weight": stored(codes, bits), "weight_scale": scales}
    x = rng.integers(-63, 64, (13, 608), I8)
    x[:, ::32], x[:, 1::32] = 127, 0
    exact = (wide(x) @ (wide(codes) * np.repeat(wide(scales), 32, -1)).T).astype(F32)
    for rows in range(1, 14):
        for inputs, options in [(x[:rows], {"dtype": "f32"}), (x[:rows].astype(F32), {"compute": "i8"})]:
            y = host.run_once("linear", x=inputs, bits=bits, constants=constants, **options)
            assert_same_bits(y, exact[:rows], f"{rows} rows of {inputs.dtype}")


@pytest.mark.skipif(DEVICE != "host", reason="only the host promises to round x")
def test_each_block_of_x_has_a_scale_of_its_own(host, rng):
    """Blocks are rounded many at once, so one that is huge, tiny or zero must leave its neighbours alone."""
    sizes = rng.permutation(np.resize([0, 1e-44, 1e-30, 1, 1e30, 1e37], 37))
    x = (normal(rng, (1, 37, 32)) * sizes[:, None]).astype(F32).reshape(1, -1)
    weight = np.eye(x.size, dtype=I8)
    y = host.run("linear", x=x, weight=weight, weight_scale=np.ones((x.size, 37), F16), compute="i8")
    assert (np.abs(wide(y) - x) <= 1.001 * rounding_slack(x, wide(weight)) + 1e-42).all()


@both_widths
def test_no_sum_saturates_at_the_ends_of_the_range(host, rng, bits):
    low, high = code_range(bits)
    codes = np.tile(np.array([[low, low], [high, high], [low, high]], I8), 64)
    weights = {"weight": stored(codes, bits), "weight_scale": np.ones((3, 4), F16), "bits": bits}
    x = np.tile(np.array([[1, 1], [-1, -1], [1, -1], [1, 0], [0.99, 0.01]], F32), 64)
    y = run_plain_and_packed(host, rng, "linear", x=x, compute="i8", **weights)
    check(y, F32, x, codes, slack=rounding_slack(x, wide(codes)))

    for zero in (low, high):
        x = np.tile(np.array([[-128, -128], [127, 127], [-128, 127]], I8), 64)
        y = run_plain_and_packed(
            host, rng, "linear", x=x, weight_zero=np.full((3, 4), zero, I8), dtype="f32", **weights
        )
        assert_same_bits(y, (wide(x) @ (wide(codes) - zero).T).astype(F32))


@examples(60)
@given(rngs, row_counts, lengths, lengths, st.integers(1, 6), widths, st.booleans(), floats, st.integers(0, 3))
def test_i8_x(host, rng, batch, n, group, groups, bits, has_zero, dtype, scale_kind):
    groups *= 2 if bits == 4 and group % 2 else 1
    weights, exact = quantized_weight(rng, (n, group * groups), bits, groups, has_zero, dtype)
    x, bias = any_codes(rng, (*batch, group * groups)), normal(rng, n)
    x_scale = [None, normal(rng, ()), normal(rng, batch), normal(rng, (*batch, 1))][scale_kind]
    y = run_plain_and_packed(host, rng, "linear", x=x, bias=bias, x_scale=x_scale, dtype=NAMES[dtype], **weights)
    per_row = 1 if x_scale is None else wide(x_scale)[..., None] if scale_kind == 2 else wide(x_scale)
    check(y, dtype, x * per_row, exact, bias)


def test_the_longest_group_is_summed_exactly(host, rng):
    """The second row's sums pass 2^24 and come back, which f32 would not survive. The first is the largest there is."""
    x, weight = np.full((2, 65536), -128, I8), np.full((2, 65536), 127, I8)
    half = rng.integers(1, 128, (2, 32768), I8)
    x[1], weight[1] = np.concatenate([half[0], -half[0]]), np.tile(half[1], 2)
    x[1, 0] -= 1
    zero = np.full((2, 1), -128, I8)
    y = run_plain_and_packed(
        host, rng, "linear", x=x, weight=weight, weight_scale=np.ones((2, 1), F32), weight_zero=zero, dtype="f32"
    )
    assert_same_bits(y, (wide(x) @ (wide(weight) + 128).T).astype(F32))


@both_widths
@pytest.mark.parametrize("compute", ["", "i8"])
def test_a_row_has_the_same_bits_in_a_batch_of_any_size(host, rng, bits, compute):
    weights, _ = quantized_weight(rng, (83, 352), bits, 11, has_zero=True)
    x = normal(rng, (110, 352))
    whole = host.run("linear", x=x, compute=compute, **weights)
    for rows in [*range(1, 10), 33]:
        y = host.run_once("linear", x=x[-rows:], compute=compute, constants=weights)
        assert_same_bits(y, whole[-rows:], f"{rows} rows")


@pytest.mark.skipif(DEVICE != "host", reason="only the host promises to round x")
@both_widths
def test_rounding_x_keeps_nan_to_its_row_and_zeros_as_zeros(host, rng, bits):
    weights, exact = quantized_weight(rng, (20, 64), bits, 2)
    x = normal(rng, (5, 64))
    x[0, 40], x[1, 3], x[2], x[3] = np.nan, np.inf, 0, x[3] * 1e30
    y = run_plain_and_packed(host, rng, "linear", x=x, compute="i8", **weights)
    assert np.isnan(y[:2]).all()
    check(y[2:], F32, x[2:], exact, slack=rounding_slack(x[2:], exact))


@pytest.mark.parametrize(("x_dtype", "compute"), [(F32, ""), (F32, "i8"), (I8, "")])
@pytest.mark.parametrize(("m", "n", "k"), [(3, 5, 0), (0, 5, 4), (3, 0, 4)])
def test_an_empty_sum_is_zero(host, rng, m, n, k, x_dtype, compute):
    weights, _ = quantized_weight(rng, (n, k), 8, 1)
    bias = normal(rng, n)
    y = run_plain_and_packed(
        host, rng, "linear", x=np.ones((m, k), x_dtype), bias=bias, compute=compute, dtype="f32", **weights
    )
    assert_same_bits(y, np.tile(bias, (m, 1)))
