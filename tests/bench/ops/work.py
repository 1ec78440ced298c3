"""What a case is."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

from measure import Limits
from ops.arrays import Array, array_of, cache_bytes
from ops.engines import Keel, Peer, cold_bytes

PROMPT = 512
PHASES = {"prompt": PROMPT, "generation": 1}


@dataclasses.dataclass(frozen=True)
class Work:
    keel: Keel
    peers: Sequence[Peer]
    flops: float = 0
    """Of products alone. Other arithmetic is held against the bandwidth limit."""
    bytes_moved: float | None = None
    """By default, that of all inputs and outputs."""
    tolerance: float = 1e-5
    """How far a peer's result may be from Keel's, as a share of its norm."""
    in_integers: bool = False
    """Whether the products are of bytes."""

    def traffic(self, results: Sequence[Array]) -> float:
        if self.bytes_moved is not None:
            return self.bytes_moved
        return sum(array_of(operand).nbytes for operand in (*self.keel.operands, *results))

    def least_microseconds(self, results: Sequence[Array], limits: Limits | None) -> float | None:
        """What the machine allows. Whatever is not cold is taken to be in the cache, as far as it fits."""
        if limits is None:
            return None
        traffic = self.traffic(results)
        from_memory = max(min(cold_bytes(self.keel.operands), traffic), traffic - cache_bytes())
        peak = limits.integer_ops if self.in_integers else limits.flops
        return 1e6 * max(
            self.flops / peak, from_memory / limits.bytes_per_second, traffic / limits.cached_bytes_per_second
        )


class Case(NamedTuple):
    operator: str
    detail: str
    phase: str
    build: Callable[[], Work]

    @property
    def name(self) -> str:
        return f"{self.operator} {self.detail}, {self.phase}"


def case(operator: str, detail: str, phase: str, build: Callable[..., Work], *arguments: object) -> Case:
    return Case(operator, detail, phase, lambda: build(*arguments))


def both_phases(operator: str, detail: str, build: Callable[..., Work], *arguments: object) -> list[Case]:
    """`build` takes the number of tokens first, and that replaces the T in `detail`."""
    return [
        case(operator, detail.replace("T,", f"{tokens},"), phase, build, tokens, *arguments)
        for phase, tokens in PHASES.items()
    ]
