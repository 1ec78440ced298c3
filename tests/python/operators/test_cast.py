"""elementwise(op="cast"), which is exact: one rounding, to nearest even."""

import math

import numpy as np
import pytest

from .floats import (
    BF16,
    BOOL,
    DTYPES,
    F16,
    F32,
    F64,
    INTEGERS,
    NAMES,
    any_bits,
    assert_same_bits,
    every_value,
    is_float,
    normal,
    rounded,
    wide,
)


def cast(host, a, dtype):
    return host.run("elementwise", a=a, op="cast", dtype=NAMES[dtype])


def saturated(value, info):
    return 0 if math.isnan(value) else int(min(max(value, info.min), info.max))


def sticky_f64(integer):
    """An f64 that rounds to any narrower float just as `integer` does, which float(integer) may not."""
    dropped = max(abs(integer).bit_length() - 50, 0)
    kept, rest = divmod(abs(integer), 1 << dropped)
    return math.copysign((kept | (rest != 0)) << dropped, integer)


def expected_cast(a, dtype):
    if dtype == BOOL:
        return wide(a) != 0
    if dtype == F64:
        return wide(a)
    if is_float(dtype):
        return rounded(a if is_float(a.dtype) else [sticky_f64(int(value)) for value in a], dtype)
    if is_float(a.dtype):
        info = np.iinfo(dtype)
        return np.array([saturated(value, info) for value in wide(a).tolist()], dtype)
    return a.astype(dtype)  # Wraps.


def samples(rng, dtype):
    if dtype == BOOL:
        return any_bits(rng, 99, BOOL)
    if not is_float(dtype):
        # Ties for f16, bf16 and f32, and their neighbours, which a cast by way of a wider float rounds twice.
        ties = [2**top + 2 ** (top - digits) for top in (14, 30, 62) for digits in (8, 11, 24) if digits < top]
        near = [sign * (tie + nudge) for tie in ties for nudge in (-1, 0, 1) for sign in (1, -1)]
        return np.concatenate([np.array([0, -1, *near]).astype(dtype), any_bits(rng, 500, dtype)])
    limits = wide([0, 0.5, 0.99, 1, 1.5, 127, 127.9, 128, 129, 255, 255.9, 256, 2**31 - 1, 2**31, 2**63, 1e300, np.inf])
    values = np.concatenate([limits, -limits, [np.nan], normal(rng, 200, F64, 100)])
    return np.concatenate([values.astype(dtype), any_bits(rng, 500, dtype)])


@pytest.mark.parametrize("target", DTYPES.values(), ids=NAMES.get)
@pytest.mark.parametrize("source", DTYPES.values(), ids=NAMES.get)
def test_every_pair_of_types(host, rng, source, target):
    a = samples(rng, source)
    assert_same_bits(cast(host, a, target), expected_cast(a, target))


@pytest.mark.parametrize("target", [F32, F16, BF16, F64, INTEGERS[0]], ids=NAMES.get)
@pytest.mark.parametrize("source", [F16, BF16], ids=NAMES.get)
def test_every_16_bit_value(host, source, target):
    a = every_value(source)
    assert_same_bits(cast(host, a, target), expected_cast(a, target))


@pytest.mark.parametrize("target", [F16, BF16], ids=NAMES.get)
@pytest.mark.parametrize("source", [F32, F64], ids=NAMES.get)
def test_every_tie_goes_to_even_and_its_neighbours_to_nearest(host, source, target):
    codes = every_value(target)[: 1 << 15]
    below = wide(codes[np.isfinite(codes)])
    above = np.append(below[1:], 2 * below[-1] - below[-2])  # The last is the first that overflows.
    ties = ((below + above) / 2).astype(source)
    lower, upper = codes[: len(ties)], codes[1 : len(ties) + 1]
    even = np.where(np.arange(len(ties)) % 2 == 0, lower, upper)

    a = np.concatenate([np.nextafter(ties, source.type(0)), ties, np.nextafter(ties, source.type(np.inf))])
    expected = np.concatenate([lower, even, upper])

    assert_same_bits(cast(host, a, target), expected)
    assert_same_bits(cast(host, -a, target), -expected)


@pytest.mark.parametrize("target", [F16, BF16], ids=NAMES.get)
def test_a_nan_stays_one_whatever_its_payload(host, target):
    a = np.array([0x7F800001, 0x7FFFFFFF, 0xFF800001, 0xFFFFFFFF, 0x7FC00000] * 9, np.uint32).view(F32)
    assert np.isnan(cast(host, a, target)).all()


@pytest.mark.parametrize("target", DTYPES.values(), ids=NAMES.get)
def test_any_byte_but_zero_casts_to_one(host, target):
    a = np.array([0, 1, 2, 128, 255], np.uint8).view(BOOL)
    assert wide(cast(host, a, target)).tolist() == [0, 1, 1, 1, 1]


@pytest.mark.parametrize(("source", "target"), [(F32, F16), (F32, BF16), (F16, F32), (BF16, F32)], ids=NAMES.get)
def test_every_length_up_to_two_of_the_widest_vectors(host, rng, source, target):
    for length in range(66):
        a = normal(rng, length, source)
        assert_same_bits(cast(host, a, target), rounded(a, target))


def test_a_lone_value_beyond_i32_among_ordinary_ones(host, rng):
    a = normal(rng, 6000, scale=1e6)
    a[500::1000] = [2**31, -(2**31), 2**31 - 128, np.nan, -np.inf, 3e38]
    assert_same_bits(cast(host, a, DTYPES["i32"]), expected_cast(a, DTYPES["i32"]))
