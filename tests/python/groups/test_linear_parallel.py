"""`linear_parallel` against the undivided product in f64."""

import time

import numpy as np
import pytest

import keel
from operators.codes import quantized_weight
from operators.floats import BF16, F16, F32, NAMES, assert_same_bytes, normal
from operators.harness import as_arrays
from operators.layouts import Scattered
from operators.products import check
from under_test import DEVICE

from .ranks import PATIENCE

MODES = ["all_reduce", "reduce_scatter", "all_gather"]
WEIGHTS = ("weight", "weight_scale", "weight_zero")


def shares(size, mode, arguments):
    """Each rank's arguments, from those of the whole `linear`."""
    by_depth = dict.fromkeys(("x", *WEIGHTS), -1)
    axes = {
        "all_reduce": by_depth,
        "reduce_scatter": by_depth | {"residual": 0},
        "all_gather": dict.fromkeys(("x", "bias", *WEIGHTS), 0) | {"residual": -1},
    }[mode]
    given = {name: value for name, value in arguments.items() if value is not None}
    return [
        {name: np.split(value, size, axes[name])[rank] if name in axes else value for name, value in given.items()}
        for rank in range(size)
    ]


def run(ranks, mode, arguments, *, constant=False, place=np.ascontiguousarray):
    """The whole result, put together from the ranks' parts."""
    own = shares(ranks.size, mode, arguments)
    own = [{name: place(x) if isinstance(x, np.ndarray) else x for name, x in given.items()} for given in own]

    def work(group):
        given = own[group.rank]
        fixed = {
            name: x for name, x in given.items() if not isinstance(x, np.ndarray) or (constant and name in WEIGHTS)
        }
        op = keel.Op("linear_parallel", group=group, mode=mode, **fixed)
        inputs = {name: x for name, x in given.items() if name not in fixed}
        return as_arrays(op(**inputs, outputs=["gathered"] if mode == "all_gather" and not constant else None))

    results = ranks.each(work)
    ys = [result[0] for result in results]
    if mode == "all_reduce":
        for y in ys:
            assert_same_bytes(y, ys[0], "y, beside that of rank 0")
        return ys[0]
    for _, *gathered in results:
        assert len(gathered) == (mode == "all_gather" and not constant)
        for rows in gathered:
            assert_same_bytes(rows, arguments["x"], "gathered")
    return np.concatenate(ys, 0 if mode == "reduce_scatter" else -1)


def floats(rng, leading, outputs, depth, dtype=F32):
    shapes = {"x": (*leading, depth), "weight": (outputs, depth), "bias": (outputs,), "residual": (*leading, outputs)}
    return {name: normal(rng, shape, dtype) for name, shape in shapes.items()}


@pytest.mark.parametrize("dtype", [F32, F16, BF16], ids=NAMES.get)
@pytest.mark.parametrize("mode", MODES)
def test_bias_and_residual_are_added_once_and_the_sum_is_rounded_once(ranks, rng, mode, dtype):
    arguments = floats(rng, [3 * ranks.size], 7 * ranks.size, 19 * ranks.size, dtype)
    y = run(ranks, mode, arguments)
    check(y, dtype, **arguments)
    assert_same_bytes(run(ranks, mode, arguments, constant=True), y, "with a packed weight")
    assert_same_bytes(run(ranks, mode, arguments, place=lambda x: Scattered(x, rng).array), y, "with other layouts")


@pytest.mark.parametrize(
    ("leading", "outputs", "depth"),
    [([6], 6, 0), ([0], 6, 6), ([6], 0, 6), ([6, 5], 12, 18), ([6], 60_000, 12), ([1206], 510, 48)],
    ids=["no depth", "no rows", "no outputs", "batch", "wide", "many pieces"],
)
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("size", [2, 3])
def test_shapes(ranks_of, rng, size, mode, leading, outputs, depth):
    arguments = floats(rng, leading, outputs, depth)
    check(run(ranks_of(size), mode, arguments, constant=True), F32, **arguments)


@pytest.mark.parametrize("mode", MODES)
def test_with_no_bias_or_residual_and_another_type_of_result(ranks_of, rng, mode):
    arguments = {"x": normal(rng, (6, 66), BF16), "weight": normal(rng, (9, 66), F16)}
    check(run(ranks_of(3), mode, arguments | {"dtype": "f32"}), F32, **arguments)


def test_ranks_may_hold_unequal_parts_of_the_depth_and_of_the_outputs(ranks_of, rng):
    ranks, cuts = ranks_of(3), [0, 50]
    x, weight = normal(rng, (6, 70)), normal(rng, (60, 70))
    xs, weights = np.split(x, cuts, 1), np.split(weight, cuts, 1)
    for y in ranks.each(lambda g: keel.run("linear_parallel", xs[g.rank], weights[g.rank], group=g)):
        check(np.asarray(y), F32, x, weight)
    xs, weights = np.split(x, 3), np.split(weight, cuts)
    ys = ranks.each(lambda g: keel.run("linear_parallel", xs[g.rank], weights[g.rank], mode="all_gather", group=g))
    check(np.concatenate(ys, 1), F32, x, weight)


