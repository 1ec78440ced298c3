import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import keel

from .floats import BF16, F16, F32, FLOATS, NAMES, assert_same_bits, every_value, normal
from .products import check, run_plain_and_packed
from .strategies import batches, examples, floats, lengths, rngs

weight_dtypes = pytest.mark.parametrize("weight_dtype", FLOATS, ids=NAMES.get)
maybe_float = st.none() | floats


@examples(120)
@given(rngs, batches(max_rank=3), lengths, lengths, floats, floats, maybe_float, maybe_float, maybe_float)
def test_every_option(host, rng, batch, n, k, x_dtype, weight_dtype, bias_dtype, residual_dtype, y_dtype):
    inputs = {
        "x": normal(rng, (*batch, k), x_dtype),
        "weight": normal(rng, (n, k), weight_dtype),
        "bias": None if bias_dtype is None else normal(rng, n, bias_dtype),
        "residual": None if residual_dtype is None else normal(rng, (*batch, n), residual_dtype),
    }
    y = run_plain_and_packed(host, rng, "linear", **inputs, dtype=NAMES.get(y_dtype, ""))
    check(y, x_dtype if y_dtype is None else y_dtype, **inputs)


@weight_dtypes
@pytest.mark.parametrize(
    ("m", "n", "k"), [(1, 2051, 577), (3, 130, 4099), (70, 259, 577), (301, 97, 131), (13, 35, 9001)]
)
def test_many_tiles(host, rng, m, n, k, weight_dtype):
    inputs = {
        "x": normal(rng, (m, k)),
        "weight": normal(rng, (n, k), weight_dtype),
        "bias": normal(rng, n),
        "residual": normal(rng, (m, n)),
    }
    check(run_plain_and_packed(host, rng, "linear", **inputs), F32, **inputs)


@pytest.mark.parametrize("dtype", [F16, BF16], ids=NAMES.get)
def test_a_long_sum_into_16_bits_rounds_once(host, rng, dtype):
    x, weight = normal(rng, (20, 5000), dtype), normal(rng, (40, 5000), dtype)
    check(run_plain_and_packed(host, rng, "linear", weight=weight, x=x), dtype, x, weight)


@weight_dtypes
def test_a_row_has_the_same_bits_in_a_batch_of_any_size(host, rng, weight_dtype):
    x, weight, bias = normal(rng, (140, 1101)), normal(rng, (83, 1101), weight_dtype), normal(rng, 83)
    whole = host.run("linear", x=x, weight=weight, bias=bias)
    for rows in [*range(1, 18), 33, 65]:
        y = host.run_once("linear", x=x[-rows:], constants={"weight": weight, "bias": bias})
        assert_same_bits(y, whole[-rows:], f"{rows} rows")


@weight_dtypes
@pytest.mark.parametrize(("n", "k"), [(1000, 32), (333, 608), (40, 8224)])
def test_few_rows_of_whole_runs_have_the_bits_of_many(host, rng, n, k, weight_dtype):
    """Their weights are cut into streams, which may hold several panels or a small part of one."""
    x, weight, bias = normal(rng, (13, k)), normal(rng, (n, k), weight_dtype), normal(rng, n)
    op = keel.Op("linear", device=host.parallel, weight=weight, bias=bias)
    whole = np.asarray(op(x))
    check(whole, F32, x, weight, bias)
    for rows in range(1, 7):
        assert_same_bits(np.asarray(op(x[:rows])), whole[:rows], f"{rows} rows")


@pytest.mark.parametrize("order", "CF")
def test_a_sum_that_underflows_has_one_sign_on_every_path(host, rng, order):
    x, weight = np.full((1, 32), 1e-30, F32), np.full((64, 32), -1e-30, F32, order)
    assert not run_plain_and_packed(host, rng, "linear", x=x, weight=weight).any()


def test_rows_that_go_in_several_groups(host, rng):
    x, weight = normal(rng, (700, 352)), normal(rng, (530, 352), BF16)
    check(host.run_once("linear", x=x, constants={"weight": weight}), F32, x, weight)


def test_a_column_has_the_same_bits_alone(host, rng):
    x, weight = normal(rng, (7, 333)), normal(rng, (150, 333), BF16)
    assert_same_bits(
        host.run("linear", x=x, weight=weight[101:102]), host.run("linear", x=x, weight=weight)[:, 101:102]
    )


def test_a_transposed_weight_as_gpt2_stores_it(host, rng):
    x, weight = normal(rng, (9, 200)), normal(rng, (200, 301)).T
    check(run_plain_and_packed(host, rng, "linear", weight=weight, x=x), F32, x, weight)


def test_zero_strides(host, rng):
    x, weight = np.broadcast_to(normal(rng, 50), (9, 50)), np.broadcast_to(normal(rng, (21, 1)), (21, 50))
    check(run_plain_and_packed(host, rng, "linear", weight=weight, x=x), F32, x, weight)


@pytest.mark.parametrize(("m", "n", "k"), [(3, 5, 0), (0, 5, 4), (3, 0, 4)])
def test_an_empty_sum_is_zero(host, rng, m, n, k):
    x, weight, bias = normal(rng, (m, k)), normal(rng, (n, k), BF16), normal(rng, n)
    assert_same_bits(run_plain_and_packed(host, rng, "linear", weight=weight, x=x, bias=bias), np.tile(bias, (m, 1)))


@pytest.mark.parametrize("dtype", [F16, BF16], ids=NAMES.get)
def test_every_16_bit_weight_is_widened_exactly(host, rng, dtype):
    weight = every_value(dtype)[:, None]
    y = run_plain_and_packed(host, rng, "linear", weight=weight, x=np.ones(1, F32))
    np.testing.assert_array_equal(y, weight[:, 0].astype(F32))


@weight_dtypes
@pytest.mark.parametrize("m", [3, 20])
def test_nan_and_infinity_keep_to_their_rows_and_columns(host, rng, m, weight_dtype):
    x, weight = normal(rng, (m, 37)), normal(rng, (41, 37), weight_dtype)
    x[0, -1], x[2, 0] = np.inf, np.nan
    weight[4, -1], weight[-1, 0] = np.nan, -np.inf
    check(run_plain_and_packed(host, rng, "linear", weight=weight, x=x), F32, x, weight)


@pytest.mark.parametrize("threads", ["serial", "parallel"])
def test_a_weight_that_changes_between_runs_is_read_again(host, rng, threads):
    """Tiles keep the panels that they make for the next rows. With one panel, the next run starts on the same one."""
    op, x = keel.Op("linear", device=getattr(host, threads)), normal(rng, (300, 40))
    for _ in range(3):
        weight = normal(rng, (2, 40))
        check(np.asarray(op(x, weight)), F32, x, weight)
