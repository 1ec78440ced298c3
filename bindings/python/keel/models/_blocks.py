"""Which blocks of a cache are held, and by how many sequences."""

from collections import Counter
from collections.abc import Iterable, Sequence


class BlockPool:
    """A block is free when nothing holds it."""

    def __init__(self, count: int) -> None:
        self._free = list(reversed(range(count)))  # Taken from the end, so used pages are reused.
        self._holders = [0] * count

    @property
    def free_count(self) -> int:
        return len(self._free)

    def is_shared(self, block: int) -> bool:
        return self._holders[block] > 1

    def copies_needed(self, written: Iterable[int]) -> int:
        """Each writer to a shared block takes a copy, except one that is left as its only holder."""
        return sum(min(writers, self._holders[block] - 1) for block, writers in Counter(written).items())

    def take(self) -> int:
        block = self._free.pop()
        self._holders[block] = 1
        return block

    def claim(self, blocks: Sequence[int]) -> None:
        """Holds these blocks, whether or not they are free."""
        self.share(blocks)
        self._free = [block for block in self._free if self._holders[block] == 0]

    def share(self, blocks: Iterable[int]) -> None:
        for block in blocks:
            self._holders[block] += 1

    def release(self, blocks: Sequence[int]) -> None:
        for block in reversed(blocks):
            self._holders[block] -= 1
            if self._holders[block] == 0:
                self._free.append(block)
