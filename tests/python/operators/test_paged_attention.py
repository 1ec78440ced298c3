"""paged_attention, and i8 caches."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from under_test import DEVICE

from .attention import any_options, attend, cached, check, codings, heads_and_widths
from .floats import BF16, BOOL, F16, F32, FLOATS, I8, I32, I64, NAMES, assert_same_bits, normal, wide
from .harness import out_of_range
from .layouts import poisoned
from .strategies import examples, floats, index_dtypes, rngs

UNUSED_BLOCK = 2**31 - 1
cache_dtypes = pytest.mark.parametrize("cache_dtype", FLOATS, ids=NAMES.get)
on_the_host = pytest.mark.skipif(DEVICE != "host", reason="it aims at the paths of the host's kernel")


def paged(rng, q_lens, kv_lens, heads=(4, 2), width=(16, 16), block_size=16, dtypes=(F32, F32, F32), index_dtype=I32):
    """Inputs in which blocks are shuffled, unused slots hold NaN, and unused table entries are far out of range."""
    counts = [-(-length // block_size) for length in kv_lens]
    free = list(rng.permutation(sum(counts) + 1))
    table = np.full((len(kv_lens), max(counts) + 1), UNUSED_BLOCK, index_dtype)
    caches = [poisoned((len(free), block_size, heads[1], d), t) for d, t in zip(width, dtypes[1:], strict=True)]
    for row, count, length in zip(table, counts, kv_lens, strict=True):
        row[:count] = [free.pop() for _ in range(count)]
        for cache in caches:
            cache[place(row, np.arange(length), block_size)] = cached(rng, (length, *cache.shape[2:]), cache.dtype)
    return {
        "q": normal(rng, (len(kv_lens) if q_lens is None else sum(q_lens), heads[0], width[0]), dtypes[0], 2),
        "k_cache": caches[0],
        "v_cache": caches[1],
        "block_table": table,
        "kv_lens": np.array(kv_lens, index_dtype),
        "q_lens": None if q_lens is None else np.array(q_lens, index_dtype),
    }


def place(table_row, keys, block_size):
    return table_row[keys // block_size], keys % block_size


def sequences(q, k_cache, v_cache, block_table, kv_lens, q_lens=None, mask=None, q_scale=None, causal=1, **rest):
    """Gathers each sequence's keys, and attends over them. A table entry that is never read stands for block 0."""
    block_size = k_cache.shape[1]
    table = np.where(block_table < len(k_cache), block_table, 0)
    if mask is not None:
        mask = np.broadcast_to(mask, (*q.shape[:2], table.shape[1] * block_size))
    bounds = np.cumsum([0, *([1] * len(kv_lens) if q_lens is None else q_lens)])
    for b, keys in enumerate(kv_lens):
        tokens, slots = slice(bounds[b], bounds[b + 1]), place(table[b], np.arange(keys), block_size)
        own_mask = None if mask is None else mask[tokens, :, :keys]
        own_scale = None if q_scale is None else q_scale[tokens]
        yield attend(q[tokens], k_cache[slots], v_cache[slots], own_mask, q_scale=own_scale, causal=causal, **rest)


def run_and_check(host, arguments):
    return check(host, "paged_attention", arguments, sequences(**arguments))


@st.composite
def problems(draw):
    rng = draw(rngs)
    kv_lens = draw(st.lists(st.integers(0, 20) | st.integers(0, 150), min_size=1, max_size=3))
    q_lens = [draw(st.integers(0, min(length, 20))) for length in kv_lens] if draw(st.booleans()) else None
    heads, width = draw(heads_and_widths())
    arguments = paged(
        rng,
        q_lens,
        kv_lens,
        heads,
        width,
        block_size=draw(st.sampled_from([16, 1, 5, 32, 100])),
        dtypes=(draw(floats), draw(floats | st.just(I8)), draw(floats | st.just(I8))),
        index_dtype=draw(index_dtypes),
    )
    return rng, arguments | draw(codings(rng, arguments["k_cache"], arguments["v_cache"]))


@examples(80)
@given(problems())
def test_shapes_and_types(host, problem):
    run_and_check(host, problem[1])


