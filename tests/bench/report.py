"""A benchmark's results, for people and as JSON."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from typing import Self

MICROSECONDS = "us"


@dataclasses.dataclass(frozen=True)
class Row:
    """One case. A larger `ratio` is better for Keel, and should reach `target`."""

    case: str
    unit: str
    keel: float
    peers: Mapping[str, float]
    limit: float | None
    ratio: float | None
    target: float = 1.0

    @classmethod
    def speed(
        cls, case: str, unit: str, keel: float, peers: Mapping[str, float], limit: float | None, target: float = 1.0
    ) -> Self:
        """Keel against its fastest peer. `limit` is the most that the hardware could do."""
        return cls(case, unit, keel, peers, limit, keel / max(peers.values()) if peers else None, target)

    @classmethod
    def share(cls, case: str, unit: str, keel: float, limit: float, target: float) -> Self:
        """A speed against the most that it could be."""
        return cls(case, unit, keel, {}, limit, keel / limit, target)

    @classmethod
    def cost(cls, case: str, unit: str, keel: float, budget: float, target: float = 1.0) -> Self:
        return cls(case, unit, keel, {}, budget, budget / keel, target)

    @classmethod
    def time(cls, case: str, keel: float, peers: Mapping[str, float], limit: float | None, target: float) -> Self:
        """As `speed`, in microseconds. `limit` is the least that the hardware would need."""
        return cls(case, MICROSECONDS, keel, peers, limit, min(peers.values()) / keel if peers else None, target)


def as_json(rows: Sequence[Row]) -> str:
    return json.dumps([dataclasses.asdict(row) for row in rows], indent=2)


def _figure(value: float) -> str:
    return f"{value:.0f}" if value >= 1000 else f"{value:#.4g}"


def _cells(row: Row) -> list[str]:
    fastest = min if row.unit in {MICROSECONDS, "x"} else max
    best = fastest(row.peers, key=row.peers.__getitem__, default="")
    peer = _figure(row.peers[best]) if best else ""
    ratio = "" if row.ratio is None else f"{row.ratio:.2f}"
    target = "" if row.ratio is None else f"{row.target:g} {'met' if row.ratio >= row.target else 'MISSED'}"
    limit = "" if row.limit is None else _figure(row.limit)
    return [row.case, row.unit, _figure(row.keel), peer, limit, ratio, target, best]


def as_table(rows: Sequence[Row]) -> str:
    lines = [["case", "unit", "keel", "peer", "limit", "ratio", "target", "fastest peer"], *map(_cells, rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    template = "  ".join(f"{{:{side}{width}}}" for side, width in zip("<<>>>><<", widths, strict=True))
    return "\n".join(template.format(*line).rstrip() for line in lines)
