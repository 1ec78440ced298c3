"""The OpenCL shim on PoCL: what it takes from a program alone, and an urgent program against another's flood."""

import argparse
import contextlib
import functools
import os
import re
import select
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import keel
import numpy as np

from measure import ROOT, MeasurementError, positive, progress
from report import MICROSECONDS, Row

CASES = ["alone", "clients", "clpeak", "urgent"]
KERNELS = [ROOT / "build/tests/bench/opencl"]
CLBLAST = [ROOT / "build/tests/shims/clblast-client"]
PYOPENCL = [sys.executable, ROOT / "tests/shims/pyopencl_script.py"]
KEEL_RUN = [ROOT / "build/src/tool/keel", "run"]
SLOWDOWN_BUDGET = 1.03
MILLISECOND_NS = 1_000_000
PAIRS_PER_ROUND = 10
MOST_JOBS = 10_000  # As in opencl.c.
FLOOD_PER_JOB = 8  # More kernels than fit into an urgent job's period.

Command = Sequence[str | Path]


class Program:
    """It answers each line with a number."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.process = process
        self.line()

    def line(self) -> bytes:
        if not (line := self.process.stdout.readline()):
            raise MeasurementError(f"{self.process.args} ended with status {self.process.wait()}")
        return line

    def tell(self, command: str, argument: int = 0) -> None:
        self.process.stdin.write(f"{command} {argument}\n".encode())

    def __call__(self, command: str, argument: int = 0) -> int:
        self.tell(command, argument)
        return int(self.line())


@contextlib.contextmanager
def started(*command: str | Path) -> Iterator[Program]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        try:
            yield Program(process)
        finally:
            process.kill()


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES, help="(default: all)")
    parser.add_argument("--jobs", type=positive, default=300, help="urgent kernels in a round (default: 300)")
    parser.set_defaults(measure=measure)


def measure(_device: keel.Device, options: argparse.Namespace) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as runtime:
        os.environ.update(XDG_RUNTIME_DIR=runtime, KEEL_DOMAIN="")
        if options.threads:
            os.environ.update(POCL_MAX_PTHREAD_COUNT=str(options.threads))
        length = rounds_in_a_millisecond()
        if "alone" in options.cases:
            yield from kernels_alone(length, options.rounds)
        if "clients" in options.cases:
            for name, command, routine, times in (
                ("CLBlast's SGEMM", CLBLAST, "gemm", 20),
                ("PyOpenCL's arrays", PYOPENCL, "axpy", 100),
            ):
                ratio, _ = slowdown(command, functools.partial(client_ns, routine, times), options.rounds)
                yield Row.cost(f"alone: {name}", "x", ratio, SLOWDOWN_BUDGET)
        if "clpeak" in options.cases:
            yield Row.cost("alone: clpeak's memory bandwidth", "x", clpeak_slowdown(options.rounds), SLOWDOWN_BUDGET)
        if "urgent" in options.cases:
            yield from urgent_against_a_flood(length, options)


def rounds_in_a_millisecond() -> int:
    """How long the kernel's loop has to be."""
    length = 1000
    with started(*KERNELS) as program:
        for _ in range(3):
            program("rounds", length)
            length = length * MILLISECOND_NS // int(statistics.median(program("back_to_back", 20) for _ in range(5)))
    return length


def kernel_ns(length: int, how: str, count: int, program: Program) -> float:
    program("rounds", length)
    return program(how, count)


def client_ns(routine: str, times: int, program: Program) -> float:
    start = time.perf_counter_ns()
    program(routine, times)
    program("sum")
    return time.perf_counter_ns() - start


def slowdown(command: Command, trial: Callable[[Program], float], rounds: int) -> tuple[float, float]:
    """The median ratio and difference over neighbouring trials, with and without Keel. Each round starts both anew."""
    pairs = []
    for _ in range(rounds):
        with started(*command) as plain, started(*KEEL_RUN, "--", *command) as shimmed:
            for pair in range(1 + PAIRS_PER_ROUND):
                taken = {one: trial(one) for one in ((plain, shimmed) if pair % 2 else (shimmed, plain))}
                if pair > 0:  # The first compiles the kernels.
                    pairs.append((taken[shimmed], taken[plain]))
    return statistics.median(a / b for a, b in pairs), statistics.median(a - b for a, b in pairs)


