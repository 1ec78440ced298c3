"""scatter."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from .floats import (
    BF16,
    EPS,
    F16,
    F32,
    F64,
    FLOATS,
    I32,
    I64,
    INTEGERS,
    NAMES,
    any_bits,
    assert_close,
    assert_same_bytes,
    normal,
    wide,
)
from .harness import out_of_range
from .strategies import any_dtype, batches, examples, index_dtypes, lengths, rngs


def added(x, index, updates, axis):
    x = x.copy()
    np.add.at(x, (slice(None),) * axis + (index,), updates)
    return x


def replaced(x, index, updates, axis):
    x, before = x.copy(), (slice(None),) * axis
    last = dict(zip((index.ravel() % x.shape[axis]).tolist(), range(index.size), strict=True))
    flat = updates.reshape(*x.shape[:axis], index.size, *x.shape[axis + 1 :])
    x[(*before, list(last))] = flat[(*before, list(last.values()))]
    return x


def check(host, rng, before, length, after, index, dtype, op):
    make = normal if op == "add" and dtype not in INTEGERS else any_bits
    x, updates = make(rng, (*before, length, *after), dtype), make(rng, (*before, *index.shape, *after), dtype)
    axis = len(before)

    y = host.run("scatter", index=index, updates=updates, state=[x], op=op, axis=axis - x.ndim * int(rng.integers(2)))

    if op == "set":
        assert_same_bytes(y, replaced(x, index, updates, axis))
    elif dtype in FLOATS:
        most = np.bincount(index.ravel() % length, minlength=1).max()
        error = EPS * most * added(abs(wide(x)), index, abs(wide(updates)), axis)
        assert_close(y, added(wide(x), index, wide(updates), axis), dtype, error)
    else:
        assert_same_bytes(y, added(x, index, updates, axis))


modes = st.tuples(any_dtype, st.just("set")) | st.tuples(st.sampled_from([*FLOATS, F64, *INTEGERS]), st.just("add"))


@examples(120)
@given(rngs, batches(), lengths, batches(), batches(), modes, index_dtypes)
def test_scatter(host, rng, before, length, after, index_shape, mode, index_dtype):
    check(host, rng, before, length, after, np.asarray(rng.integers(-length, length, index_shape), index_dtype), *mode)


@pytest.mark.parametrize(("dtype", "op"), [(F16, "set"), (F32, "add"), (BF16, "add"), (I64, "add")], ids=str)
@pytest.mark.parametrize(
    ("before", "length", "after", "count"),
    [
        ((), 90, (577,), 2000),
        ((), 90, (5,), 2000),
        ((), 5000, (), 30_001),
        ((30,), 99, (), 2000),
        ((2,), 2, (33_001,), 3),
    ],
    ids=str,
)
def test_duplicates_over_many_tiles(host, rng, before, length, after, count, dtype, op):
    check(host, rng, before, length, after, rng.integers(0, length, count), dtype, op)


@pytest.mark.own_kernels("the order of a sum")
@pytest.mark.parametrize("dtype", [F32, F64], ids=NAMES.get)
def test_duplicates_are_added_in_the_order_of_the_index(host, rng, dtype):
    x, index, updates = normal(rng, (7, 5), dtype), rng.integers(0, 7, 6500), normal(rng, (6500, 5), dtype)
    y = host.run("scatter", index=index, updates=updates, state=[x], op="add")
    assert_same_bytes(y, added(x, index, updates, 0))


@pytest.mark.parametrize("dtype", [F16, BF16], ids=NAMES.get)
def test_a_sum_of_duplicates_is_rounded_once(host, dtype):
    """Each 1 alone would be lost beside 4096."""
    x = np.array([4096, 7], dtype)
    y = host.run("scatter", index=np.zeros(64, I32), updates=np.ones(64, dtype), state=[x], op="add")
    assert y.tolist() == [4160, 7]


@pytest.mark.parametrize(("dtype", "op"), [(F32, "set"), (F16, "add")], ids=str)
@pytest.mark.parametrize(("length", "bad"), [(5, 5), (5, -6), (5, 2**32), (5, -(2**63)), (0, 0)])
def test_an_index_out_of_range_fails(host, length, bad, dtype, op):
    x = np.zeros((length, 3), dtype)
    with out_of_range("index"):
        host.run_once("scatter", index=np.array([0, bad], I64), updates=np.ones((2, 3), dtype), out=x, op=op)
