"""The smallest calls that reach each of the GPU drivers' common kernels, against the host.

The other files hold the host to its oracles. This one is brief enough for CI and for Oclgrind.
"""

import numpy as np
import pytest

import keel

from .calls import valid_call
from .floats import BF16, F32, I8, I32, NAMES, U8, is_float, normal, wide
from .harness import as_arrays, out_of_range
from .mirror import Mirror

_rng = np.random.default_rng(0)


def floats(*shape, dtype=F32):
    return normal(_rng, shape, dtype)


def codes(*shape, dtype=I8):
    return _rng.integers(0, 256, shape, U8).view(dtype)


LONG = floats(2, 8300)  # More than one group holds of a row.
PACKED = {"x": floats(5, 64), "residual": None, "bias": None, "weight_scale": floats(9, 2)}
LISTING = {"outputs": ["index", "prob", "top_index", "top_logprobs"]}

# The operator, and the changes to its valid call.
CASES = {schema.name: (schema.name, {}) for schema in keel.schemas()} | {
    "tiles": ("transpose", {"x": floats(130, 131)}),
    "integers": ("elementwise", {"a": codes(6, 70), "b": codes(6, 70), "op": "add"}),
    "constant": ("fill", {"x": None, "mask": None, "shape": [6, 70]}),
    "growing": ("dynamic_ntk", {"inv_freq": None, "dim": 8, "max_position": 16}),
    "search": ("quantize", {"method": "search"}),
    "4 bits": ("linear", PACKED | {"weight": codes(9, 32, dtype=U8), "bits": 4}),
    "8 bits": ("linear", PACKED | {"weight": codes(9, 64), "x": codes(5, 64), "dtype": "f32"}),
    "16 bits": ("linear", PACKED | {"weight": floats(9, 64, dtype=BF16), "weight_scale": None}),
    "long softmax": ("softmax", {"x": LONG}),
    "long norm": ("layer_norm", {"x": LONG, "weight": LONG[0], "bias": None, "residual": None}),
    "long sums": ("cumsum", {"x": LONG[:, :1100], "axis": 1}),
    "long argmax": ("reduce", {"x": LONG[:, :1100], "op": "argmax"}),
    "local experts": ("gating", {"local_experts": [1, 2]}),
    "sifting": ("top_k", {"x": LONG[:1, :4200]}),
    "merging": ("top_k", {"x": LONG[:1, :2100], "k": 300}),
    "bins": ("topk_topp_sampling", {"x": LONG[:1, :2100], "top_p": 0.9} | LISTING),
    "few candidates": ("topk_topp_sampling", {"top_k": 5} | LISTING),
    "stretches": ("self_attention", {"q": floats(1, 1, 1, 8), "k": floats(1, 300, 1, 8), "v": floats(1, 300, 1, 8)}),
    "coded keys": ("self_attention", {"k": codes(2, 9, 2, 8), "k_scale": floats(2, 8) / 100}),
}


def assert_near(results, expected):
    for result, wanted in zip(results, expected, strict=True):
        assert (result.dtype, result.shape) == (wanted.dtype, wanted.shape)
        tolerance = 1e-4 if is_float(wanted.dtype) else 0
        np.testing.assert_allclose(wide(result), wide(wanted), tolerance, tolerance * np.abs(wide(wanted)).mean())


@pytest.fixture(scope="module")
def alone_on_host():
    with keel.Group.world(device="host") as group:
        yield group


@pytest.mark.parametrize("case", CASES)
def test_a_call(host, alone_on_host, case):
    name, changes = CASES[case]
    arguments = {key: value for key, value in (valid_call(name) | changes).items() if value is not None}
    state = arguments.pop("state", [])
    on_host = arguments | ({"group": alone_on_host} if isinstance(arguments.get("group"), keel.Group) else {})
    expected = as_arrays(keel.run(name, **on_host, out=[array.copy() for array in state]))
    results = host.run_once(name, **arguments, out=state)
    assert_near(results if isinstance(results, list) else [results], expected)


def test_rope_fused_with_the_cache_write(host):
    inputs = {name: floats(3, 2, 16) for name in "qkv"} | {"cos": floats(3, 8), "sin": floats(3, 8)}
    inputs["slots"] = np.array([5, 0, 2], I32)
    graph = keel.Graph()
    x = {name: graph.input(name, NAMES[array.dtype], array.shape) for name, array in inputs.items()}
    caches = {name: np.zeros((2, 4, 2, 16), F32) for name in ("k_cache", "v_cache")}
    q, k = graph.node("rope", x["q"], x["cos"], x["sin"], x["k"])
    held = [graph.state(name, "f32", cache.shape) for name, cache in caches.items()]
    graph.node("reshape_and_cache", k, x["v"], x["slots"], out=held)
    graph.output("turned", q)
    results = as_arrays(graph.compile(host.parallel)(**Mirror(host.parallel).of(inputs | caches)))
    assert_near(results, as_arrays(graph.compile("host")(**inputs | caches)))


def test_many_lanes_report_a_fault_at_once(host):
    with out_of_range("index"):
        host.run_once("gather", x=floats(6, 70), index=np.arange(6, 20))
