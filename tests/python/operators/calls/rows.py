import numpy as np

from ..floats import BOOL, F16, F64, I32
from .arrays import zeros


def valid_calls(rows, floats, indices):
    x = floats(rows, 70)
    norm = {"x": x, "weight": floats(70), "bias": floats(70), "residual": floats(rows, 70)}
    return {
        "activation": {"x": x, "up": floats(rows, 70), "kind": "silu"},
        "dynamic_ntk": {"positions": indices(999, rows), "seq_lens": np.array([rows - 1, 1]), "inv_freq": floats(2, 9)},
        "elementwise": {"a": x, "b": floats(rows, 70), "op": "div"},
        "fill": {"x": x, "mask": x > 0, "value": 0.1},
        "layer_norm": norm,
        "rms_norm": norm,
        "rope": {
            "q": floats(rows, 4, 22),
            "cos": floats(9, 10),
            "sin": floats(9, 10),
            "k": floats(rows, 2, 22),
            "positions": indices(9, rows),
        },
        "softmax": {"x": x},
    }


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
    ("layer_norm", "weight", {"weight": zeros(69)}),
    ("layer_norm", "weight", {"axis": 0}),
    ("layer_norm", "bias", {"bias": zeros(6, 70)}),
    ("layer_norm", "residual", {"residual": zeros(6, 70, dtype=F16)}),
    ("layer_norm", "axis", {"axis": 2}),
    ("layer_norm", "epsilon", {"epsilon": -1.0}),
    ("layer_norm", "epsilon", {"epsilon": np.nan}),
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
]
