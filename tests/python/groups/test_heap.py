"""The symmetric heap, against NumPy doing the same to a copy of every rank's memory."""

import _thread
import threading

import numpy as np
import pytest

import keel
from keel import Status
from operators.floats import DTYPES
from operators.harness import fails, refused
from operators.layouts import Scattered

from .ranks import PATIENCE

UPDATES = {
    "fetch": lambda was, value, expected: was,
    "set": lambda was, value, expected: value,
    "compare_swap": lambda was, value, expected: np.where(bits(was) == bits(expected), value, was),
    "add": lambda was, value, expected: was + value,
    "and": lambda was, value, expected: was & value,
    "or": lambda was, value, expected: was | value,
    "xor": lambda was, value, expected: was ^ value,
}


def bits(array):
    return array.view(f"u{array.itemsize}")


def random_bits(rng, shape, dtype):
    if dtype == "bool":
        return rng.integers(0, 2, shape).astype(bool)
    return (
        np.frombuffer(rng.bytes(int(np.prod(shape)) * keel.DType(dtype).itemsize), DTYPES[dtype]).reshape(shape).copy()
    )


def allocate(ranks, shape, dtype):
    return ranks.each(lambda group: group.heap.allocate(shape, dtype))


def random_view(rng, shape):
    """A subscript and an order of axes."""
    key = tuple(slice(*rng.choice([None, None, 1, -1, 2], 2), rng.choice([1, 1, 2, -1])) for _ in shape)
    return key, rng.permutation(len(shape))


def finish(event):
    if event is not None:
        event.wait(PATIENCE)


@pytest.fixture(params=["direct", "queued"])
def queue(request):
    return keel.Queue() if request.param == "queued" else None


@pytest.mark.parametrize("dtype", DTYPES)
def test_put_and_get_move_exactly_the_bits_of_any_view(ranks_of, rng, queue, dtype):
    ranks = ranks_of(3)
    for shape in [(), (9,), (5, 4, 6), (70, 90)]:
        tensors = allocate(ranks, shape, dtype)
        models = [np.zeros(shape, DTYPES[dtype]) for _ in tensors]
        for turn in range(8):
            rank, peer = rng.integers(3, size=2)
            heap, (key, axes) = ranks.groups[rank].heap, random_view(rng, shape)
            own = tensors[rank]
            view = own[key].permute(*axes) if turn % 2 else np.asarray(own)[*key, ...].transpose(axes)
            modelled = models[peer][*key, ...].transpose(axes)

            target = Scattered(random_bits(rng, view.shape, dtype), rng)
            finish(heap.get(peer, target.array, view, queue))
            np.testing.assert_array_equal(bits(target.array), bits(modelled))
            target.assert_gaps_untouched("the target")

            source = Scattered(random_bits(rng, view.shape, dtype), rng).array
            finish(heap.put(peer, view, source, queue))
            bits(modelled)[...] = bits(source)
            for tensor, model in zip(tensors, models, strict=True):
                np.testing.assert_array_equal(bits(np.asarray(tensor)), bits(model))
            np.testing.assert_array_equal(bits(np.asarray(heap.map(peer, view))), bits(modelled))


@pytest.mark.parametrize("dtype", ["i32", "i64", "f32", "f64"])
@pytest.mark.parametrize("shape", [(), (3, 4), (40, 70)])
def test_atomic_operations_on_each_element(ranks_of, rng, queue, dtype, shape):
    ranks = ranks_of(2)
    own, theirs = allocate(ranks, shape, dtype)
    target, model = np.asarray(own).T, np.asarray(theirs).T

    def draw():
        is_real = dtype[0] == "f"
        return (
            np.array(rng.normal(size=target.shape), DTYPES[dtype]) if is_real else random_bits(rng, target.shape, dtype)
        )

    for operation in list(UPDATES)[: 4 if dtype[0] == "f" else None]:
        model[...] = was = draw()
        values = None if operation == "fetch" else Scattered(draw(), rng).array
        expected = np.where(rng.random(was.shape) < 0.5, was, draw()) if operation == "compare_swap" else None
        previous = Scattered(draw(), rng)
        heap = ranks.groups[0].heap
        finish(heap.atomic_each(1, target, operation, values, expected=expected, previous=previous.array, queue=queue))
        with np.errstate(over="ignore"):
            np.testing.assert_array_equal(model, UPDATES[operation](was, values, expected))
        np.testing.assert_array_equal(previous.array, was)
        previous.assert_gaps_untouched("previous")
        assert not target.any()


@pytest.mark.parametrize("dtype", ["i32", "i64"])
def test_an_index_counts_a_views_elements_in_order(ranks_of, rng, dtype):
    ranks = ranks_of(2)
    own, theirs = allocate(ranks, (3, 4, 5), dtype)
    target, got = own[::-1, :, 1::2].permute(2, 0, 1), np.asarray(theirs)[::-1, :, 1::2].transpose(2, 0, 1)
    model = np.zeros(got.size, DTYPES[dtype])
    for _ in range(300):
        index, operation = rng.integers(model.size), str(rng.choice(list(UPDATES)))
        was, (value, other) = model[index : index + 1].copy(), random_bits(rng, (2, 1), dtype)
        expected = was if rng.random() < 0.5 else other
        operands = {"fetch": {}, "compare_swap": {"value": value[0], "expected": expected[0]}}
        heap = ranks.groups[0].heap
        assert heap.atomic(1, target, index, operation, **operands.get(operation, {"value": value[0]})) == was[0]
        model[index] = UPDATES[operation](was, value, expected)[0]
    np.testing.assert_array_equal(got.ravel(), model)


