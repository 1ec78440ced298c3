"""Statistics, traces and marks."""

import atexit
import contextlib
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from keel import _core
from keel._arguments import c_path, named_values
from keel._error import Error, invalid
from keel._queue import Queue, queue_handle

_Path = str | os.PathLike[str]


def statistics() -> dict[str, Any]:
    """What keel_statistics() reports: `operators`, `links`, `vendors`, `queues` and `devices`."""
    return _core.statistics()


def reset_statistics() -> None:
    """Starts the statistics afresh. Peak memory becomes what is now in use."""
    _core.statistics_reset()


class Trace:
    """A timeline of the whole process. The options are those of keel_trace_create(): `capacity`, `record`, `folder`.

    A `with` block records, and writes `path`, if there is one, however the block ends. It does not wait for queues.
    """

    def __init__(self, path: _Path | None = None, *, folder: _Path | None = None, **options: object) -> None:
        self._path = None if path is None else c_path(Path(path).absolute())  # The program may change its folder.
        self._handle = _core.Trace.create(
            named_values(options) | ({} if folder is None else {"folder": c_path(folder)})
        )

    @classmethod
    def load(cls, folder: _Path) -> Self:
        """All that processes have recorded into `folder`, as one trace, which can be described and written."""
        trace = cls.__new__(cls)
        trace._path = None
        trace._handle = _core.Trace.load(c_path(folder))
        return trace

    @property
    def facts(self) -> dict[str, Any]:
        """What keel_trace_facts() reports, such as `events`, `dropped` and `operators`."""
        return self._handle.facts()

    def warm_up(self) -> None:
        """Takes all of the trace's memory or disk now, to keep that cost out of the recording."""
        self._handle.warm_up()

    def start(self) -> None:
        """Starts recording, or goes on after a stop."""
        self._handle.start()

    def stop(self) -> None:
        """Stops recording."""
        self._handle.stop()

    def write(self, path: _Path | None = None) -> None:
        """Writes what has been recorded so far as a file that Perfetto opens, by default to the trace's own path."""
        target = self._path if path is None else c_path(path)
        if target is None:
            raise invalid("path: expected one, since the trace was made without")
        self._handle.write(target)

    def __enter__(self) -> Self:
        self.start()
        try:
            if self._path is not None:
                self.write()  # A bad path is better found before the work than after it.
        except Error:
            self.stop()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        if self._path is not None:
            self.write()
        if (facts := self.facts)["dropped"]:
            warnings.warn(f"the trace dropped {facts['dropped']} events: {facts['trouble']}", RuntimeWarning, 2)


def mark(text: str, queue: Queue | None = None) -> None:
    """Marks this instant on this thread, or the one at which the commands that `queue` now holds have ended."""
    handle = queue_handle(queue)
    if handle is None:
        _core.mark(_encoded(text))
    else:
        _core.queue_mark(handle, _encoded(text))


class Range(contextlib.ContextDecorator):
    """Names a `with` block or a decorated function: its time on this thread, or that of what it submits to `queue`."""

    def __init__(self, text: str, queue: Queue | None = None) -> None:
        self._text = _encoded(text)
        self._queue = queue_handle(queue)

    def __enter__(self) -> Self:
        if self._queue is None:
            _core.range_begin(self._text)
        else:
            _core.queue_range_begin(self._queue, self._text)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._queue is None:
            _core.range_end()
        else:
            _core.queue_range_end(self._queue)


class DeviceSubscription:
    """Calls `function(device_name, opened)` as contexts open and close, and at once for those that are open.

    That lasts until `close`, or the end of a `with` block. Each call is made as a call into Keel returns, usually the
    one that did the opening or closing. An exception goes to `sys.unraisablehook`.
    """

    def __init__(self, function: Callable[[str, bool], object]) -> None:
        if not callable(function):
            raise invalid(f"function: expected something to call, got {type(function).__name__}")
        _subscriptions[self] = _core.Subscription(function)

    def close(self) -> None:
        """Ends the calls."""
        _subscriptions.pop(self, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


_subscriptions: dict[DeviceSubscription, _core.Subscription] = {}
atexit.register(_subscriptions.clear)  # Devices that close later would call into a half-dismantled interpreter.


def _encoded(text: str) -> bytes:
    """What C cannot carry is escaped, since a program must not fail for what its marks say."""
    if not isinstance(text, str):
        raise invalid(f"text: expected a str, got {type(text).__name__}")
    return text.replace("\0", "\\x00").encode("utf-8", "backslashreplace")
