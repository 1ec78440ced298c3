"""Whether time and memory grow as the maths does, and whether sparsity saves work."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import keel

from measure import Limits, interleaved_medians
from ops import arrays, timing
from ops.cases import attention, indexing, products, routing, rows
from ops.engines import copies_for
from ops.work import Work
from report import Row

FACTOR = 10
# Growth of the wrong order would give a tenth. The margins are for noise, and for sorting's logarithm.
LEAST_TIME_RATIO, LEAST_MEMORY_RATIO = 0.6, 0.9
LEAST_SPARSE_GAIN = 2.0
_FEW_COPIES = 24


class Growth(NamedTuple):
    operator: str
    axis: str
    size: int
    build: Callable[[int], Work]

    @property
    def name(self) -> str:
        return f"{self.operator} from {self.size} to {FACTOR * self.size} {self.axis}"


GROWTHS = [
    Growth("elementwise", "rows", 256, lambda n: rows.add(n, 4096, "f32")),
    Growth("activation", "rows", 256, lambda n: rows.swiglu(n, 4096)),
    Growth("softmax", "columns", 1 << 20, lambda n: rows.softmax((1, n), -1)),
    Growth("layer_norm", "rows", 1024, lambda n: rows.layer_norm(n, 768)),
    Growth("rms_norm", "columns", 1 << 19, lambda n: rows.rms_norm(1, n, "f32")),
    Growth("rope", "tokens", 128, lambda n: rows.rope(n, 32, 8, 128)),
    Growth("linear", "rows", 128, lambda n: products.linear(n, 1536, 576, "bf16")),
    Growth("matmul", "rows and columns", 128, lambda n: products.matmul(4, n, 64, n)),
    Growth("self_attention", "tokens", 256, lambda n: attention.self_attention(1, n, 9, 3, 64, True)),
    Growth("paged_attention", "keys", 2048, lambda n: attention.paged_attention(1, 1, n, 14, 2, 64, "f32")),
    Growth("transpose", "rows", 256, lambda n: indexing.transpose((n, 4096), (1, 0))),
    Growth("cumsum", "columns", 1 << 20, lambda n: indexing.cumsum(1, n)),
    Growth("reduce", "columns", 1 << 20, lambda n: indexing.reduce((1, n), "sum", 1)),
    Growth("top_k", "columns", 1 << 20, lambda n: indexing.top_k(1, n, 50)),
    Growth("gating", "tokens", 1 << 14, lambda n: routing.gating(n, 8, 64)),
    Growth("topk_topp_sampling", "entries", 1 << 17, lambda n: routing.sampling(1, n, 50)),
]


def growth_rows(growth: Growth, device: keel.Device, rounds: int) -> Iterator[Row]:
    """Each row has Keel's growth, and as its limit the growth of the arithmetic or of the operands."""
    trials, costs, operands, peaks = {}, [], [], []
    for size in growth.size, FACTOR * growth.size:
        work = growth.build(size)
        results, extra = _run_once(work, device)
        costs.append(work.flops or work.traffic(results))
        operands.append(sum(arrays.array_of(x).nbytes for x in (*work.keel.operands, *results)))
        peaks.append(operands[-1] + extra)
        # The small size must not have the cache to its advantage.
        others = [growth.build(size) for _ in range(1, min(copies_for(operands[-1]), _FEW_COPIES))]
        trials[str(size)] = timing.Trial([each.keel.prepare(device, copies=1).calls[0] for each in (work, *others)])
    small, large = interleaved_medians(trials, rounds).values()
    yield Row.cost(f"time of {growth.name}", "times", large / small, costs[1] / costs[0], LEAST_TIME_RATIO)
    yield Row.cost(
        f"memory of {growth.name}", "times", peaks[1] / peaks[0], operands[1] / operands[0], LEAST_MEMORY_RATIO
    )


def _status_bytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) << 10


def _run_once(work: Work, device: keel.Device) -> tuple[list[arrays.Array], int]:
    """The results, and how far a run raises the resident peak on a queue that has no workspace yet."""
    prepared = work.keel.prepare(device, copies=1)
    queue = keel.Queue(device)
    timing.release_freed_memory()
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = _status_bytes("VmRSS")
    prepared.calls[0](queue).wait()
    return prepared.results, max(_status_bytes("VmHWM") - before, 0)


def sparsity_rows(device: keel.Device, limits: Limits | None, rounds: int) -> Iterator[Row]:
    """linear_sparse with a quarter of the blocks, against linear with all."""
    for tokens in 1, 128:
        work, dense = products.linear_sparse(tokens, 4864, 896), products.linear(tokens, 4864, 896, "f32")
        ours = work.keel.prepare(device)
        trials = {"sparse": timing.Trial(ours.calls), "Keel linear": timing.Trial(dense.keel.prepare(device).calls)}
        times = interleaved_medians(trials, rounds)
        name = f"linear_sparse a quarter full against linear [{tokens},896] to 4864"
        yield Row.time(
            name, times.pop("sparse"), times, work.least_microseconds(ours.results, limits), LEAST_SPARSE_GAIN
        )
