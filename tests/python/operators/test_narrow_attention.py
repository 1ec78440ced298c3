"""Attention with compute="bf16", which CUDA runs on tensor cores, and its fusion with rope and reshape_and_cache."""

import numpy as np
import pytest

import keel
from under_test import DEVICE

from . import test_paged_attention as paging
from . import test_self_attention as dense
from .accelerator import Mirror
from .floats import BF16, F16, F32, I32, I64, NAMES, assert_same_bits, normal
from .harness import as_arrays, out_of_range
from .layouts import Scattered
from .products import vendor_calls

NARROW = {"compute": "bf16"}
CACHES = "k_cache", "v_cache"


def paged(rng, q_lens, kv_lens, heads=(4, 1), width=64, dtypes=(BF16,) * 3, **more):
    """By default only the probabilities are left to round, so the bound is tight."""
    return paging.paged(rng, q_lens, kv_lens, heads, (width, width), dtypes=dtypes, **more) | NARROW


@pytest.mark.parametrize(
    ("q_lens", "kv_lens", "options"),
    [
        (None, [700], {}),
        (None, [2600], {}),
        ([3], [258], {}),
        ([70], [300], {}),
        ([19], [7], {}),
        (None, [1, 513, 0, 64], {}),
        ([2, 0, 1, 0], [300, 5, 40, 0], {}),
        ([37, 1, 0, 5], [290, 600, 3, 5], {}),
        (None, [900], {"window": 300, "scale": 0.3}),
        ([40], [600], {"window": 70, "scale": 0.3}),
    ],
    ids=str,
)
def test_sequences_in_a_cache(host, rng, q_lens, kv_lens, options):
    paging.run_and_check(host, paged(rng, q_lens, kv_lens) | options)


@pytest.mark.parametrize("q_lens", [None, [21, 3]])
@pytest.mark.parametrize(
    ("heads", "width", "dtypes", "block_size", "index_dtype"),
    [((6, 2), 128, (F32, BF16, BF16), 32, I64), ((11, 1), 64, (F16, F32, F16), 5, I32)],
    ids=["wide", "odd"],
)
def test_other_heads_types_and_blocks(host, rng, q_lens, heads, width, dtypes, block_size, index_dtype):
    arguments = paged(rng, q_lens, [300, 45], heads, width, dtypes, block_size=block_size, index_dtype=index_dtype)
    paging.run_and_check(host, arguments)


@pytest.mark.parametrize("layout", [dict, dense.padded], ids=["packed", "padded"])
@pytest.mark.parametrize(("q_lens", "kv_lens"), [([30, 0, 9], [280, 4, 9]), ([2, 1], [300, 20])], ids=str)
def test_dense_sequences(host, rng, layout, q_lens, kv_lens):
    dense.run_and_check(host, layout(dense.packed(rng, q_lens, kv_lens, (4, 1), (64, 64), (BF16,) * 3)) | NARROW)


@pytest.mark.parametrize("option", [{"softcap": 1.0}, {"clamp_max": 0.5}, {"scale": -0.2}, {"mask": np.arange(64) > 9}])
def test_no_option_is_dropped(host, rng, option):
    paging.run_and_check(host, paged(rng, [12], [40]) | option)


@pytest.mark.parametrize("q_lens", [None, [12]])
def test_scores_far_from_zero(host, rng, q_lens):
    paging.run_and_check(host, paged(rng, q_lens, [300]) | {"scale": 300.0})


@pytest.mark.parametrize("cache", ["k_cache", "v_cache"])
@pytest.mark.parametrize("window", [0, 3])
def test_nan_reaches_only_the_queries_that_see_it(host, rng, cache, window):
    arguments = paged(rng, [12], [40]) | {"window": window}
    expected = host.run_once("paged_attention", **arguments)
    arguments[cache][paging.place(arguments["block_table"][0], 33, 16)] = np.nan
    expected[5 : 8 if window else 12] = np.nan
    assert_same_bits(host.run("paged_attention", **arguments), expected)


