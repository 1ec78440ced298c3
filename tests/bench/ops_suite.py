"""Operators: speed beside four peers and against the machine's limits, and growth with size."""

import argparse
import functools
from collections.abc import Callable, Iterable, Iterator

import keel

from measure import Limits, MeasurementError, machine_limits, progress
from ops import blas, comparison, engines, scaling, summary, timing
from ops.cases import FAMILIES
from ops.work import Case
from report import Row

SCALING = "scaling"
GROWTH_ROUNDS = 3  # Its margins are wide.


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cases",
        nargs="+",
        default=[*FAMILIES, SCALING],
        metavar="WORD",
        help=f"families ({', '.join(FAMILIES)}, {SCALING}), operators, or parts of cases' names (default: all)",
    )
    parser.add_argument("--no-limits", action="store_true", help="start sooner, without measuring the machine")
    parser.set_defaults(measure=measure)


def select(word: str) -> list[Case]:
    every = [case for cases in FAMILIES.values() for case in cases]
    found = FAMILIES.get(word) or [case for case in every if case.operator == word]
    found = found or [case for case in every if word in case.name]
    if not found:
        raise MeasurementError(f"--cases: no family, operator or case matches {word!r}")
    return found


def measure(device: keel.Device, options: argparse.Namespace) -> Iterator[Row]:
    """A case that cannot run, or whose results disagree, fails the suite once the others have been measured."""
    cases = {case.name: case for word in options.cases if word != SCALING for case in select(word)}
    threads = device.facts["threads"]
    progress(f"Keel {keel.__version__}, {device.facts['isa']}, {threads} threads")
    limits = None if options.no_limits else reported_limits(threads)
    if cases and not options.keel_only:
        progress(f"{engines.start_peers(threads)}, {blas.start(threads)}")
    timing.keep_freed_memory()
    failures: list[str] = []

    def attempt(name: str, rows: Callable[[], Iterable[Row]]) -> list[Row]:
        timing.release_freed_memory()
        try:
            return list(rows())
        except (MeasurementError, keel.Error) as error:
            failures.append(f"\n  {name}: {error}")
            return []

    def compare(case: Case) -> list[Row]:
        return [comparison.compare(case, device, limits, options.rounds, not options.keel_only)]

    measured = {}
    for name, case in cases.items():
        for row in attempt(name, functools.partial(compare, case)):
            measured[case] = row
            yield row
    yield from summary.means(measured)
    if measured:
        progress(f"by family:\n\n{summary.table(measured)}\n")
    if SCALING in options.cases:
        rounds = min(options.rounds, GROWTH_ROUNDS)
        for growth in scaling.GROWTHS:
            yield from attempt(growth.name, functools.partial(scaling.growth_rows, growth, device, rounds))
        yield from attempt("sparsity", functools.partial(scaling.sparsity_rows, device, limits, options.rounds))
    if failures:
        raise MeasurementError("not run:" + "".join(failures))


def reported_limits(threads: int) -> Limits:
    limits = machine_limits(threads)
    progress(
        f"this machine peaks at {limits.flops / 1e9:.0f} GFLOP/s, and reads {limits.bytes_per_second / 1e9:.1f} GB/s"
        f" from memory and {limits.cached_bytes_per_second / 1e9:.0f} GB/s from its shared cache"
    )
    return limits
