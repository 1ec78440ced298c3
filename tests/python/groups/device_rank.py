"""One rank of a group of processes on devices: device_rank.py SCENE GROUP RANK DEVICE...

There is a device for each rank. Every rank draws all ranks' data, so each can tell what it should get. The numbers are
small integers, which any order of summation leaves exact.
"""

import ctypes
import os
import signal
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import keel

sys.path.insert(0, str(Path(__file__).parents[1]))

from groups.oracles import ORACLES, REDUCTIONS, attrs_of
from operators.floats import BF16, F16, F32, F64, I8, I32, I64, U8, assert_same_bytes
from operators.layouts import Scattered, poisoned
from operators.mirror import Mirror

rng = np.random.default_rng(0)


def draw(shape, dtype=F32):
    return rng.integers(0 if dtype == U8 else -3, 4, shape).astype(dtype)


def check(group, name, xs, *, in_place=False, scattered=False, **attrs):
    expected = ORACLES[name](xs, **attrs)[group.rank]
    x = xs[group.rank].copy()
    y = x if in_place else poisoned(expected.shape, expected.dtype)
    if scattered:
        x, y = (Scattered(array, np.random.default_rng(group.rank)).array for array in (x, y))
    mirror = Mirror(group.device)
    keel.run(name, mirror.of(x), out=mirror.of(y), group=group, **attrs_of(name, group.rank, attrs))
    mirror.copy_back()
    assert_same_bytes(y, expected, f"{name} with {attrs}")


def collectives(group):
    size = group.size

    def each(shape, dtype=F32):
        return [draw(shape, dtype) for _ in range(size)]

    for dtype in (F32, F16, BF16, F64, I8, U8, I32, I64):
        for op in REDUCTIONS:
            check(group, "all_reduce", each((5, 7), dtype), op=op)
    check(group, "all_gather", [x > 0 for x in each((3, 5))])
    for scattered, width in (False, 6), (True, 6), (False, 0), (False, 100_001):
        xs, counts = each((6 * size, width)), [4, 0, 7][:size]
        check(group, "all_reduce", xs, scattered=scattered, in_place=not scattered)
        check(group, "broadcast", xs, scattered=scattered, root=size - 1, in_place=width == 6 and not scattered)
        check(group, "all_gather", xs, scattered=scattered, axis=int(scattered))
        check(group, "reduce_scatter", xs, scattered=scattered, op="min", axis=int(scattered))
        check(group, "reduce_scatter_v", xs, scattered=scattered, counts=counts, offsets=[2, 0, 1][:size])
        check(group, "all_to_all", xs, scattered=scattered, concat_axis=int(scattered), in_place=not scattered)
    counts = np.array([[2, 0, 5], [3, 1, 0], [0, 4, 6]])[:size, :size]
    check(group, "all_to_all", [draw((row.sum(), 3)) for row in counts], counts=counts)
    check(group, "all_to_all", each((2 * size, 3)), counts=np.full((size, size), 2), in_place=True)
    keel.run("barrier", group=group)


def products(group):
    x, weight, bias = draw((2 * group.size, 4 * group.size)), draw((5, 4 * group.size)), draw(5)
    y = x @ weight.T + bias

    def own(whole, axis):
        return np.split(whole, group.size, axis)[group.rank]

    for mode, inputs, expected in [
        ("all_reduce", (own(x, 1), own(weight, 1)), y),
        ("reduce_scatter", (own(x, 1), own(weight, 1)), own(y, 0)),
        ("all_gather", (own(x, 0), weight), y),
    ]:
        assert (np.asarray(keel.run("linear_parallel", *inputs, bias, mode=mode, group=group)) == expected).all()


def link(group):
    sent, address, queue = draw((300, 40)), f"shm://{sys.argv[2]}", keel.Queue(group.device)
    if group.rank == 0:
        with keel.listen(address) as listener:
            keel.run("barrier", group=group)
            with listener.accept(60) as peer:
                peer.send(keel.from_dlpack(sent).copy(group.device)[:, ::2], queue=queue)
                queue.synchronize(60)
                keel.run("barrier", group=group)
    else:
        keel.run("barrier", group=group)
        with keel.connect(address, 60) as peer:
            received = keel.empty((20, 300), "f32", group.device).permute(1, 0)
            peer.receive(received, queue=queue)
            queue.synchronize(60)
            keel.run("barrier", group=group)
        assert (np.asarray(received) == sent[:, ::2]).all()


def other_counts(group):
    with pytest.raises(keel.Error, match="rank 0 has count=600000, and rank 1 has count=600001"):
        keel.run("all_reduce", draw(600_000 + group.rank), group=group)


def other_parts(group):
    with pytest.raises(keel.Error, match=r"ranks disagree|gave up"):
        keel.run("all_to_all", draw(2), send_counts=[1, 1], recv_counts=[1, 2 - group.rank], group=group)


def death(group):
    """On the double for CUDA, rank 1 dies with the collective in its stream, when rank 0 is waiting in NCCL."""
    x, queue = keel.run("all_reduce", draw(3), group=group), keel.Queue(group.device)
    if group.rank == 1:
        if "NCCL_DOUBLE_FOLDER" in os.environ:
            ctypes.CDLL(os.environ["KEEL_CUDA_PATH"] + "/libcuda.so.1").cuda_double_hold(1)
            keel.run("all_reduce", x, out=x, group=group, queue=queue)
            queue.flush()
        os.kill(os.getpid(), signal.SIGKILL)
    keel.run("all_reduce", x, out=x, group=group, queue=queue)
    with pytest.raises(keel.Error, match="rank 1 died"):
        queue.synchronize(30)


def death_while_connecting(group):
    if group.rank == 1:
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGKILL]).start()
    with pytest.raises(keel.Error, match="rank 1 died"):
        keel.run("all_reduce", draw(3), group=group)


def failure(group):
    with pytest.raises(keel.Error) as caught:
        keel.run("all_reduce", draw(3), group=group)
    print(caught.value)


def calls(_group):
    print(*sorted(keel.statistics().get("vendors", {}).get("nccl", {})))


if __name__ == "__main__":
    scenes, name, rank, *devices = sys.argv[1:]
    with keel.Group.join(name, int(rank), len(devices), 60, device=devices[int(rank)]) as joined:
        for scene in scenes.split(","):
            globals()[scene](joined)
