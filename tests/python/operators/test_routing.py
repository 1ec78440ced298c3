"""gating and moe_combine."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from .floats import BF16, EPS, F32, I32, I64, assert_close, assert_same_bytes, normal, wide
from .harness import out_of_range
from .strategies import examples, floats, index_dtypes, lengths, rngs

OUTPUTS = ["token_index", "offsets", "source_index", "inverse"]


def gating(ids, experts):
    flat = ids.ravel()
    kept = np.flatnonzero(np.isin(flat, experts))
    source = kept[np.argsort(flat[kept], kind="stable")]
    inverse = np.full(flat.size, -1)
    inverse[source] = np.arange(source.size)
    offsets = np.cumsum([0, *np.bincount(flat[kept], minlength=experts[-1] + 1)[experts]])
    unused = np.full(flat.size - source.size, -1)
    return (
        np.append(source // max(ids.shape[1], 1), unused),
        offsets,
        np.append(source, unused),
        inverse.reshape(ids.shape),
    )


def check_gating(host, ids, count, local):
    results = host.run("gating", expert_ids=ids, num_experts=count, local_experts=local or None, outputs=OUTPUTS)
    for port, result, expected in zip(OUTPUTS, results, gating(ids, local or list(range(count))), strict=True):
        assert_same_bytes(result, expected.astype(I32), port)


@examples(80)
@given(st.data(), rngs, st.integers(0, 40), st.integers(0, 8), st.integers(1, 70), index_dtypes)
def test_gating(host, data, rng, tokens, choices, count, dtype):
    local = sorted(data.draw(st.just([]) | st.sets(st.integers(0, count - 1))))
    check_gating(host, rng.integers(-1, count, (tokens, choices), dtype), count, local)


@pytest.mark.parametrize(("count", "local"), [(64, []), (64, [3, 4, 60]), (20_000, [])], ids=str)
def test_gating_over_many_tiles(host, rng, count, local):
    check_gating(host, rng.integers(-1, count, (10_001, 7)), count, local)


def test_gating_with_thousands_of_local_experts(host, rng):
    local = sorted({0, 31, 32, 1023, 1024, 4999, *rng.choice(5000, 2500).tolist()})
    check_gating(host, rng.permutation(5000).reshape(1250, 4), 5000, local)


def test_gating_gives_no_inverse_unless_asked(host):
    results = host.run("gating", expert_ids=np.array([[2, 0], [0, 1]], I32), num_experts=3)
    assert [result.tolist() for result in results] == [[0, 1, 1, 0], [0, 2, 3, 4], [1, 2, 3, 0]]


@pytest.mark.parametrize("local", [None, [1]])
@pytest.mark.parametrize("bad", [4, -2, 2**32, 2**32 - 1, -(2**63)])
def test_an_expert_out_of_range_fails(host, bad, local):
    with out_of_range("expert_ids"):
        host.run_once("gating", expert_ids=np.array([[0, bad]], I64), num_experts=4, local_experts=local)


def check_combine(host, rng, tokens, choices, width, dtype, weight_dtype=F32, index_dtype=I32):
    x, weights = normal(rng, (tokens * choices, width), dtype), normal(rng, (tokens, choices), weight_dtype)
    inverse = rng.permutation(len(x)).reshape(tokens, choices).astype(index_dtype)
    dropped = rng.random(inverse.shape) < 0.2
    terms = np.where(dropped[..., None], 0, wide(weights)[..., None] * wide(x)[inverse])
    x[inverse[dropped]], weights[dropped], inverse[dropped] = np.nan, np.nan, -1

    y = host.run("moe_combine", x=x, inverse=inverse, weights=weights)

    assert_close(y, terms.sum(1), dtype, EPS * choices * abs(terms).sum(1))


@examples(60)
@given(rngs, st.integers(0, 5), st.integers(0, 18), st.just(0) | lengths, floats, floats, index_dtypes)
def test_moe_combine(host, rng, tokens, choices, width, dtype, weight_dtype, index_dtype):
    check_combine(host, rng, tokens, choices, width, dtype, weight_dtype, index_dtype)


@pytest.mark.parametrize(("tokens", "choices", "width", "dtype"), [(130, 4, 1030, F32), (1, 9, 20_001, BF16)])
def test_moe_combine_over_many_tiles(host, rng, tokens, choices, width, dtype):
    check_combine(host, rng, tokens, choices, width, dtype)


@pytest.mark.parametrize("bad", [2, -2, 2**32, -(2**63)])
def test_a_row_out_of_range_fails(host, bad):
    with out_of_range("inverse"):
        host.run_once(
            "moe_combine", x=np.ones((2, 3), F32), inverse=np.array([[0, bad]], I64), weights=np.ones((1, 2), F32)
        )


def test_routing_brings_each_token_back_from_its_experts(host, rng):
    x, gains = normal(rng, (33, 20)), normal(rng, 8)
    weights, ids = host.run("top_k", x=normal(rng, (33, 8)), k=3)
    token, offsets, _, inverse = host.run("gating", expert_ids=ids, num_experts=8, outputs=OUTPUTS)
    results = host.run("gather", x=x, index=token) * np.repeat(gains, np.diff(offsets))[:, None]

    y = host.run("moe_combine", x=results, inverse=inverse, weights=weights)

    terms = (wide(weights) * wide(gains)[ids])[..., None] * wide(x)[:, None]
    assert_close(y, terms.sum(1), F32, 4 * EPS * abs(terms).sum(1))
