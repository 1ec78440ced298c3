from ..floats import F16, I8
from .arrays import zeros


def valid_calls(rows, floats, indices):
    x = floats(rows, 70)
    return {
        "linear": {"x": x, "weight": floats(70, 70), "bias": floats(70), "residual": floats(rows, 70)},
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
]
