"""Awkward places to keep an array: any axis order, gaps, negative strides and odd addresses."""

import numpy as np

POISON = 0xFF  # NaN in every float type and -1 in every signed one, so a stray read shows in the result.
MARGIN = 256  # Bytes on each side: more than the widest vector.


class Scattered:
    """A copy of `values`, as `array`, laid out at random in a larger buffer that is otherwise poison."""

    def __init__(self, values, rng):
        rank, itemsize = values.ndim, values.dtype.itemsize
        # Half of all layouts keep rows contiguous, since kernels have a faster path for those.
        whole_rows = rank > 0 and rng.random() < 0.5
        fastest_first = [rank - 1, *rng.permutation(rank - 1)] if whole_rows else rng.permutation(rank)

        strides, first, span = [0] * rank, MARGIN + int(rng.choice([0, 1, itemsize])), itemsize
        for axis in fastest_first:
            size = max(values.shape[axis], 1)
            step = 1 if whole_rows and axis == rank - 1 else int(rng.choice([1, 1, -1, 2]))
            strides[axis] = step * span
            first += (size - 1) * span if step < 0 else 0
            span *= size * abs(step) + int(rng.integers(2))

        self._buffer = np.full(span + 2 * MARGIN + itemsize, POISON, np.uint8)
        self.array = np.ndarray(values.shape, values.dtype, self._buffer, first, strides)
        self._bytes = np.ndarray((*values.shape, itemsize), np.uint8, self._buffer, first, (*strides, 1))
        self.array.view(f"u{itemsize}")[...] = values.view(f"u{itemsize}")

    def assert_gaps_untouched(self, what):
        written = np.count_nonzero(self._buffer != POISON) - np.count_nonzero(self._bytes != POISON)
        assert written == 0, f"{written} bytes outside {what} were written; its strides are {self.array.strides}"


def poisoned(shape, dtype):
    size = int(np.prod(shape, dtype=int))
    return np.full(size * dtype.itemsize, POISON, np.uint8).view(dtype).reshape(shape)