@examples(120)
@given(st.data(), problems())
def test_every_option(host, data, problem):
    rng, arguments = problem
    shape, keys = arguments["q"].shape, arguments["block_table"].shape[1] * arguments["k_cache"].shape[1]
    run_and_check(host, arguments | data.draw(any_options(rng, shape, (*shape[:2], keys))))


@cache_dtypes
@pytest.mark.parametrize(
    ("q_lens", "kv_lens", "options"),
    [
        (None, [1, 1025, 0, 2500], {}),
        (None, [4099], {"window": 1500}),
        ([37, 1, 5], [1301, 1100, 5], {}),
        ([40], [1200], {"window": 700, "softcap": 5.0}),
        ([20], [1100], {"causal": 0}),
        ([270], [270], {}),
    ],
    ids=["decode", "decode-window", "chunks", "chunk-window", "not-causal", "prompt"],
)
def test_long_contexts(host, rng, q_lens, kv_lens, options, cache_dtype):
    arguments = paged(rng, q_lens, kv_lens, heads=(6, 2), width=(32, 32), dtypes=(F32, cache_dtype, cache_dtype))
    run_and_check(host, arguments | options)


@pytest.mark.parametrize(
    ("heads", "width"), [((9, 3), 64), ((14, 2), 64), ((32, 8), 128), ((71, 1), 64), ((2, 2), 256)]
)
def test_the_heads_of_real_models(host, rng, heads, width):
    run_and_check(host, paged(rng, [9, 1], [70, 131], heads, (width, width), dtypes=(F32, F16, F16)))


def test_latent_attention_whose_values_are_a_view_of_its_keys(host, rng):
    arguments = paged(rng, [3, 1], [40, 300], heads=(16, 1), width=(576, 512), dtypes=(BF16, BF16, BF16))
    run_and_check(host, arguments | {"v_cache": arguments["k_cache"][..., :512]})


def test_sequences_may_share_blocks(host, rng):
    arguments = paged(rng, None, [50, 40])
    arguments["block_table"][1, :2] = arguments["block_table"][0, :2]
    run_and_check(host, arguments)


@pytest.mark.parametrize("q_lens", [None, [4]])
def test_scores_far_from_zero(host, rng, q_lens):
    arguments = paged(rng, q_lens, [1100])
    for options in (
        {"scale": 300.0},
        {"mask": np.array(-2000, F32)},
        {"mask": np.linspace(-900, 900, 1120, dtype=F32)},
    ):
        run_and_check(host, arguments | options)


def test_a_row_that_sees_nothing_is_zero(host, rng):
    mask = np.ones((4, 1, 1120), BOOL)
    mask[1], mask[2, :, :1090] = False, False
    y, lse = run_and_check(host, paged(rng, None, [0, 1100, 1100, 9]) | {"mask": mask})
    assert not y[:2].any()
    assert (lse[:2] == -np.inf).all()
    assert np.isfinite(lse[2:]).all()


def test_an_empty_batch(host, rng):
    arguments = paged(rng, None, [3])
    run_and_check(host, arguments | {name: arguments[name][:0] for name in ("q", "block_table", "kv_lens")})


@pytest.mark.parametrize("width", [(0, 8), (8, 0)])
def test_empty_keys_or_values(host, rng, width):
    run_and_check(host, paged(rng, [2, 1], [20, 5], width=width) | {"scale": 0.5})


@pytest.mark.parametrize("causal", [0, 1])
def test_more_queries_than_keys(host, rng, causal):
    run_and_check(host, paged(rng, [9, 2], [4, 0]) | {"causal": causal})


def test_a_cache_with_no_blocks_serves_empty_sequences(host, rng):
    arguments = paged(rng, None, [0, 0])
    run_and_check(host, arguments | {name: arguments[name][:0] for name in ("k_cache", "v_cache")})


def test_a_large_batch_of_short_sequences(host, rng):
    run_and_check(host, paged(rng, rng.integers(0, 3, 300).tolist(), rng.integers(2, 40, 300).tolist()))


