"""Limits of links, events and shareable tensors."""

import os
import resource

import numpy as np

import keel
from groups.ranks import PATIENCE, unique_name
from keel import Status
from limits.trial import as_power, out_of_range, refused, trial


def pair(address="shm:", **options):
    with keel.listen(address, **options) as listener:
        return keel.connect(listener.address, **options), listener.accept(PATIENCE)


def open_descriptors():
    return len(os.listdir("/proc/self/fd")) - 1  # noqa: PTH208 (One of them is the listing's own.)


@trial("Shareable and imported")
def one_descriptor_each():
    room, kept = 100, [keel.empty(1, shareable=True)]
    most = open_descriptors() + room
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    kept += [keel.empty(1, shareable=True) for _ in range(room)]
    with refused("ulimit -n"):
        keel.empty(1, shareable=True)
    kept.pop()
    keel.empty(1, shareable=True)


@trial("Bytes of a message")
def bytes_and_pieces(most_bytes, most_pieces):
    near, far = pair()
    source, target = np.arange(2 * most_pieces + 2, dtype=np.int32), np.zeros(2 * most_pieces + 2, np.int32)
    pieces, places = ([keel.from_dlpack(x) for x in array[::2, None]] for array in (source, target))
    with refused(most_pieces):
        near.send(pieces)
    with refused(most_pieces):
        far.receive(places)
    huge = keel.from_address(source.ctypes.data, [most_bytes], "u8", "host")
    with refused(as_power(most_bytes)):
        near.send([huge, b"x"])
    sent = near.send(pieces[:-1])
    assert far.receive(places[:-1]).result(PATIENCE).nbytes == 4 * most_pieces
    sent.wait(PATIENCE)
    assert np.array_equal(target[:-2:2], source[:-2:2])
    assert not target[1::2].any()


@trial("Unfinished requests")
def requests_and_events(most):
    near, far = pair()
    requests = [far.receive(tag=tag) for tag in range(most)]
    with refused(most, Status.WOULD_BLOCK):
        far.receive()
    with refused(most):
        keel.wait_some([*requests, requests[0]], 0)
    for tag in reversed(range(most)):  # Each message is for the request that a search would find last.
        near.send(tag=tag).wait(PATIENCE)
    requests[0].wait(PATIENCE)
    assert keel.wait_some(requests, 0) == requests

    with keel.listen("shm:") as listener:
        accepts = [listener.start_accept() for _ in range(most)]
        with refused(most, Status.WOULD_BLOCK):
            listener.start_accept()
        with keel.connect(listener.address):
            assert keel.wait_some(accepts, PATIENCE) == accepts[:1]


@trial("Unfinished requests")
def messages_that_are_asked_for_in_reverse(most):
    near, far = pair(window_bytes=1 << 30)
    for tag in range(most):
        near.send(tag=tag).wait(PATIENCE)
    for tag in reversed(range(most)):
        assert far.receive(tag=tag).result(PATIENCE).tag == tag


@trial("An address;")
def addresses(most, most_in_name):
    address = "shm:" + unique_name().ljust(most_in_name, "x")
    near, far = pair(address)
    near.send(b"hello")
    assert far.read(timeout=PATIENCE) == b"hello"
    for call in (keel.listen, keel.connect):
        with refused(most_in_name):
            call(address.ljust(len(address) + 1, "x"))
        with refused(most_in_name):  # The whole is short enough, and so reaches its transport.
            call(address.ljust(most, "x"))
        with refused(most):
            call(address.ljust(most + 1, "x"))


@trial("Messages that have come")
def window(usual_mib, least_mib, most_gib):
    assert pair()[0].facts["window_bytes"] == usual_mib << 20
    for limit, beyond in ((least_mib << 20, -1), (most_gib << 30, 1)):
        near, far = pair(window_bytes=limit)
        near.send(b"hello")
        assert far.read(timeout=PATIENCE) == b"hello"
        with out_of_range(limit):
            keel.listen("shm:", window_bytes=limit + beyond)


@trial("Shareable tensors that", gib=2)
def tensors_mapped_in_a_peer(most):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    (near, far), target, kept = pair(), np.zeros(1 << 16, np.float32), []
    for number in range(most + 2):
        kept.append(keel.empty(target.size, shareable=True))
        kept[-1].fill(number)
        sent = near.send(kept[-1])
        far.receive(target).wait(PATIENCE)
        sent.wait(PATIENCE)
        assert np.all(target == number)
