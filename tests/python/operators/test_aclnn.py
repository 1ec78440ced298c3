"""What is particular to the Ascend driver's operators. It is collected only on Ascend: see test_on_ascend.py."""

import ctypes
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import keel
from groups.ranks import unique_name
from keel import models
from models import checkpoints

from .floats import BF16, F32, I32, assert_same_bits, normal
from .harness import fails, out_of_range
from .products import check

PATIENCE = 60
X = np.linspace(1, 2, 12, dtype=F32).reshape(3, 4)


@pytest.fixture
def npu(host):
    return host.serial


@pytest.fixture
def double(npu):
    """The calls of tests/cann/control.h."""
    runtime = ctypes.CDLL(keel.drivers()["drivers"]["ascend"]["libraries"]["ascendcl"]["path"])
    if not hasattr(runtime, "cann_double_fail"):
        pytest.skip("it steers the double for CANN")
    return runtime


def on(device, array):
    return keel.from_dlpack(array).copy(device)


@pytest.mark.parametrize(
    "call", ["aclCreateTensor", "aclCreateScalar", "aclCreateIntArray", "aclnnSoftmaxGetWorkspaceSize", "aclnnSoftmax"]
)
def test_a_call_that_fails_is_named_and_the_next_run_works(npu, double, call):
    executors = double.cann_double_live(b"aclOpExecutor")
    double.cann_double_fail(call.encode(), 561000, 0, 1)
    with pytest.raises(keel.Error, match=rf"softmax.*{call}\b") as caught:
        keel.run("softmax", X, device=npu)
    assert caught.value.status == keel.Status.DEVICE_ERROR
    np.testing.assert_allclose(keel.run("softmax", X, device=npu), np.exp(X) / np.exp(X).sum(1, keepdims=True), 1e-6)
    for kind in b"aclTensor", b"aclScalar", b"aclIntArray":
        assert double.cann_double_live(kind) == 0, kind
    # CANN owns an executor once the second phase has it, and the double's failure comes before that.
    assert double.cann_double_live(b"aclOpExecutor") - executors == (call == "aclnnSoftmax")


def test_no_memory_for_the_workspace_leaves_no_executor_behind(npu, double):
    """aclnn asks for a workspace to make this view dense, and no block of that size is being kept."""
    x, y = keel.empty((1234, 2000), device=npu), keel.empty((1234, 1000), device=npu)
    executors = double.cann_double_live(b"aclOpExecutor")
    double.cann_double_fail(b"aclrtMalloc", 207001, 0, -1)
    try:
        with fails(keel.Status.OUT_OF_MEMORY, "aclrtMalloc"):
            keel.run("elementwise", x[:, ::2], op="neg", out=y)
    finally:
        double.cann_double_fail(b"aclrtMalloc", 0, 0, 0)
    assert double.cann_double_live(b"aclOpExecutor") == executors


def test_a_queue_keeps_its_workspace(npu, double):
    op, queue = keel.Op("softmax", device=npu), keel.Queue(npu)
    x, y = on(npu, X), keel.empty(X.shape, device=npu)
    allocations = []
    for _ in range(3):
        op(x, out=y, queue=queue)
        queue.synchronize(PATIENCE)
        allocations.append(double.cann_double_calls(b"aclrtMalloc"))
    assert len(set(allocations)) == 1


def test_urgent_work_overtakes_a_graph_between_its_calls(npu, double):
    """The graph's last node reads what the urgent work writes."""
    graph, steps, order = keel.Graph(), 100, np.array([1, 2, 0], I32)
    value, rows = graph.input("x", "f32", (3, 4)), graph.input("rows", "i32", (3,))
    expected, known = X, order
    for _ in range(steps):
        rows, known = graph.node("gather", rows, rows), known[known]  # Only the device has these indices.
        value = graph.node("elementwise", graph.node("gather", value, rows), op="add", scalar=1)
        expected = expected[known] + 1
    graph.output("y", graph.node("elementwise", value, graph.input("z", "f32", (3, 4)), op="add"))
    long, brief = graph.compile(npu), keel.Op("elementwise", op="neg", device=npu)
    x, first_rows, y, z = on(npu, X), on(npu, order), on(npu, 0 * X), on(npu, 0 * X)
    slow, urgent = keel.Queue(npu), keel.Queue(npu, priority=5)
    gathers = double.cann_double_calls(b"aclnnIndexSelect")

    double.cann_double_hold(1)
    try:
        long(x, first_rows, z, out=y, queue=slow)
        deadline = time.monotonic() + PATIENCE
        while double.cann_double_calls(b"aclnnIndexSelect") == gathers and time.monotonic() < deadline:
            time.sleep(0.001)
        brief(x, out=z, queue=urgent)
    finally:
        double.cann_double_hold(0)
    urgent.synchronize(PATIENCE)
    slow.synchronize(PATIENCE)

    assert_same_bits(np.asarray(y), expected - X)


