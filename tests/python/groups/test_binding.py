"""`keel.Group`, and what Python sees of refusals and faults."""

import gc
import signal
import subprocess
import sys

import numpy as np
import pytest

import keel
from keel import Status
from operators.floats import F32, I32
from operators.harness import fails, refused

from .ranks import PATIENCE, Ranks, unique_name


@pytest.fixture
def pair():
    """For tests that close or fail it."""
    ranks = Ranks(2)
    yield ranks
    ranks.close()


def gathered_ranks(group, rank):
    return np.asarray(keel.run("all_gather", np.array([rank]), group=group)).tolist()


def test_a_group_describes_itself(ranks_of):
    group = ranks_of(3).groups[2]
    assert (group.rank, group.size, repr(group)) == (2, 3, "<keel.Group rank 2 of 3 on host>")
    assert group.facts.items() >= {"machines": 1, "machine_rank": 2, "timeout_ns": PATIENCE * 10**9}.items()


def test_with_no_launcher_the_world_is_this_process():
    with keel.Group.world() as world:
        assert (world.rank, world.size, gathered_ranks(world, 7)) == (0, 1, [7])
    with fails(Status.CLOSED, "group"):
        world.barrier()


def test_operators_run_on_the_groups_device_unless_told_otherwise(ranks_of):
    (group,) = ranks_of(1).groups
    graph = keel.Graph()
    graph.output("y", graph.node("all_reduce", graph.input("x", "f32", "n")))
    x = keel.from_dlpack(np.ones(3, F32))
    made = keel.Op("all_reduce", group=group), graph.compile(group=group), keel.run("all_reduce", x, group=group)
    assert all(one.device is group.device for one in made)
    assert keel.Op("all_reduce", group=group, device=x.device).device is x.device


def test_splitting(ranks_of):
    def work(group):
        part = group.split(None if group.rank == 2 else group.rank % 2, key=-group.rank)
        return None if part is None else gathered_ranks(part, group.rank)

    ranks = ranks_of(5)
    assert ranks.each(work) == [[4, 0], [3, 1], None, [3, 1], [4, 0]]
    assert ranks.each(lambda group: gathered_ranks(group.split_by_machine(), group.rank)) == [[0, 1, 2, 3, 4]] * 5


def test_a_barrier_waits_for_the_last_rank(pair):
    first, second = pair.groups
    event = first.barrier(keel.Queue(first.device))
    with pytest.raises(keel.Error) as raised:
        event.wait(0.02)
    assert raised.value.status == Status.TIMEOUT
    assert second.barrier() is None
    event.wait(PATIENCE)


def test_an_operator_keeps_its_rank_in_the_group(pair):
    ops = [keel.Op("all_reduce", group=group) for group in pair.groups]
    pair.groups[1].close()
    assert pair.each(lambda group: np.asarray(ops[group.rank](np.array([2]))).tolist()) == [[4], [4]]
    del ops[1]
    gc.collect()
    with fails(Status.PEER_CLOSED, "rank 1"):
        ops[0](np.array([2]))


def test_an_exception_that_leaves_the_block_reaches_the_other_ranks(pair):
    def work(group):
        with group:
            if group.rank == 1:
                raise ValueError("no such \0 \udcff côte")
            group.barrier()

    lost, raised = pair.outcomes(work)
    assert isinstance(raised, ValueError)
    assert lost.status == Status.PEER_LOST
    assert "rank 1" in lost.message
    assert r"ValueError: no such \0 \udcff côte" in lost.message


def test_a_rank_that_never_comes_is_named():
    with fails(Status.TIMEOUT, "1"):
        keel.Group.join(unique_name(), 0, 2, timeout=0.01)


def test_ctrl_c_ends_a_join():
    code = f"""
import signal, keel
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.05)
keel.Group.join({unique_name()!r}, 0, 2, timeout=None)
"""
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=PATIENCE).returncode == -signal.SIGINT
    )


