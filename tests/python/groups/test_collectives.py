"""Every collective against NumPy, with different data on each rank. Results are compared bit for bit."""

import itertools
import os

import numpy as np
import pytest

import keel
from operators.floats import (
    BF16,
    DTYPES,
    F16,
    F32,
    F64,
    I64,
    INTEGERS,
    NAMES,
    U8,
    any_bits,
    assert_same_bytes,
    is_float,
    normal,
)
from operators.layouts import Scattered

from .oracles import ORACLES, REDUCTIONS, check, dense

NUMBERS = [F32, F16, BF16, F64, *INTEGERS]
ROUNDS = int(os.environ.get("KEEL_TEST_COLLECTIVES", "40"))


def numbers(rng, ranks, shape, dtype=F32):
    """Floats of very different sizes, so that another order of summation would show, or integers that overflow."""
    if not is_float(dtype):
        return [any_bits(rng, shape, dtype) for _ in range(ranks.size)]
    return [normal(rng, shape, dtype, 2.0 ** rng.integers(-4, 5, shape)) for _ in range(ranks.size)]


def patterns(rng, ranks, shape, dtype=F32):
    return [any_bits(rng, shape, dtype) for _ in range(ranks.size)]


def with_size(shape, axis, size):
    changed = list(shape)
    changed[axis] = size
    return changed


@pytest.mark.parametrize("dtype", NUMBERS, ids=NAMES.get)
def test_every_type_and_reduction(ranks, rng, dtype):
    counts = [3, 0, 7, 1, 4][: ranks.size]
    for op, width in itertools.product(REDUCTIONS, (3, 1031)):
        xs = numbers(rng, ranks, (15 * (2 if ranks.size == 2 else 1), width), dtype)
        check(ranks, "all_reduce", xs, op=op, place=dense)
        check(ranks, "reduce_scatter", xs, op=op, place=dense)
        check(ranks, "reduce_scatter_v", [x[: sum(counts)] for x in xs], op=op, counts=counts, place=dense)


@pytest.mark.parametrize("dtype", DTYPES.values(), ids=NAMES.get)
def test_movement_keeps_every_bit_of_every_type(ranks, rng, dtype):
    xs = patterns(rng, ranks, (2 * ranks.size, 37), dtype)
    for name in ("all_gather", "broadcast", "all_to_all"):
        check(ranks, name, xs)


@pytest.mark.parametrize("dtype", [F32, F16, BF16, F64], ids=NAMES.get)
def test_nan_infinity_and_subnormals_on_any_rank(ranks_of, dtype):
    least = np.ones(1, f"u{dtype.itemsize}").view(dtype)
    special = np.concatenate([np.array([np.nan, np.inf, -np.inf, 1.5, -2], dtype), least])
    xs = [np.array(column, dtype) for column in zip(*itertools.product(special, repeat=3), strict=True)]
    for op in REDUCTIONS:
        check(ranks_of(3), "all_reduce", xs, op=op)
        check(ranks_of(3), "reduce_scatter", xs, op=op)


@pytest.mark.parametrize("dtype", [F32, F16, BF16, F64], ids=NAMES.get)
def test_ranks_agree_even_on_the_sign_of_zero_and_the_payload_of_nan(ranks_of, rng, dtype):
    ranks = ranks_of(3)
    for op, count in itertools.product(REDUCTIONS, (27, 20_001)):
        xs = patterns(rng, ranks, (count,), dtype)
        for x in xs:
            x[:16] = rng.choice(np.array([0.0, -0.0, np.nan, -np.nan], dtype), 16)
        first, *others = ranks.each(lambda g, xs=xs, op=op: keel.run("all_reduce", xs[g.rank], op=op, group=g))
        for other in others:
            assert_same_bytes(np.asarray(other), np.asarray(first), op)


