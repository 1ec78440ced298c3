"""Queues."""

from collections.abc import Callable
from typing import Any, Literal, Self

from keel import _core
from keel._arguments import address, scheduling_options
from keel._device import Device, as_device
from keel._error import Error, Status, invalid
from keel._event import Event, interruptibly


class Queue:
    """Runs commands in order. The options are those of `configure`, and `name`, `depth` and `submit_timeout_ns`."""

    stream: int | None = None
    """The other library's stream, if it was adopted."""

    def __init__(self, device: Device | str | None = None, **options: object) -> None:
        self.device = as_device(device)
        self._handle = _core.Queue.create(self.device._handle, scheduling_options(options))

    @classmethod
    def adopt(cls, device: Device | str, stream: Any, **options: object) -> Self:
        """A queue whose work goes into another library's stream, such as `torch.cuda.current_stream()`.

        `stream` is the vendor's handle, such as `npu_stream` of torch_npu, or has `cuda_stream` or `__cuda_stream__`.
        The stream must outlast the queue and its commands. Call `flush` before that library uses their results.
        """
        queue = cls.__new__(cls)
        queue.device = as_device(device)
        handle = stream.__cuda_stream__()[1] if hasattr(stream, "__cuda_stream__") else stream
        queue.stream = address("stream", getattr(handle, "cuda_stream", handle))
        queue._handle = _core.adopt_stream(queue.device._handle, queue.stream, scheduling_options(options))
        return queue

    @property
    def facts(self) -> dict[str, Any]:
        """What keel_queue_facts() reports."""
        return self._handle.facts()

    def configure(self, **options: object) -> None:
        """Changes `priority`, `floor`, `share` or `deadline` (seconds, or None), even for a running command."""
        self._handle.configure(scheduling_options(options))

    def should_yield(self) -> bool:
        """For a long callback: whether the queue is suspended, cancelled, or outranked by waiting work."""
        return self._handle.should_yield()

    def give_way(self, timeout: float | None = None) -> None:
        """Waits for as long as `should_yield`. Raises `Status.CANCELLED`, which a callback should let through."""
        interruptibly(self._handle.give_way, timeout)

    def record(self) -> Event:
        """An event that ends when all that has been submitted has."""
        return Event(self._handle.record())

    def wait_event(self, event: Event) -> None:
        """Holds later commands back until `event` has ended."""
        self._handle.wait_event(event._handle)

    def callback(self, function: Callable[[], object]) -> Event:
        """Calls `function` in the queue's order, on one of Keel's threads, unless the command is skipped.

        Any exception but a cancellation goes to `sys.unraisablehook` and fails the command with `Status.INVALID_STATE`.
        """
        return self._call_back(function, occupies=False)

    def occupy(self, function: Callable[[], object]) -> Event:
        """As `callback`, but `function` is scheduled like an operator, and has the device until it returns."""
        return self._call_back(function, occupies=True)

    @property
    def turn(self) -> Literal["none", "contested", "free"]:
        """For `occupy`: whether the device is the queue's, and if so whether another queue could take it."""
        return ("none", "contested", "free")[self._handle.turn()]

    def _call_back(self, function: Callable[[], object], *, occupies: bool) -> Event:
        if not callable(function):
            raise invalid(f"function: expected something to call, got {type(function).__name__}")

        def call_unless_skipped(status: int) -> int:
            if status != Status.OK:
                return status
            try:
                function()
            except Error as error:
                if error.status != Status.CANCELLED:
                    raise
                return error.status
            return status

        return Event(self._handle.callback(call_unless_skipped, occupies))

    def synchronize(self, timeout: float | None = None) -> None:
        """Waits for all that has been submitted, and raises the queue's failure."""
        interruptibly(self._handle.synchronize, timeout)

    def flush(self, timeout: float | None = None) -> None:
        """Waits only until the device has been given all that has been submitted, and raises the queue's failure."""
        interruptibly(lambda ns: _core.flush_queue(self._handle, ns), timeout)

    def suspend(self, timeout: float | None = None) -> None:
        """Stops the queue, on the host in the middle of an operator. It still accepts commands."""
        interruptibly(self._handle.suspend, timeout)

    def resume(self) -> None:
        """Lets a suspended queue go on, to the same bits."""
        self._handle.resume()

    def cancel(self) -> None:
        """Cancels every unfinished command. The queue stays usable."""
        self._handle.cancel()

    def reset(self) -> None:
        """Clears the queue's failure, so that it takes commands again."""
        self._handle.reset()


def queue_handle(queue: Queue | None) -> _core.Queue | None:
    if queue is None:
        return None
    if not isinstance(queue, Queue):
        raise invalid(f"queue: expected a keel.Queue, got {type(queue).__name__}")
    return queue._handle
