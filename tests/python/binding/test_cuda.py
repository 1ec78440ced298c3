"""Keel beside PyTorch on a real GPU: memory, streams, priorities, CUDA graphs and other processes."""

import multiprocessing
import os
import threading

import numpy as np
import pytest

import keel
from under_test import DEVICE

if not DEVICE.startswith("cuda"):
    pytest.skip("it needs an NVIDIA GPU, named by KEEL_TEST_DEVICE", allow_module_level=True)
torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("this PyTorch cannot use the GPU", allow_module_level=True)

STEPS = 8
LONG_CYCLES = 100_000_000


@pytest.fixture(scope="module")
def gpu():
    with keel.Device(DEVICE) as device, torch.cuda.device(device.name):
        yield device


def shared(tensor, gpu):
    return keel.from_address(tensor.data_ptr(), tensor.shape, "f32", gpu, strides=tensor.stride(), owner=tensor)


def calls(name):
    return keel.drivers()["drivers"]["cuda"]["libraries"]["cuda"]["symbols"][name]["calls"]


def running_sums(gpu):
    """Each of its kernels reads what other groups of the one before wrote."""
    graph = keel.Graph()
    value = graph.input("x", "f32", [64, 64])
    for _ in range(STEPS):
        value = graph.node("elementwise", value, value.permute(1, 0), op="add")
    graph.output("y", value)
    return graph.compile(gpu)


def expected_sums(x):
    return (x + x.T) * 2 ** (STEPS - 1)


def test_its_facts_are_those_that_pytorch_sees(gpu):
    theirs, ours = torch.cuda.get_device_properties(gpu.name), gpu.facts
    assert ours["model"] == theirs.name
    assert ours["uuid"] == f"GPU-{theirs.uuid}"
    assert ours["compute_capability"] == f"{theirs.major}.{theirs.minor}"
    assert (ours["compute_units"], ours["total_memory_bytes"]) == (theirs.multi_processor_count, theirs.total_memory)


