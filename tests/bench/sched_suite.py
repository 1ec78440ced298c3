"""Scheduling: a chat's generation steps against continuous prompt processing, beside the system's own settings."""

import argparse
import contextlib
import functools
import os
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import keel
import numpy as np

import checkpoints
from measure import REAL_MODEL, ROOT, MeasurementError, positive, progress, run_native
from report import Row
from sched_worker import SYSTEM_SETTINGS, Arrival, Remote, worker
from shapes import SHAPES

CASES = ["latency", "first-tile", "alone", "share", "queues"]
PLACES = ["one process", "two processes"]

Start = Callable[..., list[Remote]]


class Pair(NamedTuple):
    chat: Remote
    batch: Remote


class Round(NamedTuple):
    alone: list[float]
    """Seconds from when each step was due to its end."""
    beside: list[float]
    work: float
    """What the two did, in seconds of each running alone, per second."""


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cases", nargs="+", choices=CASES, help="(default: all that the device has)")
    parser.add_argument("--device", default="host", help="another, such as cuda:0, has latency and share")
    parser.add_argument("--shape", choices=SHAPES, default="llama", help="of its seeded model (default: llama)")
    parser.add_argument("--steps", type=positive, default=120, help="urgent steps in a round (default: 120)")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the latencies, as SVG or PNG")
    parser.set_defaults(measure=measure)


def measure(device: keel.Device, options: argparse.Namespace) -> Iterator[Row]:
    threads, on_host = device.facts["threads"], options.device == "host"
    possible = CASES if on_host else ["latency", "share"]
    options.cases = options.cases or possible
    if unknown := set(options.cases) - set(possible):
        raise MeasurementError(f"--cases: {min(unknown)} is only for the host")
    if on_host:
        progress(f"Keel {keel.__version__}, {device.facts['isa']}, {threads} threads")
        model, context = REAL_MODEL, {"threads": threads}
    else:
        with keel.Device(options.device) as other:
            progress(f"Keel {keel.__version__} on {other.name}, {other.facts.get('model', 'of an unknown model')}")
        model, context = str(checkpoints.hugging_face_folder(SHAPES[options.shape], "bf16")), {"device": options.device}
    if "queues" in options.cases:
        for pattern, costs in run_native("queues", threads).items():
            yield Row.cost(f"a command with 1,000 queues over 10, {pattern}", "x", costs["1000"] / costs["10"], 2)
            progress(f"{pattern}: {costs['10']:.0f} ns a command with 10 queues, {costs['1000']:.0f} with 1,000")
    with tempfile.TemporaryDirectory() as runtime, contextlib.ExitStack() as workers:
        os.environ.update(XDG_RUNTIME_DIR=runtime, KEEL_PLUGIN_PATH=str(ROOT / "build/tests/bench"), KEEL_DOMAIN="")

        def start(*jobs: dict[str, Any], **setting: str) -> list[Remote]:
            return workers.enter_context(worker(model, *(context | job for job in jobs), **setting))

        if {"latency", "first-tile"} & set(options.cases):
            pairs = start_pairs(start, {"priority": 1}, {}, "priority")
            if "first-tile" in options.cases:
                yield from first_tile_rows(pairs, options)
            if "latency" in options.cases:
                settings = list(SYSTEM_SETTINGS) if on_host else ["no scheduling"]  # The others are for cores.
                pairs |= {} if options.keel_only else start_peers(start, settings)
                for urgent in ["step"] if on_host else ["reply", "step"]:
                    yield from latency_rows(pairs, urgent, options)
            workers.close()
        if "share" in options.cases:
            yield from share_rows(start_pairs(start, {"share": 75}, {"share": 25}, "share"), options)
            workers.close()
        if "alone" in options.cases:
            yield from alone_rows(start, workers.close, options)


def start_pairs(start: Start, chat: dict[str, Any], batch: dict[str, Any], policy: str) -> dict[str, Pair]:
    here, shared = {"policy": policy}, {"policy": policy, "domain": "bench"}
    together, apart = start(chat | here, batch | here), start(chat | shared) + start(batch | shared)
    return dict(zip(PLACES, (Pair(*together), Pair(*apart)), strict=True))


def start_peers(start: Start, settings: list[str]) -> dict[str, Pair]:
    (chat,) = start({})
    return {setting: Pair(chat, *start({}, setting=setting)) for setting in settings}


def in_turn(names: list[str], rounds: int) -> Iterator[tuple[int, str]]:
    """Every round has every name, starting from the next one."""
    for number in range(rounds):
        first = number % len(names)
        yield from ((number, name) for name in names[first:] + names[:first])


def done_between(ends: list[float], start: float, end: float) -> float:
    """How many pieces of work a loop did, counting parts of those that straddle either time."""
    return float(np.diff(np.interp([start, end], ends, range(len(ends))))[0])


