"""The shape rules of the indexing operators, in a graph whose sizes are not known until it runs."""

import pytest

import keel

from .floats import F32, I32, assert_same_bytes, normal
from .harness import as_arrays, refused

OPEN = -1


def graph_of(name, shapes, attrs):
    graph = keel.Graph()
    inputs = [graph.input(f"x{i}", "i32" if name == "gating" else "f32", shape) for i, shape in enumerate(shapes)]
    results = graph.node(name, *inputs, **attrs)
    for i, result in enumerate(results if isinstance(results, tuple) else [results]):
        graph.output(f"y{i}", result)
    return graph


def arrays_of(rng, name, shapes, n):
    sizes = [[n if size == "n" else int(size) for size in shape.split()] for shape in shapes]
    return [rng.integers(0, 4, size, I32) if name == "gating" else normal(rng, size, F32) for size in sizes]


@pytest.mark.parametrize(
    ("name", "shapes", "attrs", "unknown", "at_six"),
    [
        ("as_strided", ["n 3"], {"size": [2, 4], "stride": [5, 1]}, (2, 4), (2, 4)),
        ("concat", ["n 3", "2 3"], {}, (OPEN, 3), (8, 3)),
        ("concat", ["n 3", "n 2"], {"axis": 1}, (OPEN, 5), (6, 5)),
        ("cumsum", ["n 3"], {"axis": 0}, (OPEN, 3), (6, 3)),
        ("gating", ["n 2"], {"num_experts": 4}, (OPEN,), (12,)),
        ("multinomial", ["3 n"], {"num_samples": 2}, (3, 2), (3, 2)),
        ("reduce", ["n 3"], {"op": "max", "axes": [0]}, (3,), (3,)),
        ("reduce", ["n 3"], {"op": "argmin", "axes": [1], "keep_dims": 1}, (OPEN, 1), (6, 1)),
        ("slice", ["n 3"], {"starts": [1, 1], "ends": [99, 3]}, (OPEN, 2), (5, 2)),
        ("split", ["n 3"], {"parts": 3}, (OPEN, 3), (2, 3)),
        ("split", ["n 3"], {"sizes": [4, 2]}, (4, 3), (4, 3)),
        ("top_k", ["3 n"], {"k": 4}, (3, 4), (3, 4)),
        ("transpose", ["n 3"], {}, (3, OPEN), (3, 6)),
    ],
)
def test_a_graph_infers_what_it_can_and_runs_as_the_operator_does(rng, name, shapes, attrs, unknown, at_six):
    graph, inputs = graph_of(name, shapes, attrs), arrays_of(rng, name, shapes, 6)
    results = as_arrays(graph.compile()(*inputs))
    assert (graph.port_type("y0").shape, results[0].shape) == (unknown, at_six)
    for result, expected in zip(results, as_arrays(keel.run(name, *inputs, **attrs)), strict=True):
        assert_same_bytes(result, expected)


@pytest.mark.parametrize(
    ("name", "attrs", "n", "culprit"),
    [
        ("as_strided", {"size": [2, 4], "stride": [5, 1]}, 2, "stride"),
        ("reduce", {"op": "max", "axes": [0]}, 0, "x"),
        ("split", {"parts": 3}, 4, "parts"),
        ("split", {"sizes": [4, 2]}, 5, "sizes"),
        ("top_k", {"k": 4, "axis": 0}, 3, "k"),
    ],
)
def test_what_an_open_size_let_pass_is_refused_at_the_run(rng, name, attrs, n, culprit):
    op = graph_of(name, ["n 3"], attrs).compile()
    with refused(culprit):
        op(*arrays_of(rng, name, ["n 3"], n))
