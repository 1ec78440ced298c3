"""Operators: speed beside PyTorch and ONNX Runtime and against the machine's limits, and growth with size."""

import argparse
import functools
import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import keel

from measure import Limits, MeasurementError, machine_limits, progress
from ops import comparison, engines, scaling, timing
from ops.cases import FAMILIES
from ops.work import PHASES, Case
from report import Row

LEAST_MEAN_RATIO = 1.3
SCALING = "scaling"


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
        progress(engines.start_peers(threads))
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

    ratios = {}
    for name, case in cases.items():
        for row in attempt(name, functools.partial(compare, case)):
            if row.ratio is not None:
                ratios[case] = row.ratio
            yield row
    yield from means(ratios)
    if SCALING in options.cases:
        for growth in scaling.GROWTHS:
            yield from attempt(growth.name, functools.partial(scaling.growth_rows, growth, device, options.rounds))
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


def means(ratios: Mapping[Case, float]) -> Iterator[Row]:
    """Many generation cases are over in microseconds and so weigh the cost of a call: each phase has a row too."""
    groups: dict[str, Sequence[float]] = {
        f"geometric mean, {phase}": [ratio for case, ratio in ratios.items() if case.phase == phase] for phase in PHASES
    }
    for name, values in {**groups, "geometric mean": list(ratios.values())}.items():
        if values:
            mean = statistics.geometric_mean(values)
            yield Row(name, "times", mean, {}, None, mean, LEAST_MEAN_RATIO)
