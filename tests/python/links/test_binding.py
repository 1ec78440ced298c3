"""What Python adds to links. The C suites hold the links themselves to their promises."""

import array
import asyncio
import gc
import mmap
import select
import signal
import weakref

import ml_dtypes
import numpy as np
import pytest

import keel

WAIT = 30
LARGE = 3 << 20


def raises(status, text=None):
    return pytest.raises(keel.Error, match=text, check=lambda error: error.status == status)


def noise(count):
    return np.random.default_rng(count).integers(0, 256, count, np.uint8)


PIECES = {
    "bytes": lambda: b"keel",
    "no bytes": lambda: b"",
    "bytearray": lambda: bytearray(b"keel"),
    "memoryview": lambda: memoryview(b"0123456789")[3:8],
    "array": lambda: array.array("H", [1, 2, 515]),
    "uint16": lambda: np.arange(300, dtype=np.uint16).reshape(3, 100),
    "records": lambda: np.array([(1, 2.5), (3, 4.5)], "i1,f8"),
    "big-endian": lambda: np.arange(5, dtype=">i4"),
    "unaligned": lambda: np.frombuffer(noise(41).tobytes(), np.float32, offset=1),
    "bf16": lambda: np.arange(7).astype(ml_dtypes.bfloat16),
    "scalar": lambda: np.array(2.5),
    "transposed": lambda: np.arange(12, dtype=np.float32).reshape(3, 4).T,
    "large": lambda: noise(LARGE),
}


def test_every_kind_of_memory_is_sent_as_its_bytes(ends):
    for name, make in PIECES.items():
        piece = make()
        expected = piece.tobytes() if isinstance(piece, np.ndarray) else bytes(piece)
        sent = ends[0].send(piece, tag=2**64 - 1)
        assert ends[1].read(timeout=WAIT) == expected, name
        assert sent.result(WAIT) == (2**64 - 1, len(expected)), name


def test_a_message_is_scattered_into_the_callers_own_memory(ends):
    data = noise(LARGE)
    pages, tensor, mapped = np.zeros((4, 1024), np.uint16), keel.empty(100, "u8"), mmap.mmap(-1, LARGE)
    received = ends[1].receive([pages[2], pages[0], tensor, mapped])
    ends[0].send([data[:5], b"", keel.from_dlpack(data[5:])], tag=7)
    assert received.result(WAIT) == keel.Envelope(tag=7, nbytes=LARGE)
    filled = pages[2].tobytes() + pages[0].tobytes() + np.asarray(tensor).tobytes() + mapped[:]
    assert filled == data.tobytes() + bytes(4196)
    assert not pages[1::2].any()


def test_memory_is_kept_while_in_use_and_no_longer(ends):
    data = noise(LARGE)
    alive = weakref.ref(data)
    ends[0].send(data)
    del data
    gc.collect()
    assert alive() is not None
    assert ends[1].read(timeout=WAIT) == noise(LARGE).tobytes()
    ends[0].close(WAIT)
    assert alive() is None


def test_a_buffer_in_use_cannot_be_resized(ends):
    buffer = bytearray(8)
    received = ends[1].receive(buffer)
    with pytest.raises(BufferError):
        buffer.clear()
    received.cancel()
    with raises(keel.Status.CANCELLED):
        received.wait(WAIT)
    buffer.clear()


def test_a_region_holds_its_array_until_released(ends):
    memory = np.zeros(4096, np.uint8)
    alive = weakref.ref(memory)
    with ends[0].register(memory):
        del memory
        assert (ends[0].facts["regions"], alive() is None) == (1, False)
    assert (ends[0].facts["regions"], alive() is None) == (0, True)


def test_tags_and_masks_choose_the_message(ends):
    for tag in (0x10, 0x21, 0x22, 0):
        ends[0].send(str(tag).encode(), tag)
    assert ends[1].read(0, WAIT) == b"0"
    assert ends[1].read(0x22, WAIT) == b"34"
    assert ends[1].receive(bytearray(2), 0x20, mask=0xF0).result(WAIT).tag == 0x21
    assert ends[1].read(timeout=WAIT) == b"16"


def test_too_small_says_how_much_is_needed_and_loses_nothing(ends):
    ends[0].send(b"0123456789", tag=3)
    with pytest.raises(keel.TooSmall) as refused:
        ends[1].receive(bytearray(9)).wait(WAIT)
    assert (refused.value.status, refused.value.envelope) == (keel.Status.TOO_SMALL, (3, 10))

    message = ends[1].probe().result(WAIT)
    with pytest.raises(keel.TooSmall) as refused:
        message.receive(bytearray(9))
    assert refused.value.envelope == (message.tag, message.nbytes) == (3, 10)
    message.receive(buffer := bytearray(10)).wait(WAIT)
    assert buffer == b"0123456789"


