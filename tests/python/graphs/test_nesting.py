"""A nested graph does what its nodes would, written out in the caller."""

import math

import numpy as np
import pytest

import keel
from operators.harness import fails, refused

from .corpus import every_step


def numbers(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def pairs():
    """y[n, 2, 2] = a[n, 4] + b[n, 4]"""
    graph = keel.Graph()
    a, b = graph.input("a", "f32", "n 4"), graph.input("b", "f32", "n 4")
    graph.output("y", graph.node("elementwise", a, b, op="add").reshape("n", 2, 2))
    return graph


def counter():
    """Gives the state as it was before, and after, adding x to it."""
    graph = keel.Graph()
    x, total = graph.input("x", "f32", "n"), graph.state("total", "f32", "n")
    graph.output("before", total)
    graph.output("after", graph.node("elementwise", total, x, op="add", out=total))
    return graph


def test_calls_on_parts_of_one_state():
    graph, arguments = every_step()
    weight = np.asarray(graph.find_constant("weight"), np.float64)
    y, expected_state = arguments["x"][1:].astype(np.float64), arguments["state"].astype(np.float64)
    for part in (expected_state[1:, :8], expected_state[1:, 8:]):
        z = y @ weight
        part += z * (1 + np.vectorize(math.erf)(z / np.sqrt(2))) / 2
        y = np.roll(part, 4, axis=1)
    result, state = graph.compile()(**arguments)
    np.testing.assert_allclose(result, np.where(y < 0, -np.inf, y), atol=1e-5)
    np.testing.assert_allclose(state, expected_state, atol=1e-5)


def test_each_call_gives_the_symbols_their_own_sizes():
    graph = keel.Graph()
    first, second = graph.input("first", "f32", "n 4"), graph.input("second", "f32", "m 4")
    graph.output("a", graph.node(pairs(), first, first))
    graph.output("b", graph.node(pairs(), b=second, a=second))
    graph.output("c", graph.node(pairs(), first[1:], first[:-1]))
    graph.output("d", graph.node(pairs(), *[graph.constant("k", numbers(2, 4))] * 2))
    assert [port.shape for port in graph.schema.outputs] == ["n 2 2", "m 2 2", "? 2 2", "2 2 2"]
    x, z = numbers(5, 4), numbers(3, 4)
    for result, expected in zip(graph.compile()(x, z), [2 * x, 2 * z, x[1:] + x[:-1], 2 * x[:2]], strict=True):
        np.testing.assert_array_equal(result, expected.reshape(-1, 2, 2))


def test_sizes_that_must_agree_are_checked_at_each_run_even_if_they_would_broadcast():
    graph = keel.Graph()
    graph.output("y", graph.node(pairs(), graph.input("p", "f32", "i 4"), graph.input("q", "f32", "j k")))
    op = graph.compile()
    assert op(numbers(3, 4), numbers(3, 4)).shape == (3, 2, 2)
    for shape in [(1, 4), (3, 1)]:
        with refused("b"):
            op(numbers(3, 4), numbers(*shape))


def test_an_output_is_the_state_as_it_was_at_that_point():
    graph = keel.Graph()
    x, state, copy = graph.input("x", "f32", "3"), graph.state("state", "f32", "6"), graph.state("copy", "f32", "3")
    before, after, state = graph.node(counter(), x, total=state[::2])
    graph.node(counter(), x, out={"before": copy, "total": state[::2]})
    graph.output("before", before)
    graph.output("after", after)
    results = graph.compile()(np.full(3, 10, np.float32), state=numbers(6), copy=numbers(3))
    assert [np.asarray(y).tolist() for y in results] == [[0, 2, 4], [10, 12, 14], [20, 1, 22, 3, 24, 5], [10, 12, 14]]


def test_two_states_of_the_callee_may_be_parts_of_one():
    swap = keel.Graph()
    a, b = swap.state("a", "f32", "n"), swap.state("b", "f32", "n")
    a = swap.node("elementwise", a, b, op="add", out=a)
    b = swap.node("elementwise", a, b, op="sub", out=b)
    swap.node("elementwise", a, b, op="sub", out=a)
    graph = keel.Graph()
    state = graph.state("state", "f32", "4")
    graph.node(swap, a=state[:2], b=state[2:])
    assert np.asarray(graph.compile()(state=numbers(4))).tolist() == [2, 3, 0, 1]


def test_a_copy_in_the_callee_stays_a_copy_where_the_callers_sizes_allow_a_view():
    inner = keel.Graph()
    state = inner.state("state", "f32", "n m")
    old = state.permute(1, 0).reshape(-1)
    inner.node("fill", state, value=7.0, out=state)
    inner.output("old", old)
    graph = keel.Graph()
    graph.output("old", graph.node(inner, state=graph.state("state", "f32", "3 1"))[0])
    assert [np.asarray(y).ravel().tolist() for y in graph.compile()(state=numbers(3, 1))] == [[0, 1, 2], [7, 7, 7]]


def test_nesting_goes_deep_and_loses_no_fusion():
    graph = keel.Graph()
    weight = graph.constant("weight", np.eye(4, dtype=np.float32) * -1)
    graph.output("y", graph.node("linear", graph.input("x", "f32", "n 4"), weight))
    for _ in range(200):
        outer = keel.Graph()
        outer.output("y", outer.node(graph, outer.input("x", "f32", "rows 4")))
        graph = outer
    outer = keel.Graph()
    outer.output("y", outer.node("activation", outer.node(graph, outer.input("x", "f32", "n 4")), kind="relu"))
    op = outer.compile()
    assert (op.facts["nodes"], op.facts["steps"]) == (2, 1)
    np.testing.assert_array_equal(op(numbers(2, 4) - 3), np.maximum(3 - numbers(2, 4), 0))


def test_a_graph_nests_itself_as_it_stands():
    graph = keel.Graph()
    y = graph.node("elementwise", graph.input("x", "f32", "n"), op="add", scalar=1)
    graph.output("y", y)
    graph.output("z", graph.node(graph, y))
    assert [np.asarray(y).tolist() for y in graph.compile()(numbers(2))] == [[1, 2], [2, 3]]


@pytest.mark.parametrize(
    ("name", "dtype", "shape"), [("a", "f16", "n 4"), ("a", "f32", "n 5"), ("a", "f32", "n"), ("b", "f32", "2 4")]
)
def test_an_argument_that_does_not_fit_is_refused_by_name(name, dtype, shape):
    graph = keel.Graph()
    with refused(name):
        graph.node(pairs(), graph.input("a", dtype, shape), graph.input("b", "f32", "3 4"))


def test_state_must_be_state_and_the_old_version_ends():
    graph = keel.Graph()
    x, state = graph.input("x", "f32", "3"), graph.state("state", "f32", "3")
    with refused("targets"):
        graph.node(counter(), x, total=x)
    graph.node(counter(), x, total=state)
    with refused("state"):
        graph.node(counter(), x, total=state)


def test_a_refused_call_takes_back_the_updates_before_it():
    inner = counter()
    inner.input("late", "i32", "")
    graph = keel.Graph()
    x, state = graph.input("x", "f32", "3"), graph.state("state", "f32", "3")
    with refused("late"):
        graph.node(inner, x, x, total=state)
    graph.output("y", state)
    assert graph.facts["nodes"] == 0
    assert [np.asarray(y).tolist() for y in graph.compile()(numbers(3), state=numbers(3))] == [[0, 1, 2]] * 2


def test_the_limit_on_symbols():
    graph = keel.Graph()
    for first in range(0, 4096, 16):
        graph.input(f"x{first}", "f32", [f"n{first + axis}" for axis in range(16)])
    with fails(keel.Status.LIMIT_EXCEEDED, "4096"):
        graph.input("one_more", "f32", "m")


def test_a_size_that_the_callee_worked_out_holds_for_an_empty_batch():
    inner, graph = keel.Graph(), keel.Graph()
    inner.output("y", inner.input("x", "f32", "n 2 4").reshape("n", -1))
    graph.output("y", graph.node(inner, graph.input("x", "f32", "rows 2 4")[1:]))
    assert graph.compile()(numbers(1, 2, 4)).shape == (0, 8)


def test_a_view_in_the_callee_stays_one_when_the_caller_has_no_symbol_for_a_size():
    inner, graph = keel.Graph(), keel.Graph()
    corner = inner.state("state", "f32", "n 8")[:, :4].reshape("n", 2, 2)
    inner.node("fill", corner, value=-1, out=corner)
    graph.node(inner, state=graph.state("state", "f32", "rows 8")[1:])
    expected = numbers(3, 8)
    expected[1:, :4] = -1
    np.testing.assert_array_equal(graph.compile()(state=numbers(3, 8)), expected)


def test_constants_of_one_name_are_told_apart():
    graph = keel.Graph()
    for layer, prefix in enumerate(["first.", "", ""]):
        inner = keel.Graph()
        inner.output("y", inner.constant("w", np.full(2, layer, np.float32)))
        graph.node(inner, prefix=prefix)
    assert list(graph.facts["constants"]) == ["first.w", "w", "w#2"]
    assert [np.asarray(graph.find_constant(name))[0] for name in ("first.w", "w")] == [0, 1]
