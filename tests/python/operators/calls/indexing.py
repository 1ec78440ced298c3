from ..floats import I32, I64
from .arrays import zeros


def valid_calls(rows, floats, indices):
    x = floats(rows, 70)
    return {
        "gather": {"x": x, "index": indices(rows, 4)},
        "topk_topp_sampling": {"x": x, "input": "logits", "num_logprobs": 3, "outputs": ["index", "prob"]},
    }


SPOILT = [
    ("gather", "axis", {"axis": 2}),
    ("gather", "axis", {"axis": -3}),
    ("gather", "batch_dims", {"batch_dims": 1}),
    ("gather", "index", {"axis": 1, "batch_dims": 1}),
    ("gather", "index", {"index": zeros(4)}),
    ("gather", "index", {"index": None}),
    ("topk_topp_sampling", "x", {"x": zeros(70)}),
    ("topk_topp_sampling", "row_top_k", {"row_top_k": zeros(5, dtype=I32)}),
    ("topk_topp_sampling", "uniform", {"uniform": zeros(5, 1)}),
    ("topk_topp_sampling", "rng", {"rng": zeros(6, 3, dtype=I64)}),
    ("topk_topp_sampling", "input", {"input": "scores"}),
    ("topk_topp_sampling", "temperature", {"temperature": -1.0}),
    ("topk_topp_sampling", "top_p", {"top_p": 1.5}),
    ("topk_topp_sampling", "num_logprobs", {"num_logprobs": -1}),
]
