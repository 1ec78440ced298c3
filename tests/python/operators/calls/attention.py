import numpy as np

from ..floats import F32, I8, I32
from .arrays import zeros


def valid_calls(rows, floats, indices):
    dense = {"q": floats(2, rows, 4, 8), "k": floats(2, 9, 2, 8), "v": floats(2, 9, 2, 5)}
    return {
        "self_attention": dense,
        "razor_attention": dense | {"tile_len": 2, "q_tiles": 2, "kv_tiles": 3},
        "relay_attention": {
            "q": floats(rows, 4, 8),
            "k": floats(rows, 5, 2, 8),
            "v": floats(rows, 5, 2, 8),
            "shared_k": floats(2, 7, 2, 8),
            "shared_v": floats(2, 7, 2, 8),
            "kv_lens": indices(6, rows),
            "group": indices(2, rows),
            "shared_lens": 1 + indices(7, 2),
        },
        "fa_update": {"parts": floats(3, rows, 8), "lse": floats(3, rows).astype(F32)},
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


PACKED = {
    "q": zeros(6, 4, 8),
    "k": zeros(9, 2, 8),
    "v": zeros(9, 2, 5),
    "q_lens": np.array([6]),
    "kv_lens": np.array([9]),
}
CODED = {"k": zeros(2, 9, 2, 8, dtype=I8), "k_scale": zeros(2, 8)}

SPOILT = [
    ("self_attention", "q", {"q": zeros(4, 8)}),
    ("self_attention", "q", {"q": zeros(1, 2, 6, 4, 8)}),
    ("self_attention", "q", {"q": zeros(2, 6, 3, 8)}),
    ("self_attention", "k", {"k": zeros(9, 2, 8)}),
    ("self_attention", "k", {"k": zeros(3, 9, 2, 8)}),
    ("self_attention", "k", {"k": zeros(2, 9, 2, 7)}),
    ("self_attention", "v", {"v": zeros(2, 8, 2, 5)}),
    ("self_attention", "v", {"v": zeros(2, 9, 1, 5)}),
    ("self_attention", "q_lens", {"q_lens": zeros(3, dtype=I32)}),
    ("self_attention", "kv_lens", {"kv_lens": zeros(1, dtype=I32)}),
    ("self_attention", "q_lens", PACKED | {"q_lens": None}),
    ("self_attention", "kv_lens", PACKED | {"kv_lens": None}),
    ("self_attention", "mask", PACKED | {"mask": zeros(2, 4, 6, 9)}),
    ("self_attention", "mask", {"mask": zeros(2, 6, 4, 9)}),
    ("self_attention", "q_scale", {"q_scale": zeros(12)}),
    ("self_attention", "clamp_min", {"clamp_min": 1.0, "clamp_max": 0.0}),
    ("self_attention", "k_scale", CODED | {"k_scale": None}),
    ("self_attention", "k_scale", CODED | {"k_scale": zeros(4, 8)}),
    ("self_attention", "k_zero", CODED | {"k_zero": zeros(5, dtype=I8)}),
    ("self_attention", "v_scale", CODED | {"v_scale": zeros(1)}),
    ("self_attention", "v_zero", {"v_zero": zeros(1, dtype=I8)}),
    ("razor_attention", "k", {"q": zeros(2, 6, 3, 8)}),
    ("razor_attention", "tile_len", {"tile_len": None}),
    ("razor_attention", "q_tiles", {"q_tiles": 4}),
    ("razor_attention", "kv_tiles", {"kv_tiles": 2**31 - 1}),
    ("razor_attention", "pre_tokens", {"pre_tokens": 100}),
    ("razor_attention", "next_tokens", {"next_tokens": 129}),
    ("razor_attention", "block", {"block": 0}),
    ("relay_attention", "k", {"q": zeros(6, 3, 8)}),
    ("relay_attention", "shared_k", {"shared_k": zeros(2, 7, 1, 8)}),
    ("relay_attention", "group", {"group": zeros(5, dtype=I32)}),
    ("relay_attention", "shared_lens", {"shared_lens": zeros(3, dtype=I32)}),
    ("fa_update", "parts", {"parts": zeros(8)}),
    ("fa_update", "lse", {"lse": zeros(2, 6)}),
    ("fa_update", "lse", {"lse": zeros(3, 6, 8)}),
    ("paged_attention", "v_scale", {"v_cache": zeros(5, 4, 2, 8, dtype=I8)}),
    ("reshape_and_cache", "k_scale", {"state": [zeros(6, 4, 2, 8, dtype=I8), zeros(6, 4, 2, 8)]}),
    ("reshape_and_cache", "v_scale", {"v_scale": zeros(1)}),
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
