"""The inputs of a model's graph: packing them, and bringing them to its device."""

import itertools

import numpy as np

import keel
from keel import Device, Queue
from keel.models._signature import BLOCK_TOKENS


class Chunk:
    """The inputs of one run, as lists."""

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.positions: list[int] = []
        self.slots: list[int] = []
        self.block_table: list[list[int]] = []
        self.kv_lens: list[int] = []
        self.q_lens: list[int] = []
        self.rows: list[int] = []

    def add(self, tokens: list[int], start: int, blocks: list[int], wanted_rows: int) -> None:
        """Packs a run of one sequence's tokens, and asks for the logits of its last `wanted_rows`."""
        positions = range(start, start + len(tokens))
        self.tokens += tokens
        self.positions += positions
        self.slots += [blocks[p // BLOCK_TOKENS] * BLOCK_TOKENS + p % BLOCK_TOKENS for p in positions]
        self.block_table.append(blocks)
        self.kv_lens.append(positions.stop)
        self.q_lens.append(len(tokens))
        self.rows += range(len(self.tokens) - wanted_rows, len(self.tokens))


class Inputs:
    """The inputs of runs of one shape. They are views of one buffer, so another device needs a single upload."""

    def __init__(self, device: Device, table_width: int, tokens: int, batch: int, rows: int) -> None:
        bounds = list(itertools.accumulate([0, tokens, tokens, tokens, batch, batch, rows, batch * table_width]))
        self._array = np.zeros(bounds[-1], np.int32)
        self._lists, self._table = self._array[: bounds[-2]], self._array[bounds[-2] :].reshape(batch, table_width)
        self._blocks: list[list[int]] = [[] for _ in range(batch)]  # What the device's table holds.
        on_host = keel.from_dlpack(self._array)
        self._buffer = on_host if device.host_memory else keel.empty(bounds[-1], "i32", device)
        self._all, self._without_table = (self._buffer, on_host), (self._buffer[: bounds[-2]], on_host[: bounds[-2]])
        ids, positions, slots, kv_lens, q_lens, wanted, table = (
            self._buffer[start:end] for start, end in itertools.pairwise(bounds)
        )
        self.tensors = [ids, positions, slots, table.reshape(batch, table_width), kv_lens, q_lens, wanted]

    def write(self, chunk: Chunk) -> None:
        self._lists[:] = chunk.tokens + chunk.positions + chunk.slots + chunk.kv_lens + chunk.q_lens + chunk.rows
        stale = [row for row, blocks in enumerate(chunk.block_table) if blocks != self._blocks[row]]
        for row in stale:
            self._table[row, : len(chunk.block_table[row])] = chunk.block_table[row]
            self._blocks[row] = []  # In case the upload fails.
        if not self._buffer.device.host_memory:
            target, source = self._all if stale else self._without_table
            target.copy_from(source)
        for row in stale:
            self._blocks[row] = list(chunk.block_table[row])


class StepInputs:
    """The inputs of one sequence's single tokens. Between two runs, the device sets `token` and adds 1 to `counters`.

    So only a new block needs an upload. Their addresses never change, which lets a driver replay what it recorded.
    """

    def __init__(self, device: Device, table_width: int) -> None:
        inputs = Inputs(device, table_width, tokens=1, batch=1, rows=1)
        self._buffer, self.tensors = inputs._buffer, inputs.tensors
        self.token, self.counters = self._buffer[:1], self._buffer[1:4]  # The position, the slot and the length.
        self._position, self._blocks = -1, list[int]()

    def place(self, position: int, blocks: list[int], queue: Queue | None) -> None:
        """Says where the next run's token goes."""
        if position != self._position + 1 or position % BLOCK_TOKENS == 0 or blocks != self._blocks:
            slot = blocks[-1] * BLOCK_TOKENS + position % BLOCK_TOKENS
            values = np.array([position, slot, position + 1, 1, 0, *blocks], np.int32)
            self._buffer[1 : 1 + len(values)].copy_from(values, queue)
            self._blocks = list(blocks)
        self._position = position
