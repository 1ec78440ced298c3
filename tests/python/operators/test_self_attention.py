"""self_attention, padded and packed."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import keel

from .attention import any_options, attend, cached, check, codings, heads_and_widths
from .floats import BF16, BOOL, F16, F32, I8, I32, I64, assert_same_bits, normal
from .harness import out_of_range
from .layouts import poisoned
from .strategies import examples, floats, index_dtypes, rngs


def packed(rng, q_lens, kv_lens, heads=(4, 2), width=(16, 16), dtypes=(F32, F32, F32), index_dtype=I32):
    return {
        "q": normal(rng, (sum(q_lens), heads[0], width[0]), dtypes[0], 2),
        "k": cached(rng, (sum(kv_lens), heads[1], width[0]), dtypes[1]),
        "v": cached(rng, (sum(kv_lens), heads[1], width[1]), dtypes[2]),
        "q_lens": np.array(q_lens, index_dtype),
        "kv_lens": np.array(kv_lens, index_dtype),
    }


def padded(arguments, spare=0):
    """The same sequences, padded with NaN. Lengths are left out where they say nothing."""
    result = dict(arguments)
    for lengths, names in (("q_lens", "q"), ("kv_lens", "kv")):
        real = np.arange(arguments[lengths].max() + spare) < arguments[lengths][:, None]
        for name in names:
            result[name] = poisoned((*real.shape, *arguments[name].shape[1:]), arguments[name].dtype)
            result[name][real] = arguments[name]
        result[lengths] = None if real.all() else arguments[lengths]
    return result


def sequences(q, k, v, q_lens=None, kv_lens=None, mask=None, q_scale=None, **rest):
    def places(x, lengths):
        if x.ndim == 3:
            return [slice(end - length, end) for end, length in zip(np.cumsum(lengths), lengths, strict=True)]
        return [(b, slice(x.shape[1] if lengths is None else lengths[b])) for b in range(len(x))]

    q_scale = np.broadcast_to(1 if q_scale is None else q_scale, q.shape[:-2])
    for b, (tokens, keys) in enumerate(zip(places(q, q_lens), places(k, kv_lens), strict=True)):
        count, own_mask = len(q[tokens]), None
        if mask is not None:
            masks = mask.reshape((1,) * (4 - mask.ndim) + mask.shape)
            own_mask = masks[b % len(masks), :, :count, : len(k[keys])].swapaxes(0, 1)
        yield attend(q[tokens], k[keys], v[keys], own_mask, q_scale=q_scale[tokens], **rest)
        if q.ndim == 4:
            yield attend(q[b, count:], k[b, :0], v[b, :0], scale=1.0)


def run_and_check(host, arguments):
    return check(host, "self_attention", arguments, sequences(**arguments))


@examples(100)
@given(st.data(), rngs, heads_and_widths(), st.sampled_from(["packed", 0, 3]), index_dtypes)
def test_every_shape_type_and_option(host, data, rng, sizes, padding, index_dtype):
    kv_lens = data.draw(st.lists(st.integers(0, 20) | st.integers(0, 150), min_size=1, max_size=3))
    q_lens = [data.draw(st.integers(0, 25)) for _ in kv_lens]
    dtypes = data.draw(st.tuples(floats, floats | st.just(I8), floats | st.just(I8)))
    arguments = packed(rng, q_lens, kv_lens, *sizes, dtypes, index_dtype)
    spare = 1 if padding == "packed" else padding
    if padding != "packed":
        arguments = padded(arguments, padding)
    mask_shape = (len(q_lens), sizes[0][0], max(q_lens) + spare, max(kv_lens) + spare)
    arguments |= data.draw(codings(rng, arguments["k"], arguments["v"]))
    run_and_check(host, arguments | data.draw(any_options(rng, arguments["q"].shape, mask_shape)))


@pytest.mark.parametrize(
    ("q_lens", "kv_lens", "options"),
    [
        ([400], [400], {"causal": 1}),
        ([300, 77], [300, 500], {}),
        ([500], [520], {"causal": 1, "window": 200}),
        ([330], [100], {"causal": 1}),
        ([30], [3000], {"window": 2000}),
    ],
    ids=["prompt", "encoder", "window", "few-keys", "few-queries"],
)
def test_blocks_that_take_several_tiles(host, rng, q_lens, kv_lens, options):
    run_and_check(host, padded(packed(rng, q_lens, kv_lens, (2, 1), (96, 80), (F32, F16, BF16))) | options)


@pytest.mark.parametrize("tokens", [1, 3])
def test_latent_attention_whose_values_are_a_view_of_its_keys(host, rng, tokens):
    arguments = padded(packed(rng, [tokens], [140], (40, 1), (576, 1), (BF16, BF16, BF16)))
    run_and_check(host, arguments | {"v": arguments["k"][..., :512], "causal": 1})


@pytest.mark.own_kernels("the same bits in any batch")
@pytest.mark.parametrize("dtype", [BOOL, F32])
def test_a_padding_mask_gives_the_bits_of_lengths(host, rng, dtype):
    arguments = padded(packed(rng, [30, 30, 30], [300, 17, 129]))
    expected = run_and_check(host, arguments)[0]
    real = (np.arange(300) < arguments.pop("kv_lens")[:, None])[:, None, None]
    mask = real if dtype == BOOL else np.where(real, 0, -np.inf).astype(dtype)
    assert_same_bits(host.run("self_attention", **arguments, mask=mask), expected)


def test_a_finite_mask_over_a_whole_row_hides_nothing(host, rng):
    arguments = padded(packed(rng, [20], [40]))
    y = host.run("self_attention", **arguments, mask=np.array(np.finfo(F32).min))
    np.testing.assert_allclose(y[0], np.broadcast_to(arguments["v"][0].mean(0).repeat(2, 0), y[0].shape), atol=1e-6)


def test_one_scale_for_each_position_serves_every_sequence(host, rng):
    run_and_check(host, padded(packed(rng, [5, 3], [9, 9])) | {"q_scale": np.linspace(1, 2, 5, dtype=F32)})


def test_padded_packed_paged_and_alone_give_the_same_bits(host, rng):
    arguments = packed(rng, [150, 1, 40], [150, 300, 41], (6, 2), (64, 64)) | {"causal": 1}
    whole = host.run("self_attention", **arguments)
    batch = padded(arguments)
    assert_same_bits(host.run("self_attention", **batch)[np.arange(150) < batch["q_lens"][:, None]], whole)

    caches = {"k_cache": batch["k"], "v_cache": batch["v"], "block_table": np.arange(3)[:, None]}
    lengths = {name: arguments[name] for name in ("q_lens", "kv_lens")}
    assert_same_bits(host.run("paged_attention", q=arguments["q"], **caches, **lengths), whole)

    q, k, v = (batch[name][:1, :140] for name in "qkv")
    assert_same_bits(host.run("self_attention", q=q[:, -1:], k=k, v=v)[0], whole[139:140])


@pytest.mark.parametrize(("tokens", "keys"), [(600, 600), (1, 20_000)], ids=["prompt", "decode"])
def test_urgent_work_that_interrupts_it_changes_no_bit(host, rng, tokens, keys):
    arguments = packed(rng, [tokens], [keys], (4, 2), (64, 64))
    expected = host.run_once("self_attention", **arguments, causal=1)
    slow, urgent = keel.Queue(host.parallel), keel.Queue(host.parallel, priority=5)
    brief = packed(rng, [2], [3])
    op = keel.Op("self_attention", device=host.parallel, causal=1)

    y = op(**arguments, queue=slow)
    for _ in range(50):
        op(**brief, queue=urgent)
        urgent.synchronize()
    slow.synchronize()

    assert_same_bits(np.asarray(y), expected)


@pytest.mark.parametrize("axis", range(4))
def test_an_empty_axis(host, rng, axis):
    arguments = padded(packed(rng, [5, 5], [9, 9]))
    emptied = {name: arguments[name].take([], axis) for name in "qkv"}
    assert host.run("self_attention", **emptied, scale=1.0).shape == emptied["q"].shape


@pytest.mark.parametrize(
    ("layout", "name", "bad"),
    [
        (padded, "q_lens", [2, 4]),
        (padded, "q_lens", [-1, 3]),
        (padded, "kv_lens", [41, 20]),
        (padded, "kv_lens", [40, -(2**63)]),
        (dict, "q_lens", [2, 2]),
        (dict, "q_lens", [3, 3]),
        (dict, "kv_lens", [40, 19]),
        (dict, "kv_lens", [40, 21]),
        (dict, "kv_lens", [-1, 61]),
        (dict, "kv_lens", [2**63 - 1, 2**63 - 1]),
        (dict, "mask", np.ones((2, 40), BOOL)),
        (dict, "mask", np.ones((3, 39), BOOL)),
    ],
)
def test_a_bad_length_fails_by_name(host, rng, layout, name, bad):
    arguments = layout(packed(rng, [2, 3], [40, 20], index_dtype=I64))
    with out_of_range(name):
        host.run_once("self_attention", **arguments | {name: np.asarray(bad)})
