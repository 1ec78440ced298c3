"""Limits of graphs and their files."""

from pathlib import Path

import numpy as np

import keel
from limits.graph_forms import FORMS, ONE, add_one, saved_and_loaded, seconds_of_each_stage
from limits.trial import refused, trial


@trial("Named values in one call")
def named_values(most):
    graph = keel.Graph()
    first, second = ({f"{letter}{i}": i for i in range(most)} for letter in "ab")
    with refused(most):
        graph.set_metadata(**first, extra=0)
    assert graph.metadata == {}
    graph.set_metadata(**first)
    graph.set_metadata(**second)
    assert saved_and_loaded(graph).metadata == first | second


@trial("Values in one list")
def values_in_a_list(most):
    graph = keel.Graph()
    graph.set_metadata(numbers=range(most))
    with refused(most):
        graph.set_metadata(other=1, numbers=range(most + 1))
    assert saved_and_loaded(graph).metadata == {"numbers": tuple(range(most))}

    chosen = np.array([[2 * most - 2], [1], [0]], np.int32)
    tokens, *_ = keel.run("gating", chosen, num_experts=2 * most, local_experts=range(0, 2 * most, 2))
    assert tokens.tolist() == [2, 0, -1]
    with refused(most):
        keel.Op("gating", num_experts=2 * most, local_experts=range(most + 1))


@trial("Symbols in one graph")
def symbols(most):
    graph = keel.Graph()
    inputs = [graph.input(f"x{i}", "f32", f"n{i}") for i in range(most - 1)]
    with refused(most):
        graph.input("last", "f32", "fits too_many")
    graph.input("last", "f32", "another")
    graph.output("y", graph.node("concat", inputs[0], inputs[-1], axis=0))
    assert saved_and_loaded(graph).compile()(*[ONE] * most).tolist() == [1, 1]


@trial("A model file's header")
def a_header_that_is_too_long_is_not_read(most):
    with Path("graph.keel").open("wb") as file:
        file.write((most + 1).to_bytes(8, "little") + b"{")
        file.truncate(2 * most)
    with refused(most):
        keel.Graph.load("graph.keel")


@trial("A model file's header", seconds=60, gib=2, long=True)
def the_longest_header(most):
    graph, path = keel.Graph(), Path("graph.keel")
    text = "x" * (most - 8192)  # The rest of the header, and padding, take less than the difference.
    graph.set_metadata(text=text)
    assert saved_and_loaded(graph).metadata["text"] == text
    before = path.stat()
    graph.set_metadata(more="x" * 8192)
    with refused(most, within=10):  # Only writing the header out tells its length.
        graph.save(path)
    assert [(file.stat().st_ino, file.stat().st_mtime_ns) for file in Path().iterdir()] == [
        (before.st_ino, before.st_mtime_ns)
    ]
    path.unlink()


@trial("Values in one graph", seconds=200, gib=8, long=True)
def the_most_values(most):
    graph, inner = keel.Graph(), keel.Graph()
    inner.output("y", add_one(inner, add_one(inner, inner.input("x", "f32", "n"))))
    x = graph.input("x", "f32", "n")
    for _ in range(most - 2):
        x = add_one(graph, x)
    with refused(most):
        graph.node(inner, x)
    x = add_one(graph, x)
    with refused(most):
        add_one(graph, x)
    graph.output("y", x)
    assert float(graph.compile()(ONE)) == most


@trial("Values in one graph", seconds=100, gib=8, long=True)
def the_most_additions(most_values):
    graph = keel.Graph()
    graph.node("barrier")  # It adds no value.
    for _ in range(most_values.bit_length()):
        graph.node(graph)
    with refused(2 * most_values):
        graph.node("barrier")


@trial("Values in one graph", seconds=400, gib=4, long=True)
def time_grows_as_a_graph_does(most):
    for form in FORMS:
        small, large = (seconds_of_each_stage(form, count) for count in (most // 128, most // 16))
        for stage, seconds in large.items():  # A square would be 64 times as much.
            assert seconds < 24 * small[stage] + 0.1, f"{form.__name__}: {stage}: {small[stage]} s, then {seconds} s"
