"""reduce, cumsum and top_k."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import keel

from .floats import (
    BF16,
    EPS,
    F16,
    F32,
    FLOATS,
    I32,
    I64,
    any_bits,
    assert_close,
    assert_same_bits,
    assert_same_bytes,
    normal,
    wide,
)
from .harness import fails
from .strategies import axes, batches, examples, floats, lengths, rngs

SUMS, EXTREMES = ["sum", "mean"], ["max", "min", "argmax", "argmin"]


def awkward(rng, shape, dtype, specials=(np.nan, np.inf, -np.inf, 0.0, -0.0), rate=0.02):
    """Few distinct values, so many ties, and now and then a special one."""
    values = np.round(rng.standard_normal(shape) * 3)
    return np.asarray(np.where(rng.random(shape) < rate, rng.choice(specials, shape), values)).astype(dtype)


def check_reduce(host, x, op, axes=(), keep_dims=0):
    y = host.run("reduce", x=x, op=op, axes=list(axes) or None, keep_dims=keep_dims)

    reduced = sorted(axis % x.ndim for axis in axes) or list(range(x.ndim))
    kept = [size for axis, size in enumerate(x.shape) if axis not in reduced]
    length = int(np.prod([x.shape[axis] for axis in reduced]))
    lines = np.moveaxis(wide(x), reduced, range(-len(reduced), 0)).reshape(*kept, length)
    shape = [1 if axis in reduced else size for axis, size in enumerate(x.shape)] if keep_dims else kept
    if op in SUMS:
        count = length if op == "mean" else 1
        error = 8 * EPS * abs(lines).sum(-1) / count
        assert_close(y, np.reshape(lines.sum(-1) / count, shape), x.dtype, np.reshape(error, shape))
    elif op.startswith("arg"):
        assert_same_bytes(y, np.reshape(getattr(np, op)(lines, -1), shape).astype(I32))
    else:
        assert_close(y, np.reshape(getattr(np, op)(lines, -1), shape), x.dtype, 0)


@examples(200)
@given(st.data(), rngs, batches(), st.lists(lengths, max_size=2), floats, st.booleans(), st.booleans())
def test_reduce(host, data, rng, short, long, dtype, keep_dims, smooth):
    shape = data.draw(st.permutations([*short, *long]))
    chosen = data.draw(st.lists(axes(len(shape)), unique_by=lambda axis: axis % len(shape))) if shape else []
    empty = any(shape[axis] == 0 for axis in chosen or range(len(shape)))
    op = data.draw(st.sampled_from(SUMS if empty else SUMS + EXTREMES))
    check_reduce(host, (normal if smooth else awkward)(rng, shape, dtype), op, chosen, int(keep_dims))


@pytest.mark.parametrize("op", SUMS + EXTREMES)
@pytest.mark.parametrize(
    ("shape", "axes", "dtype"),
    [
        ((300_001,), [], F32),
        ((2, 70_001), [1], BF16),
        ((1100, 9), [0], F32),
        ((25_003, 3), [0], BF16),
        ((2, 520, 530), [1], F16),
        ((20, 11, 60), [0, 2], F32),
        ((20_000, 5), [1], F32),
        ((2500, 40), [1], F32),
    ],
    ids=str,
)
def test_reduce_over_many_tiles(host, rng, shape, axes, dtype, op):
    check_reduce(host, normal(rng, shape, dtype) if op in SUMS else awkward(rng, shape, dtype, rate=0), op, axes)


@pytest.mark.parametrize("op", EXTREMES)
@pytest.mark.parametrize(("shape", "axis"), [((3, 140_000), 1), ((1500, 16), 0)], ids=str)
def test_the_first_nan_of_a_long_line_wins(host, rng, shape, axis, op):
    x = normal(rng, shape)
    lines = np.moveaxis(x, axis, 1)
    lines[0, [-700, -1]], lines[1, -1], lines[:2, 0], lines[:2, 1] = np.nan, np.nan, np.inf, -np.inf
    check_reduce(host, x, op, [axis])


@pytest.mark.parametrize("name", ["reduce", "cumsum"])
@pytest.mark.parametrize("length", [3, 7, 8, 9, 33, 70, 511, 513, 1300, 66_000])
def test_the_bits_of_a_sum_depend_only_on_its_line(host, rng, name, length):
    def along(x, axis):
        return host.run_once(name, x=x, **{"op": "sum", "axes": [axis]} if name == "reduce" else {"axis": axis})

    x = normal(rng, (9, length))
    rows = along(x, 1)
    assert_same_bits(along(x.T.copy(), 0).T, rows)
    assert_same_bits(along(x[:3].T.copy(), 0).T, rows[:3])
    assert_same_bits(along(x[4:5], 1), rows[4:5])


def test_long_sums_keep_their_small_terms(host):
    """One running sum in f32 would stop at 2^24."""
    x = np.ones(100_000, F32)
    x[0] = 2**24
    assert_close(host.run("reduce", x=x, op="sum"), wide(x).sum(), F32, 32)
    assert_close(host.run("cumsum", x=x), wide(x).cumsum(), F32, 4)


@pytest.mark.parametrize(
    ("name", "options"), [("reduce", {"op": "argmax"}), ("top_k", {"k": 1})], ids=["reduce", "top_k"]
)
def test_a_position_must_fit_in_i32(host, name, options):
    with fails(keel.Status.LIMIT_EXCEEDED, "x"):
        host.run_once(name, x=np.broadcast_to(np.zeros(1, F32), (2**31,)), **options)


def running_sums(x, axis, exclusive, reverse):
    lines = np.moveaxis(x, axis, -1)[..., :: -1 if reverse else 1]
    sums = np.cumsum(lines, -1, x.dtype)
    if exclusive:
        sums = np.concatenate([np.zeros_like(sums[..., :1]), sums[..., :-1]], -1)
    return np.moveaxis(sums[..., :: -1 if reverse else 1], -1, axis)


def check_cumsum(host, rng, shape, dtype, axis, exclusive, reverse):
    x = (normal if dtype in FLOATS else any_bits)(rng, shape, dtype)
    y = host.run("cumsum", x=x, axis=axis, exclusive=int(exclusive), reverse=int(reverse))
    if dtype in FLOATS:
        exact = running_sums(wide(x), axis, exclusive, reverse)
        # The groups' rounding errors are independent, so they grow as a root.
        error = EPS * (abs(exact) + 8 * np.sqrt(running_sums(wide(x) ** 2, axis, exclusive, reverse)))
        assert_close(y, exact, dtype, error)
    else:
        assert_same_bytes(y, running_sums(x, axis, exclusive, reverse))


@examples(120)
@given(st.data(), rngs, batches(), st.lists(lengths, min_size=1, max_size=2), st.sampled_from([*FLOATS, I32, I64]))
def test_cumsum(host, data, rng, short, long, dtype):
    shape = data.draw(st.permutations([*short, *long]))
    check_cumsum(host, rng, shape, dtype, data.draw(axes(len(shape))), *rng.integers(0, 2, 2))


@pytest.mark.parametrize(("dtype", "exclusive", "reverse"), [(F32, 0, 0), (BF16, 1, 0), (I32, 1, 1), (I64, 0, 1)])
@pytest.mark.parametrize(("shape", "axis"), [((2, 70_001), 1), ((130, 1100), 0), ((9000, 9), 0), ((900, 77), 1)])
def test_cumsum_over_many_tiles(host, rng, shape, axis, dtype, exclusive, reverse):
    check_cumsum(host, rng, shape, dtype, axis, exclusive, reverse)


def test_cumsum_carries_infinities_and_nan_forward_only(host):
    x = np.array([1, 2, np.inf, 3, 4, 5, -np.inf, 6, 7], F32)
    assert_same_bits(host.run("cumsum", x=x), np.cumsum(x))


def test_cumsum_of_weights_never_falls(host, rng):
    assert (np.diff(host.run("cumsum", x=np.exp(normal(rng, 100_000, scale=6)))) >= 0).all()


def check_top_k(host, x, k, axis=-1, largest=1):
    values, index = host.run("top_k", x=x, k=k, axis=axis, largest=largest)
    nan, numbers = np.isnan(wide(x)), np.where(np.isnan(wide(x)), 0, wide(x))
    order = np.lexsort((-numbers, ~nan) if largest else (numbers, nan), axis).take(range(k), axis)
    assert_same_bytes(index, order.astype(I32))
    assert_same_bits(values, np.take_along_axis(x, order, axis))


@examples(150)
@given(st.data(), rngs, batches(), lengths, batches(max_rank=1), floats, st.sampled_from([normal, awkward, any_bits]))
def test_top_k(host, data, rng, before, length, after, dtype, make):
    k = data.draw(st.integers(0, min(length, 9)) | st.integers(0, length))
    check_top_k(host, make(rng, (*before, length, *after), dtype), k, len(before), int(rng.integers(2)))


@pytest.mark.parametrize("k", [1, 127, 128, 129])
@pytest.mark.parametrize("length", [257, 4097, 140_001])
def test_top_k_of_a_row_that_repeats(host, rng, length, k):
    """Its best elements are 256 apart, so they crowd into the same few lanes of a vector or a GPU."""
    check_top_k(host, np.resize(normal(rng, 256), length) + normal(rng, length, scale=1e-4), k)


@pytest.mark.parametrize(("shape", "k", "axis"), [((3001, 5), 2, 1), ((300, 64), 8, 1), ((6200, 2, 3), 2500, 0)])
def test_top_k_of_many_short_lines_and_of_columns(host, rng, shape, k, axis):
    check_top_k(host, awkward(rng, shape, F16), k, axis)


LONG_ROWS = {
    "normal": lambda rng, shape: normal(rng, shape),
    "ties": lambda rng, shape: awkward(rng, shape, F16, rate=0.0002),
    "ascending": lambda rng, shape: np.sort(normal(rng, shape)),
    "equal": lambda _, shape: np.ones(shape, BF16),
    "masked": lambda rng, shape: np.where(rng.random(shape) < 0.0003, 1, -np.inf).astype(F32),
    "nan": lambda rng, shape: np.where(rng.random(shape) < 0.0003, np.inf, np.nan).astype(F32),
}


@pytest.mark.parametrize("kind", LONG_ROWS)
@pytest.mark.parametrize(("shape", "k"), [((2, 50_021), 50), ((1, 100_003), 1500), ((2, 5000), 5000), ((70, 999), 1)])
def test_top_k_of_long_rows(host, rng, shape, k, kind):
    x = LONG_ROWS[kind](rng, shape)
    for largest in (0, 1):
        check_top_k(host, x, k, largest=largest)
