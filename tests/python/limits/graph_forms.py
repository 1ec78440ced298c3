"""Large graphs of the forms that could make some stage take the square of their size."""

import time

import numpy as np

import keel

ONE = np.ones(1, np.float32)


def saved_and_loaded(graph):
    graph.save("graph.keel")
    return keel.Graph.load("graph.keel")


def add_one(graph, value, **options):
    return graph.node("elementwise", value, op="add", scalar=1, **options)


# Each of these builds a graph of about `count` values, and gives how many inputs it takes and its last output.


def chain(graph, count):
    x = graph.input("x", "f32", "n")
    for _ in range(count):
        x = add_one(graph, x)
    graph.output("y", x)
    return 1, 1 + count


def chain_of_views(graph, count):
    x = add_one(graph, graph.input("x", "f32", "n"))
    for _ in range(count):
        x = x.permute(0)
    graph.output("y", x)
    return 1, 2


def a_reader_of_each_view(graph, count):
    x, weight, results = graph.input("x", "f32", "n"), graph.constant("w", ONE[None]), []
    scaled = add_one(graph, x)
    for _ in range(count // 3):
        scaled = scaled.permute(0)
        results.append(graph.node("linear", scaled, weight))
        results.append(graph.node("linear", scaled, weight))
    total(graph, results)
    return 1, count // 3 * 4


def updates_in_place(graph, count):
    x = add_one(graph, graph.input("x", "f32", "n"))
    for _ in range(count // 2):
        x = add_one(graph, x, out=x)
    graph.output("y", x)
    return 1, 2 + count // 2


def total(graph, values):
    result = values[0]
    for value in values[1:]:
        result = graph.node("elementwise", result, value, op="add")
    graph.output("y", result)


def all_alive_at_once(graph, count):
    x = graph.input("x", "f32", "n")
    total(graph, [add_one(graph, x) for _ in range(count // 2)])
    return 1, count // 2 * 2


def many_inputs(graph, count):
    total(graph, [graph.input(f"x{i}", "f32", "n") for i in range(count // 2)])
    return count // 2, count // 2


def many_outputs(graph, count):
    x = graph.input("x", "f32", "n")
    for i in range(count):
        x = add_one(graph, x)
        graph.output(f"y{i}", x)
    return 1, 1 + count


def many_constants(graph, count):
    total(graph, [graph.constant("c", ONE.copy()) for _ in range(count // 2)])
    return 0, count // 2


def many_layers_of_one_input(graph, count):
    x, weight = graph.input("x", "f32", "n"), graph.constant("w", ONE[None])
    total(graph, [graph.node("linear", x, weight) for _ in range(count // 2)])
    return 1, count // 2


def many_nested(graph, count):
    inner = keel.Graph()
    inner.output("y", add_one(inner, inner.input("x", "f32", "n")))
    x = graph.input("x", "f32", "n")
    for _ in range(count // 2):
        x = graph.node(inner, x)
    graph.output("y", x)
    return 1, 1 + count // 2


FORMS = (
    *(chain, chain_of_views, a_reader_of_each_view, updates_in_place, all_alive_at_once),
    *(many_inputs, many_outputs, many_constants, many_layers_of_one_input, many_nested),
)


def seconds_of_each_stage(form, count):
    seconds = {}

    def timed(stage, work, *arguments):
        started = time.process_time()
        result = work(*arguments)
        seconds[stage] = time.process_time() - started
        return result

    graph = keel.Graph()
    inputs, expected = timed("build", form, graph, count)
    graph = timed("save and load", saved_and_loaded, graph)
    op = timed("compile", graph.compile, keel.Device(threads=1))
    results = timed("run", op, *[ONE] * inputs)
    assert float(results[-1] if isinstance(results, tuple) else results) == expected
    return seconds
