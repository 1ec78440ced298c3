"""What every suite measures with."""

import json
import statistics
import subprocess
import sys
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "build/tests/bench"
REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTENDING_SHARE = 0.75

Trials = Mapping[str, Callable[[], float]]


class MeasurementError(Exception):
    """A figure would be missing or unfair."""


class Limits(NamedTuple):
    flops: float
    integer_ops: float
    bytes_per_second: float
    cached_bytes_per_second: float


def positive(text: str) -> int:
    """An argparse type."""
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number


def size_name(size: int) -> str:
    return next(
        f"{size >> shift} {unit}" for shift, unit in [(20, "MiB"), (10, "KiB"), (0, "B")] if size % (1 << shift) == 0
    )


def progress(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr)


def interleaved_samples(trials: Trials, rounds: int, rivals: Collection[str] = ()) -> dict[str, list[float]]:
    """Every round runs every trial, starting from the next one, so that a slow spell of the machine hits all alike.

    Of the `rivals`, which give speeds, only the fastest matters. One that has never come near it runs no more.
    """
    names = list(trials)
    samples: dict[str, list[float]] = {name: [] for name in names}
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            samples[name].append(trials[name]())
        fastest = max((statistics.median(samples[name]) for name in rivals), default=0)
        names = [name for name in names if name not in rivals or max(samples[name]) >= CONTENDING_SHARE * fastest]
    return samples


def interleaved_medians(trials: Trials, rounds: int, rivals: Collection[str] = ()) -> dict[str, float]:
    return {name: statistics.median(values) for name, values in interleaved_samples(trials, rounds, rivals).items()}


def run_native(program: str, *arguments: int | str) -> Any:
    """Runs one of the programs that meson.build builds, and gives what it printed."""
    command = [str(PROGRAMS / program), *map(str, arguments)]
    finished = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if finished.returncode != 0:
        raise MeasurementError(f"{program} ended with status {finished.returncode}")
    return json.loads(finished.stdout)


def machine_limits(threads: int) -> Limits:
    return Limits(**run_native("limits", threads))
