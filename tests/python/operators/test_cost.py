"""The arithmetic and the memory traffic that traces give, against counts made element by element."""

import itertools

import numpy as np
import pytest

import keel

from .calls import valid_call
from .floats import F16, F32, I8, I32, NAMES, U8
from .harness import as_arrays, out_of_range


@pytest.fixture(scope="module")
def device():
    with keel.Device("host", threads=1) as host:
        yield host


def ones(*shape, dtype=F32):
    return np.ones(shape, dtype)


def totals(trace):
    rows = trace.facts["operators"]["host"].values()
    return sum(row["flops"] for row in rows), sum(row["bytes"] for row in rows)


def check(device, name, flops, touched=None, /, *, state=(), outputs=None, **arguments):
    """`touched` has the number of elements of each port that is not moved once and whole."""
    inputs = {port: x for port, x in arguments.items() if port in {port.name for port in keel.schema(name).inputs}}
    op = keel.Op(name, device=device, **{key: value for key, value in arguments.items() if key not in inputs})
    with keel.Trace() as trace:
        results = as_arrays(op(**inputs, out=state, outputs=outputs))
    names = outputs or [port.name for port in op.schema.outputs]
    ports = [(port, x) for port, given in inputs.items() for x in (given if isinstance(given, list) else [given])]
    ports += itertools.zip_longest(names[: len(results)], results)
    assert totals(trace) == (flops, sum((touched or {}).get(port, x.size) * x.itemsize for port, x in ports))


X = 6 * 70  # The elements of most valid calls' input.
COSTS = {
    "activation": (2 * X, {}),
    "all_gather": (0, {}),
    "all_reduce": (X, {}),
    "all_to_all": (0, {}),
    "as_strided": (0, {"x": 4 * 9}),
    "barrier": (0, {}),
    "broadcast": (0, {}),
    "concat": (0, {}),
    "cumsum": (X, {}),
    "dequantize": (X, {}),
    "dynamic_ntk": (3 * 6 * 9, {}),
    "elementwise": (X, {}),
    "fa_update": (2 * 3 * 6 * 8, {}),
    "fill": (0, {}),
    "gather": (0, {"x": 4 * 70}),
    "gating": (0, {}),
    "grouped_linear": (2 * X * 20, {"weight": 2 * 20 * 70, "bias": 2 * 20}),  # One expert of three has no rows.
    "layer_norm": (8 * X, {}),
    "linear": (2 * X * 70, {}),
    "linear_parallel": (2 * X * 70, {}),
    "linear_sparse": (2 * 6 * 5 * 4 * 10, {}),
    "matmul": (2 * 2 * X * 9, {}),
    "moe_combine": (2 * 2 * X, {}),
    "multinomial": (X, {}),
    "quantize": (X, {}),
    "reduce": (X, {}),
    "reduce_scatter": (X, {}),
    "reduce_scatter_v": (X, {}),
    "reshape_and_cache": (0, {"k_cache": 6 * 2 * 8, "v_cache": 6 * 2 * 8}),
    "rms_norm": (6 * X, {}),
    "rope": (3 * 6 * (4 + 2) * 20, {"cos": 6 * 10, "sin": 6 * 10}),
    "scatter": (4 * 70, {"x": 2 * 4 * 70}),
    "slice": (0, {"x": 4 * len(range(60, 3, -2))}),
    "softmax": (5 * X, {}),
    "split": (0, {}),
    "top_k": (X, {}),
    "topk_topp_sampling": (X, {}),
    "transpose": (0, {}),
}
BUILT_IN = [schema.name for schema in keel.schemas() if "." not in schema.name]


@pytest.mark.parametrize("name", [name for name in BUILT_IN if not name.endswith("_attention")])
def test_every_operator(device, name):
    check(device, name, *COSTS[name], **valid_call(name))