@pytest.mark.parametrize("q_lens", [None, [5]])
def test_what_is_outside_the_window_is_never_read(host, rng, q_lens):
    arguments = paged(rng, q_lens, [100]) | {"window": 20}
    first_seen = 100 - (q_lens or [1])[0] - 19
    row = arguments["block_table"][0]
    for cache in ("k_cache", "v_cache"):
        arguments[cache][place(row, np.arange(first_seen), 16)] = np.nan
    row[: first_seen // 16] = UNUSED_BLOCK
    assert np.isfinite(run_and_check(host, arguments)[0]).all()


@pytest.mark.parametrize("cache", ["k_cache", "v_cache"])
@pytest.mark.parametrize("window", [0, 3])
def test_nan_reaches_only_the_queries_that_see_it(host, rng, cache, window):
    arguments = paged(rng, [12], [40]) | {"window": window}
    arguments[cache][(*place(arguments["block_table"][0], 33, 16), 1)] = np.nan

    y, _ = run_and_check(host, arguments)

    assert np.flatnonzero(np.isnan(y).any(axis=(1, 2))).tolist() == list(range(5, 8 if window else 12))


@pytest.mark.parametrize("q_lens", [None, [5]])
def test_keys_that_a_mask_hides_may_hold_nan(host, rng, q_lens):
    arguments = paged(rng, q_lens, [40]) | {"mask": np.arange(64) % 3 != 1}
    expected = run_and_check(host, arguments)[0]
    for cache in ("k_cache", "v_cache"):
        arguments[cache][place(arguments["block_table"][0], np.arange(1, 40, 3), 16)] = np.nan
    assert_same_bits(host.run("paged_attention", **arguments), expected)


@pytest.mark.parametrize("options", [{}, {"softcap": 2.0}, {"clamp_min": -1.0, "clamp_max": 1.0}], ids=str)
def test_nan_in_a_query_stays_in_its_head(host, rng, options):
    arguments = paged(rng, [6], [40]) | options
    arguments["q"][2, 1, 0] = np.nan
    y, _ = run_and_check(host, arguments)
    assert np.argwhere(np.isnan(y).any(axis=2)).tolist() == [[2, 1]]


@pytest.mark.own_kernels("the same bits in any batch")
@cache_dtypes
@pytest.mark.parametrize("window", [0, 300])
def test_a_token_has_the_same_bits_in_any_chunk_or_batch(host, rng, cache_dtype, window):
    arguments = paged(rng, [70, 3], [1060, 9], (6, 2), (64, 64), dtypes=(F32, cache_dtype, cache_dtype))
    arguments |= {"window": window}
    whole = host.run_once("paged_attention", **arguments)

    for start, end in [(0, 1), (33, 34), (34, 35), (69, 70), (1, 3), (5, 40), (40, 70)]:
        chunk = {
            "q": arguments["q"][start:end],
            "block_table": arguments["block_table"][:1],
            "kv_lens": np.array([990 + end]),
            "q_lens": np.array([end - start]) if end - start > 1 else None,
        }
        assert_same_bits(host.run("paged_attention", **arguments | chunk), whole[start:end], f"tokens {start}:{end}")


@on_the_host
@pytest.mark.parametrize(
    ("group", "width", "cache_dtype"),
    [
        (1, 112, F16),
        (2, 96, BF16),
        (4, 80, F32),
        (5, 72, F16),
        (6, 48, F32),
        (8, 80, BF16),
        (9, 32, F16),
        (17, 24, F32),
    ],
    ids=lambda value: NAMES.get(value, str(value)),
)
def test_each_shape_of_a_block_of_sums(host, rng, group, width, cache_dtype):
    """The tokens end at every vector of a stretch, and the widths leave panels of every size."""
    arguments = paged(rng, [130], [135], (group, 1), (width, width), dtypes=(F32, cache_dtype, cache_dtype))
    tokens = np.arange(0, 130, 8)
    alone = {"block_table": arguments["block_table"].repeat(len(tokens), 0), "kv_lens": tokens + 6, "q_lens": None}

    decoded, _ = run_and_check(host, arguments | alone | {"q": arguments["q"][tokens]})

    assert_same_bits(host.run_once("paged_attention", **arguments)[tokens], decoded)


@on_the_host
@pytest.mark.parametrize("q_lens", [None, [30]])
def test_a_hidden_infinity_that_the_first_query_sees_spoils_no_other(host, rng, q_lens):
    arguments = paged(rng, q_lens, [40], heads=(3, 1)) | {"mask": np.ones((1, 3, 64), BOOL)}
    arguments["mask"][0, 1:, 2] = False
    expected = host.run_once("paged_attention", **arguments)
    arguments["v_cache"][(*place(arguments["block_table"][0], 2, 16), 0, 5)] = np.inf

    y = host.run_once("paged_attention", **arguments)

    assert np.isinf(y[:, 0, 5]).all()
    assert_same_bits(y[:, 1:], expected[:, 1:])


def test_the_block_size_and_the_width_of_the_table_change_no_bit(host, rng):
    arguments = paged(rng, [5], [700], block_size=700)
    block = arguments["block_table"][0, 0]
    table = np.full((1, 900), -1)
    table[0, :100] = np.arange(100)
    small_blocks = {name: arguments[name][block].reshape(100, 7, 2, 16) for name in ("k_cache", "v_cache")}
    assert_same_bits(
        host.run("paged_attention", **arguments | small_blocks | {"block_table": table}),
        host.run("paged_attention", **arguments),
    )


@pytest.mark.parametrize(
    ("name", "where", "bad"),
    [
        ("block_table", (1, 1), 6),
        ("block_table", (0, 0), -1),
        ("block_table", (0, 2), 2**32),
        ("kv_lens", 0, 65),
        ("kv_lens", 1, -1),
        ("kv_lens", 1, 2**63 - 1),
        ("q_lens", 0, 3),
        ("q_lens", 0, 1),
        ("q_lens", 1, -3),
        ("q_lens", slice(None), [-1, 6]),
        ("q_lens", slice(None), 2**63 - 1),
    ],
)
def test_a_bad_index_or_length_fails_by_name(host, rng, name, where, bad):
    arguments = paged(rng, [2, 3], [40, 20], index_dtype=I64)
    arguments[name][where] = bad
    with out_of_range(name):
        host.run_once("paged_attention", **arguments)


@pytest.mark.parametrize("kv_lens", [[20_000], [9000, 3, 700], [5000] * 13], ids=["one", "ragged", "many"])
def test_decoding_contexts_that_take_several_tiles(host, rng, kv_lens):
    run_and_check(host, paged(rng, None, kv_lens, heads=(7, 1), width=(48, 48), dtypes=(F32, F16, F16)))


@pytest.mark.own_kernels("the same bits in any batch")
@examples(25)
@given(st.data(), rngs, heads_and_widths(), floats | st.just(I8))
def test_decoding_gives_the_bits_of_a_prompt_with_any_option(host, data, rng, sizes, dtype):
    arguments = paged(rng, [40], [150], *sizes, dtypes=(F32, dtype, dtype))
    shape, keys = arguments["q"].shape, arguments["block_table"].size * 16
    arguments |= data.draw(codings(rng, arguments["k_cache"], arguments["v_cache"]))
    arguments |= data.draw(any_options(rng, shape, (*shape[:2], keys))) | {"causal": 1, "outputs": ["y", "lse"]}
    alone = {"block_table": arguments["block_table"].repeat(40, 0), "kv_lens": np.arange(111, 151), "q_lens": None}

    results = [host.run_once("paged_attention", **arguments | changes) for changes in (alone, {})]

    for decoded, prompt in zip(*results, strict=True):
        assert_same_bits(decoded, prompt)


@examples(30)
@given(st.data(), rngs, st.integers(1, 3), st.sampled_from([1, 20, 64, 576]), floats, st.sampled_from([I8, F16]))
def test_an_i8_cache_holds_the_nearest_codes(host, data, rng, heads, width, dtype, v_dtype):
    fresh = {letter: normal(rng, (30, heads, width), dtype) for letter in "kv"}
    caches = [cached(rng, (5, 8, heads, width), cache_dtype) for cache_dtype in (I8, v_dtype)]
    coding = data.draw(codings(rng, *caches))
    slots = rng.permutation(40)[:30]
    slots[::7] = -1

    results = host.run("reshape_and_cache", **fresh, slots=slots, **coding, state=caches)

    for letter, before, after in zip("kv", caches, results, strict=True):
        exact = wide(fresh[letter])
        if before.dtype == I8:  # The quotient is rounded to f32, as ONNX's is.
            quotient = (exact / wide(coding[f"{letter}_scale"])).astype(F32)
            exact = np.clip(np.rint(quotient) + coding.get(f"{letter}_zero", 0), -128, 127)
        expected = before.copy()
        expected.reshape(40, heads, width)[slots[slots >= 0]] = exact[slots >= 0]
        assert_same_bits(after, expected, letter)