def test_a_wait_that_timed_out_takes_nothing_from_the_next(listener):
    with raises(keel.Status.TIMEOUT, "nobody connected") as kept_accept:
        listener.accept(0.01)
    with keel.connect(listener.address) as caller, listener.accept(WAIT) as callee:
        with raises(keel.Status.TIMEOUT, "no message came") as kept_read:
            callee.read(timeout=0.01)
        messages = [noise(8 * LARGE).tobytes(), b"second"]
        for message in messages:
            caller.send(message)
        received = []
        while len(received) < 2:
            try:
                received.append(callee.read(timeout=0))
            except keel.Error as error:
                if error.status != keel.Status.TIMEOUT:
                    raise
        assert received == messages
    del kept_accept, kept_read  # Their tracebacks held the abandoned requests until now.


def test_requests_take_their_turn_on_a_queue(ends):
    sender, receiver = keel.Queue(), keel.Queue()
    source, target = keel.empty(1000), keel.empty(1000)
    ends[1].receive(target, queue=receiver)
    total = keel.run("elementwise", target, target, op="add", queue=receiver)
    source.fill(21, queue=sender)
    ends[0].send(source, queue=sender)
    receiver.synchronize(WAIT)
    assert (np.asarray(total) == 42).all()


@pytest.mark.parametrize(("exception", "status"), [(None, "PEER_CLOSED"), (KeyError, "PEER_LOST")])
def test_a_with_block_closes_or_on_an_exception_aborts(ends, exception, status):
    try:
        with ends[0] as link:
            link.send(b"last")
            assert ends[1].read(timeout=WAIT) == b"last"
            if exception:
                raise exception
    except KeyError:
        pass
    with raises(keel.Status[status]):
        ends[1].read(timeout=WAIT)


def test_wait_some_gives_those_that_have_ended(listener, ends):
    first, second = (ends[1].receive(tag=tag) for tag in (1, 2))
    accepted = listener.start_accept()
    with raises(keel.Status.TIMEOUT):
        keel.wait_some([first, second, accepted], 0.01)
    ends[0].send(tag=2)
    assert keel.wait_some(iter([first, second, accepted]), WAIT) == [second]
    connected = keel.start_connect(listener.address)
    assert keel.wait_some([first, accepted], WAIT) == [accepted]
    connected.result(WAIT).send(b"new")
    assert accepted.result().read(timeout=WAIT) == b"new"
    assert keel.wait_some([]) == []


def test_a_watch_wakes_an_event_loop(ends):
    async def wait_for_message(watch):
        ready = asyncio.Event()
        asyncio.get_running_loop().add_reader(watch, ready.set)
        ends[0].send(tag=1)
        await asyncio.wait_for(ready.wait(), WAIT)

    with keel.Watch() as watch:
        requests = [ends[1].receive(tag=tag) for tag in (0, 1)]
        for request in requests:
            watch.add(request)
        assert watch.take() == []
        asyncio.run(wait_for_message(watch))
        assert watch.take() == requests[1:]
        assert select.select([watch], [], [], 0)[0] == []
    with raises(keel.Status.CLOSED):
        watch.fileno()


def test_bad_arguments_are_refused_by_name(ends):
    link = ends[0]
    for text, call in {
        "data: .* got str": lambda: link.send("text"),
        r"data\[1\]: .* got NoneType": lambda: link.send([b"a", None]),
        "data: .* Python objects": lambda: link.send(np.array([object()])),
        "data: .* must be dense": lambda: link.send(np.zeros(8, np.uint16)[::2]),
        "into: .* read-only bytes": lambda: link.receive(b"constant"),
        "tag: .* got -1": lambda: link.send(tag=-1),
        "mask: ": lambda: link.probe(mask=1),
        "queue: ": lambda: link.send(queue="host"),
        "address: .* got tuple": lambda: keel.connect(("localhost", 80)),
        "timeout: ": lambda: link.read(timeout=-1),
        "events: .* got int": lambda: keel.wait_some([1]),
        "event: .* got NoneType": lambda: keel.Watch().add(None),
    }.items():
        with raises(keel.Status.INVALID_ARGUMENT, text):
            call()
    assert (link.facts["sent_messages"], link.facts["requests"]) == (0, 0)


def test_ctrl_c_ends_a_wait_without_limit(python):
    script = "import keel, signal; signal.signal(14, signal.default_int_handler); listener = keel.listen('shm:')\n"
    process = python("-c", script + "signal.setitimer(signal.ITIMER_REAL, 0.05); listener.accept()")
    assert (process.returncode, process.stderr.split()[-1]) == (-signal.SIGINT, "KeyboardInterrupt")


def test_python_exits_cleanly_with_requests_in_flight(listener, python):
    script = f"import keel; link = keel.connect({listener.address!r}); link.send(bytes({LARGE})); link.receive()"
    process = python("-c", script)
    assert (process.returncode, process.stdout, process.stderr) == (0, "", "")
