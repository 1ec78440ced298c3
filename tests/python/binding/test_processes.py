"""Pickling, `multiprocessing` and fork()."""

import copy
import pickle

import numpy as np
import pytest

import keel
from binding.test_arrays import TYPES, numbers


@pytest.mark.parametrize("protocol", [4, 5])
@pytest.mark.parametrize("dtype", TYPES)
def test_a_pickle_holds_a_copy_even_of_a_shareable_tensor(dtype, protocol):
    original = keel.from_dlpack(numbers(TYPES[dtype])).copy(shareable=True)
    pickled = pickle.dumps([original, original[::-1, 1::2]], protocol)
    original.fill(0)
    whole, part = pickle.loads(pickled)
    assert (whole.dtype, whole.read_only) == (dtype, False)
    np.testing.assert_array_equal(whole, numbers(TYPES[dtype]))
    np.testing.assert_array_equal(part, numbers(TYPES[dtype])[::-1, 1::2])


def test_copies_keep_what_matters():
    array = np.broadcast_to(np.float32(2), (3,))
    twin = copy.deepcopy(keel.from_dlpack(array))
    assert (twin.tolist(), twin.read_only, np.shares_memory(twin, array)) == ([2, 2, 2], True, False)
    assert pickle.loads(pickle.dumps(keel.Device(threads=3, priority=2))).facts["threads"] == 3
    error = pickle.loads(pickle.dumps(keel.Error(keel.Status.TIMEOUT, "late")))
    assert (error.status, str(error)) == (keel.Status.TIMEOUT, "late")
    with pytest.raises(TypeError, match="prepare one in each"):
        pickle.dumps(keel.Op("softmax"))


SCRIPT = """
import multiprocessing, sys, time
import numpy as np
import keel

def work(shared, private, device, results):
    keel.ops.elementwise(private, op="neg", out=shared[1:])
    private.fill(0)
    own = keel.ops.cumsum(shared, device=device).copy(shareable=True)
    results.put((own, private, device.facts["threads"]))  # And exits at once.

if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    device = keel.Device(threads=3)
    shared, private = keel.empty(1 << 20, device=device, shareable=True)[:3], keel.from_dlpack(np.float32([1, 2]))
    shared.fill(5)
    results = context.Queue()
    worker = context.Process(target=work, args=(shared, private, device, results))
    worker.start()
    while results.empty() and worker.is_alive():
        time.sleep(0.01)
    worker.join(0.1)
    own, returned, threads = results.get(timeout=1)
    worker.join()
    print(shared.tolist(), private.tolist(), own.tolist(), returned.tolist(), threads, worker.exitcode)
    with keel.export_tensor(own):  # It came without a copy.
        pass

    del shared  # Nothing that sent it holds on to it.
    deadline = time.monotonic() + 30
    while device.facts["memory_bytes"] >= 1 << 20 and time.monotonic() < deadline:
        time.sleep(0.01)
    print(device.facts["memory_bytes"] < 1 << 20)
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_worker_shares_shareable_tensors_and_has_its_own_of_the_rest(method, python, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    process = python("-W", "ignore::DeprecationWarning", tmp_path / "script.py", method)
    expected = "[5.0, -1.0, -2.0] [1.0, 2.0] [5.0, 4.0, 2.0] [0.0, 0.0] 3 0\nTrue\n"
    assert (process.stdout, process.stderr) == (expected, "")