def test_packed_weights_count_their_products_and_their_bytes(device):
    weight = {"weight": ones(48, 32, dtype=U8), "weight_scale": ones(48, 2, dtype=F16)}
    check(device, "linear", 2 * 15 * 48 * 64, x=ones(3, 5, 64), bits=4, **weight)
    op = keel.Op("linear", device=device, bits=4, compute="i8", **weight)
    with keel.Trace() as trace:
        op(ones(15, 64))
    assert totals(trace) == (2 * 15 * 48 * 64, 15 * 64 * 4 + 48 * 32 + 48 * 2 * 2 + 15 * 48 * 4)


def test_what_is_not_touched_is_not_counted(device):
    check(device, "matmul", 2 * 5 * 2 * 3 * 4, {"b": 12}, a=ones(5, 2, 3), b=np.broadcast_to(ones(3, 4), (5, 3, 4)))
    check(device, "gather", 0, x=ones(2, 8), index=np.zeros(50, I32))
    check(device, "fill", 0, {"x": 0}, x=ones(9))
    check(device, "elementwise", 0, a=ones(9), op="cast", dtype="f16")
    check(device, "scatter", 0, {"x": 8}, index=ones(1, dtype=I32), updates=ones(1, 8), state=[ones(99, 8)])
    check(device, "rope", 3 * 30 * 8, {"cos": 12, "sin": 12}, q=ones(5, 3, 2, 8), cos=ones(99, 4), sin=ones(99, 4))
    check(device, "moe_combine", 16, {"x": 8}, x=ones(4, 8), inverse=np.array([[-1, 0], [-1, -1]]), weights=ones(2, 2))
    cache = {"k": ones(3, 2, 8), "slots": np.array([5, 0, -1, 0, 7])[::-2], "state": [ones(9, 4, 2, 8, dtype=F16)]}
    check(device, "reshape_and_cache", 0, {"k": 32, "k_cache": 32}, **cache)
    experts = {"x": ones(9, 8), "weight": ones(4, 5, 8, dtype=I8), "weight_scale": ones(4, 5, 1)}
    touched = {"x": 3 * 8, "weight": 5 * 8, "weight_scale": 5}
    check(device, "grouped_linear", 2 * 3 * 5 * 8, touched, offsets=np.array([1, 1, 4, 4, 4]), **experts)


PER_PAIR = 2 * 4 * (8 + 5)  # Four heads of queries, with keys of 8 channels and values of 5.
LENGTHS = [(3, 9), (6, 2), (0, 4), (1, 0), (1, 7), (6, 6)]
Q_LENS, KV_LENS = np.array(LENGTHS, I32).T
MASKS = list(itertools.product([0, 1], [0, 1, 3, 50]))


def visible(lengths, causal, window):
    """Each (sequence, query, key)."""
    return [
        (b, i, j)
        for b, (queries, keys) in enumerate(lengths)
        for i, p in enumerate(range(keys - queries, keys))
        for j in range(keys)
        if (not causal or j <= p) and (not window or j > p - window)
    ]


