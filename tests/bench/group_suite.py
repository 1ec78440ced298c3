"""Collectives among the ranks of one machine, beside Open MPI and MPICH."""

import argparse
import contextlib
import functools
import os
import re
import statistics
from collections.abc import Iterator, Mapping, Sequence

import keel

from measure import PROGRAMS, ROOT, interleaved_medians, positive, progress, size_name
from mpi_peers import mpi_command
from report import Row
from trial_ranks import SOCKET, Ranks, started, two_cores

HEAP = "all_reduce_heap"
COLLECTIVES = [
    "barrier",
    "all_reduce",
    HEAP,
    "all_gather",
    "broadcast",
    "broadcast_in_turn",
    "reduce_scatter",
    "reduce_scatter_v",
    "all_to_all",
    "all_to_all_v",
]
CROWDED = "crowded"
LARGEST = 64 << 20
SIZES = [*(1 << power for power in range(3, 26, 2)), LARGEST]
QUICK_SIZES = [*SIZES[:-1:2], LARGEST]
EACH_TARGET = 0.9
MEAN_TARGETS = {"all_reduce": 1.5, HEAP: 3.0}

CROWD = 8
CROWDED_SIZES = [8, 32 << 10, 2 << 20]
# Four times the ranks to a core, each of which passes on 7/8 of its tensor twice instead of 1/2.
PROPORTIONAL_SLOWDOWN = 7.0

# Both MPIs allocate scratch memory in each large call. This spares them the page faults, which can double their time.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}
LOCAL_UCX = {"UCX_TLS": "self,sm", "UCX_LOG_LEVEL": "error"}
OPEN_MPI = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader"}
SETUPS = {
    "Open MPI": {
        "": OPEN_MPI,
        "two copies": OPEN_MPI
        | {"OMPI_MCA_btl_vader_single_copy_mechanism": "none", "OMPI_MCA_btl_vader_eager_limit": "32768"},
        "coll sm": OPEN_MPI | {"OMPI_MCA_coll_sm_priority": "100"},
        "UCX": LOCAL_UCX | {"OMPI_MCA_pml": "ucx", "OMPI_MCA_pml_ucx_tls": "any", "OMPI_MCA_pml_ucx_devices": "any"},
    },
    "MPICH": {"": LOCAL_UCX, "two copies": LOCAL_UCX | {"UCX_TLS": "self,posix"}},
}
"""For each case, an MPI runs with whichever of its setups is fastest there."""

Peers = Mapping[str, Mapping[str, Ranks]]
"""The ranks of each setup of each MPI."""


class _Engines:
    """Starts ranks, which last as long as `stack`. Each has a core, unless there are too few."""

    def __init__(self, stack: contextlib.ExitStack, options: argparse.Namespace, count: int, cores: Sequence[int]):
        self._stack = stack
        self._count = count
        self._cores = cores
        self._arguments = [SOCKET, "0.002" if options.quick else "0.005", "rewrite" if options.rewrite else "keep"]
        tool = str(ROOT / "build/src/tool/keel")
        self.own = self._start("Keel", [tool, "run", "-n", str(count), "--", str(PROGRAMS / "group-keel")], {})

    def _start(self, name: str, command: Sequence[str], settings: Mapping[str, str]) -> Ranks:
        ranks = started(name, [[*command, *self._arguments]], settings, self._count, self._cores)
        return self._stack.enter_context(ranks)

    def peers(self, every_setup: bool) -> Peers:
        yields = {"OMPI_MCA_mpi_yield_when_idle": str(int(self._count > len(self._cores)))}
        return {
            mpi: {
                setup: self._start(mpi, mpi_command(mpi, "group", self._count), KEEP_FREED_MEMORY | yields | settings)
                for setup, settings in setups.items()
                if every_setup or not setup
            }
            for mpi, setups in SETUPS.items()
        }


def _microseconds(engines: Mapping[str, tuple[Ranks, str]], size: int, rounds: int) -> dict[str, float]:
    trials = {name: functools.partial(ranks.run, trial, size) for name, (ranks, trial) in engines.items()}
    return {name: seconds * 1e6 for name, seconds in interleaved_medians(trials, rounds).items()}


