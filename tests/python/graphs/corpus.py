"""Graphs that between them use every operator and every kind of step. As a program, it saves them in a folder."""

import sys
from pathlib import Path

import numpy as np

import keel
from operators.calls import collectives, valid_call


def of_operator(name, constants):
    """Its valid call, and the arguments of a run. With `constants`, all inputs but the first are constants."""
    graph, arguments, inputs, state = keel.Graph(), valid_call(name), {}, {}

    if name in collectives.NAMES:
        del arguments["group"]  # That is given when a graph is compiled.

    def value(port, array):
        if constants and inputs:
            return graph.constant(port, array)
        inputs[port] = array
        return graph.input(port, keel.from_dlpack(array).dtype, array.shape)

    for index, array in enumerate(arguments.pop("state", [])):
        state[f"state{index}"] = array
    places = [graph.state(port, keel.from_dlpack(array).dtype, array.shape) for port, array in state.items()]
    for port, given in arguments.items():
        if isinstance(given, np.ndarray):
            arguments[port] = value(port, given)
        elif isinstance(given, list) and given and isinstance(given[0], np.ndarray):
            arguments[port] = [value(f"{port}{index}", array) for index, array in enumerate(given)]
    results = graph.node(name, **arguments, out=places)
    for index, result in enumerate(results[len(places) :] if isinstance(results, tuple) else [results][len(places) :]):
        graph.output(f"output{index}", result)
    if name == "barrier":  # A graph needs an output.
        graph.output("output", graph.node("fill", shape=[1]))
    return graph, inputs | state


def every_step():
    """Nested calls on parts of one state, with sizes that are known only at run time."""
    rng = np.random.default_rng(0)
    inner = keel.Graph()
    x, total = inner.input("x", "f32", "n 8"), inner.state("total", "f32", "n 8")
    weight = inner.constant("weight", rng.standard_normal((8, 8), np.float32)).permute(1, 0)
    y = inner.node("activation", inner.node("linear", x, weight), kind="gelu")
    total = inner.node("elementwise", total, y, op="add", out=total)
    inner.output("y", total.reshape("n", 2, 4)[:, ::-1].reshape("n", 8))

    graph = keel.Graph()
    x, state = graph.input("x", "f32", "rows 8"), graph.state("state", "f32", "rows 16")
    y, state = graph.node(inner, x[1:], total=state[1:, :8])
    y, state = graph.node(inner, y, total=state[1:, 8:])
    graph.output("y", graph.node("fill", y, graph.node("elementwise", y, op="less"), value=-np.inf))
    graph.set_metadata(length=64, scale=0.5, note="é\n", stops=[1, 2], bounds=[-np.inf, 0.25])
    return graph, {"x": rng.standard_normal((5, 8), np.float32), "state": np.ones((5, 16), np.float32)}


def corpus():
    graphs = {"every_step": every_step}
    for name in (schema.name for schema in keel.schemas()):
        graphs[name] = lambda name=name: of_operator(name, constants=False)
        graphs[f"{name}_with_constants"] = lambda name=name: of_operator(name, constants=True)
    return graphs


if __name__ == "__main__":
    for title, make in corpus().items():
        make()[0].save(Path(sys.argv[1], f"{title}.keel"))
