"""Messages between two processes, beside Open MPI and MPICH, and over TCP beside bare UCX."""

import argparse
import contextlib
import dataclasses
import functools
import os
import statistics
from collections.abc import Iterator, Mapping

import keel

import import_time
from measure import PROGRAMS, interleaved_medians, progress, size_name
from mpi_peers import MPIS, mpi_command
from report import Row
from trial_ranks import SOCKET, Ranks, started, two_cores

SIZES = [1 << power for power in range(12, 27, 2)]
UCX_ON_LOOPBACK = {"UCX_TLS": "tcp", "UCX_NET_DEVICES": "lo", "UCX_LOG_LEVEL": "error"}
UCX_TUNED = {
    "UCX_TCP_TX_SEG_SIZE": "260k",
    "UCX_TCP_RX_SEG_SIZE": "260k",
    "UCX_RNDV_THRESH": "512k",
    "UCX_ZCOPY_THRESH": "8k",
}
BARE_UCX = {
    "UCP": (["link-ucp"], {}),
    "UCP tuned": (["link-ucp"], UCX_TUNED),
    "UCT frames": (["link-uct", str(1 << 40)], {}),
    "UCT writes": (["link-uct", "9"], {}),
}
TCP_TARGET = 0.9
MEAN_TARGET = 1.5
MEMCPY_TARGET = 0.85
IDLE_BUDGET_PERCENT = 0.5


def _keel(*options: str) -> contextlib.AbstractContextManager[Ranks]:
    return _keel_at("-".join([f"shm:bench-{os.getpid()}", *options]), *options)


def _keel_at(address: str, *options: str) -> contextlib.AbstractContextManager[Ranks]:
    return started("Keel", [[str(PROGRAMS / "link-keel"), SOCKET, rank, address, *options] for rank in "01"])


def _mpi(name: str) -> contextlib.AbstractContextManager[Ranks]:
    return started(name, [[*mpi_command(name, "link", 2), SOCKET]])


def _seconds(engines: Mapping[str, tuple[Ranks, str]], size: int, rounds: int) -> dict[str, float]:
    trials = {name: functools.partial(ranks.run, trial, size) for name, (ranks, trial) in engines.items()}
    return interleaved_medians(trials, rounds)


def _beside_peers(own: Ranks, peers: Mapping[str, Ranks], rounds: int) -> Iterator[Row]:
    engines = {"Keel": own, **peers}
    seconds = _seconds({name: (ranks, "ping-pong") for name, ranks in engines.items()}, 8, rounds)
    yield Row.time("latency 8 B", seconds["Keel"] * 1e6, {name: seconds[name] * 1e6 for name in peers}, None, 1.0)
    for size in SIZES:
        trials = {name: (ranks, "stream") for name, ranks in engines.items()} | {"memcpy": (own, "memcpy")}
        speeds = {name: size / time / 1e9 for name, time in _seconds(trials, size, rounds).items()}
        case = f"bandwidth {size_name(size)}"
        yield Row.speed(case, "GB/s", speeds["Keel"], {name: speeds[name] for name in peers}, speeds["memcpy"])


def _beside_memcpy(own: Ranks, shareable: Ranks, rounds: int) -> Iterator[Row]:
    for size in SIZES:
        seconds = _seconds({"Keel": (shareable, "stream"), "memcpy": (own, "memcpy")}, size, rounds)
        speed, limit = (size / time / 1e9 for time in seconds.values())
        yield Row(f"shareable {size_name(size)}", "GB/s", speed, {"memcpy": limit}, limit, speed / limit, MEMCPY_TARGET)


def _manners(own: Ranks, rounds: int) -> Iterator[Row]:
    yield Row.cost("waiting on an idle link", "% of a core", own.run("idle") * 100, IDLE_BUDGET_PERCENT)
    own.pin(two_cores()[:1])
    (latency,) = _seconds({"Keel": (own, "ping-pong")}, 8, rounds).values()
    yield Row.time("latency 8 B, both on one core", latency * 1e6, {}, None, 1.0)
    seconds = _seconds({"Keel": (own, "stream"), "memcpy": (own, "memcpy")}, 1 << 20, rounds)
    speed, limit = ((1 << 20) / time / 1e9 for time in seconds.values())
    yield Row.speed("bandwidth 1 MiB, both on one core", "GB/s", speed, {}, limit)


def _one_machine(options: argparse.Namespace) -> Iterator[Row]:
    with contextlib.ExitStack() as stack:
        own = stack.enter_context(_keel())
        peers = {} if options.keel_only else {name: stack.enter_context(_mpi(name)) for name in MPIS}
        rows = list(_beside_peers(own, peers, options.rounds))
        yield from rows
        if peers:
            mean = statistics.geometric_mean(row.ratio for row in rows if row.ratio)
            yield Row("geometric mean of those", "ratio", mean, {}, None, mean, MEAN_TARGET)
        yield from _beside_memcpy(own, stack.enter_context(_keel("shareable")), options.rounds)
        yield from _manners(own, options.rounds)


def _bare_ucx(name: str) -> contextlib.AbstractContextManager[Ranks]:
    (program, *arguments), settings = BARE_UCX[name]
    meeting = f"keel-bench-{os.getpid()}-{name}"
    commands = [[str(PROGRAMS / program), SOCKET, rank, meeting, *arguments] for rank in "01"]
    return started(name, commands, UCX_ON_LOOPBACK | settings)


def _over_tcp(options: argparse.Namespace) -> Iterator[Row]:
    with keel.listen("tcp://127.0.0.1:0") as free_port:
        address = free_port.address
    with contextlib.ExitStack() as stack:
        own = stack.enter_context(_keel_at(address))
        peers = {} if options.keel_only else {name: stack.enter_context(_bare_ucx(name)) for name in BARE_UCX}
        for row in _beside_peers(own, peers, options.rounds):
            yield dataclasses.replace(row, case=f"TCP {row.case}", target=TCP_TARGET)
        yield Row.cost("TCP waiting on an idle link", "% of a core", own.run("idle") * 100, IDLE_BUDGET_PERCENT)


def measure(device: keel.Device, options: argparse.Namespace) -> Iterator[Row]:
    parts = {
        "shm": lambda: _one_machine(options),
        "import": lambda: import_time.rows(device, options.rounds),
        "tcp": lambda: _over_tcp(options),
    }
    for name in options.parts:
        progress(f"measuring {name}")
        yield from parts[name]()


def declare(parser: argparse.ArgumentParser) -> None:
    parts = ["shm", "import", "tcp"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts, help="what to measure (default: all)")
    parser.set_defaults(measure=measure)
