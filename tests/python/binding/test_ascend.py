"""Programs on NPUs, which here are the double for CANN. ctypes plays its other user."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from keel import _core

DOUBLE = Path(_core.__file__).parents[3] / "tests/cann/lib64"

BESIDE_ANOTHER_LIBRARY = """
import ctypes, os, weakref
import numpy as np, pytest, keel

acl = ctypes.CDLL(os.environ["KEEL_ASCEND_PATH"] + "/libascendcl.so")
memory, stream, size = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_size_t(16)
values = np.arange(4, dtype=np.float32)
host = ctypes.c_void_p(values.ctypes.data)
assert acl.aclInit(None) == acl.aclrtSetDevice(0) == acl.aclrtCreateStream(ctypes.byref(stream)) == 0
assert acl.aclrtMalloc(ctypes.byref(memory), size, 0) == acl.aclrtMemcpy(memory, size, host, size, 1) == 0

npu = keel.Device("ascend:0")
owner = type("Owner", (), {})()
alive = weakref.ref(owner)
odd = keel.from_address(memory.value + 4, [2], "f32", npu, strides=[2], owner=owner)
del owner
assert odd.address == memory.value + 4 and alive()

queue = keel.Queue.adopt(npu, stream.value)
keel.run("elementwise", odd, op="neg", out=odd, queue=queue)
queue.flush()
assert acl.aclrtSynchronizeStream(stream) == acl.aclrtMemcpy(host, size, memory, size, 2) == 0
assert values.tolist() == [0, -1, 2, -3]
queue.synchronize()
del odd
npu.synchronize()
assert not alive()

peer = keel.Device("ascend:1")
assert npu.can_access_peer(peer) and not npu.can_access_peer("host")
npu.enable_peer(peer)
with pytest.raises(keel.Error, match="expected an address"):
    keel.from_address(-1, [1], "f32", npu)
with pytest.raises(keel.Error, match="strides: expected 1"):
    keel.from_address(memory.value, [1], "f32", npu, strides=[])
"""

RANK = """
import ctypes, os, sys
import numpy as np, pytest, keel

rank = int(sys.argv[2])
group = keel.Group.join(sys.argv[1], rank, 2, device=f"ascend:{rank}")
x, weight = np.arange(24, dtype="f").reshape(4, 6), np.arange(12, dtype="f").reshape(2, 6)
halves = [np.split(whole, 2, axis=1)[rank] for whole in (x, weight)]
y = keel.run("linear_parallel", *halves, group=group)
assert (np.asarray(y.copy("host")) == x @ weight.T).all()

queue = keel.Queue(group.device)
if rank == 1:  # It dies with the collective in its stream, when the other is already waiting in HCCL.
    ctypes.CDLL(os.environ["KEEL_ASCEND_PATH"] + "/libruntime.so").cann_double_hold(1)
keel.run("all_reduce", y, out=y, group=group, queue=queue)
if rank == 1:
    queue.flush()
    os.kill(os.getpid(), 9)
with pytest.raises(keel.Error, match="rank 1 died"):
    queue.synchronize(30)
"""


def test_ranks_in_two_processes_multiply_and_one_outlives_the_other(python):
    def run_rank(rank):
        return python("-c", RANK, f"npus-{os.getpid()}", str(rank), KEEL_ASCEND_PATH=DOUBLE, CANN_DOUBLE_ABORT=1)

    with ThreadPoolExecutor() as pool:
        ends = [(finished.returncode, finished.stderr) for finished in pool.map(run_rank, range(2))]
    assert ends == [(0, ""), (-signal.SIGKILL, "")]


def test_pointers_and_streams_of_another_library(python):
    finished = python("-c", BESIDE_ANOTHER_LIBRARY, KEEL_ASCEND_PATH=DOUBLE, CANN_DOUBLE_ABORT=1)
    assert (finished.returncode, finished.stderr) == (0, "")
