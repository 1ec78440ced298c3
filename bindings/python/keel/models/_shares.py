"""Which part of a model each rank holds.

Every matrix is divided by its outputs, and the ranks gather the results. Dividing some by their inputs would halve the
count of collectives, but it reorders their sums. Rounding activations to 8 bits magnifies that far past 1e-3.
"""

import itertools
from dataclasses import dataclass

from keel.models._signature import Dimensions


@dataclass(frozen=True)
class Shares:
    """All shares are equally long, as `all_gather` needs. Where they cannot tile the whole, the last ones overlap."""

    rank: int = 0
    ranks: int = 1

    def length(self, count: int) -> int:
        return -(-count // self.ranks)

    def of(self, count: int) -> range:
        """This rank's share of so many things."""
        length = self.length(count)
        start = min(self.rank * length, count - length)
        return range(start, start + length)

    def first_held(self, count: int) -> range:
        """The part of its share that no lower rank holds."""
        return range(self.rank * self.length(count), self.of(count).stop)

    def kv_heads(self, size: Dimensions) -> range:
        """Those that its query heads read. Two ranks that need the same one each compute and cache it."""
        heads, readers = self.of(size.heads), size.heads // size.kv_heads
        return range(heads[0] // readers, heads[-1] // readers + 1)

    def attention_runs(self, size: Dimensions) -> list[tuple[slice, slice]]:
        """Its query heads and key/value heads, cut wherever the count of the one to each of the other changes."""
        readers = size.heads // size.kv_heads
        counts = [len(list(heads)) for _, heads in itertools.groupby(self.of(size.heads), lambda head: head // readers)]
        runs, query, kv = [], 0, 0
        for count, alike in itertools.groupby(counts):
            length = len(list(alike))
            runs.append((slice(query, query + count * length), slice(kv, kv + length)))
            query, kv = query + count * length, kv + length
        return runs