def test_queues_pass_operators_results_round_a_ring(ranks):
    def work(group):
        heap, queue, right = group.heap, keel.Queue(group.device), (group.rank + 1) % group.size
        inboxes, arrived = heap.allocate((4, 100), "f32"), heap.allocate(1, "i64")
        value = np.full((1, 100), group.rank, np.float32)
        for step in range(4):
            inbox = inboxes[step : step + 1]
            heap.put_signal(right, inbox, value, arrived, 0, "add", 1, queue)
            heap.wait_until(arrived, 0, ">", step, PATIENCE, queue=queue)
            value = keel.run("elementwise", inbox, inbox, op="add", queue=queue)
        heap.quiet(queue, PATIENCE)
        heap.free(inboxes)
        return set(np.asarray(value).ravel())

    assert ranks.each(work) == [{16 * ((rank - 4) % ranks.size)} for rank in range(ranks.size)]


@pytest.mark.parametrize("count", [3, 300_001])
def test_collectives_take_tensors_in_the_heap(ranks, count):
    def work(group):
        tensor = group.heap.allocate(count + 2, "i32")
        part = tensor[1:-1]
        part.copy_from(np.arange(count, dtype=np.int32) * (group.rank + 1))
        apart = np.array(keel.run("all_reduce", part, group=group))
        keel.run("all_reduce", part, group=group, out=part)
        group.heap.free(tensor)
        return apart, np.asarray(tensor), keel.run("all_reduce", part, group=group, op="max")

    total = np.arange(count) * sum(range(1, ranks.size + 1))
    for apart, in_place, after_free in ranks.each(work):
        np.testing.assert_array_equal(apart, total)
        np.testing.assert_array_equal(in_place, np.pad(total, 1))
        np.testing.assert_array_equal(after_free, total)


@pytest.mark.parametrize("count", [5, 700, 20_001])
def test_ranks_may_differ_in_where_their_tensors_lie(ranks, rng, count):
    """Each chooses for itself between the heap and private memory, in place and apart, and a queue and none."""
    size = ranks.size
    data = rng.integers(-1000, 1000, (size, size, count), np.int32)
    results = {
        "all_reduce": lambda rank: data.sum(0),
        "broadcast": lambda rank: data[0],
        "all_gather": lambda rank: data.reshape(-1, count),
        "reduce_scatter": lambda rank: data[:, rank].sum(0, keepdims=True),
        "all_to_all": lambda rank: data[:, rank],
    }
    wanted = [{name: result(rank) for name, result in results.items()} for rank in range(size)]

    def work(group):
        choices, queue = np.random.default_rng(group.rank), keel.Queue(group.device)
        shared = np.asarray(group.heap.allocate((size + size * size, count), "i32"))
        private = np.empty_like(shared)
        for name, expected in [*wanted[group.rank].items()] * 4:
            x_shared, y_shared, in_place, queued = choices.random(4) < [0.7, 0.5, 0.4, 0.5]
            x = (shared if x_shared else private)[:size]
            y = (shared if y_shared else private)[size : size + len(expected)]
            if in_place and name in {"all_reduce", "broadcast"}:
                y = x
            x[...] = data[group.rank]
            keel.run(name, x, group=group, out=y, queue=queue if queued else None)
            queue.synchronize(PATIENCE)
            np.testing.assert_array_equal(y, expected, name)

    ranks.each(work)


def test_waiting_gives_the_element_and_testing_whether_it_would(ranks_of):
    ranks = ranks_of(2)
    signals = allocate(ranks, 2, "i64")
    heap = ranks.groups[0].heap
    ranks.groups[1].heap.signal(0, signals[1], 1, "set", -(2**40))
    assert heap.wait_until(signals[0], 1, "!=", 0) == -(2**40)
    holding = [sign for sign in ("==", "!=", "<", "<=", ">", ">=") if heap.test(signals[0], 1, sign, 0)]
    assert holding == ["!=", "<", "<="]
    with fails(Status.TIMEOUT, "signal"):
        heap.wait_until(signals[0], 0, "==", 1, timeout=0.001)


def test_ctrl_c_ends_a_wait(ranks_of):
    heap = ranks_of(1).groups[0].heap
    signals = heap.allocate(1, "i32")

    def wait():
        threading.Timer(0.01, _thread.interrupt_main).start()
        heap.wait_until(signals, 0, "==", 1, PATIENCE)

    with pytest.raises(KeyboardInterrupt):
        wait()


def test_mistakes_are_named(ranks_of):
    heap = ranks_of(1).groups[0].heap
    words = heap.allocate(2, "i32")
    with refused("compare_swap"):
        heap.atomic(0, words, 0, "swap", 1)
    with refused("comparison"):
        heap.wait_until(words, 0, "=>", 1)
    with refused("expected: expected an integer"):
        heap.atomic(0, words, 0, "compare_swap", 1)
    with refused("value: expected an integer"):
        heap.atomic(0, words, 0, "add")
    with refused("peer"):
        heap.map(-1, words)
    with refused("heap"):
        heap.put(0, np.array(words), words)
    with refused("source"):
        heap.put(0, words, [1, 2])
    with refused("aligned"):
        heap.signal(0, np.asarray(words).view(np.uint8)[1:5].view(np.int32), 0, "set", 1)
