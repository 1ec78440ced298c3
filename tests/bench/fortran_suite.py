"""Calling a small network from Fortran: what a call costs beyond its arithmetic."""

import argparse
import statistics
from collections.abc import Iterator

import keel

from measure import run_native
from report import MICROSECONDS, Row

BUDGET_MICROSECONDS = 2.0
ARRAYS = {"real32": "real32", "real64": "real64", "across": "real64, (columns, features)"}


def declare(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(measure=measure)


def measure(_: keel.Device, options: argparse.Namespace) -> Iterator[Row]:
    """The arithmetic is what a column takes in a batch of 256. A lone column's is more, so this overstates the rest."""
    runs = [run_native("fortran", 1) for _ in range(options.rounds)]
    times = {key: statistics.median(run[key] for run in runs) for key in runs[0]}
    for key, arrays in ARRAYS.items():
        case = f"one column of {arrays}: beyond its arithmetic"
        yield Row.cost(case, MICROSECONDS, times[key] - times["many"], BUDGET_MICROSECONDS)
    yield Row("one column of real32", MICROSECONDS, times["real32"], {"gfortran": times["fortran"]}, None, None)
    yield Row("each of 256 columns", MICROSECONDS, times["many"], {"gfortran": times["fortran"]}, None, None)
