"""A bad shape, type or attribute is refused by name before anything runs. Each case spoils one valid call."""

import numpy as np
import pytest

import keel

from .calls import valid_call
from .floats import BOOL, F16, F32, F64, I8, I32, I64
from .harness import as_arrays, refused

OPERATORS = [schema.name for schema in keel.schemas()]


def zeros(*shape, dtype=F32):
    return np.zeros(shape, dtype)


def call(operator, **changes):
    arguments = {name: value for name, value in (valid_call(operator) | changes).items() if value is not None}
    arguments.setdefault("out", arguments.pop("state", None))
    return as_arrays(keel.run(operator, **arguments))


# The operator, the name that its message must have, and the change.
SPOILT = [
    ("activation", "kind", {"kind": "swish"}),
    ("activation", "kind", {"kind": None}),
    ("activation", "up", {"up": zeros(6, 69)}),
    ("activation", "up", {"gated": 1}),
    ("activation", "gated", {"gated": 2, "up": None}),
    ("activation", "x", {"x": zeros(6, 7), "up": None, "gated": 1}),
    ("activation", "axis", {"up": None, "gated": 1, "axis": 2}),
    ("activation", "x", {"x": zeros(6, 70, dtype=I32)}),
    ("dynamic_ntk", "dim", {"inv_freq": None}),
    ("dynamic_ntk", "dim", {"inv_freq": None, "dim": 7}),
    ("dynamic_ntk", "base", {"inv_freq": None, "dim": 8, "base": -1.0}),
    ("dynamic_ntk", "inv_freq", {"inv_freq": zeros(3, 9)}),
    ("dynamic_ntk", "inv_freq", {"seq_lens": None}),
    ("dynamic_ntk", "positions", {"positions": zeros(6)}),
    ("dynamic_ntk", "dtype", {"dtype": "i32"}),
    ("elementwise", "op", {"op": "plus"}),
    ("elementwise", "op", {"op": 3}),
    ("elementwise", "b", {"b": zeros(6, 69)}),
    ("elementwise", "b", {"b": zeros(6, 70, dtype=F16)}),
    ("elementwise", "b", {"op": "neg"}),
    ("elementwise", "c", {"c": zeros(6, 70)}),
    ("elementwise", "c", {"a": zeros(6, 70, dtype=BOOL), "op": "where"}),
    ("elementwise", "div", {"a": zeros(3, dtype=I32), "b": zeros(3, dtype=I32)}),
    ("elementwise", "a", {"a": zeros(3, dtype=F64), "b": zeros(3, dtype=F64)}),
    ("elementwise", "scalar", {"a": zeros(3, dtype=I32), "b": None, "op": "add", "scalar": 0.5}),
    ("elementwise", "dtype", {"dtype": "f16"}),
    ("elementwise", "dtype", {"b": None, "op": "cast", "dtype": "f8"}),
    ("fill", "mask", {"mask": zeros(6, 69, dtype=BOOL)}),
    ("fill", "mask", {"mask": zeros(2, 6, 70, dtype=BOOL)}),
    ("fill", "mask", {"mask": zeros(6, 70)}),
    ("fill", "shape", {"x": None, "mask": None, "shape": [2, -1]}),
    ("fill", "dtype", {"dtype": "f16"}),
    ("fill", "mask", {"x": None, "shape": [6, 70]}),
    ("gather", "axis", {"axis": 2}),
    ("gather", "axis", {"axis": -3}),
    ("gather", "batch_dims", {"batch_dims": 1}),
    ("gather", "index", {"axis": 1, "batch_dims": 1}),
    ("gather", "index", {"index": zeros(4)}),
    ("gather", "index", {"index": None}),
    ("layer_norm", "weight", {"weight": zeros(69)}),
    ("layer_norm", "weight", {"axis": 0}),
    ("layer_norm", "bias", {"bias": zeros(6, 70)}),
    ("layer_norm", "residual", {"residual": zeros(6, 70, dtype=F16)}),
    ("layer_norm", "axis", {"axis": 2}),
    ("layer_norm", "epsilon", {"epsilon": -1.0}),
    ("layer_norm", "epsilon", {"epsilon": np.nan}),
    ("linear", "weight", {"weight": zeros(70, 69)}),
    ("linear", "weight", {"weight": zeros(70)}),
    ("linear", "weight", {"weight": zeros(70, 70, dtype=I8)}),
    ("linear", "x", {"x": zeros()}),
    ("linear", "bias", {"bias": zeros(69)}),
    ("linear", "residual", {"residual": zeros(5, 70)}),
    ("linear", "dtype", {"dtype": "i32"}),
    ("linear", "y", {"out": zeros(6, 71)}),
    ("linear", "y", {"out": zeros(6, 70, dtype=F16)}),
    ("paged_attention", "q", {"q": zeros(6, 3, 8)}),
    ("paged_attention", "q", {"q": zeros(7, 4, 8)}),
    ("paged_attention", "k_cache", {"k_cache": zeros(5, 4, 2, 9)}),
    ("paged_attention", "k_cache", {"k_cache": zeros(5, 4, 0, 8), "v_cache": zeros(5, 4, 0, 8)}),
    ("paged_attention", "v_cache", {"v_cache": zeros(4, 4, 2, 8)}),
    ("paged_attention", "kv_lens", {"kv_lens": zeros(5, dtype=I32)}),
    ("paged_attention", "q_lens", {"q_lens": zeros(5, dtype=I32)}),
    ("paged_attention", "mask", {"mask": zeros(6, 4, 11)}),
    ("paged_attention", "alibi_slopes", {"alibi_slopes": zeros(2)}),
    ("paged_attention", "q_scale", {"q_scale": zeros(5)}),
    ("paged_attention", "window", {"window": -1}),
    ("paged_attention", "alibi", {"alibi": "log"}),
    ("paged_attention", "clamp_min", {"clamp_min": 1.0, "clamp_max": 0.0}),
    ("reshape_and_cache", "slots", {"slots": zeros(5, dtype=I32)}),
    ("reshape_and_cache", "k_cache", {"k": zeros(6, 2, 9)}),
    ("reshape_and_cache", "v_cache", {"state": [zeros(6, 4, 2, 8)]}),
    ("reshape_and_cache", "v", {"v": None}),
    ("rms_norm", "weight", {"weight": None}),
    ("rms_norm", "weight", {"weight": zeros(69)}),
    ("rms_norm", "residual", {"residual": zeros(70)}),
    ("rms_norm", "epsilom", {"epsilom": 1e-5}),
    ("rope", "cos", {"cos": zeros(9, 12), "sin": zeros(9, 12)}),
    ("rope", "sin", {"sin": zeros(8, 10)}),
    ("rope", "k", {"k": zeros(5, 2, 22)}),
    ("rope", "positions", {"positions": zeros(5, dtype=I32)}),
    ("rope", "sections", {"sections": 2, "mode": "interleaved"}),
    ("rope", "mode", {"mode": "neox"}),
    ("rope", "sections", {"sections": 0}),
    ("rope", "sections", {"sections": 2, "cos": zeros(9, 5), "sin": zeros(9, 5)}),
    ("softmax", "axis", {"axis": 2}),
    ("softmax", "x", {"x": zeros(6, dtype=F64)}),
    ("softmax", "log", {"log": 0.5}),
    ("topk_topp_sampling", "x", {"x": zeros(70)}),
    ("topk_topp_sampling", "row_top_k", {"row_top_k": zeros(5, dtype=I32)}),
    ("topk_topp_sampling", "uniform", {"uniform": zeros(5, 1)}),
    ("topk_topp_sampling", "rng", {"rng": zeros(6, 3, dtype=I64)}),
    ("topk_topp_sampling", "input", {"input": "scores"}),
    ("topk_topp_sampling", "temperature", {"temperature": -1.0}),
    ("topk_topp_sampling", "top_p", {"top_p": 1.5}),
    ("topk_topp_sampling", "num_logprobs", {"num_logprobs": -1}),
]


@pytest.mark.parametrize("operator", OPERATORS)
def test_every_operator_has_a_valid_call_and_spoilt_ones(operator):
    assert all(np.isfinite(result).all() for result in call(operator))
    assert any(case[0] == operator for case in SPOILT)


@pytest.mark.parametrize(
    ("operator", "name", "changes"), SPOILT, ids=[f"{op}-{name}-{n}" for n, (op, name, _) in enumerate(SPOILT)]
)
def test_refusal(operator, name, changes):
    with refused(name):
        call(operator, **changes)
