"""The profiler: what statistics and a trace take from generation, and what a mark costs."""

import argparse
import functools
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator

import keel
from keel import models

from engines import KeelEngine
from measure import REAL_MODEL, MeasurementError, progress, run_native
from report import Row

CASES = ["statistics", "trace", "marks"]
CONTEXT = 16
TOKENS_PER_ROUND = 32
STATISTICS_BUDGET_PERCENT = 0.5
TRACE_BUDGET = 1.03
MARKS = {
    "cold": ("a mark while recording", 50),
    "warm": ("a mark while recording, warmed up", 50),
    "off": ("a mark otherwise", 5),
}

Step = Callable[[], None]


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES, help="(default: all)")
    parser.add_argument(
        "--weights", nargs="+", choices=["bf16", "q8", "q4"], default=["bf16", "q4"], help="(default: bf16 q4)"
    )
    parser.set_defaults(measure=measure)


def measure(device: keel.Device, options: argparse.Namespace) -> Iterator[Row]:
    tokens = options.rounds * TOKENS_PER_ROUND
    for weights in options.weights if {"statistics", "trace"} & set(options.cases) else ():
        step = generation_step(device, weights)
        if "statistics" in options.cases:
            share = 100 * statistics_share(step, tokens)
            yield Row.cost(f"{weights} generation: statistics", "%", share, STATISTICS_BUDGET_PERCENT)
        if "trace" in options.cases:
            with tempfile.TemporaryDirectory() as folder:
                for place, trace in {"memory": keel.Trace(), "a folder": keel.Trace(folder=folder)}.items():
                    case = f"{weights} generation: time with a full trace in {place}"
                    yield Row.cost(case, "x", slowdown(step, trace, tokens), TRACE_BUDGET)
    if "marks" in options.cases:
        runs = [run_native("marks", device.facts["threads"]) for _ in range(options.rounds)]
        for key, (case, budget) in MARKS.items():
            yield Row.cost(case, "ns", statistics.median(run[key] for run in runs), budget)


def generation_step(device: keel.Device, weights: str) -> Step:
    """Always at one short context, where a token is quickest and so the profiler's share is largest."""
    engine = KeelEngine(models.load(models.locate(REAL_MODEL), device=device, weights=weights), CONTEXT + 1)
    engine.feed(range(CONTEXT))

    def step() -> None:
        engine.truncate(CONTEXT)
        engine.feed([CONTEXT])

    step()
    return step


def seconds(step: Callable[[], object]) -> float:
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def timings_in(step: Callable[[], object]) -> int:
    """How many times it adds to the statistics."""
    keel.reset_statistics()
    step()
    return sum(timing["count"] for stages in keel.statistics()["operators"].values() for timing in stages.values())


def statistics_share(step: Step, tokens: int) -> float:
    """They cannot be turned off. So this charges them with all the time of a graph of as many steps, on no elements."""
    count = timings_in(step)
    graph = keel.Graph()
    value = graph.input("x", "f32", "n")
    for _ in range(count - 1):  # The graph as a whole is the last.
        value = graph.node("elementwise", value, value, op="add")
    graph.output("y", value)
    with keel.Device("host", threads=1) as device:
        x, y = (keel.empty(0, "f32", device) for _ in range(2))
        idle = functools.partial(graph.compile(device).launch, [x], [y])
        idle()
        if timings_in(idle) != count:
            raise MeasurementError("the idle graph does not have as many steps as a token")
        token, bound = (statistics.median(seconds(one) for _ in range(tokens)) for one in (step, idle))
    progress(f"a token takes {1e3 * token:.2f} ms in {count} timed steps, and as many idle ones {1e6 * bound:.1f} us")
    return bound / token


def slowdown(step: Step, trace: keel.Trace, tokens: int) -> float:
    """The median over pairs of neighbouring tokens, one traced and one not, which take turns to go first."""

    def traced() -> float:
        trace.start()
        taken = seconds(step)
        trace.stop()
        return taken

    ratios = [traced() / seconds(step) if pair % 2 else 1 / seconds(step) * traced() for pair in range(tokens)]
    facts = trace.facts
    if facts["dropped"] or facts["events"] < tokens * timings_in(step):
        raise MeasurementError(f"the trace is not a full one: {facts['trouble']}")
    progress(f"a token records {facts['events'] / tokens:.0f} events in {facts['bytes'] / tokens / 1e3:.0f} kB")
    return statistics.median(ratios)
