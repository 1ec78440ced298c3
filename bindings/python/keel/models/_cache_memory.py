"""The tensors of a key/value cache, and where a sequence's tokens lie in them."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import keel
from keel import Device, DType, Tensor
from keel._error import invalid
from keel.models._signature import BLOCK_TOKENS, Dimensions


def blocks_for(tokens: int) -> int:
    return -(-tokens // BLOCK_TOKENS)


class CacheMemory(NamedTuple):
    """`state` is each layer's keys and values, as the graph takes them. `storage` holds them all, if shareable."""

    state: list[Tensor]
    storage: Tensor | None

    @classmethod
    def allocate(cls, size: Dimensions, dtype: DType, device: Device, capacity: int, shareable: bool) -> Self:
        if not 1 <= capacity < 2**31 - BLOCK_TOKENS:
            raise invalid(f"capacity: expected a positive count of tokens that fits in 32 bits, got {capacity}")
        shape = _storage_shape(size, blocks_for(capacity))
        if shareable:
            return cls.within(size, dtype, device, keel.empty(shape, dtype, device, shareable=True))
        # Apart, since Linux refuses one allocation larger than its memory even if little of it will be touched.
        return cls([_by_block(keel.empty(shape[1:], dtype, device)) for _ in range(shape[0])], None)

    @classmethod
    def within(cls, size: Dimensions, dtype: DType, device: Device, storage: Tensor) -> Self:
        if not isinstance(storage, Tensor):
            raise invalid(f"storage: expected a keel.Tensor, got {type(storage).__name__}")
        shape = _storage_shape(size, max(storage.shape[2:3], default=1))
        if (storage.dtype, storage.shape, storage.device.name) != (dtype, shape, device.name) or storage.read_only:
            raise invalid(
                f"storage: expected a writable {dtype}{list(shape)} on {device.name}, as this model's caches have; "
                f"got {'a read-only ' if storage.read_only else ''}{storage}"
            )
        return cls([_by_block(storage[i : i + 1].reshape(*shape[1:])) for i in range(shape[0])], storage)


def _storage_shape(size: Dimensions, blocks: int) -> tuple[int, ...]:
    # Attention reads one head at a time, and memory streams faster when that head's keys lie together.
    return 2 * size.layers, size.kv_heads, blocks, BLOCK_TOKENS, size.head_dim


def _by_block(by_head: Tensor) -> Tensor:
    return by_head.permute(1, 2, 0, 3)


def token_pages(state: Sequence[Tensor], blocks: Sequence[int], length: int) -> list[Tensor]:
    """Dense [tokens, head_dim] views of the first `length` tokens in `blocks`, ordered by tensor, head and position."""
    runs = list(_runs(blocks, length))
    _, _, heads, head_dim = state[0].shape
    return [
        tensor.view((tokens, head_dim), (head_dim, 1), first * tensor.strides[0] + head * tensor.strides[2])
        for tensor, head, (first, tokens) in itertools.product(state, range(heads), runs)
    ]


def _runs(blocks: Sequence[int], length: int) -> Iterator[tuple[int, int]]:
    """The first block, and the count of tokens, of each stretch of consecutive blocks."""
    for _, group in itertools.groupby(enumerate(blocks), lambda entry: entry[1] - entry[0]):
        (index, first), *rest = group
        yield first, min((1 + len(rest)) * BLOCK_TOKENS, length - index * BLOCK_TOKENS)
