"""The paged key/value cache, and feeding tokens through a model."""

from __future__ import annotations

import functools
import operator
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import SupportsIndex

import keel
from keel import DType, Error, Op, Status, Tensor
from keel._error import invalid
from keel.models._blocks import BlockPool
from keel.models._cache_memory import CacheMemory, blocks_for, token_pages
from keel.models._inputs import Chunk, Inputs
from keel.models._signature import BLOCK_TOKENS, Dimensions

CHUNK_TOKENS = 512  # Bounds the workspace that a long prompt takes.


class Sequence:
    """One stream of tokens in a cache. Its blocks go back to the cache when it is dropped."""

    def __init__(self, cache: Cache) -> None:
        self.cache = cache
        self._length = 0
        self._blocks: list[int] = []
        weakref.finalize(self, cache._pool.release, self._blocks)

    @property
    def length(self) -> int:
        return self._length

    @property
    def blocks(self) -> tuple[int, ...]:
        """Where its tokens are in the cache, for `Cache.adopt`."""
        return tuple(self._blocks)

    def pages(self) -> list[Tensor]:
        """Dense views that hold its keys and values, to send or to receive into.

        Laid end to end, they are in the same order for any sequence of this model and length, whatever its blocks.
        """
        return token_pages(self.cache._state, self._blocks, self._length)

    def feed(self, tokens: Iterable[SupportsIndex], *, all_rows: bool = False, out: Tensor | None = None) -> Tensor:
        """Appends tokens, and gives f32 logits: [1, vocab] after the last, or [tokens, vocab] with `all_rows`."""
        return self.cache.feed({self: tokens}, all_rows=all_rows, out=out)

    def fork(self) -> Sequence:
        """A new sequence with the same tokens so far. The two share blocks, and copy one only to write to it."""
        twin = Sequence(self.cache)
        self.cache._pool.share(self._blocks)
        twin._blocks += self._blocks
        twin._length = self._length
        return twin

    def truncate(self, length: int) -> None:
        """Forgets all but the first `length` tokens."""
        if not 0 <= length <= self._length:
            raise invalid(f"length: expected 0 to {self._length}, got {length}")
        kept = blocks_for(length)
        self.cache._pool.release(self._blocks[kept:])
        del self._blocks[kept:]
        self._length = length


