"""These run on a group of one rank. tests/python/groups has the larger ones."""

import functools

import keel
from under_test import DEVICE

from ..floats import BOOL, F16
from .arrays import zeros


@functools.cache
def alone():
    return keel.Group.world(device=DEVICE)


def valid_calls(rows, floats, indices):
    x = floats(rows, 70)
    calls = {
        "all_reduce": {"x": x},
        "all_gather": {"x": x, "axis": 1},
        "all_to_all": {"x": x, "split_axis": 1},
        "barrier": {},
        "broadcast": {"x": x},
        "linear_parallel": {"x": x, "weight": floats(70, 70), "bias": floats(70), "residual": floats(rows, 70)},
        "reduce_scatter": {"x": x, "op": "max"},
        "reduce_scatter_v": {"x": x, "counts": [rows]},
    }
    return {name: arguments | {"group": alone()} for name, arguments in calls.items()}


NAMES = [
    "all_reduce",
    "all_gather",
    "all_to_all",
    "barrier",
    "broadcast",
    "linear_parallel",
    "reduce_scatter",
    "reduce_scatter_v",
]

SPOILT = [
    *((name, "group", {"group": None}) for name in NAMES),
    ("all_reduce", "op", {"op": "mean"}),
    ("all_reduce", "x", {"x": zeros(6, dtype=BOOL)}),
    ("all_reduce", "y", {"out": zeros(6, 71)}),
    ("all_reduce", "y", {"out": zeros(6, 70, dtype=F16)}),
    ("all_gather", "axis", {"axis": 2}),
    ("all_gather", "y", {"out": zeros(6, 140)}),
    ("all_to_all", "split_axis", {"split_axis": -3}),
    ("all_to_all", "concat_axis", {"concat_axis": 2}),
    ("all_to_all", "send_counts", {"concat_axis": 1, "send_counts": [71], "recv_counts": [71]}),
    ("all_to_all", "recv_counts", {"concat_axis": 1, "send_counts": [70], "recv_counts": [69]}),
    ("broadcast", "root", {"root": -1}),
    ("broadcast", "root", {"root": 1}),
    ("linear_parallel", "mode", {"mode": "all_to_all"}),
    ("linear_parallel", "weight", {"weight": zeros(70, 69)}),
    ("linear_parallel", "residual", {"residual": zeros(5, 70)}),
    ("linear_parallel", "gathered", {"outputs": ["gathered"]}),
    ("reduce_scatter", "axis", {"axis": 2}),
    ("reduce_scatter_v", "counts", {"counts": None}),
    ("reduce_scatter_v", "counts", {"counts": [-1]}),
    ("reduce_scatter_v", "counts", {"counts": [7]}),
    ("reduce_scatter_v", "offsets", {"offsets": [1]}),
    ("reduce_scatter_v", "offsets", {"offsets": [0, 0]}),
    ("reduce_scatter_v", "x", {"x": zeros()}),
]
