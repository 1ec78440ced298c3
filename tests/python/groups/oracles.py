"""What each collective gives to every rank, from the list of all ranks' inputs, and ways to check that."""

import functools
import itertools

import numpy as np

import keel
from operators.floats import BF16, F16, F32, assert_same_bits, assert_same_bytes
from operators.layouts import Scattered, poisoned
from operators.mirror import Mirror

REDUCTIONS = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}


def reduced(xs, op="sum"):
    """In rank order. 16-bit floats are rounded once, at the end."""
    dtype = xs[0].dtype
    with np.errstate(all="ignore"):
        total = functools.reduce(REDUCTIONS[op], (x.astype(F32 if dtype in (F16, BF16) else dtype) for x in xs))
        return np.asarray(total).astype(dtype)


def all_reduce(xs, op="sum"):
    return [reduced(xs, op)] * len(xs)


def all_gather(xs, axis=0):
    return [np.concatenate(xs, axis)] * len(xs)


def broadcast(xs, root=0):
    return [xs[root]] * len(xs)


def reduce_scatter(xs, op="sum", axis=0):
    return np.split(reduced(xs, op), len(xs), axis)


def reduce_scatter_v(xs, counts, offsets=(), op="sum"):
    total, starts = reduced(xs, op), offsets or itertools.accumulate(counts, initial=0)
    return [total[start : start + count] for start, count in zip(starts, counts, strict=False)]


def all_to_all(xs, split_axis=0, concat_axis=0, counts=None):
    """`counts[s][r]` is what rank s sends to rank r."""
    cuts = [len(xs)] * len(xs) if counts is None else [np.cumsum(row)[:-1] for row in counts]
    parts = [np.split(x, cut, split_axis) for x, cut in zip(xs, cuts, strict=True)]
    return [np.concatenate(column, concat_axis) for column in zip(*parts, strict=True)]


ORACLES = {f.__name__: f for f in (all_reduce, all_gather, broadcast, reduce_scatter, reduce_scatter_v, all_to_all)}


def attrs_of(name, rank, attrs):
    """One rank's attributes, from the oracle's arguments."""
    if name != "all_to_all" or "counts" not in attrs:
        return attrs
    counts, others = np.array(attrs["counts"]), {key: value for key, value in attrs.items() if key != "counts"}
    return others | {"send_counts": counts[rank], "recv_counts": counts[:, rank]}


def dense(values, _rng):
    return _Dense(values)


class _Dense:
    def __init__(self, values):
        self.array = values.copy()

    def assert_gaps_untouched(self, what):
        """It has none."""


def check(ranks, name, xs, *, place=None, in_place=False, **attrs):
    """Runs it on tensors laid out by `place`, or else twice: dense, then scattered differently on each rank."""
    if place is None:
        for layout in (dense, Scattered):
            check(ranks, name, xs, place=layout, in_place=in_place, **attrs)
        return
    expected = ORACLES[name](xs, **attrs)
    rng = np.random.default_rng([xs[0].size, len(xs)])
    sources = [place(x, rng) for x in xs]
    targets = sources if in_place else [place(poisoned(y.shape, y.dtype), rng) for y in expected]

    def run(group):
        op, x = keel.Op(name, group=group, **attrs_of(name, group.rank, attrs)), sources[group.rank].array
        mirror, y = Mirror(group.device), targets[group.rank].array
        source, target = (x, y) if group.device.host_memory else mirror.of([x, y])
        op(source, out=target)
        mirror.copy_back()
        return op.infer([keel.from_dlpack(x)])[0].shape

    assert ranks.each(run) == [y.shape for y in expected]
    # A reduction may choose among NaNs, so long as all ranks choose alike.
    compare = assert_same_bits if "reduce" in name else assert_same_bytes
    for rank, (source, target) in enumerate(zip(sources, targets, strict=True)):
        compare(target.array, expected[rank], f"y of rank {rank}")
        target.assert_gaps_untouched(f"y of rank {rank}")
        if name == "all_reduce":
            assert_same_bytes(target.array, targets[0].array, f"y of rank {rank}, beside that of rank 0")
        if not in_place:
            assert_same_bytes(source.array, xs[rank], f"x of rank {rank} after the run")
