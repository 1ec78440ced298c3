"""Events."""

from keel import _core
from keel._arguments import nanoseconds
from keel._error import Error, Status


class Event:
    """The end of one command. Queues and submissions make events."""

    def __init__(self, handle: _core.Event) -> None:
        self._handle = handle

    def wait(self, timeout: float | None = None) -> None:
        """Waits for the command and raises its failure. `Status.TIMEOUT` ends the wait and not the work."""
        self._handle.wait(nanoseconds(timeout))

    def done(self) -> bool:
        """Whether the command has ended, well or badly."""
        try:
            self.wait(0)
        except Error as error:
            return error.status != Status.TIMEOUT
        return True

    def cancel(self) -> None:
        """Asks for the command to end with `Status.CANCELLED`, and does not wait."""
        self._handle.cancel()


def as_event(handle: _core.Event | None) -> Event | None:
    return None if handle is None else Event(handle)
