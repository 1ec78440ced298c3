"""Devices and drivers."""

import functools
import os
import weakref
from typing import Any, Self

from keel import _core
from keel._arguments import nanoseconds, scheduling_options
from keel._error import invalid
from keel._event import interruptibly


class Device:
    """A context on a processor: "host", "DRIVER:INDEX" or "auto".

    It takes the options of `configure`, and `domain`. The host also takes `threads` and `isa`.
    It closes at the end of a `with` block, or by itself once nothing uses it.
    """

    def __init__(self, name: str = "host", **options: object) -> None:
        self._opened_as = name, scheduling_options(options)
        self._handle = _core.Device.open(*self._opened_as)
        self._closed = False
        facts = self.facts
        self.name: str = facts["name"]
        self.host_memory = bool(facts["host_memory"])
        """Whether the host can address this device's tensors."""
        self._cuda_index: int = facts["index"] if self.name.startswith("cuda:") else -1
        self._recipes: dict[bytes, _core.Recipe | None] | None = {} if self.name == "host" else None
        if self.name == "host":
            _hosts.add(self)

    @functools.cached_property
    def _handle(self) -> _core.Device:
        """Only a forked child comes here."""
        return _core.Device.open(*self._opened_as)

    @property
    def facts(self) -> dict[str, Any]:
        """What keel_device_facts() reports."""
        return self._handle.facts()

    @property
    def profiler_features(self) -> dict[str, Any]:
        """What keel_device_profiler_features() reports."""
        return _core.profiler_features(self._handle)

    def configure(self, **options: object) -> None:
        """Changes `memory_budget` (bytes), the processor's `policy`, or the options of `Queue.configure`.

        Those hold for this context's calls without a queue, and are the defaults of its new queues.
        """
        values = scheduling_options(options)
        self._handle.configure(values)
        self._opened_as[1].update(values)

    def can_access_peer(self, peer: "Device | str") -> bool:
        """Whether this device can use the memory of `peer`, at once or after `enable_peer`."""
        return _core.can_access_peer(self._handle, as_device(peer)._handle)

    def enable_peer(self, peer: "Device | str") -> None:
        """Lets operators and copies on this device take tensors of `peer`. It works one way."""
        _core.enable_peer(self._handle, as_device(peer)._handle)

    def synchronize(self, timeout: float | None = None) -> None:
        """Waits for all that has been submitted to this context's queues."""
        interruptibly(self._handle.synchronize, timeout)

    def close(self, timeout: float | None = None) -> None:
        """Cancels this context's commands and waits for them to end. Its tensors' memory stays valid."""
        nanoseconds(timeout)  # A refused call changes nothing.
        self._closed, self._recipes = True, None
        interruptibly(self._handle.close, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process opens a context of its own, with the same options."""
        name, options = self._opened_as
        return functools.partial(Device, name, **options), ()

    def __repr__(self) -> str:
        return f"keel.Device({self.name!r})"


_shared: dict[str, Device] = {}
_hosts: weakref.WeakSet[Device] = weakref.WeakSet()


def _forget_contexts() -> None:
    """A child cannot use its parent's. One on the host is opened again when it is first needed."""
    _shared.clear()
    for device in _hosts:
        if not device._closed:
            vars(device).pop("_handle", None)
            device._recipes = {}


os.register_at_fork(after_in_child=_forget_contexts)


def as_device(device: Device | str | None) -> Device:
    """A name stands for one context with default options, which all who use that name share. None is "host"."""
    if isinstance(device, Device):
        return device
    name = "host" if device is None else device
    if not isinstance(name, str):
        raise invalid(f"device: expected a keel.Device or its name, got {type(name).__name__}")
    shared = _shared.get(name)
    if shared is None or shared._closed:
        shared = _shared[name] = Device(name)
    return shared


def host_for(device: Device | None) -> Device:
    """The context in which to wrap host memory that `device` will use."""
    return device if device is not None and device.host_memory else as_device("host")


def drivers() -> dict[str, Any]:
    """What keel_driver_list() reports: `search_path`, and under `drivers` each driver by name, working or not."""
    return _core.driver_list()