def test_indices_that_a_graph_changes_in_place_are_checked_again(npu):
    graph = keel.Graph()
    x, rows = graph.input("x", "f32", (3, 4)), graph.input("rows", "i32", (3,))
    picked = graph.node("gather", x, rows)
    later = graph.node("elementwise", rows, op="add", scalar=1)
    graph.output("y", graph.node("gather", picked, later))
    graph.output("later", later)
    op = graph.compile(npu)
    with out_of_range("index"):
        op(X, np.array([0, 1, 2], I32))
    assert_same_bits(np.asarray(op(X, np.array([1, 0, 1], I32))[0]), X[[1, 0, 1]][[2, 1, 2]])


def test_a_node_of_too_many_calls_is_refused(npu):
    with fails(keel.Status.UNSUPPORTED, "262144"):
        keel.run("multinomial", np.ones((1, 20_000), F32), num_samples=20_000, replacement=0, device=npu)


def test_a_great_many_empty_sequences_take_no_time(npu):
    q = keel.empty((1 << 40, 0, 1, 4), device=npu)
    assert keel.run("self_attention", q, q, q).shape == q.shape


@pytest.fixture(scope="module")
def each_of_two(host):
    """Gives a function that calls `work(group)` for two ranks at once, which have an NPU each."""
    if keel.drivers()["drivers"]["ascend"]["devices"] < 2:
        pytest.skip("it needs two NPUs")
    name, patience = unique_name(), {"timeout": PATIENCE, "timeout_ns": PATIENCE * 10**9}
    with ThreadPoolExecutor(2) as threads:
        groups = list(threads.map(lambda r: keel.Group.join(name, r, 2, device=f"ascend:{r}", **patience), range(2)))
        yield lambda work: list(threads.map(work, groups))
    for group in groups:
        group.close()


@pytest.fixture
def on_two(each_of_two):
    """Gives a function that runs an operator on both, with `arguments(rank)`."""

    def run(group, name, arguments):
        results = keel.run(name, **arguments(group.rank), group=group, device=group.device)
        return list(map(np.asarray, results)) if isinstance(results, tuple) else np.asarray(results)

    return lambda name, arguments: each_of_two(lambda group: run(group, name, arguments))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_collectives_along_any_axis_of_any_layout(on_two, rng, axis):
    x = [normal(rng, (6, 2, 4)).transpose(1, 2, 0)[:, ::-1] for _ in range(2)]
    for y in on_two("all_gather", lambda rank: {"x": x[rank], "axis": axis}):
        assert_same_bits(y, np.concatenate(x, axis))
    for rank, y in enumerate(on_two("reduce_scatter", lambda rank: {"x": x[rank], "axis": axis})):
        assert_same_bits(y, np.split(x[0] + x[1], 2, axis)[rank])
    for joined in range(3):
        parts = [np.split(own, 2, axis) for own in x]
        options = {"split_axis": axis, "concat_axis": joined}
        for rank, y in enumerate(on_two("all_to_all", lambda rank, options=options: {"x": x[rank], **options})):
            assert_same_bits(y, np.concatenate([parts[0][rank], parts[1][rank]], joined))


def test_all_to_all_of_unequal_parts_on_two_axes(on_two, rng):
    x = [normal(rng, (rows, 3, 5)) for rows in (1, 4)]
    options = {"split_axis": 2, "concat_axis": 0, "send_counts": [2, 3], "recv_counts": [1, 4]}
    for rank, y in enumerate(on_two("all_to_all", lambda rank: {"x": x[rank], **options})):
        assert_same_bits(y, np.split(np.concatenate(x), [2], 2)[rank])


@pytest.mark.parametrize("dtype", [F32, BF16], ids=str)
def test_linear_parallel(on_two, rng, dtype):
    x, weight, bias = normal(rng, (4, 3, 10), dtype), normal(rng, (6, 10), dtype), normal(rng, 6)
    residual = normal(rng, (4, 3, 6))

    def by_depth(rank, **others):
        return {"x": np.split(x, 2, -1)[rank], "weight": np.split(weight, 2, -1)[rank], "bias": bias, **others}

    for y in on_two("linear_parallel", lambda rank: by_depth(rank, residual=residual)):
        check(y, dtype, x, weight, bias, residual)
    for rank, y in enumerate(on_two("linear_parallel", lambda rank: by_depth(rank, mode="reduce_scatter"))):
        check(y, dtype, np.split(x, 2)[rank], weight, bias)

    def by_rows(rank):
        own = {"x": np.split(x, 2)[rank], "weight": np.split(weight, 2)[rank]}
        return own | {"mode": "all_gather", "outputs": ["y", "gathered"]}

    for rank, (y, gathered) in enumerate(on_two("linear_parallel", by_rows)):
        check(y, dtype, x, np.split(weight, 2)[rank])
        assert_same_bits(gathered, x)


@pytest.mark.parametrize("weights", ["stored", "q4"])
def test_a_model_split_between_two_npus_gives_the_logits_of_one(npu, each_of_two, checkpoint, weights):
    folder, prompt = checkpoint("llama_groups"), checkpoints.prompt(9)

    def logits(**place):
        return np.asarray(models.load(folder, weights=weights, **place).sequence().feed(prompt))

    for split in each_of_two(lambda group: logits(device=group.device, group=group)):
        np.testing.assert_allclose(split, logits(device=npu), 0, 1e-3)
