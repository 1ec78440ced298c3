"""DLPack's rules for CUDA streams: an array changes hands only once its elements are ready for the new user."""

import operator
import weakref
from typing import Any, ClassVar, Self

import numpy as np

from keel import _core
from keel._device import Device, as_device
from keel._dtype import code_of
from keel._event import Event
from keel._queue import Queue

DLPACK_CUDA = 2
# How DLPack spells streams that have no handle.
_NO_ORDER, _DEFAULT, PER_THREAD = -1, 1, 2


def cuda_device_of(array: Any) -> str | None:
    """The name of the GPU that another library's array is on, if it is on one."""
    if isinstance(array, np.ndarray) or not hasattr(array, "__dlpack_device__"):
        return None
    try:
        kind, index = array.__dlpack_device__()
    except (BufferError, ValueError):  # DLPack has no name for its device, so it will be refused.
        return None
    return f"cuda:{index}" if kind == DLPACK_CUDA else None


def ready_capsule(array: Any, device: Device, queue: Queue | None) -> object:
    """The array's owner makes one stream wait for it. Unless that is the adopted `queue`'s, the host waits in turn."""
    shared = _stream_of(queue) if isinstance(queue, Queue) and queue.device.name == device.name else None
    stream = _DEFAULT if shared is None else shared
    try:
        capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # From before DLPack 1.0.
        capsule = array.__dlpack__(stream=stream)
    if shared is None:
        _DefaultStream.of(device.name).wait()
    return capsule


class LastWrite:
    """The last queued command that writes a tensor. Its views share this."""

    __slots__ = ("_command",)

    def __init__(self) -> None:
        self._command: tuple[weakref.ref[Queue], Event] | None = None

    def note(self, queue: Queue, event: Event) -> None:
        self._command = weakref.ref(queue), event

    def precede(self, stream: Any) -> None:
        """Sees to it that what the consumer puts into `stream` from now on runs after that command."""
        wanted = _DEFAULT if stream is None else operator.index(stream)
        if wanted == 0 or wanted < _NO_ORDER:
            raise ValueError(f"stream: expected None, -1, 1 (CUDA's default stream), 2 or a handle, got {wanted}")
        if wanted == _NO_ORDER or self._command is None:
            return
        queue, event = self._command[0](), self._command[1]
        if event.done():
            self._command = None
        elif queue is not None and _stream_of(queue) == wanted:
            queue.flush()
        else:
            event.wait()


def _stream_of(queue: Queue) -> int | None:
    return None if queue.stream in (None, PER_THREAD) else queue.stream or _DEFAULT


class _DefaultStream:
    """A command on an adopted stream ends after all that was there before it. The cheapest is to fetch a byte."""

    _by_device: ClassVar[dict[str, Self]] = {}

    def __init__(self, device: Device) -> None:
        self._queue = Queue.adopt(device, 0, name="DLPack")
        self._source, self._target = (
            _core.Tensor.create(owner._handle, code_of("u8"), [1], {}) for owner in (device, as_device("host"))
        )

    @classmethod
    def of(cls, name: str) -> Self:
        device, known = as_device(name), cls._by_device.get(name)
        if known is None or known._queue.device is not device:
            known = cls._by_device[name] = cls(device)
        return known

    def wait(self) -> None:
        self._target.copy(self._source, self._queue._handle)
        self._queue.synchronize()
