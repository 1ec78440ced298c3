import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from .codes import any_codes
from .floats import F32, I32, NAMES, assert_same_bits, normal, wide
from .harness import out_of_range
from .products import check
from .strategies import batches, examples, floats, index_dtypes, rngs

block_sizes = st.sampled_from([1, 3, 4, 8, 16, 17, 32, 40])


def pattern(rng, block_rows, block_columns, most, dtype=I32):
    """Up to `most` blocks in a row, in any order and with duplicates."""
    offsets = np.cumsum([0, *rng.integers(0, most + 1, block_rows)]).astype(dtype)
    return {"block_cols": rng.integers(0, block_columns, offsets[-1]).astype(dtype), "row_offsets": offsets}


def densified(values, k, block_cols, row_offsets):
    _, bn, bk = values.shape
    weight = np.zeros((len(row_offsets) - 1, k // bk, bn, bk))
    np.add.at(weight, (np.repeat(np.arange(len(weight)), np.diff(row_offsets)), block_cols), wide(values))
    return weight.swapaxes(1, 2).reshape(len(weight) * bn, k)


def check_sparse(y, dtype, x, values, blocks, bias=None):
    # Duplicates that cancel in the dense weight are still rounded one by one.
    slack = 1e-6 * np.abs(wide(x)) @ densified(np.abs(values), x.shape[-1], **blocks).T
    check(y, dtype, x, densified(values, x.shape[-1], **blocks), bias, slack=slack)


@examples(50)
@given(rngs, batches(), block_sizes, block_sizes, st.integers(0, 5), floats, floats, index_dtypes, st.booleans())
def test_float_values(host, rng, batch, bn, bk, block_rows, dtype, value_dtype, index_dtype, has_bias):
    blocks = pattern(rng, block_rows, 6, 9, index_dtype)
    x, values = normal(rng, (*batch, 6 * bk), dtype), normal(rng, (len(blocks["block_cols"]), bn, bk), value_dtype)
    bias = normal(rng, block_rows * bn) if has_bias else None
    check_sparse(host.run("linear_sparse", x=x, values=values, bias=bias, **blocks), dtype, x, values, blocks, bias)


@examples(30)
@given(rngs, batches(), block_sizes, block_sizes, floats, st.booleans())
def test_i8_values(host, rng, batch, bn, bk, dtype, x_is_i8):
    blocks = pattern(rng, 3, 6, 9)
    codes, scale, bias = (
        any_codes(rng, (len(blocks["block_cols"]), bn, bk)),
        normal(rng, 3 * bn, scale=1e-3),
        normal(rng, 3 * bn),
    )
    x = any_codes(rng, (*batch, 6 * bk)) if x_is_i8 else normal(rng, (*batch, 6 * bk))
    x_scale = normal(rng, batch) if x_is_i8 else None
    y = host.run(
        "linear_sparse", x=x, values=codes, weight_scale=scale, x_scale=x_scale, bias=bias, dtype=NAMES[dtype], **blocks
    )
    values = codes * np.repeat(wide(scale).reshape(3, bn, 1), np.diff(blocks["row_offsets"]), 0)
    check_sparse(y, dtype, x * wide(x_scale)[..., None] if x_is_i8 else x, values, blocks, bias)


def test_long_i8_sums_are_exact(host, rng):
    blocks = {"block_cols": np.arange(20, dtype=I32), "row_offsets": np.array([0, 20], I32)}
    x, values = np.abs(any_codes(rng, (3, 6000))), np.abs(any_codes(rng, (20, 5, 300)))
    x[:, 3000:] *= -1
    y = host.run("linear_sparse", x=x, values=values, weight_scale=np.ones(5, F32), dtype="f32", **blocks)
    assert_same_bits(y, (x @ densified(values, 6000, **blocks).T).astype(F32))


@pytest.mark.parametrize(("bn", "bk"), [(8, 8), (32, 32), (20, 300)])
def test_many_tiles_and_the_same_bits_in_any_batch(host, rng, bn, bk):
    blocks = pattern(rng, 12, 10, 40 if bk == 8 else 5)
    x, values = normal(rng, (115, 10 * bk)), normal(rng, (len(blocks["block_cols"]), bn, bk))
    y = host.run("linear_sparse", x=x, values=values, **blocks)
    check_sparse(y, F32, x, values, blocks)
    for rows in (1, 2, 7):
        assert_same_bits(host.run_once("linear_sparse", x=x[-rows:], values=values, **blocks), y[-rows:])


def test_x_is_not_read_where_there_is_no_block(host, rng):
    blocks = {"block_cols": np.array([1], I32), "row_offsets": np.array([0, 0, 1], I32)}
    x, values, bias = normal(rng, (3, 12)), normal(rng, (1, 2, 4)), normal(rng, 4)
    holed = np.where(np.arange(12) // 4 == 1, x, np.float32("nan"))
    check_sparse(host.run("linear_sparse", x=holed, values=values, bias=bias, **blocks), F32, x, values, blocks, bias)


@pytest.mark.parametrize(
    ("name", "bad"),
    [
        ("block_cols", [0, 3]),
        ("block_cols", [-1, 0]),
        ("block_cols", [0, 2**62]),
        ("row_offsets", [0, 1, 3]),
        ("row_offsets", [-1, 1, 2]),
        ("row_offsets", [0, 2, 1]),
    ],
)
def test_bad_indices(host, rng, name, bad):
    blocks = {"block_cols": np.array([0, 2]), "row_offsets": np.array([0, 1, 2]), name: np.array(bad)}
    with out_of_range(name):
        host.run_once("linear_sparse", x=normal(rng, (3, 12)), values=normal(rng, (2, 2, 4)), **blocks)