def _fastest_setups(peers: Peers, trial: str, size: int, rounds: int) -> dict[str, tuple[Ranks, str]]:
    chosen = {}
    for mpi, setups in peers.items():
        best = ""
        if len(setups) > 1:
            times = _microseconds({setup: (ranks, trial) for setup, ranks in setups.items()}, size, rounds)
            best = min(times, key=times.__getitem__)
        chosen[f"{mpi} ({best})" if best else mpi] = (setups[best], trial)
    return chosen


def _row(own: Ranks, peers: Peers, trial: str, size: int, rounds: int, suffix: str = "") -> Row:
    rivals = _fastest_setups(peers, "all_reduce" if trial == HEAP else trial, size, (rounds + 2) // 3)
    times = _microseconds({"Keel": (own, trial), **rivals}, size, rounds)
    case = trial if trial == "barrier" else f"{trial} {size_name(size)}"
    return Row.time(case + suffix, times.pop("Keel"), times, None, EACH_TARGET)


def _collective(own: Ranks, peers: Peers, trial: str, sizes: Sequence[int], rounds: int) -> Iterator[Row]:
    ratios = []
    for size in [0] if trial == "barrier" else sizes:
        yield (row := _row(own, peers, trial, size, rounds))
        ratios += [row.ratio] if row.ratio else []
    if len(ratios) > 1:
        mean = statistics.geometric_mean(ratios)
        yield Row(f"{trial}, geometric mean", "ratio", mean, {}, None, mean, MEAN_TARGETS.get(trial, EACH_TARGET))


def _crowded(options: argparse.Namespace, rounds: int) -> Iterator[Row]:
    suffix = f", {CROWD} ranks on 2 cores"
    with contextlib.ExitStack() as stack:
        crowd = _Engines(stack, options, CROWD, two_cores())
        pair = _Engines(stack, options, 2, two_cores())
        peers = {} if options.keel_only else crowd.peers(every_setup=False)
        for size in CROWDED_SIZES:
            yield _row(crowd.own, peers, "all_reduce", size, rounds, suffix)
        size = CROWDED_SIZES[-1]
        many, two = _microseconds(
            {"many": (crowd.own, "all_reduce"), "two": (pair.own, "all_reduce")}, size, rounds
        ).values()
        yield Row.cost(f"all_reduce {size_name(size)}{suffix}, over 2 ranks", "x", many / two, PROPORTIONAL_SLOWDOWN)


def measure(_device: keel.Device, options: argparse.Namespace) -> Iterator[Row]:
    rounds = min(options.rounds, 3) if options.quick else options.rounds
    sizes = options.sizes or (QUICK_SIZES if options.quick else SIZES)
    if trials := [name for name in options.collectives if name != CROWDED]:
        with contextlib.ExitStack() as stack:
            engines = _Engines(stack, options, options.ranks, sorted(os.sched_getaffinity(0)))
            peers = {} if options.keel_only else engines.peers(every_setup=True)
            for trial in trials:
                progress(f"measuring {trial}")
                yield from _collective(engines.own, peers, trial, sizes, rounds)
    if CROWDED in options.collectives:
        progress(f"measuring {CROWD} ranks on two cores")
        yield from _crowded(options, rounds)


def size(text: str) -> int:
    """An argparse type."""
    match = re.fullmatch(r"(\d+)([KM]?)", text.upper())
    count = int(match[1]) << {"": 0, "K": 10, "M": 20}[match[2]] if match else 0
    if not 0 < count <= LARGEST or count % 4:
        raise argparse.ArgumentTypeError(f"expected a multiple of 4 bytes up to 64M, such as 8 or 32K, got '{text}'")
    return count


def declare(parser: argparse.ArgumentParser) -> None:
    cases = [*COLLECTIVES, CROWDED]
    parser.add_argument(
        "--collectives", nargs="+", choices=cases, default=cases, metavar="NAME", help=f"of {', '.join(cases)}"
    )
    parser.add_argument("--sizes", nargs="+", type=size, help="bytes of a rank's larger tensor (default: 8 to 64M)")
    parser.add_argument("--ranks", type=positive, default=2, help="of one thread each (default: 2)")
    parser.add_argument("--rewrite", action="store_true", help="write to the input before each call, within its time")
    parser.add_argument("--quick", action="store_true", help="fewer sizes, shorter batches and at most 3 rounds")
    parser.set_defaults(measure=measure)
