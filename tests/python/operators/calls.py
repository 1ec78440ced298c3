"""One small, valid call of each operator with most of its ports, for the tests that treat all operators alike."""

import numpy as np

from .floats import F32, I32, normal


def valid_call(name, rows=6, dtype=F32):
    """The inputs and attributes by name. `state` is as Host.run() takes it."""
    rng = np.random.default_rng(0)

    def floats(*shape):
        return normal(rng, shape, dtype)

    def indices(limit, *shape):
        return rng.integers(0, limit, shape, I32)

    x = floats(rows, 70)
    norm = {"x": x, "weight": floats(70), "bias": floats(70), "residual": floats(rows, 70)}
    return {
        "activation": {"x": x, "up": floats(rows, 70), "kind": "silu"},
        "dynamic_ntk": {"positions": indices(999, rows), "seq_lens": np.array([rows - 1, 1]), "inv_freq": floats(2, 9)},
        "elementwise": {"a": x, "b": floats(rows, 70), "op": "div"},
        "fill": {"x": x, "mask": x > 0, "value": 0.1},
        "gather": {"x": x, "index": indices(rows, 4)},
        "layer_norm": norm,
        "linear": {"x": x, "weight": floats(70, 70), "bias": floats(70), "residual": floats(rows, 70)},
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
        "rms_norm": norm,
        "rope": {
            "q": floats(rows, 4, 22),
            "cos": floats(9, 10),
            "sin": floats(9, 10),
            "k": floats(rows, 2, 22),
            "positions": indices(9, rows),
        },
        "softmax": {"x": x},
        "topk_topp_sampling": {"x": x, "input": "logits", "num_logprobs": 3, "outputs": ["index", "prob"]},
    }[name]
