"""What test_driver.py does in new processes: scenes.py NAME... ctypes plays another user of OpenCL."""

import contextlib
import ctypes
import os
import re
import signal
import sys
import threading
import time
from ctypes import c_size_t, c_uint64, c_void_p
from pathlib import Path

import numpy as np
import pytest

import keel

VALUES = np.arange(12, dtype=np.float32)


@contextlib.contextmanager
def fails(status, words, fault=""):
    os.environ["FAULTY_OPENCL"] = fault
    with pytest.raises(keel.Error, match=words) as caught:
        yield
    os.environ["FAULTY_OPENCL"] = ""
    assert caught.value.status == status, caught.value


def use(device="opencl:0"):
    """Runs one kernel, and checks what it gives."""
    assert np.asarray(keel.from_dlpack(VALUES).copy(device)[::3]).tolist() == [0, 3, 6, 9]


def has_started():
    return "libOpenCL" in Path("/proc/self/maps").read_text()


def auto():
    assert keel.Device("auto").name == "host"
    assert not has_started()
    keel.Device("opencl")
    assert has_started()


def handlers():
    """The C library's own answer, since Python knows only what it has set."""
    found = {}
    for number in set(range(1, 32)) - {signal.SIGFPE}:
        action = (c_void_p * 32)()
        ctypes.CDLL(None).sigaction(number, None, action)
        found[number] = action[0]
    return found, signal.pthread_sigmask(signal.SIG_BLOCK, [])


def signals():
    before, threads = handlers(), set(Path("/proc/self/task").iterdir())
    device = keel.Device("opencl:0")
    use(device)
    assert handlers() == before
    started = set(Path("/proc/self/task").iterdir()) - threads
    assert started
    for thread in started:
        assert int(re.search(r"SigBlk:\s+(\w+)", (thread / "status").read_text())[1], 16) >> (signal.SIGINT - 1) & 1
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)


def forking():
    device = keel.Device("opencl:0")
    tensor = keel.from_dlpack(VALUES).copy(device)
    if (child := os.fork()) == 0:
        try:
            with pytest.raises(keel.Error, match="fork"):
                tensor.copy()
            with fails(keel.Status.UNAVAILABLE, "spawn it instead"):
                keel.Device("opencl:0")
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    use(device)