@pytest.mark.parametrize(
    ("dtype", "op", "values", "expected"),
    [
        (F16, "sum", [2048, 1, 1], 2050),  # In f16, each 1 would be lost.
        (BF16, "sum", [256, 1, 1], 258),
        (F16, "sum", [60000, 60000, -60000], 60000),  # In f16, this would pass through infinity.
        (F16, "prod", [1024, 1024, 2**-10], 1024),
        (F32, "sum", [2**24, 1, -(2**24)], 0),  # Any other order, or f64, gives 1.
        (F64, "sum", [2**40, 1, 2**-10], 2**40 + 1 + 2**-10),
        (I64, "sum", [2**62, 1, 1], 2**62 + 2),
        (I64, "max", [2**62, 2**62 + 1, -1], 2**62 + 1),
    ],
    ids=lambda value: NAMES[value] if isinstance(value, np.dtype) else None,
)
def test_the_width_and_order_of_accumulation(ranks_of, dtype, op, values, expected):
    for count in (1, 100_000):

        def run(group, count=count):
            return keel.run("all_reduce", np.full(count, values[group.rank], dtype), op=op, group=group)

        for y in ranks_of(3).each(run):
            assert_same_bytes(np.asarray(y), np.full(count, expected, dtype))


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -3])
def test_any_axis(ranks, rng, axis):
    check(ranks, "all_gather", numbers(rng, ranks, (3, 4, 5)), axis=axis)
    xs = numbers(rng, ranks, with_size((3, 4, 5), axis, 2 * ranks.size), BF16)
    check(ranks, "reduce_scatter", xs, axis=axis)
    for concat_axis in (0, 1, -1):
        check(ranks, "all_to_all", xs, split_axis=axis, concat_axis=concat_axis)


def test_any_root(ranks, rng):
    for root, in_place in itertools.product(range(ranks.size), (False, True)):
        check(ranks, "broadcast", patterns(rng, ranks, (5, 9)), root=root, in_place=in_place)


@pytest.mark.parametrize("shape", [(), (1,), (4,), (7, 11)], ids=str)
def test_scalars_and_counts_that_do_not_divide(ranks, rng, shape):
    for name, in_place in itertools.product(("all_reduce", "broadcast"), (False, True)):
        check(ranks, name, numbers(rng, ranks, shape), in_place=in_place)


