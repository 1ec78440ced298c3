"""The symmetric heap between two processes, beside Open MPI's OpenSHMEM."""

import argparse
import contextlib
import functools
from collections.abc import Iterator

import keel

from group_suite import LOCAL_UCX
from measure import PROGRAMS, ROOT, interleaved_medians, size_name
from mpi_peers import openshmem_command
from report import Row
from trial_ranks import SOCKET, started

SIZES = {
    "put": [8, 4 << 10, 256 << 10, 16 << 20],
    "get": [8, 4 << 10, 16 << 20],
    "strided_put": [2 << 10, 512 << 10],
    "fetch_add": [8],
    "round_trip": [8, 4 << 10],
}
TARGET = 0.9


def declare(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(measure=measure)


def measure(_device: keel.Device, options: argparse.Namespace) -> Iterator[Row]:
    commands = {"Keel": [str(ROOT / "build/src/tool/keel"), "run", "-n", "2", "--", str(PROGRAMS / "heap-keel")]}
    if not options.keel_only:
        commands["OpenSHMEM"] = openshmem_command("heap", 2)
    with contextlib.ExitStack() as stack:
        engines = {
            name: stack.enter_context(started(name, [[*command, SOCKET]], LOCAL_UCX))
            for name, command in commands.items()
        }
        for trial, sizes in SIZES.items():
            for size in sizes:
                trials = {name: functools.partial(ranks.run, trial, size) for name, ranks in engines.items()}
                times = {name: seconds * 1e6 for name, seconds in interleaved_medians(trials, options.rounds).items()}
                yield Row.time(f"{trial} {size_name(size)}", times.pop("Keel"), times, None, TARGET)