@pytest.mark.parametrize("mode", MODES)
def test_a_row_gets_the_same_bits_in_any_batch(ranks_of, rng, mode):
    ranks, arguments = ranks_of(3), floats(rng, [600], 300, 96)
    few = arguments | {name: arguments[name][297:300] for name in ("x", "residual")}
    assert_same_bytes(run(ranks, mode, few), run(ranks, mode, arguments)[297:300])


@pytest.mark.parametrize("rows", [3, 900])
@pytest.mark.parametrize("mode", MODES)
def test_onto_the_residual(ranks_of, rng, mode, rows):
    ranks, arguments = ranks_of(3), floats(rng, [rows], 210, 33)
    own = [{name: x.copy() for name, x in given.items()} for given in shares(3, mode, arguments)]
    expected = ranks.each(lambda g: keel.run("linear_parallel", **own[g.rank], mode=mode, group=g))
    ranks.each(lambda g: keel.run("linear_parallel", **own[g.rank], mode=mode, group=g, out=own[g.rank]["residual"]))
    for given, y in zip(own, expected, strict=True):
        assert_same_bytes(given["residual"], np.asarray(y))


@pytest.mark.parametrize(("bits", "has_zero"), [(8, False), (4, True)])
@pytest.mark.parametrize("mode", MODES)
def test_quantised_weights(ranks, rng, mode, bits, has_zero):
    size = ranks.size
    arguments = floats(rng, [2 * size], 9 * size, 64 * size)
    codes, values = quantized_weight(rng, arguments["weight"].shape, bits, 2 * size, has_zero)
    y = run(ranks, mode, arguments | codes)
    check(y, F32, **arguments | {"weight": values})
    assert_same_bytes(run(ranks, mode, arguments | codes, constant=True), y, "with packed weights")

    # Each block of 32 activations is rounded to within half of one 127th of its largest.
    blocks = np.abs(arguments["x"]).reshape(2 * size, -1, 32).max(-1)
    slack = np.repeat(blocks / 254, 32, -1) @ np.abs(values).T
    narrow = run(ranks, mode, arguments | codes | {"compute": "i8"}, constant=True)
    check(narrow, F32, **arguments | {"weight": values}, slack=1.01 * slack)
    assert not np.array_equal(narrow, y) or DEVICE != "host"  # `compute` only permits it.


overlaps = pytest.mark.skipif(DEVICE != "host", reason="only the host multiplies while rows travel")


def mapped_twice(folder, shape):
    """Zeros at two addresses. Keel cannot tell that they overlap, so an input can watch an output being written."""
    return [np.memmap(folder / "twice", F32, mode, shape=shape) for mode in ("w+", "r+")]


@overlaps
def test_the_others_rows_keep_coming_while_a_rank_multiplies_its_own(ranks_of, tmp_path):
    ranks = ranks_of(2)
    first, second = ranks.groups
    rows, depth, outputs = 256, 4096, 64
    # In the heap, how soon rows come does not depend on when the other rank gets a core.
    x, others = ranks.each(lambda group: np.asarray(group.heap.allocate((rows, depth), "f32")))
    x[:], others[:], weight = 1, 7, np.ones((outputs, depth), F32)

    queue, early = keel.Queue(second.device), np.zeros((2 * rows, outputs), F32)
    keel.run("linear_parallel", others, weight, mode="all_gather", group=second, queue=queue, out=early)
    deadline = time.monotonic() + PATIENCE
    while not early[rows:].all():  # It needs nothing of the first rank for these.
        assert time.monotonic() < deadline
        time.sleep(0.001)

    gathered, watched = mapped_twice(tmp_path, (2 * rows, depth))
    last_to_come = watched.reshape(-1, outputs)[-2 * rows :]
    y, _ = keel.run(
        "linear_parallel",
        x,
        weight,
        residual=last_to_come,
        mode="all_gather",
        group=first,
        out=[None, gathered],
        outputs=2,
    )
    queue.synchronize(PATIENCE)
    assert (np.asarray(y)[rows - 1] == depth + 7).all()


@overlaps
@pytest.mark.parametrize("mode", ["all_reduce", "reduce_scatter"])
def test_the_first_rows_have_been_summed_before_the_last_are_multiplied(ranks_of, tmp_path, mode):
    rows, width = 2000, 16
    own_rows = rows // 2 if mode == "reduce_scatter" else rows
    memory, watched = mapped_twice(tmp_path, (own_rows + rows - 1, width))
    xs = [watched[:rows], np.ones((rows, width), F32)]  # The first rank's last row of x is its first row of y.
    ys = [memory[rows - 1 :], np.zeros((own_rows, width), F32)]
    weight = np.eye(width, dtype=F32)
    ranks_of(2).each(lambda g: keel.run("linear_parallel", xs[g.rank], weight, mode=mode, group=g, out=ys[g.rank]))
    assert (ys[1][:-1] == 1).all()
    assert (ys[1][-1] == 2).all()
