"""Links: tagged messages between two processes."""

import contextlib
import threading
import time
from typing import Any, NamedTuple, Self, TypeVar

from keel import _core
from keel._arguments import named_values, nanoseconds
from keel._error import Error, Status, invalid
from keel._event import interruptibly
from keel._message import (
    Envelope,
    Message,
    Request,
    as_piece,
    as_pieces,
    as_tag,
    as_writable_piece,
    envelope_of,
    tag_filter,
)
from keel._queue import Queue, queue_handle

_Result = TypeVar("_Result")


class Region:
    """Registered memory. It is unregistered by `release`, at the end of a `with` block, or once nothing uses it."""

    def __init__(self, handle: _core.Region) -> None:
        self._handle: _core.Region | None = handle

    def release(self) -> None:
        self._handle = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()


class _Read(NamedTuple):
    tag: int
    contents: bytearray
    request: Request[Envelope]


class Link:
    """One end of a link, from `connect` or `Listener.accept`.

    A `with` block closes it, which delivers what was sent, or aborts it if an exception is on its way.
    """

    def __init__(self, event: _core.Event) -> None:
        self._handle = _core.Link.from_event(event)
        self._unfinished_reads: list[_Read] = []
        self._lock = threading.Lock()

    @property
    def facts(self) -> dict[str, Any]:
        """What keel_link_facts() reports."""
        return self._handle.facts()

    def send(self, data: object = (), tag: int = 0, queue: Queue | None = None) -> Request[Envelope]:
        """Sends a tensor, array or buffer, or a list of them, as one message. Do not change it until the end."""
        return Request(
            self._handle.send(as_tag("tag", tag), as_pieces("data", data, as_piece), queue_handle(queue)), envelope_of
        )

    def receive(
        self, into: object = (), tag: int | None = None, queue: Queue | None = None, *, mask: int | None = None
    ) -> Request[Envelope]:
        """Fills `into`, which is as for `send`, with the first message whose tag is `tag` in every bit of `mask`."""
        handle = self._handle.receive(
            *tag_filter(tag, mask), as_pieces("into", into, as_writable_piece), queue_handle(queue)
        )
        return Request(handle, envelope_of)

    def probe(self, tag: int | None = None, *, mask: int | None = None) -> Request[Message]:
        """Takes the first message that matches, without receiving it yet."""
        return Request(self._handle.probe(*tag_filter(tag, mask)), Message)

    def read(self, tag: int | None = None, timeout: float | None = None, *, mask: int | None = None) -> bytearray:
        """Waits for a message of any size, and gives its bytes. After a timeout, the next `read` carries on."""
        started = time.monotonic()
        read = self._resume_read(*tag_filter(tag, mask)) or self._start_read(self.probe(tag, mask=mask), timeout)
        try:
            read.request.wait(None if timeout is None else max(started + timeout - time.monotonic(), 0))
        except BaseException as error:
            if not isinstance(error, Error) or error.status == Status.TIMEOUT:
                with self._lock:
                    self._unfinished_reads.insert(0, read)
            raise
        return read.contents

    def _resume_read(self, tag: int, mask: int) -> _Read | None:
        with self._lock:
            for index, read in enumerate(self._unfinished_reads):
                if (read.tag ^ tag) & mask == 0:
                    return self._unfinished_reads.pop(index)
        return None

    @staticmethod
    def _start_read(probe: Request[Message], timeout: float | None) -> _Read:
        message = _result_or_cancel(probe, timeout, "no message came")
        contents = bytearray(message.nbytes)
        return _Read(message.tag, contents, message.receive(contents))

    def register(self, memory: object) -> Region:
        """Has the transport prepare a dense host array once, for many messages. It is never required."""
        return Region(self._handle.register(as_piece("memory", memory)._handle))

    def close(self, timeout: float | None = None) -> None:
        """Ends the link, and waits until all that was sent is in the peer's hands. A timeout ends only the wait."""
        interruptibly(self._handle.close, timeout)

    def abort(self) -> None:
        """Ends the link at once, and fails its unfinished requests."""
        self._handle.abort()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: object, *exception: object) -> None:
        try:
            if exception_type is None:
                self.close()
        finally:
            self.abort()

    def __repr__(self) -> str:
        facts = self.facts
        return f"<keel.Link {facts['address']}, {facts['state']}>"


class Listener:
    """What `listen` gives. A `with` block closes it, and its accepted links go on."""

    def __init__(self, handle: _core.Listener) -> None:
        self._handle = handle
        self.address: str = handle.address()
        """The address to connect to, with the name or port that was chosen."""

    def accept(self, timeout: float | None = None) -> Link:
        """Waits for the next link."""
        return _result_or_cancel(self.start_accept(), timeout, "nobody connected")

    def start_accept(self) -> Request[Link]:
        """As `accept`, without waiting. Dropping the request cancels it."""
        return Request(self._handle.accept(), Link)

    def close(self) -> None:
        """Frees the address, and aborts the links that nobody accepted."""
        self._handle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<keel.Listener {self.address}>"


def listen(address: str, **options: object) -> Listener:
    """Listens at "shm:NAME" or "tcp://HOST:PORT". The options are those of keel_listener_create()."""
    return Listener(_core.Listener.create(_as_address(address), named_values(options)))


def connect(address: str, timeout: float | None = 10, **options: object) -> Link:
    """Connects to a listener. While nobody listens it keeps trying, and in the end raises `Status.NOT_FOUND`."""
    return _result_or_cancel(start_connect(address, timeout, **options))


def start_connect(address: str, timeout: float | None = 10, **options: object) -> Request[Link]:
    """As `connect`, without waiting. Dropping the request cancels it."""
    return Request(_core.Link.connect(_as_address(address), named_values(options), nanoseconds(timeout)), Link)


def transports() -> dict[str, Any]:
    """What keel_transport_list() reports: under `transports`, each by name, working or not."""
    return _core.transport_list()


def _as_address(address: str) -> str:
    if not isinstance(address, str):
        raise invalid(f"address: expected text, got {type(address).__name__}")
    return address


def _result_or_cancel(request: Request[_Result], timeout: float | None = None, too_late: str = "") -> _Result:
    """A traceback would keep a request that was given up alive, and it would take what is meant for the next one."""
    try:
        return request.result(timeout)
    except BaseException as error:
        request.cancel()
        if isinstance(error, Error) and error.status == Status.TIMEOUT:
            with contextlib.suppress(Error):
                return request.result(0)  # It ended just too late to be cancelled.
            raise Error(Status.TIMEOUT, f"{too_late} in {timeout} seconds") from None
        raise