@pytest.mark.parametrize("q_lens", [None, [12]])
def test_blocks_outside_the_window_may_be_bad(host, rng, q_lens):
    arguments = paged(rng, q_lens, [400]) | {"window": 21}
    arguments["block_table"][0, :23] = paging.UNUSED_BLOCK
    assert np.isfinite(paging.run_and_check(host, arguments)[0]).all()


@pytest.mark.parametrize("q_lens", [[1], [12], [1, 1], [12, 2]], ids=str)
@pytest.mark.parametrize(
    ("name", "where", "bad"),
    [
        ("block_table", (0, 17), 99),
        ("block_table", (0, 0), -1),
        ("kv_lens", 0, 321),
        ("kv_lens", 0, -1),
        ("q_lens", 0, 0),
        ("q_lens", 0, 2**31 - 1),
    ],
)
def test_a_bad_block_or_length_fails_by_name(host, rng, q_lens, name, where, bad):
    arguments = paged(rng, q_lens, [300, 20][: len(q_lens)])
    arguments[name][where] = bad
    with out_of_range(name):
        host.run_once("paged_attention", **arguments)


@pytest.mark.own_kernels("the same bits in any batch")
@pytest.mark.parametrize("window", [0, 300])
def test_a_token_has_the_same_bits_in_any_chunk_batch_or_cache(host, rng, window):
    arguments = paged(rng, [40, 3], [790, 9], dtypes=(F32, BF16, BF16)) | {"window": window}
    whole = host.run_once("paged_attention", **arguments)

    for start, end in [(0, 1), (17, 19), (39, 40), (5, 40)]:
        lengths = {"kv_lens": np.array([750 + end], I32), "q_lens": np.array([end - start], I32)}
        chunk = {"q": arguments["q"][start:end], "block_table": arguments["block_table"][:1]} | lengths
        assert_same_bits(host.run_once("paged_attention", **arguments | chunk), whole[start:end], f"{start}:{end}")

    k, v = (arguments[name][paging.place(arguments["block_table"][0], np.arange(790), 16)] for name in CACHES)
    y = host.run_once(
        "self_attention", q=arguments["q"][None, :40], k=k[None], v=v[None], causal=1, window=window, **NARROW
    )
    assert_same_bits(y[0], whole[:40])


