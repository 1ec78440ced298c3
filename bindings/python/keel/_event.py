"""Events, and waiting for many of them."""

import itertools
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any, Self, TypeVar

from keel import _core
from keel._arguments import nanoseconds
from keel._error import Error, Status, invalid

_Result = TypeVar("_Result")
_SIGNAL_CHECK_NS = 250_000_000


def interruptibly(wait: Callable[[int], _Result], timeout: float | None) -> _Result:
    """Calls `wait` with nanoseconds. The main thread waits a little at a time, so that it sees Ctrl-C."""
    left = nanoseconds(timeout)
    if threading.current_thread() is threading.main_thread():
        deadline = time.monotonic_ns() + left if left >= 0 else None
        while deadline is None or left > _SIGNAL_CHECK_NS:
            try:
                return wait(_SIGNAL_CHECK_NS)
            except Error as error:
                if error.status != Status.TIMEOUT:
                    raise
            if deadline is not None:
                left = max(deadline - time.monotonic_ns(), 0)
    return wait(left)


class Event:
    """The end of one command, or of a link's request."""

    def __init__(self, handle: _core.Event) -> None:
        self._handle = handle

    @property
    def facts(self) -> dict[str, Any]:
        """What keel_event_facts() reports. Its instants are those of `time.monotonic_ns`."""
        return self._handle.facts()

    def wait(self, timeout: float | None = None) -> None:
        """Waits for the command and raises its failure. `Status.TIMEOUT` ends the wait and not the work."""
        interruptibly(self._handle.wait, timeout)

    def done(self) -> bool:
        """Whether the command has ended, well or badly."""
        try:
            self._handle.wait(0)
        except Error as error:
            return error.status != Status.TIMEOUT
        return True

    def cancel(self) -> None:
        """Asks for the command to end with `Status.CANCELLED`, and does not wait."""
        self._handle.cancel()


_Event = TypeVar("_Event", bound=Event)


def as_event(handle: _core.Event | None) -> Event | None:
    return None if handle is None else Event(handle)


def _event_handle(name: str, event: Event) -> _core.Event:
    if not isinstance(event, Event):
        raise invalid(f"{name}: expected a keel.Event, got {type(event).__name__}")
    return event._handle


def wait_some(events: Iterable[_Event], timeout: float | None = None) -> list[_Event]:
    """Waits until at least one of `events` has ended, well or badly, and gives all that have, in their order."""
    awaited = list(events)
    handles = tuple(_event_handle("events", event) for event in awaited)
    return [awaited[index] for index in interruptibly(lambda ns: _core.event_wait_some(handles, ns), timeout)]


class Watch:
    """One file descriptor that stands for many events, for `selectors` or an `asyncio` loop's `add_reader`."""

    def __init__(self) -> None:
        self._handle: _core.Watch | None = _core.Watch.create()
        self._events: dict[int, Event] = {}
        self._keys = itertools.count()

    def fileno(self) -> int:
        """Readable while `take` has something to give. Do not read or close it."""
        return self._open_handle().descriptor()

    def add(self, event: Event) -> None:
        """Holds `event` until `take` has given it."""
        key = next(self._keys)
        self._events[key] = event
        try:
            self._open_handle().add(_event_handle("event", event), key)
        except Error:
            del self._events[key]
            raise

    def take(self) -> list[Event]:
        """Gives the events that have ended, earliest first, and forgets them. It does not wait."""
        return [self._events.pop(key) for key in self._open_handle().take(len(self._events))]

    def close(self) -> None:
        """Closes the descriptor and lets go of the events."""
        self._handle = None
        self._events.clear()

    def _open_handle(self) -> _core.Watch:
        if self._handle is None:
            raise Error(Status.CLOSED, "the watch has been closed")
        return self._handle

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
