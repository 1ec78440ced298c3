"""An OpenCL device: what Keel adds to the launch of a small kernel, and how long that waits behind a long operator."""

import argparse
import os
import random
import statistics
import time
from collections.abc import Iterator

import keel
import numpy as np

from measure import progress, run_native
from report import MICROSECONDS, Row

TARGET = 1 / 1.1
# Keel's way, the peer's, and the limit's.
CASES = {
    "a direct call": ("direct", "bare_awaited", None),
    "through a queue, each awaited": ("queued_awaited", "bare_awaited", None),
    "through a queue, back to back": ("queued_stream", "bare_stream", "bare_stream_with_events"),
}

# The shapes of their inputs.
LONG_OPERATORS = {
    "linear": [(512, 2048), (2048, 2048)],
    "self_attention": [(1, 1024, 8, 64)] * 3,
    "softmax": [(8192, 4096)],
}
ARRIVALS = 100
LONGEST_WAIT_US = 1000


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="opencl:0", help="an OpenCL device (default: opencl:0)")
    parser.set_defaults(measure=measure)


def measure(_device: keel.Device, options: argparse.Namespace) -> Iterator[Row]:
    if options.threads:
        os.environ.update(POCL_MAX_PTHREAD_COUNT=str(options.threads))
    rounds = [run_native("launch", options.device) for _ in range(options.rounds)]
    cost = {way: statistics.median(one[way] for one in rounds) / 1000 for way in rounds[0]}
    for case, (own, bare, limit) in CASES.items():
        peers = {} if options.keel_only else {"OpenCL": cost[bare]}
        yield Row.time(case, cost[own], peers, cost[limit] if limit else None, round(TARGET, 2))
    for name in LONG_OPERATORS:
        waits = urgent_waits(options.device, name, ARRIVALS * options.rounds)
        for label, percentile in ("median", 50), ("p99", 99):
            wait = float(np.percentile(waits, percentile))
            yield Row.cost(f"an urgent call beside {name}, {label}", MICROSECONDS, wait, LONGEST_WAIT_US)


def urgent_waits(device_name: str, name: str, count: int) -> list[float]:
    """The microseconds that a small addition takes from start to end, while a queue repeats the long operator."""
    rng, gaps = np.random.default_rng(0), random.Random(0)
    with keel.Device(device_name) as device, keel.Device(device_name, priority=1) as urgent:
        inputs = [keel.from_dlpack(rng.random(shape, np.float32)).copy(device) for shape in LONG_OPERATORS[name]]
        slow, queue = keel.Op(name, device=device), keel.Queue(device)
        y = slow(*inputs)
        start = time.perf_counter()
        slow.launch(inputs, [y])
        progress(f"{name} takes {1e3 * (time.perf_counter() - start):.0f} ms alone")

        add, x = (
            keel.Op("elementwise", op="add", device=urgent),
            keel.from_dlpack(np.zeros(256, np.float32)).copy(urgent),
        )
        add.launch([x, x], [x])
        pending, waits = [slow.launch(inputs, [y], queue) for _ in range(2)], []
        for _ in range(count):
            if pending[0].done():
                pending = [pending[1], slow.launch(inputs, [y], queue)]
            time.sleep(gaps.uniform(0.001, 0.003))
            start = time.perf_counter()
            add.launch([x, x], [x])
            waits.append(1e6 * (time.perf_counter() - start))
        return waits
