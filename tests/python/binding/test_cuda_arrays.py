"""Sharing CUDA's memory and streams with other libraries. KEEL_TEST_DEVICE must name a CUDA device."""

import time

import numpy as np
import pytest

import keel
from under_test import DEVICE

pytestmark = pytest.mark.skipif(not DEVICE.startswith("cuda"), reason="KEEL_TEST_DEVICE names no CUDA device")

VALUES = np.arange(12, dtype=np.float32).reshape(3, 4)
BUSY_CYCLES = 100_000_000  # Far longer than the host takes to get ahead.


class Foreign:
    """Hides that a tensor is Keel's, and notes the streams that it is asked for."""

    def __init__(self, tensor):
        self.tensor, self.streams = tensor, []
        self.__dlpack_device__ = tensor.__dlpack_device__

    def __dlpack__(self, **options):
        self.streams.append(options["stream"])
        return self.tensor.__dlpack__(**options)


@pytest.fixture
def x():
    return keel.from_dlpack(VALUES).copy(DEVICE)


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch sees no GPU")
    with torch.cuda.device(torch.device(DEVICE)):
        yield torch


def test_a_capsule_shares_the_memory_and_its_strides(x):
    view = x[1:, ::2]
    shared = keel.from_dlpack(Foreign(view))
    assert view.__dlpack_device__() == (2, x.device.facts["index"])
    assert (shared.device, shared.address, shared.strides) == (x.device, view.address, view.strides)
    np.testing.assert_array_equal(np.from_dlpack(shared, device="cpu"), VALUES[1:, ::2])
    with pytest.raises(BufferError, match="cannot share"):
        x.__dlpack__(dl_device=(1, 0), copy=False)
    with pytest.raises(ValueError, match="stream: expected"):
        x.__dlpack__(stream=0)


def test_an_operator_runs_where_the_array_is_and_names_its_stream(x):
    foreign = Foreign(x)
    y = keel.run("elementwise", foreign, op="neg")
    assert (y.device.name, foreign.streams) == (x.device.name, [1])
    np.testing.assert_array_equal(y, -VALUES)


def test_an_export_waits_for_the_queued_command_that_writes_any_view(x):
    queue = keel.Queue(x.device)
    queue.suspend()
    written = x[:1].fill(7, queue)
    x.__dlpack__(stream=-1)  # The consumer takes care of the order.
    assert not written.done()
    other = keel.Queue("host")
    other.callback(lambda: (time.sleep(0.05), queue.resume()))
    x.reshape(-1).__dlpack__()
    assert written.done()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16", "int64", "bool"])
def test_torch_tensors_go_in_and_out_without_a_copy(torch, dtype):
    theirs = torch.arange(24, device=DEVICE).to(getattr(torch, dtype)).reshape(4, 6).T[1:]
    back = torch.from_dlpack(keel.from_dlpack(theirs))
    assert (back.data_ptr(), back.stride(), back.device) == (theirs.data_ptr(), theirs.stride(), theirs.device)
    assert torch.equal(back, theirs)


def test_each_side_keeps_the_others_memory_alive(torch, x):
    ours = keel.from_dlpack(torch.full((1024,), 3.0, device=DEVICE))
    theirs = torch.from_dlpack(x.copy())
    for _ in range(4):
        torch.zeros(1024, device=DEVICE)
        keel.empty(x.shape, "f32", DEVICE).fill(0)
    torch.cuda.synchronize()
    np.testing.assert_array_equal(ours, 3)
    np.testing.assert_array_equal(theirs.cpu(), VALUES)


def test_a_tensor_that_needs_gradients_is_refused_by_name(torch):
    with pytest.raises(keel.Error, match=r"softmax: x: .*gradient"):
        keel.run("softmax", torch.ones(4, device=DEVICE, requires_grad=True))


@pytest.mark.parametrize("stream", ["default", "side"])
@pytest.mark.parametrize("queue", ["none", "own", "same stream", "another stream"])
def test_work_stays_in_order_both_ways(torch, stream, queue):
    current, another = torch.cuda.Stream() if stream == "side" else torch.cuda.default_stream(), torch.cuda.Stream()
    adopted = keel.Queue.adopt(DEVICE, current if queue == "same stream" else another)
    chosen = {"none": None, "own": keel.Queue(DEVICE)}.get(queue, adopted)
    with torch.cuda.stream(current):
        x = torch.zeros(1 << 20, device=DEVICE)
        for value in (1, 2):  # The first time, compiling may hide a race.
            torch.cuda._sleep(BUSY_CYCLES)
            x.fill_(value)
            y = torch.from_dlpack(keel.run("elementwise", x, op="mul", scalar=3, queue=chosen))
            assert (y + 1).unique().tolist() == [3 * value + 1]


def test_a_queue_on_torchs_stream_never_makes_the_host_wait(torch):
    queue, x = keel.Queue.adopt(DEVICE, torch.cuda.current_stream()), torch.ones(8, device=DEVICE)
    negate, y = keel.Op("elementwise", device=DEVICE, op="neg"), torch.empty_like(x)
    for _ in range(2):
        queue.synchronize()
        torch.cuda._sleep(5 * BUSY_CYCLES)
        negate(x, out=y, queue=queue)
        queue.flush()
    assert not torch.cuda.current_stream().query()
    assert y.tolist() == [-1] * 8
