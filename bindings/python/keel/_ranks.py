"""The processes of a command that runs on several ranks: starting them, and ending them together.

Rank 0 leads: it reads the input, and it alone prints. The others speak only of a failure of their own.
"""

import atexit
import contextlib
import json
import logging
import os
import secrets
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import keel
from keel import Device, Error, Group, Status
from keel._device import host_for

FOLLOW = "--follow"
"""The option, with a group's name and a rank, that `started` gives the other processes."""

# A download, or a slow reader of the output, may hold rank 0 up for any time. A rank that dies is noticed all the same.
_PATIENT: dict[str, Any] = {"timeout_ns": -1}
_POLL_SECONDS = 0.25

_log = logging.getLogger("keel")


def launched(device: Device) -> Group | None:
    """The ranks that `keel run -n`, `mpirun` or `srun` started, if there are several."""
    host = host_for(device)  # So that one process alone does not need a driver that has collectives.
    world = Group.world(None, device=host, **_PATIENT)
    if world.size == 1:
        return None
    if device is host:
        return world
    return Group.world(None, device=_own_accelerator(device, world.facts["machine_rank"]), **_PATIENT)


@contextlib.contextmanager
def started(device: Device, size: int, arguments: Sequence[str]) -> Iterator[Group]:
    """Makes this process rank 0, and `python -m keel` with these arguments the others. None outlives the block."""
    name = f"python-{secrets.token_hex(8)}"
    others: dict[int, subprocess.Popen[bytes]] = {}
    try:
        with _ctrl_c_blocked():  # They inherit that, and leave it to this process to end them.
            for rank in range(1, size):
                others[rank] = _start([*arguments, FOLLOW, name, str(rank)])
        group = _meet(device, name, others)
        yield group
        for process in others.values():
            process.wait()
    except Error as error:
        if error.status != Status.PEER_LOST:
            raise
        raise Error(error.status, _killed(others) or error.message) from error
    finally:
        for process in others.values():
            process.kill()
        for process in others.values():
            process.communicate()


def joined(device: Device, name: str, rank: int, size: int) -> Group:
    """The other side of `started`."""

    def end_with_the_first() -> None:
        os.read(sys.stdin.fileno(), 1)  # Rank 0 has the other end of the pipe, and never writes.
        if rank == 1:
            os.write(sys.stderr.fileno(), b"\nkeel: rank 0 was killed, so the other ranks stop too\n")
        os._exit(1)

    threading.Thread(target=end_with_the_first, daemon=True).start()
    return Group.join(name, rank, size, None, device=_own_accelerator(device, rank), **_PATIENT)


@contextlib.contextmanager
def leading(group: Group) -> Iterator[None]:
    """Rank 0's part. Ctrl-C ends it even while it waits for another rank."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)

    def abort_at_a_signal() -> None:
        if os.read(reader, 1):
            group.abort("interrupted")

    watcher = threading.Thread(target=abort_at_a_signal)
    watcher.start()
    previous = signal.set_wakeup_fd(writer)
    try:
        yield
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt):
            _log.info("Interrupted, so all %d ranks stop", group.size)
        _abort_at_exit(group)
        raise
    finally:
        signal.set_wakeup_fd(previous)
        os.close(writer)
        watcher.join()
        os.close(reader)


@contextlib.contextmanager
def following(group: Group, *, was_started: bool) -> Iterator[None]:
    """Another rank's part."""
    _log.setLevel(logging.ERROR)
    try:
        yield
    except BaseException as error:
        _abort_at_exit(group)
        if not isinstance(error, Error):
            raise
        if error.status not in (Status.PEER_LOST, Status.PEER_CLOSED):
            raise Error(error.status, f"rank {group.rank}: {error}") from error
        if was_started:
            threading.Event().wait()  # To be killed by rank 0, or to find that it has been.
        sys.exit(1)


def take_own_cores(group: Group) -> None:
    """Keeps this thread, and those that it starts, off the other ranks' cores, if there are enough for all.

    Linux wakes a rank on the core of the one that woke it, and the two may then take turns there while another is idle.
    """
    cores, facts = sorted(os.sched_getaffinity(0)), group.facts
    count = len(cores) // facts["machine_size"]
    if count >= host_for(group.device).facts["threads"]:
        with contextlib.suppress(OSError):  # A sandbox may forbid it.
            os.sched_setaffinity(0, cores[facts["machine_rank"] * count :][:count])


def announce(group: Group, value: object = None) -> Any:
    """Gives every rank the first one's `value`, which JSON must be able to hold."""
    text = np.frombuffer(json.dumps(value).encode(), np.uint8)
    length = np.asarray(keel.run("broadcast", np.array(text.size), group=group))
    return json.loads(np.asarray(keel.run("broadcast", np.resize(text, length.item()), group=group)).tobytes())


def _own_accelerator(first: Device, machine_rank: int) -> Device:
    """The one so many after `first`. If there is none, the ranks share it, or a launcher shows each only its own."""
    driver, _, index = first.name.partition(":")
    if not index or machine_rank == 0:
        return first
    try:
        own = Device(f"{driver}:{int(index) + machine_rank}")
    except Error as error:
        if error.status != Status.NOT_FOUND:
            raise
        return first
    first.close()
    return own


def _abort_at_exit(group: Group) -> None:
    """Not sooner, since a launcher kills all when one has ended, and the cause must have been printed by then."""
    atexit.register(group.abort)


@contextlib.contextmanager
def _ctrl_c_blocked() -> Iterator[None]:
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def _start(arguments: Sequence[str]) -> subprocess.Popen[bytes]:
    same_modules = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-P", "-m", "keel", *arguments]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env=same_modules)


def _meet(device: Device, name: str, others: dict[int, subprocess.Popen[bytes]]) -> Group:
    while True:
        try:
            return Group.join(name, 0, len(others) + 1, _POLL_SECONDS, device=device, **_PATIENT)
        except Error as error:
            if error.status != Status.TIMEOUT:
                raise
        for rank, process in others.items():
            if process.poll() is not None:
                raise Error(Status.PEER_LOST, f"rank {rank} ended with status {process.returncode} before it joined")


def _killed(others: dict[int, subprocess.Popen[bytes]]) -> str | None:
    """Which signal ended a rank. Its group hears of that a moment before its parent does."""
    for patience in (0, _POLL_SECONDS / len(others)):
        for rank, process in others.items():
            with contextlib.suppress(subprocess.TimeoutExpired):
                if (status := process.wait(patience)) < 0:
                    return f"rank {rank} was ended by signal {-status} ({signal.strsignal(-status)}), so all ranks stop"
    return None