def new_tokens(rng, q_lens, kv_lens, width=64, dtypes=(F32, BF16, BF16), query_heads=8):
    """The inputs of a model's layer, and its caches."""
    inputs = paging.paged(rng, q_lens, kv_lens, (query_heads, 2), (width, width), dtypes=dtypes)
    caches = [inputs.pop(name) for name in CACHES]
    keys = [np.arange(length - new, length) for new, length in zip(q_lens, kv_lens, strict=True)]
    slots = np.concatenate(
        [row[own // 16] * 16 + own % 16 for row, own in zip(inputs["block_table"], keys, strict=True)]
    )
    k, v = normal(rng, (2, len(slots), 2, width), dtypes[0])
    angles = rng.uniform(0, 7, (len(slots), width // 2)).astype(F32)
    return inputs | {"k": k, "v": v, "cos": np.cos(angles), "sin": np.sin(angles), "slots": slots.astype(I32)}, caches


def layers(host, inputs, caches, *, fuse, shown="", mode="half", compute="bf16"):
    """Runs two layers with the same inputs, and gives their results and then their caches."""
    graph = keel.Graph()
    x = {name: graph.input(name, NAMES[array.dtype], array.shape) for name, array in inputs.items()}
    state = {}
    for layer in range(2):
        own = {f"{name}{layer}": cache for name, cache in zip(CACHES, caches, strict=True)}
        held = [graph.state(name, NAMES[cache.dtype], cache.shape) for name, cache in own.items()]
        state |= {name: keel.from_dlpack(cache).copy(host.parallel) for name, cache in own.items()}
        q, k = graph.node("rope", x["q"], x["cos"], x["sin"], x["k"], outputs=["k_out"], mode=mode)
        held = graph.node("reshape_and_cache", k, x["v"], x["slots"], out=held)
        y = graph.node("paged_attention", q, *held, x["block_table"], x["kv_lens"], x["q_lens"], compute=compute)
        graph.output(f"y{layer}", y)
        if shown:
            graph.output(f"{shown}_out{layer}", {"q": q, "k": k}[shown])
    results = graph.compile(host.parallel, fuse=fuse)(**Mirror(host.parallel).of(inputs), out=state)
    return as_arrays(results)


@pytest.mark.parametrize(
    ("q_lens", "kv_lens", "sizes", "options"),
    [
        ([1], [17], {}, {}),
        ([1], [600], {}, {}),
        ([5], [259], {}, {}),
        ([1, 1, 1], [300, 1, 70], {}, {}),
        ([1] * 17, list(range(1, 18)), {}, {}),
        ([40], [50], {}, {}),
        ([1], [300], {"width": 128, "dtypes": (BF16, F16, F16)}, {}),
        ([20, 1], [20, 9], {"width": 128, "dtypes": (BF16, F16, F16)}, {}),
        ([1], [17], {}, {"shown": "q"}),
        ([1], [17], {}, {"shown": "k"}),
        ([1], [17], {}, {"mode": "interleaved"}),
        ([3], [17], {"width": 24}, {}),
        ([3], [17], {}, {"compute": ""}),
    ],
    ids=str,
)
def test_a_fused_layer_gives_the_bits_of_its_nodes(host, rng, q_lens, kv_lens, sizes, options):
    inputs, caches = new_tokens(rng, q_lens, kv_lens, **sizes)
    if len(inputs["slots"]) > 1:
        inputs["slots"][1] = -1
    expected = layers(host, inputs, caches, fuse=False, **options)
    scattered = {name: Scattered(array, rng).array for name, array in inputs.items()}
    for given in (inputs, scattered):
        for result, wanted in zip(layers(host, given, caches, fuse=True, **options), expected, strict=True):
            assert_same_bits(result, wanted)


@pytest.mark.skipif(not DEVICE.startswith("cuda"), reason="only CUDA fuses all three")
def test_a_fused_layer_of_one_token_is_one_kernel(host, rng):
    keel.reset_statistics()
    layers(host, *new_tokens(rng, [1], [17]), fuse=True)
    assert vendor_calls("cuLaunchKernelEx") == 2


def test_a_fused_layer_may_put_its_result_over_its_new_values(host, rng):
    inputs, caches = new_tokens(rng, [1, 1, 1], [300, 1, 70], query_heads=2)

    def result(fuse):
        graph = keel.Graph()
        x = {name: graph.input(name, NAMES[array.dtype], array.shape) for name, array in inputs.items()}
        own = dict(zip(CACHES, caches, strict=True))
        held = [graph.state(name, NAMES[cache.dtype], cache.shape) for name, cache in own.items()]
        v = graph.node("activation", x["v"], kind="tanh")
        q, k = graph.node("rope", x["q"], x["cos"], x["sin"], x["k"], outputs=["k_out"])
        held = graph.node("reshape_and_cache", k, v, x["slots"], out=held)
        y = graph.node("paged_attention", q, *held, x["block_table"], x["kv_lens"], x["q_lens"], out=v, **NARROW)
        graph.output("y", graph.node("activation", y, kind="tanh"))
        state = {name: keel.from_dlpack(cache).copy(host.parallel) for name, cache in own.items()}
        return as_arrays(graph.compile(host.parallel, fuse=fuse)(**Mirror(host.parallel).of(inputs), out=state))

    for fused, apart in zip(result(True), result(False), strict=True):
        assert_same_bits(fused, apart)


@pytest.mark.parametrize("tokens", [1, 20])
def test_a_fused_layer_fails_by_name(host, rng, tokens):
    inputs, caches = new_tokens(rng, [tokens], [30])
    inputs["slots"][-1] = len(caches[0]) * 16
    with out_of_range("slots"):
        layers(host, inputs, caches, fuse=True)
