import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from .floats import F32, FLOATS, NAMES, assert_same_bits, normal
from .products import check, run_plain_and_packed
from .strategies import batches, broadcastable_to, examples, floats, lengths, rngs

sizes = lengths | st.integers(0, 3)


@examples(70)
@given(st.data(), rngs, batches(max_rank=3), st.integers(0, 14), sizes, sizes, floats, floats)
def test_batches_broadcast(host, data, rng, batch, m, n, k, a_dtype, b_dtype):
    a = normal(rng, (*data.draw(broadcastable_to(batch)), m, k), a_dtype)
    b = normal(rng, (*data.draw(broadcastable_to(batch)), k, n), b_dtype)
    check(run_plain_and_packed(host, rng, "matmul", a=a, b=b), a_dtype, a, b.swapaxes(-1, -2))


@pytest.mark.parametrize("dtype", FLOATS, ids=NAMES.get)
@pytest.mark.parametrize(
    ("batch", "m", "n", "k"), [(1, 1, 1500, 600), (2, 3, 200, 1100), (3, 130, 150, 70), (900, 2, 3, 4)]
)
def test_many_tiles_have_the_bits_of_linear(host, rng, batch, m, n, k, dtype):
    a, b = normal(rng, (batch, m, k)), normal(rng, (batch, k, n), dtype)
    y = run_plain_and_packed(host, rng, "matmul", a=a, b=b)
    check(y, F32, a, b.swapaxes(-1, -2))
    assert_same_bits(y[-1], host.run_once("linear", x=a[-1], weight=np.ascontiguousarray(b[-1].T)))


def test_heads_that_are_views(host, rng):
    q, k = (normal(rng, (2, 37, 3, 24)).transpose(0, 2, 1, 3) for _ in range(2))
    check(run_plain_and_packed(host, rng, "matmul", a=q, b=k.swapaxes(-1, -2)), F32, q, k)
