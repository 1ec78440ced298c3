"""Products with AVX-512 BF16: with its instructions modelled, and with the real ones where the processor has them."""

import numpy as np
import pytest

import keel

from .floats import BF16, F16, F32, assert_same_bits, normal, rounded, wide
from .harness import Host
from .products import check, run_plain_and_packed

TINY = np.finfo(F32).tiny


@pytest.fixture(scope="module", params=["avx512-bf16-model", "avx512-bf16"])
def pairs(request):
    with keel.Device("host") as device:
        needed = request.param.removesuffix("-bf16-model")
        if needed not in device.facts["isas"].split():
            pytest.skip(f"this processor or build lacks {needed}")
    host = Host(request.param)
    yield host
    host.close()


def test_the_model_is_not_offered_to_users():
    with keel.Device("host") as device:
        assert "model" not in device.facts["isas"]
    with pytest.raises(keel.Error, match="abacus") as refusal:
        keel.Device("host", isa="abacus")
    assert "model" not in str(refusal.value)


def as_the_manual_says(x, weight):
    """Runs of 32 terms, in which the second of each pair comes first. Products of bf16s are exact in f32."""
    x, weight = rounded(x, BF16).astype(F32), weight.astype(F32)
    total = np.zeros((len(x), len(weight)), F32)
    for first in range(0, x.shape[1], 32):
        run = np.zeros_like(total)
        for k in range(first, min(first + 32, x.shape[1])):
            run += np.outer(x[:, k ^ 1], weight[:, k ^ 1])
        total += run
    return total


@pytest.mark.parametrize(("m", "n", "k"), [(1, 200, 288), (4, 33, 2), (5, 70, 4128), (16, 97, 134), (110, 65, 310)])
def test_x_is_rounded_and_summed_in_pairs(pairs, rng, m, n, k):
    x, weight, bias = normal(rng, (m, k)), normal(rng, (n, k), BF16), normal(rng, n)
    y = run_plain_and_packed(pairs, rng, "linear", x=x, weight=weight, bias=bias, compute="bf16")
    check(y, F32, rounded(x, BF16), weight, bias=bias)
    if pairs.serial.facts["isa"].endswith("-model"):  # The order within a real instruction is its maker's affair.
        assert_same_bits(y, as_the_manual_says(x, weight) + bias)


def test_a_row_has_the_same_bits_in_a_batch_of_any_size(pairs, rng):
    x, weight = normal(rng, (20, 192)), normal(rng, (83, 192), BF16)
    op = keel.Op("linear", device=pairs.parallel, weight=weight, compute="bf16")
    whole = np.asarray(op(x))
    for rows in range(1, 14):
        assert_same_bits(np.asarray(op(x[:rows])), whole[:rows], f"{rows} rows")


def test_subnormals_are_zero(pairs):
    x = np.array([[TINY / 2, 0], [0, 2.0**-70], [0, 2.0**100]], F32)
    weight = np.array([[2.0**100, 0], [0, 2.0**-70], [0, TINY / 2]], BF16)
    y = pairs.run("linear", x=x, weight=weight, compute="bf16")
    np.testing.assert_array_equal(y, [[0, 0, 0], [0, 0, 0], [0, 2.0**30, 0]])


def test_nan_and_infinity_keep_to_their_rows_and_columns(pairs, rng):
    x, weight = normal(rng, (9, 38)), normal(rng, (41, 38), BF16)
    x[1, 0], x[3, 0], weight[4, -1] = np.inf, np.nan, -np.inf
    check(run_plain_and_packed(pairs, rng, "linear", x=x, weight=weight, compute="bf16"), F32, rounded(x, BF16), weight)


@pytest.mark.parametrize(("dtype", "k", "compute"), [(BF16, 64, ""), (BF16, 63, "bf16"), (F16, 64, "bf16")])
def test_other_products_stay_in_f32(pairs, rng, dtype, k, compute):
    x, weight = normal(rng, (7, k)), normal(rng, (40, k), dtype)
    check(pairs.run("linear", x=x, weight=weight, compute=compute), F32, x, wide(weight))


def test_the_device_says_how_little_they_have_been_tried(pairs):
    assert "never timed" in pairs.serial.facts["caveat"]
