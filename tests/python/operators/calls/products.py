from ..floats import F16, I8, U8
from .arrays import zeros


def valid_calls(rows, floats, indices):
    x = floats(rows, 70)
    return {
        "linear": {"x": x, "weight": floats(70, 70), "bias": floats(70), "residual": floats(rows, 70)},
        "quantize": {"x": x, "block": 10},
        "dequantize": {"q": indices(100, rows, 70).astype(I8), "scale": floats(rows, 7), "block": 10},
    }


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
