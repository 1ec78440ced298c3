"""Python's manners for priorities, deadlines, budgets and domains. The C suites test the scheduling itself."""

import os
import subprocess
import sys
import threading

import pytest

import keel
from keel import Status

PATIENCE = 60


@pytest.fixture
def device():
    with keel.Device() as opened:
        yield opened


def test_deadlines_are_in_seconds_like_timeouts(device):
    queue = keel.Queue(device, deadline=0.25, name="chat")
    assert (queue.facts["deadline_ns"], queue.facts["name"]) == (250_000_000, "chat")
    queue.configure(deadline=None, share=0.5)
    assert (queue.facts["deadline_ns"], queue.facts["share"]) == (0, 0.5)
    for options in (
        {"deadline": 0},
        {"deadline": "20ms"},
        {"deadline": float("nan")},
        {"deadline": 1, "deadline_ns": 1},
    ):
        with pytest.raises(keel.Error, match="deadline"):
            queue.configure(**options)


def test_a_budget_is_given_back_as_tensors_are_dropped(device):
    device.configure(memory_budget=4096)
    tensor = keel.empty(1024, "f32", device)
    with pytest.raises(keel.Error, match="memory_budget") as raised:
        keel.empty(1, "f32", device)
    assert raised.value.status == Status.OUT_OF_MEMORY
    del tensor
    assert keel.empty(1024, "f32", device).nbytes == device.facts["memory_bytes"]


def test_a_callback_that_gives_way_is_cancelled_quietly(device):
    queue, begun = keel.Queue(device), threading.Event()

    def work():
        begun.set()
        while True:
            if queue.should_yield():
                queue.give_way(PATIENCE)

    event = queue.callback(work)
    assert begun.wait(PATIENCE)
    queue.suspend(PATIENCE)
    event.cancel()
    with pytest.raises(keel.Error) as raised:
        event.wait(PATIENCE)
    assert raised.value.status == Status.CANCELLED
    assert queue.facts["failed"] == 0


def test_an_occupant_sees_its_turn_end_when_urgent_work_comes():
    with keel.Device("foreign:abacus:0") as abacus:
        queue, turns = keel.Queue(abacus), []

        def work():
            turns.append(queue.turn)
            urgent = keel.Queue(abacus, priority=1)
            turns.append(queue.turn)
            urgent.occupy(lambda: turns.append("urgent"))
            turns.append(queue.turn)

        queue.occupy(work).wait(PATIENCE)
        abacus.synchronize(PATIENCE)
    assert turns == ["free", "contested", "none", "urgent"]


def test_a_domain_is_watched_and_steered_from_outside(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    script = (
        "import keel; q = keel.Queue(keel.Device(domain='d'), name='x');"
        "print(flush=True); input(); print(q.facts['priority'])"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        domain = keel.Domain("d")
        (member,) = domain.facts["members"]
        (queue,) = member["queues"]
        assert (member["pid"], queue["name"]) == (child.pid, "x")
        domain.steer(child.pid, queue["id"], priority=8, timeout=PATIENCE)
        with pytest.raises(keel.Error, match="no process"):
            domain.steer(os.getpid(), priority=1)
        assert child.communicate(b"\n")[0] == b"8\n"
    assert domain.facts["members"] == []
