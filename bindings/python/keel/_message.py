"""What a link's requests take and give."""

import operator
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from keel import _core
from keel._error import Error, Status, invalid
from keel._event import Event
from keel._queue import Queue, queue_handle
from keel._tensor import Tensor, as_tensor

_Result = TypeVar("_Result")
_TAGS = range(2**64)


class Envelope(NamedTuple):
    """A message's tag and size."""

    tag: int
    nbytes: int


class TooSmall(Error):
    """A receive had no room for the message that `envelope` describes. The message can still be received."""

    __module__ = "keel"
    envelope: Envelope


class Request(Event, Generic[_Result]):
    """An event with a result: that of an accept, connect, send, receive or probe."""

    def __init__(self, handle: _core.Event, read_result: Callable[[_core.Event], _Result]) -> None:
        super().__init__(handle)
        self._read_result = read_result

    def wait(self, timeout: float | None = None) -> None:
        try:
            super().wait(timeout)
        except Error as error:
            if error.status != Status.TOO_SMALL:
                raise
            raise _too_small(error, envelope_of(self._handle)) from None

    def result(self, timeout: float | None = None) -> _Result:
        """Waits as `wait` does, and gives the result."""
        self.wait(timeout)
        return self._read_result(self._handle)


class Message:
    """A message that a probe has taken. If it is dropped unreceived, it goes back among those that wait."""

    def __init__(self, probe: _core.Event) -> None:
        self._handle = _core.Message.from_event(probe)
        self.tag, self.nbytes = envelope_of(probe)

    def receive(self, into: object, queue: Queue | None = None) -> Request[Envelope]:
        """Receives exactly this message, as `Link.receive` does."""
        try:
            return Request(
                self._handle.receive(as_pieces("into", into, as_writable_piece), queue_handle(queue)), envelope_of
            )
        except Error as error:
            if error.status != Status.TOO_SMALL:
                raise
            raise _too_small(error, Envelope(self.tag, self.nbytes)) from None

    def __repr__(self) -> str:
        return f"<keel.Message of {self.nbytes} bytes, tag {self.tag}>"


def _too_small(error: Error, envelope: Envelope) -> TooSmall:
    described = TooSmall(error.status, error.message)
    described.envelope = envelope
    return described


def envelope_of(event: _core.Event) -> Envelope:
    return Envelope(*_core.event_envelope(event))


def as_tag(name: str, value: int) -> int:
    if (tag := operator.index(value)) not in _TAGS:
        raise invalid(f"{name}: expected 0 to 2**64 - 1, got {tag}")
    return tag


def tag_filter(tag: int | None, mask: int | None) -> tuple[int, int]:
    """The tag and mask that the C interface takes. No tag matches any, and no mask matches every bit."""
    if tag is None:
        if mask is not None:
            raise invalid("mask: it needs a tag to compare with")
        return 0, 0
    return as_tag("tag", tag), _TAGS[-1] if mask is None else as_tag("mask", mask)


def as_pieces(name: str, pieces: object, convert: Callable[[str, object], Tensor]) -> list[Tensor]:
    if isinstance(pieces, list | tuple):
        return [convert(f"{name}[{index}]", piece) for index, piece in enumerate(pieces)]
    return [convert(name, pieces)]


def as_writable_piece(name: str, piece: object) -> Tensor:
    tensor = as_piece(name, piece)
    if tensor.read_only:
        raise invalid(f"{name}: expected memory to write to, such as a bytearray; got read-only {type(piece).__name__}")
    return tensor


def as_piece(name: str, piece: object) -> Tensor:
    """A tensor on the memory of an array or a buffer. A dense one may hold any plain type, since only bytes travel."""
    try:
        return as_tensor(name, piece)
    except Error as error:
        if error.status != Status.INVALID_ARGUMENT:
            raise
    try:
        array = np.asarray(piece if isinstance(piece, np.ndarray) else memoryview(piece))  # type: ignore[arg-type]
    except (TypeError, ValueError):
        hint = "; encode it" if isinstance(piece, str) else ""
        raise invalid(f"{name}: expected a tensor, an array or a buffer, got {type(piece).__name__}{hint}") from None
    if array.dtype.hasobject or not array.flags.c_contiguous:
        flaw = "holds Python objects" if array.dtype.hasobject else "is not one of Keel's types, so it must be dense"
        raise invalid(f"{name}: this array of {array.dtype} {flaw}")
    return as_tensor(name, array.reshape(-1).view(np.uint8))
