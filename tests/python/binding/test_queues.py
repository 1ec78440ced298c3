"""Queues, events, and how they share a process with Python."""

import gc
import sys
import textwrap
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import keel
from keel import Status

PATIENCE = 60
X = np.arange(4, dtype=np.float32)


@pytest.fixture
def queue():
    with keel.Device() as device:
        yield keel.Queue(device)


def status_of(wait, *arguments):
    with pytest.raises(keel.Error) as raised:
        wait(*arguments)
    return raised.value.status


def test_a_suspended_queue_holds_work_back_until_resumed(queue):
    y = np.zeros_like(X)
    queue.suspend()
    keel.run("elementwise", X, op="neg", out=y, queue=queue)
    event = queue.record()
    assert not event.done()
    assert status_of(event.wait, 0.001) == status_of(queue.device.synchronize, 0) == Status.TIMEOUT
    assert queue.facts["suspended"] == 1
    np.testing.assert_array_equal(y, 0)
    queue.resume()
    event.wait(PATIENCE)
    assert event.done()
    np.testing.assert_array_equal(y, -X)


def test_a_queue_waits_for_an_event_of_another(queue):
    other, order = keel.Queue(priority=5), []
    queue.suspend()
    other.wait_event(queue.callback(lambda: order.append("first")))
    other.callback(lambda: order.append("second"))
    queue.resume()
    other.synchronize(PATIENCE)
    assert order == ["first", "second"]


def test_cancelled_commands_do_not_run(queue):
    tensor, calls = keel.from_dlpack(X.copy()), []
    queue.suspend()
    filled = tensor.fill(9, queue)
    filled.cancel()
    called = queue.callback(lambda: calls.append(1))
    queue.cancel()
    queue.resume()
    assert status_of(filled.wait, PATIENCE) == status_of(called.wait, PATIENCE) == Status.CANCELLED
    np.testing.assert_array_equal(tensor, X)
    assert calls == []


def test_a_failure_stays_until_reset(queue):
    keel.run("gather", X, np.array([4]), queue=queue)
    assert status_of(queue.synchronize) == status_of(queue.record) == Status.OUT_OF_RANGE
    queue.reset()
    queue.record().wait(PATIENCE)


def test_an_exception_in_a_callback_is_reported_and_fails_the_command(queue, monkeypatch):
    reported = []
    monkeypatch.setattr(sys, "unraisablehook", reported.append)
    assert status_of(queue.callback(lambda: 1 / 0).wait, PATIENCE) == Status.INVALID_STATE
    assert [report.exc_type for report in reported] == [ZeroDivisionError]
    with pytest.raises(keel.Error, match=r"ZeroDivisionError.*division by zero"):
        queue.synchronize(PATIENCE)


def test_an_exception_that_cannot_be_printed_fails_the_command_likewise(queue, monkeypatch):
    class UnprintableError(Exception):
        def __repr__(self):
            raise TypeError

    def fail():
        raise UnprintableError

    monkeypatch.setattr(sys, "unraisablehook", lambda _: None)
    assert status_of(queue.callback(fail).wait, PATIENCE) == Status.INVALID_STATE


def test_an_event_says_when_its_command_ran(queue):
    inside = []
    before = time.monotonic_ns()
    event = queue.callback(lambda: inside.append(time.monotonic_ns()))
    event.wait(PATIENCE)
    assert before <= event.facts["start_time_ns"] <= inside[0] <= event.facts["end_time_ns"] <= time.monotonic_ns()


@pytest.mark.parametrize("timeout", [-1, float("nan")])
def test_a_senseless_timeout_is_refused(queue, timeout):
    assert status_of(queue.synchronize, timeout) == Status.INVALID_ARGUMENT


def test_a_command_keeps_its_arrays_until_it_ends(queue):
    x = X.copy()
    alive = weakref.ref(x)
    queue.suspend()
    y = keel.run("elementwise", x, op="neg", queue=queue)
    del x
    gc.collect()
    assert alive() is not None
    queue.resume()
    queue.synchronize(PATIENCE)
    assert alive() is None
    np.testing.assert_array_equal(y, -X)