def keys_in(pairs, per_block=1):
    return len({(b, j // per_block) for b, _, j in pairs})


@pytest.mark.parametrize(("causal", "window"), MASKS)
def test_self_attention(device, causal, window):
    def attend(lengths, q_axes, kv_axes, **lens):
        pairs = visible(lengths, causal, window)
        touched = {"q": 32 * sum(q for q, _ in lengths), "k": 16 * keys_in(pairs), "v": 10 * keys_in(pairs)}
        inputs = {"q": ones(*q_axes, 4, 8), "k": ones(*kv_axes, 2, 8), "v": ones(*kv_axes, 2, 5, dtype=F16)}
        check(device, "self_attention", PER_PAIR * len(pairs), touched, **inputs, **lens, causal=causal, window=window)

    attend([(6, 9)] * 2, (2, 6), (2, 9))
    attend([(6, keys) for keys in KV_LENS], (6, 6), (6, 9), kv_lens=KV_LENS)
    attend(LENGTHS, (6, 6), (6, 9), q_lens=Q_LENS, kv_lens=KV_LENS)
    attend(LENGTHS, [Q_LENS.sum()], [KV_LENS.sum()], q_lens=Q_LENS, kv_lens=KV_LENS.astype(np.int64))


def paged(**changes):
    caches = {"k_cache": ones(18, 4, 2, 8), "v_cache": ones(18, 4, 2, 5), "block_table": np.arange(18).reshape(6, 3)}
    return {"q": ones(6, 4, 8), **caches, "kv_lens": KV_LENS} | changes


@pytest.mark.parametrize(("causal", "window"), MASKS)
def test_paged_attention(device, causal, window):
    for lengths, inputs in [
        (LENGTHS, paged(q=ones(Q_LENS.sum(), 4, 8), q_lens=Q_LENS)),
        ([(1, keys) for keys in KV_LENS], paged()),
    ]:
        pairs = visible(lengths, causal, window)
        touched = {"k_cache": 16 * keys_in(pairs), "v_cache": 10 * keys_in(pairs), "block_table": keys_in(pairs, 4)}
        check(device, "paged_attention", PER_PAIR * len(pairs), touched, **inputs, causal=causal, window=window)


def test_values_that_are_a_view_of_the_keys_are_read_once(device):
    cache, keys = ones(18, 4, 2, 8), int(KV_LENS.sum())
    touched = {"k_cache": 16 * keys, "v_cache": 0, "block_table": sum(-(-KV_LENS // 4))}
    check(device, "paged_attention", PER_PAIR * keys, touched, **paged(k_cache=cache, v_cache=cache[..., :5]))


def test_relay_attention_reads_a_prefix_once(device):
    inputs = {"q": ones(4, 4, 8), "k": ones(4, 5, 2, 8), "v": ones(4, 5, 2, 5), "kv_lens": np.array([5, 0, 2, 1])}
    inputs |= {"shared_k": ones(3, 7, 2, 8), "shared_v": ones(3, 7, 2, 5), "shared_lens": np.array([6, 7, 3])}
    touched = {"k": 16 * 8, "v": 10 * 8, "shared_k": 16 * (3 + 6), "shared_v": 10 * (3 + 6)}
    check(device, "relay_attention", PER_PAIR * (8 + 3 + 6 + 3), touched, **inputs, group=np.array([2, 0, -1, 2]))


@pytest.mark.parametrize(("back", "on"), [(0, 0), (3, 3), (6, 3), (0, 9), (30, 30)])
def test_razor_attention(device, back, on):
    pairs = sum(
        i >= 2 * 11 or j >= 3 * 11 or i % 11 // 3 - back // 3 < j % 11 // 3 < i % 11 // 3 + on // 3
        for i, j in itertools.product(range(25), range(35))
    )
    tiles = {"tile_len": 11, "q_tiles": 2, "kv_tiles": 3, "block": 3, "pre_tokens": back, "next_tokens": on}
    inputs = {"q": ones(2, 25, 4, 8), "k": ones(2, 35, 2, 8), "v": ones(2, 35, 2, 5)}
    check(device, "razor_attention", 2 * PER_PAIR * pairs, **inputs, **tiles)


def test_a_graph_reads_the_lengths_at_every_run(device):
    graph, inputs = keel.Graph(), paged()
    values = {port: graph.input(port, NAMES[x.dtype], x.shape) for port, x in inputs.items()}
    graph.output("y", graph.node("paged_attention", **values))
    op = graph.compile(device)
    with keel.Trace() as trace:
        for keys in (2, 11):
            op(**inputs | {"kv_lens": np.full(6, keys, I32)})
    assert totals(trace)[0] == PER_PAIR * 6 * (2 + 11)


@pytest.mark.parametrize("length", [-(2**63), 2**63 - 1])
def test_a_bad_length_costs_no_more_than_the_longest(device, length):
    op = keel.Op("paged_attention", device=device)
    with keel.Trace() as trace, out_of_range("kv_lens"):
        op(**paged(kv_lens=np.full(6, length)))
    assert 0 <= totals(trace)[0] <= PER_PAIR * 6 * 12
