"""One model on several ranks, beside one process that has all of their threads."""

import argparse
import contextlib
import functools
from collections.abc import Iterator

import keel
import numpy as np
from keel import models

from measure import REAL_MODEL, MeasurementError, interleaved_medians, positive, progress
from ranks_worker import PROMPT_TOKENS, Team
from report import Row

TARGET = 0.85
LOGITS_TOLERANCE = 1e-3
CASES = {
    "prompt": (f"prompt {PROMPT_TOKENS}", ["prompt"]),
    "generate": ("generate at 16", ["generate", 16]),
    "generate-512": (f"generate at {PROMPT_TOKENS}", ["generate", PROMPT_TOKENS]),
}


def declare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", default=REAL_MODEL, help="a hub name, a folder or a .keel file (default: %(default)s)")
    add("--ranks", type=positive, default=2, help="they divide the threads (default: %(default)s)")
    add(
        "--weights",
        nargs="+",
        choices=models.WEIGHT_FORMATS,
        default=["stored", "q8", "q4"],
        help="(default: %(default)s)",
    )
    add("--cases", nargs="+", choices=list(CASES), default=list(CASES), help="(default: all)")
    parser.set_defaults(measure=measure)


def measure(device: keel.Device, options: argparse.Namespace) -> Iterator[Row]:
    threads = max(1, device.facts["threads"] // options.ranks)
    source = models.locate(options.model, need_tokenizer=False)
    if isinstance(source, models.Source):
        source.weight_files()
    progress(f"{options.ranks} ranks of {threads} threads, beside one process of {options.ranks * threads}")
    for weights in options.weights:
        with (
            contextlib.closing(Team(options.model, weights, options.ranks, threads)) as ranks,
            contextlib.closing(Team(options.model, weights, 1, options.ranks * threads)) as alone,
        ):
            yield from rows(f"{weights}, {options.ranks} ranks:", ranks, alone, options)


def rows(title: str, ranks: Team, alone: Team, options: argparse.Namespace) -> Iterator[Row]:
    difference = np.abs(np.subtract(ranks.ask("logits"), alone.ask("logits"))).max()
    message = f"{title} the logits differ from one process's by {difference:g}"
    if not difference <= LOGITS_TOLERANCE:
        raise MeasurementError(message)
    progress(message)

    teams = {"ranks": ranks} | ({} if options.keel_only else {"one process": alone})
    for case, call in (CASES[name] for name in options.cases):
        trials = {name: functools.partial(team.speed, *call) for name, team in teams.items()}
        speeds = interleaved_medians(trials, options.rounds)
        ours = speeds.pop("ranks")
        yield Row(
            f"{title} {case}", "tokens/s", ours, speeds, None, ours / max(speeds.values()) if speeds else None, TARGET
        )

    (whole,) = alone.ask("memory")
    for rank, own in enumerate(ranks.ask("memory")):
        # That of one process, with a rank's even share of the weights in place of all of them.
        budget = (1.15 * (whole.weights / options.ranks + own.cache) + 100e6) / 1e6
        peak, peers = own.peak / 1e6, {"one process": whole.peak / 1e6}
        yield Row(f"{title} peak memory of rank {rank}", "MB", peak, peers, budget, budget / peak)