@pytest.mark.parametrize("default", [True, False])
def test_work_in_an_adopted_stream_lies_between_pytorchs(gpu, default):
    stream = torch.cuda.default_stream() if default else torch.cuda.Stream()
    queue, op = keel.Queue.adopt(gpu, stream.cuda_stream), running_sums(gpu)
    replays = calls("cuGraphLaunch")
    with torch.cuda.stream(stream):
        x, y = torch.zeros(64, 64, device="cuda"), torch.zeros(64, 64, device="cuda")
        for _ in range(5):
            torch.cuda._sleep(LONG_CYCLES // 10)
            x.random_(100)
            op.launch([shared(x, gpu)], [shared(y, gpu)], queue)
            queue.flush()
            assert torch.equal(y, expected_sums(x))
    queue.synchronize()
    assert calls("cuGraphLaunch") > replays


@pytest.mark.parametrize("adopted", [True, False])
def test_an_urgent_queue_overtakes_pytorchs_kernel_with_and_without_a_graph(gpu, adopted):
    stream = torch.cuda.Stream(priority=-1)
    queue = keel.Queue.adopt(gpu, stream.cuda_stream) if adopted else keel.Queue(gpu, priority=1)
    op, x, y = running_sums(gpu), torch.rand(64, 64, device="cuda"), torch.zeros(64, 64, device="cuda")
    ports = [shared(x, gpu)], [shared(y, gpu)]
    op.reserve(*ports, queue)
    tall = torch.ones(32768, 4096, device="cuda")
    product = tall @ tall.T
    for _ in range(3):
        torch.cuda.synchronize()
        torch.matmul(tall, tall.T, out=product)  # Many waves of brief groups.
        ended = torch.cuda.Event()
        ended.record()
        op.launch(*ports, queue).wait()
        assert not ended.query()
    assert torch.equal(y, expected_sums(x))


def test_a_timeout_ends_the_wait_and_not_the_work(gpu):
    stream, x = torch.cuda.Stream(), keel.empty(4, device=gpu)
    queue = keel.Queue.adopt(gpu, stream.cuda_stream)
    x.fill(0, queue).wait()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(4 * LONG_CYCLES)
    event = x.fill(3, queue)
    with pytest.raises(keel.Error) as caught:
        event.wait(0.005)
    assert caught.value.status == keel.Status.TIMEOUT
    event.wait()
    assert np.asarray(x.copy("host")).tolist() == [3] * 4


@pytest.mark.parametrize("pinned", [True, False])
@pytest.mark.parametrize("count", [3, 100_000, 5_000_000])
def test_an_upload_sees_the_download_queued_before_it(gpu, count, pinned):
    values = torch.arange(count, dtype=torch.float32, device="cuda")
    through, back = torch.zeros(count, pin_memory=pinned), torch.zeros(count, device="cuda")
    torch.cuda.synchronize()
    queue, host = keel.Queue(gpu), keel.from_dlpack(through.numpy())
    host.copy_from(shared(values, gpu), queue)
    shared(back, gpu).copy_from(host, queue)
    queue.synchronize()
    assert torch.equal(back, values)
    assert torch.equal(through, values.cpu())


def test_pytorchs_capture_is_refused_work_and_is_not_spoilt(gpu):
    stream, graph, x = torch.cuda.Stream(), torch.cuda.CUDAGraph(), torch.zeros(4, device="cuda")
    queue, own = keel.Queue.adopt(gpu, stream.cuda_stream), keel.empty(4, device=gpu)
    own.fill(0, queue).wait()
    with torch.cuda.graph(graph, stream=stream):
        x += 1
        with pytest.raises(keel.Error, match="being captured"):
            own.fill(1, queue).wait()
        elsewhere = keel.run("elementwise", np.ones(777_777, "f"), op="neg", device=gpu).copy("host")
    graph.replay()
    assert x.tolist() == [1] * 4
    assert (np.asarray(elsewhere) == -1).all()


def test_pytorch_can_wait_for_the_device_while_keel_records(gpu):
    x, stop, failures = torch.rand(64, 64, device="cuda"), threading.Event(), []
    results = torch.zeros(40, 64, 64, device="cuda")
    op, source = running_sums(gpu), shared(x, gpu)
    torch.cuda.synchronize()

    def synchronize():
        try:
            while not stop.is_set():
                torch.cuda.synchronize(gpu.name)
        except RuntimeError as error:
            failures.append(error)

    thread = threading.Thread(target=synchronize)
    thread.start()
    try:
        for y in results:
            for _ in range(3):
                op.launch([source], [shared(y, gpu)])
    finally:
        stop.set()
        thread.join()
    assert not failures
    assert (results == expected_sums(x)).all()


IMPORTER = """
import sys, keel
x = keel.import_tensor(sys.stdin.read(), sys.argv[1])
keel.run("elementwise", x, x, op="mul", out=x)
"""


def test_another_process_writes_a_shared_tensor(gpu, python):
    x = keel.empty(1000, device=gpu, shareable=True)
    x.copy_from(np.arange(1000, dtype="f"))
    with keel.export_tensor(x[10:]) as share:
        finished = python("-c", IMPORTER, DEVICE, stdin=share.token)
    assert finished.returncode == 0, finished.stderr
    assert np.asarray(x.copy("host")).tolist() == [*range(10), *(n * n for n in range(10, 1000))]


STRAY_ACCESS = """
import sys, keel
nowhere = keel.from_address(4096, [4], "f32", sys.argv[1])
for attempt in lambda: nowhere.fill(1), lambda: keel.empty(1 << 20, device=sys.argv[1]).fill(1):
    try:
        attempt()
    except keel.Error as error:
        print(error.status.name, error)
"""


def test_a_stray_access_loses_the_device_with_a_clear_error(python):
    finished = python("-c", STRAY_ACCESS, DEVICE)
    lines = finished.stdout.splitlines()
    assert (finished.returncode, len(lines)) == (0, 2), finished.stderr
    assert all(line.startswith("DEVICE_ERROR") and "the GPU is lost to this process" in line for line in lines)


def test_too_much_memory_is_refused_and_the_device_goes_on(gpu):
    with pytest.raises(keel.Error) as caught:
        keel.empty(2 * gpu.facts["total_memory_bytes"], "u8", gpu)
    assert caught.value.status == keel.Status.OUT_OF_MEMORY
    assert np.asarray(keel.run("elementwise", np.ones(2, "f"), op="neg", device=gpu).copy("host")).tolist() == [-1, -1]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.usefixtures("gpu")
def test_a_forked_child_is_told_to_spawn():
    def child():
        reason = keel.drivers()["drivers"]["cuda"]["reason"]
        os._exit(0 if "spawn it instead" in reason else 1)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(30)
    assert process.exitcode == 0
