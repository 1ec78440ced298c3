"""Times engines in turn, in one process, so that none disturbs the next."""

import contextlib
import ctypes
import gc
import itertools
import math
import os
import statistics
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from measure import MeasurementError

WARM_UP_SECONDS = 0.006  # For threads to wake and spread over the cores, and for the cache to fill.
TURN_SECONDS = 0.008
_BATCHES = 7  # A turn gives the median of so many, which an interrupt in one does not move.
_LONGEST_SPIN_SECONDS = 5
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # From <malloc.h>.


def keep_freed_memory() -> None:
    """Spares an engine that allocates its results a page fault for every page of every call."""
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
    gc.freeze()  # Makes the collections between cases quick.


def release_freed_memory() -> None:
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)


def _is_running(task: Path) -> bool:
    try:
        return (task / "stat").read_text().rpartition(")")[2].split()[0] == "R"
    except (FileNotFoundError, ProcessLookupError):
        return False


def await_idle_threads() -> None:
    """Every engine's threads spin for a while after their work, which would take a core from the next engine."""
    own, deadline = str(threading.get_native_id()), time.monotonic() + _LONGEST_SPIN_SECONDS
    while any(_is_running(task) for task in Path("/proc/self/task").iterdir() if task.name != own):
        if time.monotonic() > deadline:
            raise MeasurementError("a thread never stops spinning. Is OMP_WAIT_POLICY or GOMP_SPINCOUNT set?")


@contextlib.contextmanager
def _own_processor() -> Iterator[None]:
    """Keeps every other thread off the caller's processor.

    Linux may wake a worker beside its caller and leave it there. An engine that spins at a barrier then takes
    milliseconds a call, which says nothing of its kernels.
    """
    allowed = os.sched_getaffinity(0)
    first, own = {min(allowed)}, threading.get_native_id()
    for task in (int(path.name) for path in Path("/proc/self/task").iterdir()):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(task, first if task == own else allowed - first or allowed)
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


class Trial:
    """Gives the microseconds that one call takes, over a turn in which the calls follow each other at once."""

    def __init__(self, calls: Sequence[Callable[[], object]]) -> None:
        self._calls = itertools.cycle(calls)
        await_idle_threads()
        with _own_processor():
            for _ in calls:  # Plans are made and pages mapped on first use.
                if (seconds := self._seconds_each(1)) > 4 * TURN_SECONDS:
                    break
            if seconds < WARM_UP_SECONDS:
                seconds = min(seconds, self._seconds_each(math.ceil(WARM_UP_SECONDS / seconds)))
        self.estimate = seconds

    def __call__(self) -> float:
        await_idle_threads()
        count = math.ceil(TURN_SECONDS / self.estimate)
        with _own_processor():
            if self.estimate < TURN_SECONDS:
                self._seconds_each(math.ceil(WARM_UP_SECONDS / self.estimate))
            batches = [self._seconds_each(math.ceil(count / _BATCHES)) for _ in range(min(count, _BATCHES))]
        seconds = statistics.median(batches)
        self.estimate = min(self.estimate, seconds)
        return seconds * 1e6

    def _seconds_each(self, count: int) -> float:
        calls = list(itertools.islice(self._calls, count))
        start = time.perf_counter()
        for call in calls:
            call()
        return (time.perf_counter() - start) / count
