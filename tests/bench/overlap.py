"""`linear_parallel` beside its product and its collective one after the other. Start it as two or more ranks."""

import time
from collections.abc import Callable

import keel
import numpy as np

from measure import interleaved_medians

ROWS, WIDTH, ROUNDS = 1536, 1024, 7


def measure(group: keel.Group, mode: str) -> dict[str, float]:
    rows = ROWS // group.size * group.size
    x, y, weight = (np.ones((height, WIDTH), np.float32) for height in (rows, rows, WIDTH))
    share = x[: rows // group.size].copy()
    linear, collective = keel.Op("linear", weight=weight, device=group.device), keel.Op(mode, group=group)
    fused = keel.Op("linear_parallel", weight=weight, mode=mode, group=group)
    source, target = (share if mode == "all_gather" else x), (share if mode == "reduce_scatter" else y)

    def in_turn() -> object:
        return (
            linear(collective(share, out=x), out=y)
            if mode == "all_gather"
            else collective(linear(x, out=y), out=target)
        )

    def timed(work: Callable[[], object]) -> Callable[[], float]:
        def milliseconds() -> float:
            group.barrier()
            started = time.perf_counter()
            work()
            group.barrier()
            return 1e3 * (time.perf_counter() - started)

        return milliseconds

    trials = {
        "product": lambda: linear(x, out=y),
        "in turn": in_turn,
        "linear_parallel": lambda: fused(source, out=target),
    }
    return interleaved_medians({name: timed(work) for name, work in trials.items()}, ROUNDS)


if __name__ == "__main__":
    with keel.Group.world(device=keel.Device("host", threads=1)) as world:
        for name in ("all_reduce", "reduce_scatter", "all_gather"):
            times = measure(world, name)
            if world.rank == 0:
                print(f"{name}: " + ", ".join(f"{trial} {time:.1f} ms" for trial, time in times.items()))
