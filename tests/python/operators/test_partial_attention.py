"""Attention over parts of the keys: relay_attention, razor_attention and fa_update."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from .attention import attend, check, heads_and_widths
from .floats import EPS, F32, I64, assert_close, assert_same_bits, normal, wide
from .harness import out_of_range
from .layouts import poisoned
from .strategies import batches, examples, floats, index_dtypes, lengths, rngs

scales = st.sampled_from([0.0, 0.3])


def relayed(rng, kv_lens, group, shared_lens, heads=(4, 2), width=(16, 16), dtypes=(F32,) * 5, index_dtype=I64):
    """Inputs with NaN past every length."""

    def padded(counts, channels, dtype):
        x = poisoned((len(counts), max(counts, default=0), heads[1], channels), dtype)
        for row, count in zip(x, counts, strict=True):
            row[:count] = normal(rng, row[:count].shape, dtype)
        return x

    lists = {"kv_lens": kv_lens, "group": group, "shared_lens": shared_lens}
    return {
        "q": normal(rng, (len(group), heads[0], width[0]), dtypes[0], 2),
        "k": padded(kv_lens, width[0], dtypes[1]),
        "v": padded(kv_lens, width[1], dtypes[2]),
        "shared_k": padded(shared_lens, width[0], dtypes[3]),
        "shared_v": padded(shared_lens, width[1], dtypes[4]),
    } | {name: np.array(items, index_dtype) for name, items in lists.items()}


def concatenated(q, k, v, shared_k, shared_v, kv_lens, group, shared_lens, scale=0.0):
    for b, g in enumerate(group):
        keys, values = (
            np.concatenate([wide(shared[g, : shared_lens[g]] if g >= 0 else own[b, :0]), wide(own[b, : kv_lens[b]])])
            for shared, own in ((shared_k, k), (shared_v, v))
        )
        yield attend(q[b : b + 1], keys, values, scale=scale)


def check_relay(host, arguments):
    return check(host, "relay_attention", arguments, concatenated(**arguments))[0]


@examples(50)
@given(st.data(), rngs, heads_and_widths(), st.tuples(*[floats] * 5), index_dtypes, scales)
def test_relay_attention(host, data, rng, sizes, dtypes, index_dtype, scale):
    counts = st.integers(0, 20) | st.integers(0, 300)
    kv_lens, shared_lens = data.draw(st.lists(counts, max_size=9)), data.draw(st.lists(counts, max_size=3))
    group = rng.integers(-1, len(shared_lens), len(kv_lens))
    check_relay(host, relayed(rng, kv_lens, group, shared_lens, *sizes, dtypes, index_dtype) | {"scale": scale})


@pytest.mark.parametrize("batch", [5, 200])
def test_a_relayed_sequence_gets_the_bits_that_it_gets_alone(host, rng, batch):
    arguments = relayed(rng, rng.integers(0, 40, batch), np.arange(batch) % 2, [700, 130], (6, 2), (64, 64))
    together = check_relay(host, arguments)
    for b in (0, 3):
        alone = {name: arguments[name][b : b + 1] for name in ("q", "k", "v", "kv_lens", "group")}
        assert_same_bits(host.run("relay_attention", **arguments | alone), together[b : b + 1])


@pytest.mark.parametrize(
    ("name", "bad"),
    [("group", 2), ("group", -2), ("kv_lens", 10), ("kv_lens", -1), ("shared_lens", 31), ("shared_lens", -(2**63))],
)
def test_a_bad_group_or_length_fails_by_name(host, rng, name, bad):
    arguments = relayed(rng, [9, 4, 1], [0, 0, -1], [30, 20])
    arguments[name][1] = bad
    with out_of_range(name):
        host.run_once("relay_attention", **arguments)


def razor_mask(tokens, keys, tile_len, q_tiles, kv_tiles, pre_tokens=128, next_tokens=128, block=128):
    i, j = np.arange(tokens)[:, None], np.arange(keys)
    a, c = i % tile_len // block, j % tile_len // block
    near = (a - pre_tokens // block < c) & (c < a + next_tokens // block)
    return near | (i >= q_tiles * tile_len) | (j >= kv_tiles * tile_len)


def check_razor(host, q, k, v, pattern, scale=0.0):
    mask = razor_mask(q.shape[1], k.shape[1], **pattern)[:, None]
    expected = [attend(*sequence, mask, scale=scale) for sequence in zip(q, k, v, strict=True)]
    return check(host, "razor_attention", {"q": q, "k": k, "v": v, "scale": scale} | pattern, expected)[0]


@examples(50)
@given(st.data(), rngs, heads_and_widths(), st.sampled_from([1, 2, 0]), st.sampled_from([4, 1, 7, 32]), scales)
def test_razor_attention(host, data, rng, sizes, batch, block, scale):
    (heads, kv_heads), (width, value_width) = sizes
    counts = st.sampled_from([2, 1, 3, 0])
    pattern = {"block": block, "tile_len": data.draw(st.integers(1, 45))}
    pattern |= {name: data.draw(counts) for name in ("q_tiles", "kv_tiles")}
    pattern |= {name: block * data.draw(counts) for name in ("pre_tokens", "next_tokens")}
    tokens, keys = (pattern[name] * pattern["tile_len"] + 5 * data.draw(counts) for name in ("q_tiles", "kv_tiles"))
    shapes = (tokens, heads, width), (keys, kv_heads, width), (keys, kv_heads, value_width)
    check_razor(host, *(normal(rng, (batch, *shape), data.draw(floats)) for shape in shapes), pattern, scale)


def test_razor_attention_keeps_nan_in_a_hidden_block_out(host, rng):
    q, k, v = normal(rng, (3, 1, 620, 1, 128))
    pattern = {"tile_len": 300, "q_tiles": 2, "kv_tiles": 2}
    expected = check_razor(host, q, k, v, pattern)
    k[0, 430], v[0, 130] = np.nan, np.nan
    expected[0, razor_mask(620, 620, **pattern)[:, 130]] = np.nan
    assert_same_bits(host.run("razor_attention", q=q, k=k, v=v, **pattern), expected)


def check_update(host, parts, lse):
    y, lse_out = host.run("fa_update", parts=parts, lse=lse, outputs=["y", "lse_out"])
    exact = np.logaddexp.reduce(wide(lse), axis=0, initial=-np.inf)
    terms = np.where((lse == -np.inf)[..., None], 0, np.exp(wide(lse) - exact)[..., None] * wide(parts))
    roundings = 6 + len(parts) ** 0.5 + np.nan_to_num(exact - wide(lse), posinf=0)[..., None]
    assert_close(y, terms.sum(0), parts.dtype, EPS * (roundings * np.abs(terms)).sum(0))
    assert_close(lse_out, exact, F32, EPS * (6 + len(parts) ** 0.5 + np.abs(exact)))
    return y


@examples(50)
@given(rngs, st.integers(0, 5), batches(), lengths | st.just(0), floats, st.sampled_from([0, 1000, -1000]))
def test_fa_update_ignores_parts_that_saw_nothing(host, rng, count, batch, width, dtype, centre):
    parts, lse = normal(rng, (count, *batch, width), dtype), normal(rng, (count, *batch), scale=5) + centre
    ignored = rng.random(lse.shape) < 0.3
    parts[ignored], lse[ignored] = np.nan, -np.inf
    check_update(host, parts, lse)


@pytest.mark.parametrize("shape", [(3, 700, 40), (2, 2, 5000), (700, 3, 100)], ids=str)
def test_fa_update_over_many_tiles(host, rng, shape):
    check_update(host, normal(rng, shape), normal(rng, shape[:-1]))


def test_nan_in_a_part_that_counts_stays_in_its_row(host, rng):
    parts, lse = normal(rng, (3, 5, 20)), normal(rng, (3, 5))
    parts[1, 1, 0], lse[0, 3] = np.nan, np.nan
    assert np.isnan(check_update(host, parts, lse)).sum(axis=1).tolist() == [0, 1, 0, 20, 0]


def test_fa_update_makes_the_whole_from_attention_over_parts(host, rng):
    q, (k, v) = normal(rng, (1, 7, 4, 16)), normal(rng, (2, 1, 200, 2, 16))
    pieces = [
        host.run("self_attention", q=q, k=k[:, part], v=v[:, part], outputs=["y", "lse"])
        for part in (slice(30), slice(0), slice(30, 200))
    ]
    parts, lse = map(np.stack, zip(*pieces, strict=True))

    y, lse_out = host.run("fa_update", parts=parts, lse=lse, outputs=["y", "lse_out"])

    exact_y, y_error, exact_lse, lse_error = attend(q[0], k[0], v[0])
    assert_close(y[0], exact_y, F32, y_error)
    assert_close(lse_out[0], exact_lse, F32, lse_error)
