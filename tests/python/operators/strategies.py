"""What Hypothesis chooses: shapes, types and options. NumPy fills in the data from a drawn seed."""

import os

import numpy as np
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

from .floats import DTYPES, FLOATS, I32, I64

MOST_EXAMPLES = int(os.environ.get("KEEL_TEST_EXAMPLES", "").strip() or 10**6)

floats = st.sampled_from(FLOATS)
any_dtype = st.sampled_from(list(DTYPES.values()))
index_dtypes = st.sampled_from([I32, I64])
rngs = st.integers(0, 2**32 - 1).map(np.random.default_rng)

# Short, and on both sides of each vector width.
lengths = st.integers(1, 35) | st.sampled_from([47, 48, 49, 63, 64, 65, 127, 128, 129, 200])


def examples(count):
    """The same `count` examples on every run."""
    return settings(
        max_examples=min(count, MOST_EXAMPLES),
        derandomize=True,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
        phases=[Phase.generate, Phase.shrink],
    )


def batches(min_rank=0, max_rank=2):
    """Leading axes, which are now and then empty."""
    return st.lists(st.sampled_from([1, 2, 3, 4, 5, 7, 2, 3, 0]), min_size=min_rank, max_size=max_rank).map(tuple)


def shapes(max_rank=3):
    return st.builds(lambda batch, length: (*batch, length), batches(max_rank=max_rank - 1), lengths)


@st.composite
def broadcastable_to(draw, shape):
    kept = shape[draw(st.integers(0, len(shape))) :]
    return tuple(1 if draw(st.booleans()) else size for size in kept)


def axes(rank):
    return st.integers(-rank, rank - 1)