def memory():
    device = keel.Device("opencl:0")
    largest, total = device.facts["largest_block_bytes"], device.facts["total_memory_bytes"]
    with fails(keel.Status.OUT_OF_MEMORY, f"at most {largest} bytes in one allocation"):
        keel.empty([largest + 1], "u8", device)
    with fails(keel.Status.OUT_OF_MEMORY, f"of the device's {total} bytes"):
        [keel.empty([largest], "u8", device) for _ in range(total // largest + 1)]
    for fault in "clEnqueueMigrateMemObjects=-4", "clEnqueueMigrateMemObjects=-5", "events=-4":
        with fails(keel.Status.OUT_OF_MEMORY, "ALLOCATION_FAILURE", fault):
            keel.empty([largest], "u8", device)
    for _ in range(total // largest + 1):
        keel.empty([largest], "u8", device)
    use(device)


def bad_source():
    device = keel.Device("opencl:0")
    os.environ["FAULTY_OPENCL_PRELUDE"] = "constant int wrong = no_such_name;"
    with fails(keel.Status.DEVICE_ERROR, r"(?s)kernel copy of copy.cl.*CL_BUILD_PROGRAM_FAILURE.*no_such_name"):
        use(device)
    del os.environ["FAULTY_OPENCL_PRELUDE"]
    use(device)


def lost_device():
    device = keel.Device("opencl:0")
    tensor, queue = keel.from_dlpack(VALUES).copy(device), keel.Queue(device)
    for fault, words in [
        ("clEnqueueNDRangeKernel=-5", "clEnqueueNDRangeKernel gave -5: CL_OUT_OF_RESOURCES"),
        ("events=-2", "ended with the status -2 CL_DEVICE_NOT_AVAILABLE"),
        ("clFlush=-36", "clFlush gave -36: CL_INVALID_COMMAND_QUEUE"),
    ]:
        target = np.zeros(4, np.float32)
        with fails(keel.Status.DEVICE_ERROR, words, fault):
            keel.from_dlpack(target).copy_from(tensor[::3], queue)
            queue.synchronize(30)
        queue.reset()
    use(device)


def bad_index_once():
    device = keel.Device("opencl:0")
    with fails(keel.Status.OUT_OF_RANGE, "12"):
        keel.run("gather", VALUES, np.array([12]), device=device)
    assert np.asarray(keel.run("gather", VALUES, np.array([11]), device=device)) == 11


def priorities():
    device = keel.Device("opencl:0")
    for priority in 3, 0, -1:
        keel.Queue(device, priority=priority).synchronize()


class Other:
    """Another library, in the context of Keel's device."""

    def __init__(self, device):
        self.cl = ctypes.CDLL("libOpenCL.so.1")
        self.context, self.device = (c_void_p(device.facts[name]) for name in ("cl_context", "cl_device_id"))

    def create(self, kind, *arguments):
        call = getattr(self.cl, f"clCreate{kind}")
        call.restype = c_void_p
        made = call(*arguments, None)
        assert made
        return c_void_p(made)

    def queue(self, properties=0, context=None):
        return self.create("CommandQueue", context or self.context, self.device, c_uint64(properties))


def beside_another_library():
    device, values = keel.Device("opencl:0"), VALUES.copy()
    other, host, size = Other(device), c_void_p(values.ctypes.data), c_size_t(values.nbytes)
    buffer, theirs = other.create("Buffer", other.context, c_uint64(1), size, None), other.queue()
    gate = other.create("UserEvent", other.context)
    assert other.cl.clEnqueueWriteBuffer(theirs, buffer, 0, c_size_t(0), size, host, 1, ctypes.byref(gate), None) == 0

    queue, tensor = keel.Queue.adopt(device, theirs.value), keel.from_address(buffer.value, [12], "f32", device)
    tensor[1::2].fill(-1, queue)
    with fails(keel.Status.TIMEOUT, "."):
        queue.synchronize(0.05)
    queue.flush()
    other.cl.clSetUserEventStatus(gate, 0)
    assert other.cl.clEnqueueReadBuffer(theirs, buffer, 1, c_size_t(0), size, host, 0, None, None) == 0
    assert values.tolist() == [-1 if i % 2 else i for i in range(12)]
    queue.synchronize(30)

    foreign = other.create("Context", None, 1, ctypes.byref(other.device), None, None)
    for native, words in (other.queue(1), "in-order"), (other.queue(0, foreign), "cl_context"), (c_void_p(), "NULL"):
        with fails(keel.Status.INVALID_ARGUMENT, words):
            keel.Queue.adopt(device, native.value or 0)


def no_end_before_the_work():
    """The copy is held up in the device while OpenCL cannot flush, or cannot wait."""
    device = keel.Device("opencl:0")
    other, tensor = Other(device), keel.from_dlpack(VALUES).copy(device)
    for fault in "clFlush=-6", "clWaitForEvents=-6":
        theirs, gate, target = other.queue(), other.create("UserEvent", other.context), np.zeros_like(VALUES)
        assert other.cl.clEnqueueMarkerWithWaitList(theirs, 1, ctypes.byref(gate), None) == 0
        queue = keel.Queue.adopt(device, theirs.value)
        os.environ["FAULTY_OPENCL"] = fault
        copied = keel.from_dlpack(target).copy_from(tensor, queue)
        time.sleep(0.05)
        ended_early = copied.done()
        other.cl.clSetUserEventStatus(gate, 0)
        assert not ended_early
        with fails(keel.Status.OUT_OF_MEMORY, "clFlush", fault) if "Flush" in fault else contextlib.nullcontext():
            queue.synchronize(30)
        os.environ["FAULTY_OPENCL"] = ""
        assert target.tolist() == VALUES.tolist()


def embedded_profile():
    with fails(keel.Status.UNSUPPORTED, "lacks infinities and NaN", "embedded"):
        keel.Device("opencl:0")


def small_device():
    device, x = keel.Device("opencl:0"), VALUES.reshape(3, 4)
    with fails(keel.Status.UNSUPPORTED, "groups of 256 work items, and this device allows it 128"):
        keel.run("softmax", x, device=device)
    with fails(keel.Status.UNSUPPORTED, "bytes of local memory, and this device has 16384"):
        keel.run("linear", x, x, device=device)


def platforms():
    for index in range(2):
        use(device := keel.Device(f"opencl:{index}"))
        print(device.facts["platform"])
    with fails(keel.Status.NOT_FOUND, "has 2 device"):
        keel.Device("opencl:2")


def counts():
    use(device := keel.Device("opencl:0"))
    print(device.facts["kernels_compiled"], device.facts["kernels_from_cache"])


def under_the_shim():
    """The shim makes its own queue with the first of OpenCL's that it is to schedule."""

    def is_shimmed():
        return any(queue["name"] == "OpenCL" for member in keel.Domain().facts["members"] for queue in member["queues"])

    use(device := keel.Device("opencl:0"))
    other = Other(device)
    other.queue()
    assert not is_shimmed()
    other.queue(0, other.create("Context", None, 1, ctypes.byref(other.device), None, None))
    assert is_shimmed()


def turns_with_the_host():
    device, host = keel.Device("opencl:0", domain="turns"), keel.Device("host", domain="turns")
    tensor, queue = keel.from_dlpack(VALUES).copy(device), keel.Queue(device)
    begun, over = threading.Event(), threading.Event()
    urgent = keel.Queue(host, priority=1).occupy(lambda: (begun.set(), over.wait(60)))
    assert begun.wait(60)
    written = tensor.copy_from(-VALUES, queue)
    with fails(keel.Status.TIMEOUT, "."):
        written.wait(0.03)
    over.set()
    urgent.wait(60)
    written.wait(60)


if __name__ == "__main__":
    for scene in sys.argv[1:]:
        globals()[scene]()