@pytest.mark.parametrize("shape", [(0,), (0, 3), (30, 0)], ids=str)
def test_no_elements(ranks, rng, shape):
    xs = numbers(rng, ranks, shape)
    for name in ORACLES:
        attrs = {"counts": [shape[0] // ranks.size] * ranks.size} if name == "reduce_scatter_v" else {}
        check(ranks, name, xs, **attrs)


def test_rows_from_any_offsets(ranks, rng):
    counts, offsets = [4, 0, 9, 2, 3][: ranks.size], [7, 12, 0, 1, 9][: ranks.size]  # With gaps and overlaps.
    check(ranks, "reduce_scatter_v", numbers(rng, ranks, (12, 2, 3)), counts=counts, offsets=offsets)


@pytest.mark.parametrize(("axis", "most"), [(0, 4), (1, 4), (0, 9000), (1, 9000)])
def test_unequal_parts(ranks, rng, axis, most):
    counts = rng.integers(0, most, (ranks.size, ranks.size))
    counts[-1, 0] = 0
    if ranks.size > 2:
        counts[1, :] = counts[:, 2] = 0  # One sends nothing, and another gets nothing.
    xs = [any_bits(rng, with_size((3, 5), axis, row.sum()), F32) for row in counts]
    check(ranks, "all_to_all", xs, split_axis=axis, concat_axis=axis, counts=counts)


def check_all_at(ranks, rng, count, dtype, place):
    """`count` elements are reduced or broadcast, or are about what a rank sends or gets in all."""
    size = ranks.size
    # Drawing so many numbers afresh for each rank would take most of the time.
    drawn = normal(rng, (min(count, 4099) + size,), dtype)
    xs = [np.resize(drawn[rank:], count) for rank in range(size)]
    even = [x[: count - count % size] for x in xs]
    counts = [count - count // 3 // size * (size - 1), *[count // 3 // size] * (size - 1)]
    check(ranks, "all_reduce", xs, place=place)
    check(ranks, "all_reduce", xs, place=place, in_place=True)
    check(ranks, "broadcast", xs, place=place, root=size - 1, in_place=count % 2 == 0)
    check(ranks, "all_gather", xs, place=place)
    check(ranks, "reduce_scatter", even, place=place)
    check(ranks, "reduce_scatter_v", xs, place=place, counts=counts)
    check(ranks, "all_to_all", even, place=place)


# Algorithms change, and buffers fill, at powers of two and at some bytes of header short of them.
@pytest.mark.parametrize("size", [2, 3])
def test_each_side_of_every_power_of_two(ranks_of, rng, size):
    ranks = ranks_of(size)
    for power in range(1, 20):
        for count in (2**power, 2**power + 1) if power < 18 else (2**power + 1,):
            check_all_at(ranks, rng, count, F32, dense)


@pytest.mark.parametrize(("size", "dtype"), [(2, BF16), (3, F64), (5, F16)])
def test_long_tensors_at_odd_addresses_and_strides(ranks_of, rng, size, dtype):
    for count in (9_001, 150_001):
        check_all_at(ranks_of(size), rng, count, dtype, Scattered)


def test_long_tensors_along_an_inner_axis(ranks_of, rng):
    ranks = ranks_of(3)
    for shape in ((300, 3 * 111), (3, 3 * 11_111), (11_111, 3)):
        xs = numbers(rng, ranks, shape)
        check(ranks, "all_gather", xs, axis=1)
        check(ranks, "reduce_scatter", xs, axis=1)
        check(ranks, "all_to_all", xs, split_axis=1, concat_axis=0)


def test_an_input_that_is_broadcast_and_read_only(ranks_of):
    def run(group):
        x = np.broadcast_to(np.arange(3, dtype=U8) + group.rank, (50_000, 3))
        return np.asarray(keel.run("all_reduce", x, group=group))

    for y in ranks_of(3).each(run):
        assert (y == [3, 6, 9]).all()


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_random_calls(ranks_of, seed):
    """KEEL_TEST_COLLECTIVES sets how many."""
    rng = np.random.default_rng(seed)
    ranks = ranks_of(int(rng.choice([2, 3, 5])))
    name, dtype = rng.choice(list(ORACLES)), NUMBERS[rng.integers(len(NUMBERS))]
    axes = int(rng.integers(1, 4))
    shape = (2 ** rng.uniform(0, 16 / axes, axes)).astype(int).tolist()
    axis, op = int(rng.integers(-axes, axes)), str(rng.choice(list(REDUCTIONS)))
    if name in ("reduce_scatter", "all_to_all"):
        shape[axis] += -shape[axis] % ranks.size
    attrs = {
        "all_reduce": {"op": op, "in_place": rng.random() < 0.5},
        "broadcast": {"root": int(rng.integers(ranks.size)), "in_place": rng.random() < 0.5},
        "all_gather": {"axis": axis},
        "reduce_scatter": {"op": op, "axis": axis},
        "reduce_scatter_v": {"op": op, "counts": rng.multinomial(shape[0], rng.dirichlet([1] * ranks.size)).tolist()},
        "all_to_all": {"split_axis": axis, "concat_axis": int(rng.integers(axes))},
    }[name]

    def either(values, rng):
        return (dense if rng.random() < 0.6 else Scattered)(values, rng)

    check(ranks, str(name), numbers(rng, ranks, shape, dtype), place=either, **attrs)


@pytest.mark.parametrize("size", [2, 3])
def test_more_than_a_device_stages_at_once(ranks_of, rng, size):
    ranks = ranks_of(size)
    check_all_at(ranks, rng, 1_300_003, F32, dense)
    xs = patterns(rng, ranks, (size * 400_001,))
    check(ranks, "all_to_all", xs, place=dense, in_place=True)
    check(ranks, "reduce_scatter_v", xs, place=dense, op="max", counts=[700_000] * size, offsets=[9, 0, 77][:size])
    counts = np.full((size, size), 5)
    counts[0, 1] = 1_100_000  # A third rank does not know of it.
    check(ranks, "all_to_all", [any_bits(rng, (row.sum(),), F32) for row in counts], place=dense, counts=counts)
    counts = np.array(
        [[5, 600_000, 3], [3, 5, 600_000], [600_000, 3, 5]] if size == 3 else [[5, 600_000], [600_000, 7]]
    )
    xs = [any_bits(rng, (row.sum(),), F32) for row in counts]
    check(ranks, "all_to_all", xs, place=dense, counts=counts, in_place=True)
