"""gather, fill and reshape_and_cache."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from .floats import (
    BF16,
    BOOL,
    F16,
    F32,
    FLOATS,
    I32,
    I64,
    NAMES,
    any_bits,
    assert_same_bits,
    assert_same_bytes,
    is_float,
    normal,
    rounded,
)
from .harness import out_of_range
from .strategies import any_dtype, batches, broadcastable_to, examples, floats, index_dtypes, lengths, rngs, shapes


def gather(x, index, axis, batch_dims):
    y = np.empty(x.shape[:axis] + index.shape[batch_dims:] + x.shape[axis + 1 :], x.dtype)
    for batch in np.ndindex(x.shape[:batch_dims]):
        y[batch] = np.take(x[batch], index[batch], axis - batch_dims)
    return y


@examples(80)
@given(st.data(), rngs, batches(), lengths, batches(), any_dtype, index_dtypes)
def test_gather(host, data, rng, before, length, after, dtype, index_dtype):
    x = any_bits(rng, (*before, length, *after), dtype)
    axis = len(before)
    batch_dims = data.draw(st.integers(0, axis))
    index = np.asarray(rng.integers(-length, length, before[:batch_dims] + data.draw(batches())), index_dtype)
    spelt = data.draw(st.sampled_from([axis, axis - x.ndim]))

    y = host.run("gather", x=x, index=index, axis=spelt, batch_dims=batch_dims)

    assert_same_bytes(y, gather(x, index, axis, batch_dims))


@pytest.mark.parametrize(("shape", "axis", "count"), [((900, 577), 0, 1500), ((700, 300), 1, 500), ((99,), 0, 300_001)])
def test_gather_over_many_tiles(host, rng, shape, axis, count):
    x, index = any_bits(rng, shape, BF16), rng.integers(0, shape[axis], count)
    assert_same_bytes(host.run("gather", x=x, index=index, axis=axis), np.take(x, index, axis))


def test_gather_from_a_constant(host, rng):
    x, index = normal(rng, (37, 21), F16), rng.integers(-37, 37, (3, 5))
    assert_same_bytes(host.run_once("gather", constants={"x": x}, index=index), x[index])


@pytest.mark.parametrize(
    ("bad", "dtype"), [(5, I32), (-6, I32), (-(2**31), I32), (2**32, I64), (2**63 - 1, I64), (-(2**63), I64)]
)
def test_gather_fails_on_an_index_out_of_range(host, bad, dtype):
    with out_of_range("index"):
        host.run_once("gather", x=np.ones((5, 3), F32), index=np.array([0, bad, 4], dtype))


def test_gather_from_an_empty_axis_has_no_index_in_range(host):
    with out_of_range("index"):
        host.run_once("gather", x=np.ones((0, 3), F32), index=np.array([0]))


def test_gather_finds_one_bad_index_among_many_tiles(host):
    index = np.zeros(20_000, I32)
    index[-2] = 9
    with out_of_range("index"):
        host.run_once("gather", x=np.ones((9, 64), F32), index=index)


def constant(value, dtype):
    return rounded(value, dtype) if is_float(dtype) else np.array(value).astype(dtype)


def fill_values(dtype):
    if is_float(dtype):
        return st.sampled_from([0.0, -0.0, 0.1, -1e4, np.inf, -np.inf])
    return st.integers(0, 1 if dtype == BOOL else 127).map(float)


@examples(60)
@given(st.data(), rngs, shapes(), any_dtype)
def test_fill_where_the_mask_is_true(host, data, rng, shape, dtype):
    x, mask = any_bits(rng, shape, dtype), any_bits(rng, data.draw(broadcastable_to(shape)), BOOL)
    value = data.draw(fill_values(dtype))
    assert_same_bytes(host.run("fill", x=x, mask=mask, value=value), np.where(mask, constant(value, dtype), x))


@examples(40)
@given(st.data(), rngs, batches(max_rank=3), any_dtype)
def test_fill_everything(host, data, rng, shape, dtype):
    value = data.draw(fill_values(dtype))
    expected = np.full(shape, constant(value, dtype))
    assert_same_bytes(host.run("fill", x=any_bits(rng, shape, dtype), value=value), expected)
    assert_same_bytes(host.run("fill", shape=list(shape), dtype=NAMES[dtype], value=value), expected)


def test_fill_defaults_to_f32_zeros(host):
    assert_same_bytes(host.run("fill", shape=[700, 601]), np.zeros((700, 601), F32))


def test_fill_takes_any_byte_but_zero_as_true(host):
    mask = np.array([0, 1, 2, 128, 255], np.uint8).view(BOOL)
    assert host.run("fill", x=np.zeros(5, F32), mask=mask, value=7.0).tolist() == [0, 7, 7, 7, 7]


@pytest.mark.parametrize(("value", "expected"), [(-2.9, -2), (1e9, 127), (-np.inf, -128), (np.nan, 0)])
def test_fill_truncates_and_saturates_an_integer(host, value, expected):
    assert host.run("fill", shape=[2], dtype="i8", value=value).tolist() == [expected] * 2


def test_fill_rounds_its_value_once(host):
    just_above_a_tie = 1 + 2.0**-8 + 2.0**-40
    assert host.run("fill", shape=[1], dtype="bf16", value=just_above_a_tie).item() == 1 + 2.0**-7


def stored(cache, rows, slots):
    cache, kept = cache.copy(), slots >= 0
    cache[np.divmod(slots[kept], cache.shape[1])] = rounded(rows[kept], cache.dtype)
    return cache


@examples(60)
@given(st.data(), rngs, st.integers(1, 5), st.sampled_from([1, 3, 16]), st.integers(1, 3), index_dtypes)
def test_reshape_and_cache(host, data, rng, blocks, block_size, heads, index_dtype):
    tokens = data.draw(st.integers(0, blocks * block_size))
    slots = rng.permutation(blocks * block_size)[:tokens].astype(index_dtype)
    slots[rng.random(tokens) < 0.2] = data.draw(st.sampled_from([-1, -7]))
    names = data.draw(st.sampled_from(["kv", "k"]))
    rows = {name: normal(rng, (tokens, heads, data.draw(lengths)), data.draw(floats)) for name in names}
    caches = [any_bits(rng, (blocks, block_size, *rows[name].shape[1:]), data.draw(floats)) for name in names]

    results = host.run_all("reshape_and_cache", **rows, slots=slots, state=caches)

    for name, before, after in zip(names, caches, results, strict=True):
        assert_same_bytes(after, stored(before, rows[name], slots))


@pytest.mark.parametrize("dtype", FLOATS, ids=NAMES.get)
def test_reshape_and_cache_over_many_tiles(host, rng, dtype):
    k, v, slots = normal(rng, (1500, 3, 64)), normal(rng, (1500, 3, 64)), rng.permutation(1600)[:1500]
    k[7, 1, :4] = [np.nan, np.inf, 1e38, 1e-40]
    cache = np.zeros((100, 16, 3, 64), dtype)

    k_cache, v_cache = host.run("reshape_and_cache", k=k, v=v, slots=slots, state=[cache, cache])

    assert_same_bits(k_cache, stored(cache, k, slots))
    assert_same_bits(v_cache, stored(cache, v, slots))


def test_a_repeated_slot_harms_no_other(host, rng):
    k, cache = normal(rng, (3, 2, 8)), normal(rng, (1, 4, 2, 8))
    expected = stored(cache, k[1:2], np.array([0]))
    host.run_once("reshape_and_cache", k=k, slots=np.array([2, 0, 2]), out=[cache])
    assert_same_bytes(cache[:, [0, 1, 3]], expected[:, [0, 1, 3]])


@pytest.mark.parametrize("bad", [8, 2**32, 2**63 - 1])
def test_a_slot_past_the_cache_fails_and_writes_nothing_outside_it(host, bad):
    memory = np.zeros((4, 4, 1, 2), F32)
    with out_of_range("slots"):
        host.run_once("reshape_and_cache", k=np.ones((2, 1, 2), F32), slots=np.array([1, bad]), out=[memory[1:3]])
    assert not memory[[0, 3]].any()