class Cache:
    """Blocks of keys and values that sequences take as they grow. One thread at a time may use it."""

    def __init__(self, op: Op, dimensions: Dimensions, memory: CacheMemory) -> None:
        self._op = op
        self._dimensions = dimensions
        self._state = memory.state
        self._block_count = memory.state[0].shape[0]
        self._pool = BlockPool(self._block_count)
        self.storage = memory.storage
        """All of a shareable cache as one tensor, to export. Otherwise None."""
        # The same for every step, however long the sequences are, so that one plan serves all of generation.
        self._table_width = min(self._block_count, blocks_for(dimensions.context_length))
        self._inputs = functools.lru_cache(maxsize=4)(functools.partial(Inputs, op.device, self._table_width))

    @property
    def capacity(self) -> int:
        return self._block_count * BLOCK_TOKENS

    @property
    def bytes_in_use(self) -> int:
        """The size of the blocks that sequences hold."""
        total = sum(tensor.nbytes for tensor in self._state)
        return total // self._block_count * (self._block_count - self._pool.free_count)

    def sequence(self) -> Sequence:
        """A new, empty sequence."""
        return Sequence(self)

    def adopt(self, length: int, blocks: Iterable[SupportsIndex] | None = None) -> Sequence:
        """A sequence of `length` tokens that another process has read.

        Their keys and values are in `blocks` of a shared cache already. Without `blocks`, fill in its `pages()`.
        """
        if not 0 <= length <= self._dimensions.context_length:
            raise invalid(f"length: expected 0 to {self._dimensions.context_length}, got {length}")
        sequence, count = Sequence(self), blocks_for(length)
        if blocks is None:
            self._require_free(count)
            sequence._blocks.extend(self._pool.take() for _ in range(count))
        else:
            given = list(map(operator.index, blocks))
            if len(given) != count or len({block for block in given if 0 <= block < self._block_count}) != count:
                raise invalid(f"blocks: expected {count} different ones below {self._block_count}, got {given}")
            self._pool.claim(given)
            sequence._blocks += given
        sequence._length = length
        return sequence

    def feed(
        self, batch: Mapping[Sequence, Iterable[SupportsIndex]], *, all_rows: bool = False, out: Tensor | None = None
    ) -> Tensor:
        """Appends tokens to several sequences at once. Each gets the bits that it would get alone.

        The logits have a row for each sequence in order, or with `all_rows` for each token. `out` is where they go.
        A call that fails leaves every sequence as it was.
        """
        feeds = {sequence: self._checked(sequence, tokens) for sequence, tokens in batch.items()}
        shape = sum(map(len, feeds.values())) if all_rows else len(feeds), self._dimensions.vocab_size
        if out is not None and (out.dtype, out.shape) != (DType.F32, shape):
            raise invalid(f"out: expected f32{list(shape)}, got {out.dtype}{list(out.shape)}")
        logits = keel.empty(shape, "f32", self._op.device) if out is None else out
        counts = {sequence: len(tokens) for sequence, tokens in feeds.items()}
        self._grow(counts, lambda: self._run_in_chunks(feeds, all_rows, logits))
        return logits

    def _grow(self, counts: Mapping[Sequence, int], run: Callable[[], None]) -> None:
        """Gives each sequence room for so many tokens, which `run` then writes. If that fails, none has grown."""
        try:
            self._take_blocks(counts)
            run()
            for sequence, count in counts.items():
                sequence._length += count
        except BaseException:
            for sequence in counts:
                sequence.truncate(sequence.length)
            raise

    def _checked(self, sequence: Sequence, tokens: Iterable[SupportsIndex]) -> list[int]:
        size = self._dimensions
        ids = list(map(operator.index, tokens))
        if sequence.cache is not self:
            raise invalid("batch: a sequence belongs to another cache")
        if not ids:
            raise invalid("tokens: expected at least one")
        for extreme in (min(ids), max(ids)):
            if not 0 <= extreme < size.vocab_size:
                raise Error(Status.OUT_OF_RANGE, f"tokens: expected ids from 0 to {size.vocab_size - 1}, got {extreme}")
        if sequence.length + len(ids) > size.context_length:
            raise Error(
                Status.LIMIT_EXCEEDED,
                f"tokens: {sequence.length + len(ids)} would pass the model's context of {size.context_length}",
            )
        return ids

    def _take_blocks(self, counts: Mapping[Sequence, int]) -> None:
        needs = {s: blocks_for(s._length + count) - len(s._blocks) for s, count in counts.items()}
        continuing = [s for s in counts if s._length % BLOCK_TOKENS and self._pool.is_shared(s._blocks[-1])]
        needed = sum(needs.values()) + (
            self._pool.copies_needed(s._blocks[-1] for s in continuing) if continuing else 0
        )
        if needed == 0:
            return
        self._require_free(needed)
        for sequence in continuing:
            self._unshare_last_block(sequence)
        for sequence, count in needs.items():
            sequence._blocks.extend(self._pool.take() for _ in range(count))

    def _require_free(self, needed: int) -> None:
        if needed > self._pool.free_count:
            raise Error(
                Status.OUT_OF_MEMORY,
                f"the cache is full: this needs {needed} more blocks of {BLOCK_TOKENS} tokens, "
                f"and {self._pool.free_count} are free",
            )

    def _unshare_last_block(self, sequence: Sequence) -> None:
        shared = sequence._blocks[-1]
        if not self._pool.is_shared(shared):  # The others have all taken copies.
            return
        unused = own = self._pool.take()
        try:
            for tensor in self._state:
                tensor[own : own + 1].copy_from(tensor[shared : shared + 1])
            sequence._blocks[-1], unused = own, shared
        finally:
            self._pool.release([unused])

    def _run_in_chunks(self, feeds: Mapping[Sequence, list[int]], all_rows: bool, logits: Tensor) -> None:
        first_row = 0
        for chunk in self._chunks(feeds, all_rows):
            rows = len(chunk.rows)
            inputs = self._inputs(len(chunk.tokens), len(chunk.q_lens), rows)
            inputs.write(chunk)
            place = logits if rows == logits.shape[0] else logits[first_row : first_row + rows]
            self._op.launch(inputs.tensors, [place, *self._state])
            first_row += rows

    def _chunks(self, feeds: Mapping[Sequence, list[int]], all_rows: bool) -> Iterable[Chunk]:
        chunk = Chunk()
        for sequence, tokens in feeds.items():
            whole = sequence.length + len(tokens) > self._dimensions.chunkable_length
            done = 0
            while done < len(tokens):
                if len(chunk.tokens) >= CHUNK_TOKENS:
                    yield chunk
                    chunk = Chunk()
                part = tokens if whole else tokens[done : done + CHUNK_TOKENS - len(chunk.tokens)]
                wanted = len(part) if all_rows else int(done + len(part) == len(tokens))
                chunk.add(part, sequence.length + done, sequence._blocks, wanted)
                done += len(part)
        if chunk.tokens:
            yield chunk
