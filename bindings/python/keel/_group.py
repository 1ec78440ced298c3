"""Groups: ranks that run collectives together."""

from __future__ import annotations

from typing import Any, Protocol, Self, SupportsIndex

from keel import _core
from keel._arguments import int32, named_values, nanoseconds
from keel._device import Device, as_device
from keel._error import Error, Status, invalid
from keel._event import Event, as_event
from keel._heap import Heap
from keel._queue import Queue, queue_handle

_NO_COLOR = -1


class Communicator(Protocol):
    """What Keel needs of an `mpi4py.MPI.Comm`."""

    def py2f(self) -> int: ...


class Group:
    """One rank's place in a group, from `join`, `world`, `from_mpi` or a split. Operators take it as `group=`.

    The options are those of keel_group_join(). A `with` block closes it, and first aborts it if an exception is on its
    way, which tells the other ranks why.
    """

    def __init__(self, handle: _core.Group, device: Device) -> None:
        self._open_handle: _core.Group | None = handle
        self.device = device
        facts = self.facts
        self.rank: int = facts["rank"]
        self.size: int = facts["size"]

    @classmethod
    def join(
        cls,
        name: str,
        rank: SupportsIndex,
        size: SupportsIndex,
        timeout: float | None = 60,
        *,
        device: Device | str | None = None,
        **options: object,
    ) -> Self:
        """Waits until ranks 0 to `size` - 1 have all come to `name` on this machine."""
        if not isinstance(name, str):
            raise invalid(f"name: expected text, got {type(name).__name__}")
        context = as_device(device)
        arguments = context._handle, name, int32("rank", rank), int32("size", size), named_values(options)
        return cls(_core.Group.join(*arguments, nanoseconds(timeout)), context)

    @classmethod
    def world(cls, timeout: float | None = 60, *, device: Device | str | None = None, **options: object) -> Self:
        """A new group of all that `keel run -n`, `mpirun` or `srun` started, or else of this process alone."""
        context = as_device(device)
        return cls(_core.Group.world(context._handle, named_values(options), nanoseconds(timeout)), context)

    @classmethod
    def from_mpi(
        cls,
        communicator: Communicator | SupportsIndex,
        timeout: float | None = 60,
        *,
        device: Device | str | None = None,
        **options: object,
    ) -> Self:
        """A group with the ranks of an mpi4py communicator, or of one that is given by its Fortran handle."""
        context = as_device(device)
        number = int32("communicator", communicator.py2f() if hasattr(communicator, "py2f") else communicator)
        handle = _core.Group.adopt_mpi_fortran(context._handle, number, named_values(options), nanoseconds(timeout))
        return cls(handle, context)

    @property
    def facts(self) -> dict[str, Any]:
        """What keel_group_facts() reports."""
        return self._handle.facts()

    @property
    def heap(self) -> Heap:
        """The symmetric heap, which a group on the host of one machine has."""
        return Heap(self)

    def split(self, color: SupportsIndex | None, key: SupportsIndex = 0) -> Self | None:
        """A group of the ranks that give the same `color`, ordered by `key` and then by rank. None joins no part."""
        part = self._handle.split(_NO_COLOR if color is None else int32("color", color), int32("key", key))
        return None if part is None else type(self)(part, self.device)

    def split_by_machine(self) -> Self:
        """A group of the ranks that share this one's machine."""
        return type(self)(self._handle.split_by_machine(), self.device)

    def barrier(self, queue: Queue | None = None) -> Event | None:
        """Waits until every rank has come to it. With a queue, that waits instead, and it gives the event."""
        return as_event(self._handle.barrier(queue_handle(queue)))

    def abort(self, reason: object = "") -> None:
        """Fails the group on every rank, which ends its waits. `reason` goes into their messages."""
        self._handle.abort(str(reason).replace("\0", "\\0").encode(errors="backslashreplace"))

    def close(self) -> None:
        """Lets go of the group. This rank leaves it once the operators that were made with it have gone too."""
        self._open_handle = None

    @property
    def _handle(self) -> _core.Group:
        handle = self._open_handle
        if handle is None:
            raise Error(Status.CLOSED, "the group has been closed")
        return handle

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: type[BaseException] | None, exception: object, traceback: object) -> None:
        succeeded = exception_type is None or (isinstance(exception, SystemExit) and not exception.code)
        try:
            if exception_type is not None and not succeeded and self._open_handle is not None:
                self.abort(f"{exception_type.__name__}: {exception}".removesuffix(": "))
        finally:
            self.close()

    def __repr__(self) -> str:
        return f"<keel.Group rank {self.rank} of {self.size} on {self.device.name}>"


def group_option(group: object) -> dict[str, _core.Group]:
    """The named value by which an operator or a graph gets its group."""
    if group is None:
        return {}
    if not isinstance(group, Group):
        raise invalid(f"group: expected a keel.Group, got {type(group).__name__}")
    return {"group": group._handle}


def device_for(group: object, device: Device | str | None) -> Device:
    """`device`, which is by default the group's."""
    return as_device(group.device if device is None and isinstance(group, Group) else device)