@pytest.mark.parametrize(
    "wait",
    [
        lambda queue, event: event.wait(PATIENCE),
        lambda queue, event: queue.synchronize(PATIENCE),
        lambda queue, event: queue.device.synchronize(PATIENCE),
        lambda queue, event: queue.record(),  # The queue is full.
    ],
    ids=["event", "queue", "device", "submit"],
)
def test_python_runs_while_a_thread_waits(wait):
    queue = keel.Queue(keel.Device(), depth=1, submit_timeout_ns=PATIENCE * 10**9)
    queue.suspend()
    event, resumer = queue.record(), threading.Timer(0.05, queue.resume)
    resumer.start()
    wait(queue, event)  # Holding the GIL, it would starve the resumer and time out.
    resumer.join()
    assert event.done()


def test_python_runs_while_an_operator_does():
    x, y = np.ones((1024, 1024), np.float32), np.zeros((1024, 1024), np.float32)
    op = keel.Op("linear", device=keel.Device(threads=1))
    tensors = [keel.from_dlpack(x)] * 2, [keel.from_dlpack(y)]
    for _ in range(50):  # A busy machine may not run this thread during one product.
        y.fill(0)
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(op.launch, *tensors)
            while not running.done():
                if y.item(0, 0) != 0 and y.item(-1, -1) == 0:  # Seen half done.
                    return
    pytest.fail("no Python code ran between the first tile and the last")


def test_threads_share_an_op():
    op = keel.Op("elementwise", op="add")
    with ThreadPoolExecutor(4) as pool:
        sums = pool.map(lambda n: np.asarray(op(X, np.float32(n))), range(400))
    np.testing.assert_array_equal(list(sums), X + np.arange(400)[:, None])


ENDINGS = {
    "work in flight": """
        queue, x = keel.Queue(), np.ones((512, 512), np.float32)
        for _ in range(20):
            keel.run("linear", x, x.copy(), queue=queue)
            queue.callback(lambda: None)
        """,
    "a suspended queue": """
        queue = keel.Queue()
        queue.suspend()
        keel.run("softmax", np.ones(4, np.float32), queue=queue)
        queue.callback(lambda: None)
        """,
    "daemon threads in Keel": """
        import threading
        started = threading.Semaphore(0)
        def work():
            while True:
                keel.run("softmax", np.ones(100_000, np.float32))
                started.release()
        for _ in range(3):
            threading.Thread(target=work, daemon=True).start()
        for _ in range(10):
            started.acquire()
        """,
    "a callback that drops its own queue": """
        import threading
        queues, dropped = [keel.Queue(keel.Device())], threading.Event()
        queues[0].callback(lambda: (queues.clear(), dropped.set()))
        dropped.wait()
        """,
    "a logger": """
        keel.set_log_level(10)
        queue = keel.Queue(keel.Device())
        keel.run("softmax", np.ones(4, np.float32), queue=queue)
        """,
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_python_exits_cleanly_with(ending, python):
    process = python("-c", "import keel, numpy as np\n" + textwrap.dedent(ENDINGS[ending]))
    assert (process.returncode, process.stderr) == (0, "")


FORK = """
import os, sys, threading, keel, numpy as np
x, queue = np.ones(4, np.float32), keel.Queue()
entered, leave = threading.Event(), threading.Event()
queue.callback(lambda: (entered.set(), leave.wait()))
entered.wait()
if os.fork() == 0:
    try:
        queue.record()
    except keel.Error as error:
        print(error.status.name, np.asarray(keel.run("softmax", x))[0])
    sys.exit()
print(os.wait()[1], np.asarray(keel.run("softmax", x))[0])
leave.set()
"""


def test_a_forked_child_starts_afresh_and_exits_while_its_parent_is_in_a_callback(python):
    process = python("-W", "ignore::DeprecationWarning", "-c", FORK)
    assert (process.stdout, process.stderr) == ("CLOSED 0.25\n0 0.25\n", "")
