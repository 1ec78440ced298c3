import numpy as np

from ..floats import F16, I8, I32, U8
from .arrays import zeros


def valid_calls(rows, floats, indices):
    x = floats(rows, 70)
    return {
        "linear": {"x": x, "weight": floats(70, 70), "bias": floats(70), "residual": floats(rows, 70)},
        "grouped_linear": {
            "x": x,
            "weight": floats(3, 20, 70),
            "offsets": np.array([0, 2, 2, rows], I32),
            "bias": floats(3, 20),
        },
        "linear_sparse": {
            "x": x,
            "values": floats(5, 4, 10),
            "block_cols": indices(7, 5),
            "row_offsets": np.array([0, 2, 2, 5], I32),
            "bias": floats(12),
        },
        "matmul": {"a": floats(2, rows, 70), "b": floats(2, 70, 9)},
        "quantize": {"x": x, "block": 10},
        "dequantize": {"q": indices(100, rows, 70).astype(I8), "scale": floats(rows, 7), "block": 10},
    }


CODES = {"weight": zeros(70, 70, dtype=I8), "weight_scale": zeros(70, 7)}
EXACT = CODES | {"x": zeros(6, 70, dtype=I8), "dtype": "f32"}
LONG = {"x": zeros(6, 65537, dtype=I8), "weight": zeros(70, 65537, dtype=I8), "weight_scale": zeros(70, 1)}

SPOILT = [
    ("linear", "weight", {"weight": zeros(70, 69)}),
    ("linear", "weight", {"weight": zeros(70)}),
    ("linear", "weight", {"weight": zeros(70, 70, dtype=I8)}),
    ("linear", "x", {"x": zeros()}),
    ("linear", "bias", {"bias": zeros(69)}),
    ("linear", "residual", {"residual": zeros(5, 70)}),
    ("linear", "dtype", {"dtype": "i32"}),
    ("linear", "y", {"out": zeros(6, 71)}),
    ("linear", "y", {"out": zeros(6, 70, dtype=F16)}),
    ("linear", "bits", {"bits": 6}),
    ("linear", "weight", {"bits": 4}),
    ("linear", "compute", {"compute": "i4"}),
    ("linear", "weight_scale", {"weight_scale": zeros(70, 1)}),
    ("linear", "weight_zero", {"weight_zero": zeros(70, 1, dtype=I8)}),
    ("linear", "x", {"x": EXACT["x"], "dtype": "f32"}),
    ("linear", "weight", CODES | {"bits": 4}),
    ("linear", "weight", CODES | {"weight": zeros(70, 35, dtype=U8)}),
    ("linear", "weight", CODES | {"weight": zeros(70, 70, dtype=U8), "bits": 4}),
    ("linear", "weight_scale", CODES | {"weight_scale": zeros(70, 3)}),
    ("linear", "weight_scale", CODES | {"weight_scale": zeros(70, 0)}),
    ("linear", "weight_scale", CODES | {"weight_scale": zeros(70)}),
    ("linear", "weight_zero", CODES | {"weight_zero": zeros(70, 1, dtype=I8)}),
    ("linear", "x_scale", CODES | {"x_scale": zeros(6)}),
    ("linear", "x_scale", EXACT | {"x_scale": zeros(5)}),
    ("linear", "x_scale", EXACT | {"x_scale": zeros(6, 7)}),
    ("linear", "dtype", EXACT | {"dtype": None}),
    ("linear", "weight_scale", EXACT | LONG),
    ("grouped_linear", "x", {"x": zeros(2, 3, 70)}),
    ("grouped_linear", "weight", {"weight": zeros(3, 20, 69)}),
    ("grouped_linear", "offsets", {"offsets": zeros(3, dtype=I32)}),
    ("grouped_linear", "offsets", {"offsets": zeros(4)}),
    ("grouped_linear", "bias", {"bias": zeros(20)}),
    ("grouped_linear", "weight_scale", {"weight": zeros(3, 20, 70, dtype=I8)}),
    ("linear_sparse", "values", {"values": zeros(5, 4, 8)}),
    ("linear_sparse", "values", {"values": zeros(5, 4, 0)}),
    ("linear_sparse", "block_cols", {"block_cols": zeros(4, dtype=I32)}),
    ("linear_sparse", "row_offsets", {"row_offsets": zeros(0, dtype=I32)}),
    ("linear_sparse", "bias", {"bias": zeros(16)}),
    ("linear_sparse", "weight_scale", {"values": zeros(5, 4, 10, dtype=I8)}),
    ("matmul", "a", {"a": zeros(70)}),
    ("matmul", "b", {"b": zeros(70)}),
    ("matmul", "b", {"b": zeros(2, 69, 9)}),
    ("matmul", "b", {"b": zeros(3, 70, 9)}),
    ("matmul", "b", {"b": zeros(2, 70, 9, dtype=I8)}),
    ("quantize", "x", {"x": zeros()}),
    ("quantize", "x", {"x": zeros(6, 71), "bits": 4, "block": 0}),
    ("quantize", "bits", {"bits": 5}),
    ("quantize", "block", {"block": 32}),
    ("quantize", "block", {"block": 7, "bits": 4}),
    ("quantize", "scale", {"scale": zeros(6, 10)}),
    ("quantize", "scale", {"scale": zeros(6, 7), "block": 0}),
    ("quantize", "zero", {"zero": zeros(6, 7, dtype=I8)}),
    ("quantize", "zero", {"scale": zeros(6, 7), "zero": zeros(6, 7)}),
    ("quantize", "method", {"method": "search", "symmetric": 0}),
    ("quantize", "method", {"method": "search", "scale": zeros(6, 7)}),
    ("quantize", "method", {"method": "search", "x": zeros(1, 20000), "block": 0}),
    ("quantize", "scale_dtype", {"scale_dtype": "bf16"}),
    ("dequantize", "q", {"bits": 4}),
    ("dequantize", "q", {"q": zeros(6, 70, dtype=U8)}),
    ("dequantize", "block", {"block": 8}),
    ("dequantize", "scale", {"scale": zeros(5, 7)}),
    ("dequantize", "zero", {"zero": zeros(6, 70, dtype=I8)}),
]
