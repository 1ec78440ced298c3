"""Seeded arrays, placed in memory alike for every engine."""

import dataclasses
import functools
import math
import mmap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
import numpy.typing as npt

Array: TypeAlias = npt.NDArray[Any]
Shape: TypeAlias = Sequence[int]

DTYPES = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16, "i32": np.int32, "i8": np.int8}
_HUGE_PAGE = 2 << 20
_POOL_SIZE = 1_000_003  # A prime, so that no two rows are alike.


def _unchanged(tensor: Any) -> Any:
    return tensor


@dataclasses.dataclass(frozen=True)
class Cold:
    """An array that a model would read from memory. Calls take turns among copies that outgrow the cache."""

    array: Array
    prepare: Callable[[Any], Any] = _unchanged
    """Views or packs the engine's own tensor, before any timing."""
    share: float = 1
    """How much of it a call reads."""


class Weight(Cold):
    """A cold array that the engine is also told is constant."""


Operand: TypeAlias = Array | Cold


def array_of(operand: Operand) -> Array:
    return operand.array if isinstance(operand, Cold) else operand


@functools.cache
def cache_bytes() -> int:
    """The size of the last level of cache, or a generous guess."""
    sizes = [path.read_text().strip() for path in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")]
    return max((int(size.removesuffix("K")) << 10 for size in sizes), default=64 << 20)


def empty(shape: Shape, dtype: npt.DTypeLike = np.float32) -> Array:
    """Zeros on pages of their own, which are huge if the system allows, and take no memory until they are written."""
    count = math.prod(shape)
    size = count * np.dtype(dtype).itemsize
    alignment = _HUGE_PAGE if size >= _HUGE_PAGE // 2 else mmap.PAGESIZE
    pages = mmap.mmap(-1, size + 2 * alignment, flags=mmap.MAP_PRIVATE)
    if alignment == _HUGE_PAGE and Path("/sys/kernel/mm/transparent_hugepage").exists():
        pages.madvise(mmap.MADV_HUGEPAGE)
    offset = -np.frombuffer(pages, np.uint8).ctypes.data % alignment
    return np.frombuffer(pages, dtype, count, offset).reshape(shape)


def like(array: Array) -> Array:
    return empty(array.shape, array.dtype)


def placed(array: npt.ArrayLike, dtype: npt.DTypeLike | None = None) -> Array:
    """A dense copy."""
    given = np.asarray(array)
    copy = empty(given.shape, dtype or given.dtype)
    copy[...] = given
    return copy


@functools.cache
def _pool() -> Array:
    return np.random.default_rng(0).standard_normal(_POOL_SIZE, np.float32)


def normal(shape: Shape, seed: int = 0, dtype: str = "f32", spread: float = 1) -> Array:
    """Cut from one pool of numbers, since drawing each would take longer than measuring."""
    count = math.prod(shape)
    pool = np.roll(_pool(), seed * 77_777)[:count] * np.float32(spread)
    if np.issubdtype(DTYPES[dtype], np.integer):
        pool = pool.clip(-np.iinfo(DTYPES[dtype]).max, np.iinfo(DTYPES[dtype]).max)
    return placed(np.resize(pool.astype(DTYPES[dtype]), count).reshape(shape))


def permutation(count: int) -> Array:
    return np.random.default_rng(0).permutation(count)
