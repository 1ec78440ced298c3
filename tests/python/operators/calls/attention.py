import numpy as np

from ..floats import I32
from .arrays import zeros


def valid_calls(rows, floats, indices):
    return {
        "paged_attention": {
            "q": floats(rows, 4, 8),
            "k_cache": floats(5, 4, 2, 8),
            "v_cache": floats(5, 4, 2, 8),
            "block_table": indices(5, rows, 3),
            "kv_lens": indices(13, rows),
        },
        "reshape_and_cache": {
            "k": floats(rows, 2, 8),
            "v": floats(rows, 2, 8),
            "slots": np.arange(rows),
            "state": [np.zeros((rows, 4, 2, 8), np.float16) for _ in "kv"],
        },
    }


SPOILT = [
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
]
