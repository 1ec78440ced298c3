"""split, concat, slice, transpose and as_strided. They move bytes, so every comparison is exact."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from .floats import BF16, F32, I64, NAMES, U8, any_bits, assert_same_bytes
from .strategies import any_dtype, axes, batches, examples, lengths, rngs, shapes

EVERY_WIDTH = [U8, BF16, F32, I64]
part_sizes = st.lists(st.just(0) | lengths, min_size=1, max_size=5)


def check_split_and_concat(host, x, axis, sizes):
    expected = np.split(x, np.cumsum(sizes)[:-1], axis)
    for part, wanted in zip(host.run("split", x=x, axis=axis, sizes=sizes), expected, strict=True):
        assert_same_bytes(part, wanted)
    assert_same_bytes(host.run("concat", x=[part.copy() for part in expected], axis=axis), x)


@examples(50)
@given(rngs, batches(), part_sizes, batches(), any_dtype, st.booleans())
def test_split_and_concat(host, rng, before, sizes, after, dtype, from_the_end):
    x = any_bits(rng, (*before, sum(sizes), *after), dtype)
    check_split_and_concat(host, x, len(before) - from_the_end * x.ndim, sizes)


@pytest.mark.parametrize(("before", "after"), [((), (37,)), ((37,), ())])
def test_large_and_small_parts_over_many_tiles(host, rng, before, after):
    sizes = [1, 2, 5000, 0, 600, 600, 3, 2000, 1]
    check_split_and_concat(host, any_bits(rng, (*before, sum(sizes), *after), F32), len(before), sizes)


def test_the_most_parts(host, rng):
    check_split_and_concat(host, any_bits(rng, (1024, 3), U8), 0, [1] * 1024)


@pytest.mark.parametrize(("length", "parts"), [(12, None), (12, 1), (12, 3), (0, 4)])
def test_split_into_equal_parts(host, rng, length, parts):
    x = any_bits(rng, (length, 5), F32)
    for part, wanted in zip(host.run("split", x=x, parts=parts), np.split(x, parts or 2), strict=True):
        assert_same_bytes(part, wanted)


bounds = st.integers(-40, 40) | st.sampled_from([-(2**63), 2**63 - 1])
ranges = st.tuples(bounds, bounds, st.sampled_from([1, 1, 2, 5, -1, -3, 2**63 - 1, -(2**63)]))


@examples(120)
@given(st.data(), rngs, shapes(), any_dtype)
def test_slice(host, data, rng, shape, dtype):
    x = any_bits(rng, shape, dtype)
    chosen = data.draw(st.lists(axes(x.ndim), min_size=1, unique_by=lambda axis: axis % x.ndim))
    key = [slice(None)] * x.ndim
    for axis in chosen:
        key[axis] = slice(*data.draw(ranges))
    starts, ends, steps = ([getattr(key[axis], part) for axis in chosen] for part in ("start", "stop", "step"))

    assert_same_bytes(host.run("slice", x=x, starts=starts, ends=ends, axes=chosen, steps=steps), x[tuple(key)])


def test_slice_takes_the_first_axes_in_steps_of_one_by_default(host, rng):
    x = any_bits(rng, (300, 40, 33), F32)
    assert_same_bytes(host.run("slice", x=x, starts=[1, -30], ends=[-1, 99]), x[1:-1, -30:])


@examples(80)
@given(st.data(), rngs, batches(max_rank=3), st.lists(lengths, max_size=2), any_dtype)
def test_transpose(host, data, rng, short, long, dtype):
    x = any_bits(rng, data.draw(st.permutations([*short, *long])), dtype)
    perm = [axis - x.ndim * data.draw(st.booleans()) for axis in data.draw(st.permutations(range(x.ndim)))]
    assert_same_bytes(host.run("transpose", x=x, perm=perm), x.transpose(perm))


@pytest.mark.parametrize("dtype", EVERY_WIDTH, ids=NAMES.get)
@pytest.mark.parametrize(
    ("shape", "perm"),
    [
        ((515, 321), None),
        ((257, 65), None),
        ((3, 40_000), None),
        ((40_000, 3), None),
        ((130, 14, 64), [1, 0, 2]),
        ((5, 300, 66), [0, 2, 1]),
        ((70, 9, 131), None),
        ((190, 170, 2), [1, 0, 2]),
        ((4, 4500), None),
        ((4500, 5), None),
        ((3, 37, 5, 41), [2, 0, 3, 1]),
        ((2,) * 16, None),
    ],
    ids=str,
)
def test_transpose_over_many_blocks_and_tiles(host, rng, shape, perm, dtype):
    x = any_bits(rng, shape, dtype)
    assert_same_bytes(host.run("transpose", x=x, perm=perm), x.transpose(perm))


def test_transpose_of_a_broadcast(host, rng):
    x = np.broadcast_to(any_bits(rng, (70, 1, 90), F32), (70, 5, 90))
    assert_same_bytes(host.run_once("transpose", x=x), x.T)


def as_strided(x, size, stride, offset):
    return x.ravel()[offset + np.tensordot(np.array(stride, int), np.indices(size), 1)]


@examples(80)
@given(st.data(), rngs, batches(max_rank=3), st.integers(0, 9), st.integers(1, 5), any_dtype)
def test_as_strided(host, data, rng, size, offset, columns, dtype):
    stride = [data.draw(st.sampled_from([0, 1, 1, 2, 7, 30])) for _ in size]
    reach = offset + sum(max(n - 1, 0) * step for n, step in zip(size, stride, strict=True))
    x = any_bits(rng, (reach // columns + 1, columns), dtype)

    y = host.run("as_strided", x=x, size=list(size), stride=stride, offset=offset)

    assert_same_bytes(y, np.asarray(as_strided(x, size, stride, offset)))


@pytest.mark.parametrize(("size", "stride"), [([70, 1500], [100, 1]), ([300, 200], [1, 33])])
@pytest.mark.parametrize("view", [lambda x: x, lambda x: x.T, lambda x: x[::-1, ::-1]], ids=["dense", "T", "reversed"])
def test_as_strided_counts_in_row_major_order_whatever_the_strides(host, rng, view, size, stride):
    x = view(any_bits(rng, (90, 100), F32))
    y = host.run_once("as_strided", x=x, size=size, stride=stride, offset=3)
    assert_same_bytes(y, as_strided(x, size, stride, 3))


def test_as_strided_ignores_a_stride_that_is_never_stepped_along(host, rng):
    x = any_bits(rng, (9,), I64)
    assert_same_bytes(host.run("as_strided", x=x, size=[1, 9], stride=[2**63 - 1, 1]), x[None])
    assert host.run("as_strided", x=x, size=[5, 0], stride=[2**63 - 1, 1], offset=99).shape == (5, 0)
