"""Limits of contexts, queues and domains."""

import math
import os
import threading

import numpy as np

import keel
from groups.ranks import PATIENCE, unique_name
from keel import Status
from limits.trial import out_of_range, refused, trial


def fill_to_the_brim(depth, /, **options):
    queue, count = keel.Queue(submit_timeout_ns=0, **options), keel.from_dlpack(np.zeros(1, np.float32))
    add_one = keel.Op("elementwise", op="add", scalar=1)
    queue.suspend()
    for _ in range(depth):
        add_one.launch([count], [count], queue)
    with refused(depth, Status.WOULD_BLOCK):
        add_one.launch([count], [count], queue)
    queue.resume()
    queue.synchronize()
    assert float(count) == depth


@trial("Unfinished commands")
def depth_of_a_queue(usual, most):
    fill_to_the_brim(usual)
    keel.Queue(depth=most).record().wait(PATIENCE)
    with out_of_range(most):
        keel.Queue(depth=most + 1)


@trial("Unfinished commands", seconds=60, gib=2, long=True)
def the_deepest_queue(_usual, most):
    fill_to_the_brim(most, depth=most)


@trial("Priority;")
def terms(least_priority, most_priority, least_share, most_share, least_floor, most_floor, deadline):
    queue = keel.Queue()
    for name, limit, beyond in (
        ("priority", least_priority, least_priority - 1),
        ("priority", most_priority, most_priority + 1),
        ("share", least_share, math.nextafter(least_share, 0)),
        ("share", most_share, math.nextafter(most_share, math.inf)),
        ("floor", least_floor, math.nextafter(least_floor, 0)),
        ("floor", most_floor, math.nextafter(most_floor, 1)),
        ("deadline_ns", deadline, deadline + 1),
    ):
        queue.configure(**{name: limit})
        with out_of_range(limit):
            queue.configure(**{name: beyond})
        assert queue.facts[name] == limit
        y = keel.run("softmax", np.zeros(2, np.float32), queue=queue)
        queue.synchronize(PATIENCE)
        assert y.tolist() == [0.5, 0.5]


@trial("A queue's name")
def names(of_queue, of_domain):
    name = "é" * (of_queue // 2) + "x" * (of_queue % 2)
    assert keel.Queue(name=name).facts["name"] == name
    with refused(of_queue):
        keel.Queue(name=name + "x")
    domain = unique_name().ljust(of_domain, "x")
    with out_of_range(of_domain):
        keel.Device(domain=domain + "x")
    with keel.Device(domain=domain):
        assert [member["pid"] for member in keel.Domain(domain).facts["members"]] == [os.getpid()]


@trial("Members of a domain", seconds=60, long=True)
def members_of_a_domain(most):
    domain, (joined, tell_joined), (leave, tell_to_leave) = unique_name(), os.pipe(), os.pipe()
    for _ in range(most):
        if os.fork() == 0:
            try:
                os.close(tell_to_leave)
                with keel.Device(domain=domain, threads=1):
                    os.write(tell_joined, b"y")
                    os.read(leave, 1)
            finally:
                os.write(tell_joined, b"n")
                os._exit(0)
        assert os.read(joined, 1) == b"y"
    with refused(most):
        keel.Device(domain=domain)
    assert len(keel.Domain(domain).facts["members"]) == most
    os.write(tell_to_leave, b"x")
    os.wait()
    with keel.Device(domain=domain):
        assert len(keel.Domain(domain).facts["members"]) == most
        os.close(tell_to_leave)
        for _ in range(most - 1):
            os.wait()


@trial("Threads of a host context", gib=10)
def threads_and_callers(most_threads, most_callers):
    x = np.ones((most_threads, 4096), np.float32)
    with keel.Device(threads=most_threads) as device:
        assert np.all(np.asarray(keel.run("softmax", x, device=device)) == 1 / 4096)
    with keel.Device(callers=most_callers) as device:
        assert np.all(np.asarray(keel.run("softmax", x, device=device)) == 1 / 4096)
    with out_of_range(most_threads):
        keel.Device(threads=most_threads + 1)
    with out_of_range(most_callers):
        keel.Device(callers=most_callers + 1)


@trial("Callbacks in progress", seconds=30, gib=10)
def callbacks_in_progress(most):
    started, may_return = threading.Semaphore(0), threading.Semaphore(0)

    def stay():
        started.release()
        may_return.acquire(timeout=PATIENCE)

    events = [keel.Queue().callback(stay) for _ in range(most + 1)]
    try:
        assert all(started.acquire(timeout=PATIENCE) for _ in range(most))
        assert not started.acquire(timeout=0.05)
    finally:
        may_return.release(most + 1)
    for event in events:
        event.wait(PATIENCE)
    assert started.acquire(timeout=0)
