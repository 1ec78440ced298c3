"""Processes of link/loop.c or group/loop.c, which run one trial at a time and sleep in between."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TextIO

from measure import MeasurementError

PATIENCE = 60
SOCKET = "{socket}"
"""Stands for the loop's first argument in a command."""


class Ranks:
    def __init__(self, name: str, controls: Sequence[TextIO]) -> None:
        self._name = name
        greetings = {int(rank): (int(pid), control) for control in controls for rank, pid in [self._answer(control)]}
        self._pids, self._controls = zip(*(greetings[rank] for rank in sorted(greetings)), strict=True)

    def _answer(self, control: TextIO) -> list[str]:
        with contextlib.suppress(OSError):
            if words := control.readline().split():
                return words
        raise MeasurementError(f"{self._name} stopped answering")

    def pin(self, cores: Sequence[int]) -> None:
        """Keeps all threads of each rank on a core of its own, or with too few lets all ranks share them."""
        for rank, pid in enumerate(self._pids):
            for thread in Path(f"/proc/{pid}/task").iterdir():
                os.sched_setaffinity(int(thread.name), cores if len(cores) < len(self._pids) else {cores[rank]})

    def run(self, trial: str, size: int = 0) -> float:
        """Gives the last rank's figure: seconds per message or call, or for "idle" its share of a core."""
        for control in self._controls:
            print(trial, size, file=control, flush=True)
        return [float(self._answer(control)[0]) for control in self._controls][-1]


def two_cores() -> list[int]:
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        raise MeasurementError("two ranks need two cores")
    return cores[:2]


def _end(process: subprocess.Popen[bytes]) -> None:
    try:
        process.wait(5)
    except subprocess.TimeoutExpired:
        process.terminate()
        process.wait()


@contextlib.contextmanager
def started(
    name: str,
    commands: Sequence[Sequence[str]],
    settings: Mapping[str, str] | None = None,
    count: int = 2,
    cores: Sequence[int] = (),
) -> Iterator[Ranks]:
    """Runs commands that start `count` ranks between them, and pins those to `cores`, or else to two."""
    with contextlib.ExitStack() as stack:
        path = stack.enter_context(tempfile.TemporaryDirectory()) + "/control"
        server = stack.enter_context(socket.create_server(path, family=socket.AF_UNIX))
        server.settimeout(PATIENCE)
        for command in commands:
            arguments = [path if word == SOCKET else word for word in command]
            environment = {**os.environ, **(settings or {})}
            stack.callback(
                _end, subprocess.Popen(arguments, env=environment, stdin=subprocess.DEVNULL, stdout=sys.stderr)
            )
        controls = []
        for _ in range(count):
            try:
                connection = stack.enter_context(server.accept()[0])
            except TimeoutError:
                raise MeasurementError(f"{name} did not start") from None
            connection.settimeout(PATIENCE)
            controls.append(stack.enter_context(connection.makefile("rw")))
        ranks = Ranks(name, controls)
        ranks.pin(cores or two_cores())
        yield ranks
