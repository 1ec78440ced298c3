"""rope and dynamic_ntk."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import keel

from .floats import EPS, F32, I32, NAMES, assert_close, assert_same_bits, normal, wide
from .harness import out_of_range
from .strategies import batches, examples, floats, index_dtypes, lengths, rngs


def check_rotated(y, x, cos, sin, positions, mode="half", sections=1):
    channels = np.arange(2 * cos.shape[1])
    if mode == "interleaved":
        first, second = channels[0::2], channels[1::2]
    else:
        first, second = channels.reshape(sections, 2, cos.shape[1] // sections).swapaxes(0, 1).reshape(2, cos.shape[1])
    pairs = wide(x)[..., first] + 1j * wide(x)[..., second]
    turned = pairs * (wide(cos) + 1j * wide(sin))[positions][..., None, :]

    exact, error = wide(x), np.zeros(x.shape)
    exact[..., first], exact[..., second] = turned.real, turned.imag
    error[..., first] = error[..., second] = 2 * EPS * np.abs(pairs)
    assert_close(y, exact, x.dtype, error)


def tables(rng, rows, pairs, dtype=F32):
    angles = rng.uniform(0, 2 * np.pi, (rows, pairs))
    return {"cos": np.cos(angles).astype(dtype), "sin": np.sin(angles).astype(dtype)}


@examples(120)
@given(st.data(), rngs, batches(min_rank=1), lengths, st.sampled_from([0, 0, 1, 10]), floats, floats)
def test_rope(host, data, rng, tokens, pairs, unrotated, dtype, table_dtype):
    mode, sections = data.draw(st.sampled_from([("half", 1), ("interleaved", 1), ("half", 2)]))
    table = tables(rng, 9, pairs * sections, table_dtype)
    width = 2 * pairs * sections + unrotated
    inputs = {"q": normal(rng, (*tokens, data.draw(st.integers(1, 4)), width), dtype)}
    if data.draw(st.booleans()):
        inputs["k"] = normal(rng, (*tokens, data.draw(st.integers(1, 2)), width), data.draw(floats))
    positions = rng.integers(0, 9, tokens).astype(data.draw(index_dtypes)) if data.draw(st.booleans()) else None
    options = {"mode": mode, "sections": sections, **table}

    results = host.run_all("rope", **inputs, positions=positions, outputs=[f"{x}_out" for x in inputs], **options)

    for y, x in zip(results, inputs.values(), strict=True):
        check_rotated(y, x, positions=np.arange(tokens[-1]) if positions is None else positions, **options)


@pytest.mark.parametrize(("q_heads", "k_heads", "pairs"), [(0, 2, 4), (2, 0, 4), (2, 1, 0)])
def test_rope_with_one_part_empty(host, rng, q_heads, k_heads, pairs):
    q, k, table = normal(rng, (5, q_heads, 8)), normal(rng, (5, k_heads, 8)), tables(rng, 5, pairs)
    for y, x in zip(host.run("rope", q=q, k=k, **table), (q, k), strict=True):
        check_rotated(y, x, positions=np.arange(5), **table)


def test_rope_over_many_tiles(host, rng):
    q, k, table = normal(rng, (700, 9, 64)), normal(rng, (700, 3, 64)), tables(rng, 2048, 32)
    positions = rng.integers(0, 2048, 700)

    q_out, k_out = host.run("rope", q=q, k=k, positions=positions, outputs=["q_out", "k_out"], **table)

    check_rotated(q_out, q, positions=positions, **table)
    check_rotated(k_out, k, positions=positions, **table)
    assert_same_bits(host.run("rope", q=q[-1:], positions=positions[-1:], **table), q_out[-1:], "a token alone")


@pytest.mark.parametrize("bad", [9, -1, 2**32, -(2**63)])
def test_rope_fails_on_a_position_outside_the_table(host, rng, bad):
    with out_of_range("positions"):
        host.run_once("rope", q=normal(rng, (3, 2, 8)), positions=np.array([0, bad, 8]), **tables(rng, 9, 4))


def test_rope_without_positions_fails_when_the_table_is_too_short(host, rng):
    with pytest.raises(keel.Error, match=r"\b(cos|positions)\b"):
        host.run_once("rope", q=normal(rng, (10, 2, 8)), **tables(rng, 9, 4))


def check_tables(results, angles, dtype, error):
    for y, function in zip(results, (np.cos, np.sin), strict=True):
        assert_close(y, function(angles), dtype, error)


def scaled_frequencies(length, dim, base, factor, max_position):
    if length > max_position > 0:
        base *= (factor * length / max_position - factor + 1) ** (dim / (dim - 2))
    return base ** (-2 * np.arange(dim // 2) / dim)


sequence_lengths = st.lists(st.integers(0, 6), min_size=1, max_size=4)


@examples(80)
@given(st.data(), rngs, sequence_lengths, lengths, st.sampled_from([50, 200_000, 2**24]), floats, index_dtypes)
def test_dynamic_ntk_with_given_frequencies(host, data, rng, seq_lens, pairs, reach, dtype, index_dtype):
    positions = rng.integers(0, reach, sum(seq_lens)).astype(index_dtype)
    rows = data.draw(st.sampled_from([1, len(seq_lens)]))
    inv_freq = (10 ** rng.uniform(-6, 0, (rows, pairs))).astype(data.draw(floats))
    packed = rows > 1 or data.draw(st.booleans())

    results = host.run(
        "dynamic_ntk",
        positions=positions,
        seq_lens=np.array(seq_lens, index_dtype) if packed else None,
        inv_freq=inv_freq,
        dtype=NAMES[dtype],
    )

    per_token = np.repeat(np.broadcast_to(inv_freq, (len(seq_lens), pairs)), seq_lens, axis=0)
    check_tables(results, wide(positions.astype(F32)[:, None] * per_token.astype(F32)), dtype, 2 * EPS)


@examples(80)
@given(
    rngs,
    sequence_lengths,
    st.sampled_from([4, 6, 64, 130]),
    st.sampled_from([10000.0, 1e6]),
    st.sampled_from([1.0, 4.0]),
    st.sampled_from([0, 16, 100, 10_000]),
)
def test_dynamic_ntk_scales_each_sequence_by_its_own_length(host, rng, seq_lens, dim, base, factor, max_position):
    sequences = [rng.integers(0, rng.choice([16, 300]), length) for length in seq_lens]
    options = {"dim": dim, "base": base, "factor": factor, "max_position": max_position}

    results = host.run(
        "dynamic_ntk",
        positions=np.concatenate(sequences),
        seq_lens=np.array(seq_lens) if len(seq_lens) > 1 else None,
        **options,
    )

    angles = np.concatenate([np.outer(p, scaled_frequencies(p.max(initial=0) + 1, **options)) for p in sequences])
    check_tables(results, angles, F32, 2 * EPS * (1 + 2 * angles))


def test_dynamic_ntk_over_many_tiles_with_its_defaults(host):
    positions = np.arange(3000, dtype=I32)
    angles = np.outer(positions, 10000.0 ** (-np.arange(32) / 32))
    check_tables(host.run("dynamic_ntk", positions=positions, dim=64), angles, F32, 2 * EPS * (1 + 2 * angles))


def test_dynamic_ntk_finds_the_largest_position_in_any_tile(host):
    positions = np.ones(5000, I32)
    positions[2500] = 999
    options = {"dim": 64, "base": 10000.0, "factor": 2.0, "max_position": 100}
    angles = np.outer(positions, scaled_frequencies(1000, **options))
    check_tables(host.run("dynamic_ntk", positions=positions, **options), angles, F32, 2 * EPS * (1 + 2 * angles))


@pytest.mark.parametrize("seq_lens", [[2, 3], [1, 2], [-1, 5], [2**62, 2**62, 2**62, 2**62, 4]])
def test_dynamic_ntk_fails_on_lengths_that_do_not_add_up(host, seq_lens):
    with out_of_range("seq_lens"):
        host.run_once("dynamic_ntk", positions=np.arange(4), seq_lens=np.array(seq_lens), dim=8)