def latency_round(pair: Pair, urgent: str, steps: int, seed: int) -> Round:
    """What is measured alone comes half before and half after, so that a drift of the machine's speed cancels."""

    def alone(half: int) -> tuple[list[Arrival], float, float]:
        arrivals = pair.chat.arrivals(urgent, steps // 2, 2 * seed + half)
        return arrivals, pair.chat.timed(urgent, 20), pair.batch.timed("prompt", 1)

    before = alone(0)
    pair.batch.start("prompt")
    beside = pair.chat.arrivals(urgent, steps, seed)
    ends = pair.batch.stop()
    after = alone(1)
    step, prompt = (before[1] + after[1]) / 2, (before[2] + after[2]) / 2
    return Round(
        [arrival.ended - arrival.due for arrival in before[0] + after[0]],
        [arrival.ended - arrival.due for arrival in beside],
        (steps * step + (len(ends) - 1) * prompt) / (max(ends[-1], beside[-1].ended) - ends[0]),
    )


def latency_rows(pairs: dict[str, Pair], urgent: str, options: argparse.Namespace) -> Iterator[Row]:
    rounds: dict[str, list[Round]] = defaultdict(list)
    for number, name in in_turn(list(pairs), options.rounds):
        rounds[name].append(latency_round(pairs[name], urgent, options.steps, number))

    def slowdown(name: str, percentile: int) -> float:
        at = functools.partial(np.percentile, q=percentile)
        return float(statistics.median(at(one.beside) / at(one.alone) for one in rounds[name]))

    def work(name: str) -> float:
        return statistics.median(one.work for one in rounds[name])

    peers = [name for name in pairs if name not in PLACES]
    for name, measured in rounds.items():
        alone, beside = (1e3 * np.concatenate([one[index] for one in measured]) for index in (0, 1))
        progress(
            f"{urgent}, {name}: over alone, median {slowdown(name, 50):.2f}, p99 {slowdown(name, 99):.2f}; "
            f"work {work(name):.3f}; all steps {np.median(beside):.2f}, {np.percentile(beside, 99):.2f} ms; "
            f"alone {np.median(alone):.2f}, {np.percentile(alone, 99):.2f} ms"
        )
    for place in PLACES:
        where = place if options.device == "host" else f"a {urgent}, {place}"
        yield Row.cost(f"urgent latency over alone, median, {where}", "x", slowdown(place, 50), 1.05)
        yield Row.cost(f"urgent latency over alone, p99, {where}", "x", slowdown(place, 99), 1.2)
        if theirs := {peer: slowdown(peer, 99) for peer in peers}:
            ours = slowdown(place, 99)
            yield Row(f"that p99 against the system's, {where}", "x", ours, theirs, 1.0, min(theirs.values()) / ours)
        yield Row(f"work done over the two in turn, {where}", "x", work(place), {}, 1.0, work(place), 0.95)
    if options.plot:
        from sched_plot import draw  # Only this needs Matplotlib.

        curves = {"alone": [one.alone for place in PLACES for one in rounds[place]]}
        curves |= {f"Keel, {name}" if name in PLACES else name: [one.beside for one in rounds[name]] for name in rounds}
        draw({name: np.concatenate(parts) for name, parts in curves.items()}, options.plot)


def first_tile_rows(pairs: dict[str, Pair], options: argparse.Namespace) -> Iterator[Row]:
    medians = defaultdict(list)
    for number, place in in_turn(PLACES, options.rounds):
        pairs[place].batch.start("prompt")
        arrivals = pairs[place].chat.arrivals("first_tile", options.steps // 2, number)
        pairs[place].batch.stop()
        medians[place].append(statistics.median(arrival.ended - arrival.submitted for arrival in arrivals))
    for place in PLACES:
        yield Row.cost(f"submit to first urgent tile, {place}", "us", 1e6 * statistics.median(medians[place]), 150)


def share_rows(pairs: dict[str, Pair], options: argparse.Namespace) -> Iterator[Row]:
    """Both jobs generate, and the share is of the steps that they make: the scheduler's own clock has no say."""
    errors = defaultdict(list)
    for _, place in in_turn(PLACES, options.rounds):
        for job in pairs[place]:
            job.start("step")
        start = time.monotonic() + 0.1
        time.sleep(1.2)
        larger, smaller = (done_between(job.stop(), start, start + 1) for job in pairs[place])
        errors[place].append(abs(100 * larger / (larger + smaller) - 75))
    for place in PLACES:
        progress(f"{place}: the share was at most {max(errors[place]):.2f} points off")
        yield Row.cost(f"a 75:25 share over a second, {place}", "points off", statistics.median(errors[place]), 2)


def alone_rows(start: Start, stop_workers: Callable[[], None], options: argparse.Namespace) -> Iterator[Row]:
    """A job in a domain beside an idle, more urgent process, which is the dearest way to be alone, and one outside.

    Each round has new processes, since where their memory falls makes more difference than scheduling does.
    """
    ratios = defaultdict(list)
    for _ in range(options.rounds):
        start({"domain": "bench", "priority": 1})
        jobs = {"scheduled": start({"domain": "bench"})[0], "plain": start({})[0]}
        for work, count, trials in (("step", 3, 60), ("prompt", 1, 8)):
            times = defaultdict(list)
            for _, name in in_turn(list(jobs), trials):
                times[name].append(jobs[name].timed(work, count))
            ratios[work].append(float(np.median(np.divide(times["scheduled"], times["plain"]))))
        stop_workers()
    for work, name in (("step", "generation"), ("prompt", "prompts")):
        progress(f"{name} alone: the rounds gave {min(ratios[work]):.3f} to {max(ratios[work]):.3f}")
        yield Row.cost(f"time alone in a domain over outside, {name}", "x", statistics.median(ratios[work]), 1.01)