@pytest.mark.parametrize(
    ("call", "status", "culprit"),
    [
        (lambda: keel.Group.join(7, 0, 1), Status.INVALID_ARGUMENT, "name"),
        (lambda: keel.Group.join("a", "0", 1), Status.INVALID_ARGUMENT, "rank"),
        (lambda: keel.Group.join("a", 1, 1), Status.INVALID_ARGUMENT, "rank"),
        (lambda: keel.Group.join("a", 0, 2**32 + 1), Status.LIMIT_EXCEEDED, "size"),
        (lambda: keel.Group.world(timeout=-1), Status.INVALID_ARGUMENT, "timeout"),
        (lambda: keel.Group.world(singlecopy=0), Status.INVALID_ARGUMENT, "singlecopy"),
        (lambda: keel.Group.world().split(-2), Status.INVALID_ARGUMENT, "color"),
        (lambda: keel.Group.from_mpi("world"), Status.INVALID_ARGUMENT, "communicator"),
        (lambda: keel.Graph().compile(group=2), Status.INVALID_ARGUMENT, "group"),
        (lambda: keel.run("softmax", np.ones(3, F32), group=keel.Group.world()), Status.INVALID_ARGUMENT, "group"),
    ],
)
def test_bad_arguments_are_refused_by_name(call, status, culprit):
    with fails(status, culprit):
        call()


@pytest.mark.parametrize(
    ("name", "attrs", "culprit"),
    [
        ("broadcast", {"root": 3}, "root"),
        ("reduce_scatter", {}, "x"),
        ("reduce_scatter_v", {"counts": [2, 2]}, "counts"),
        ("reduce_scatter_v", {"counts": [2, 2, 1]}, "counts"),
        ("reduce_scatter_v", {"counts": [1, 1, 2], "offsets": [0, 0, 3]}, "offsets"),
        ("all_to_all", {}, "x"),
        ("all_to_all", {"send_counts": [2, 2], "recv_counts": [2, 2]}, "send_counts"),
        ("all_to_all", {"send_counts": [2, 2, 1], "recv_counts": [2, 2, 1]}, "send_counts"),
        ("linear_parallel", {"weight": np.ones((2, 5), F32), "mode": "reduce_scatter"}, "x"),
    ],
)
def test_what_does_not_fit_the_group_is_refused_and_leaves_it_working(ranks_of, name, attrs, culprit):
    ranks = ranks_of(3)
    with refused(culprit):
        keel.run(name, np.ones((4, 5), F32), group=ranks.groups[0], **attrs)
    assert ranks.each(lambda group: gathered_ranks(group, group.rank)) == [[0, 1, 2]] * 3


X = np.ones((2, 6), F32)


@pytest.mark.parametrize(
    ("usual", "odd", "difference"),
    [
        (("all_reduce", X, {}), ("broadcast", X, {}), "broadcast"),
        (("all_reduce", X, {}), ("all_reduce", X, {"op": "max"}), "max"),
        (("all_reduce", X, {}), ("all_reduce", X.astype(I32), {}), "i32"),
        (("all_reduce", X, {}), ("all_reduce", np.ones(70_001, F32), {}), "70001"),
        (("all_reduce", X, {}), ("all_reduce", X[:0], {}), "0"),
        (("broadcast", X, {}), ("broadcast", X, {"root": 1}), "root"),
        (("all_gather", X, {}), ("all_gather", X, {"axis": 1}), "all_gather"),
        (("reduce_scatter_v", X, {"counts": [1, 1]}), ("reduce_scatter_v", X, {"counts": [0, 2]}), "part 0"),
        (("all_to_all", X, {}), ("all_to_all", X, {"send_counts": [0, 2], "recv_counts": [1, 2]}), "all_to_all"),
    ],
)
def test_ranks_that_disagree_all_learn_how(pair, usual, odd, difference):
    def work(group):
        name, x, attrs = odd if group.rank == 1 else usual
        keel.run(name, x, group=group, **attrs)
        group.barrier()  # A rank that only sends may have finished before the difference was seen.

    for error in pair.outcomes(work):
        with refused(difference):
            raise error
        assert "rank 1" in error.message or "rank 0" in error.message
