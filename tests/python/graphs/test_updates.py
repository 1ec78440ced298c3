"""A node's result can be updated in place, as state can."""

import numpy as np

import keel
from operators.harness import refused

X = np.arange(12, dtype=np.float32).reshape(4, 3)


def histogram():
    """Sums the rows of x by index, and gives the sums after each of two passes."""
    graph = keel.Graph()
    x, index = graph.input("x", "f32", "n 3"), graph.input("index", "i64", "n")
    sums = graph.node("fill", shape=[2, 3])
    for name in ("once", "twice"):
        sums = graph.node("scatter", index, x, x=sums, op="add")
        graph.output(name, sums)
    return graph


def test_scatter_into_a_result_alone_nested_and_from_a_file(tmp_path):
    outer = keel.Graph()
    results = outer.node(histogram(), outer.input("x", "f32", "rows 3"), outer.input("index", "i64", "rows"))
    for name, result in zip("ab", results, strict=True):
        outer.output(name, result)
    outer.save(tmp_path / "model.keel")
    index, expected = np.array([1, 0, 1, 1]), np.zeros((2, 3))
    np.add.at(expected, index, X)
    for graph in (histogram(), outer, keel.Graph.load(tmp_path / "model.keel")):
        np.testing.assert_array_equal(graph.compile()(X, index), [expected, 2 * expected])


def test_a_result_keeps_its_memory_until_its_last_update():
    graph = keel.Graph()
    x = graph.input("x", "f32", "4 3")
    unread = graph.node("elementwise", x, op="neg")
    kept = graph.node("elementwise", x, op="add", scalar=1)
    graph.node("fill", shape=[4, 3], value=99, out=unread)
    graph.output("y", graph.node("elementwise", kept, op="abs"))
    np.testing.assert_array_equal(graph.compile()(X), X + 1)


def test_a_result_can_be_a_nested_graphs_state():
    double = keel.Graph()
    state = double.state("state", "f32", "n 3")
    double.node("elementwise", state, state, op="add", out=state)
    graph = keel.Graph()
    y = graph.node("elementwise", graph.input("x", "f32", "4 3"), op="neg")
    graph.output("y", graph.node(double, state=y[2:]))
    np.testing.assert_array_equal(graph.compile()(X), X * [[-1], [-1], [-2], [-2]])


def test_what_cannot_be_updated():
    graph = keel.Graph()
    x = graph.input("x", "f32", "4 3")
    output, result = graph.node("elementwise", x, op="neg"), graph.node("elementwise", x, op="abs")
    graph.output("y", output)
    for target in (x, graph.constant("w", X), output, result.permute(1, 0).reshape(4, 3)):  # The last is a copy.
        with refused("targets"):
            graph.node("fill", shape=[4, 3], out=target)
    graph.node("fill", shape=[2, 3], out=result[:2])
    with refused("latest"):
        graph.output("z", result)