def kernels_alone(length: int, rounds: int) -> Iterator[Row]:
    for how, manner in (("back_to_back", "back to back"), ("one_by_one", "each awaited")):
        for name, own_length, count in (("1 ms", length, 50), ("0.1 ms", length // 10, 400)):
            ratio, _ = slowdown(KERNELS, functools.partial(kernel_ns, own_length, how, count), rounds)
            yield Row.cost(f"alone: {name} kernels, {manner}", "x", ratio, SLOWDOWN_BUDGET)
        ratio, added_ns = slowdown(KERNELS, functools.partial(kernel_ns, 0, how, 2000), rounds)
        progress(f"empty kernels, {manner}, take {ratio:.2f} times as long")
        yield Row(f"alone: added to an empty kernel, {manner}", MICROSECONDS, added_ns / 1e3, {}, None, None)


def clpeak_slowdown(rounds: int) -> float:
    def bandwidth(*before: str | Path) -> float:
        printed = subprocess.run([*before, "clpeak", "--global-bandwidth"], stdout=subprocess.PIPE, check=False).stdout
        if not (figures := re.findall(rb"float\d* +: ([\d.]+)", printed)):
            raise MeasurementError("clpeak gave no figures")
        return statistics.geometric_mean(map(float, figures))

    shim = [*KEEL_RUN, "--"]
    return statistics.median(
        bandwidth() / bandwidth(*shim) if pair % 2 else 1 / bandwidth(*shim) * bandwidth() for pair in range(rounds)
    )


def p99_us(program: Program, jobs: int) -> float:
    program("urgent", jobs)
    return float(np.percentile([program("latency", job) for job in range(jobs)], 99)) / 1e3


def urgent_against_a_flood(length: int, options: argparse.Namespace) -> Iterator[Row]:
    ways: dict[str, tuple[Command, Command]] = {"keel": ([*KEEL_RUN, "--priority", "1", "--"], [*KEEL_RUN, "--"])}
    if not options.keel_only:
        ways |= {"the system alone": ([], []), "nice 19": ([], ["nice", "-n", "19"])}
    if options.jobs > MOST_JOBS:
        raise MeasurementError(f"--jobs is at most {MOST_JOBS}")
    figures: dict[str, list[float]] = defaultdict(list)
    for _ in range(options.rounds):
        with started(*KERNELS) as program:
            kernel = statistics.median(kernel_ns(length, "back_to_back", 20, program) for _ in range(5))
            figures["kernel"].append(kernel / 1e3)
            figures["alone"].append(p99_us(program, options.jobs))
        for way, (before_urgent, before_flood) in ways.items():
            with started(*before_urgent, *KERNELS) as urgent, started(*before_flood, *KERNELS) as flood:
                for one in (urgent, flood):
                    kernel_ns(length, "one_by_one", 3, one)
                flood.tell("back_to_back", FLOOD_PER_JOB * options.jobs)
                figures[way].append(p99_us(urgent, options.jobs))
                if select.select([flood.process.stdout], [], [], 0)[0]:
                    raise MeasurementError("the flood ended before the urgent program did")
                figures[f"{way} work"].append(100 * kernel * (1 + 1 / FLOOD_PER_JOB) / int(flood.line()))
    medians = {name: statistics.median(values) for name, values in figures.items()}
    progress(f"a kernel takes {medians['kernel']:.0f} us, and the urgent p99 alone is {medians['alone']:.0f} us")
    budget = medians["alone"] + 2 * medians["kernel"]
    peers = [way for way in ways if way != "keel"]
    latencies, work = ({way: medians[way + what] for way in peers} for what in ("", " work"))
    yield Row("urgent against a flood: p99", MICROSECONDS, medians["keel"], latencies, budget, budget / medians["keel"])
    yield Row("urgent against a flood: the device's use", "%", medians["keel work"], work, 100, None)
