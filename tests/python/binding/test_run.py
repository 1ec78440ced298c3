"""How `keel.run`, `keel.Op` and `keel.Graph` take arguments and give results."""

import pickle

import numpy as np
import pytest

import keel
from keel import Status

X = np.arange(6, dtype=np.float32).reshape(2, 3)
WEIGHT = np.arange(12, dtype=np.float32).reshape(4, 3)
ONES = np.ones(3, np.float32)


def test_inputs_go_by_position_or_name_and_none_is_absent():
    residual = np.full((2, 4), 0.5, np.float32)
    for y in (
        keel.run("linear", X, WEIGHT, None, residual),
        keel.run("linear", X, residual=residual, weight=WEIGHT, bias=None, group=None, device="host"),
    ):
        assert isinstance(y, keel.Tensor)
        np.testing.assert_array_equal(y, X @ WEIGHT.T + residual)


def test_attributes_may_be_numpy_values():
    y = keel.run("fill", shape=np.array([2, 1]), value=np.float32(1.5), dtype=keel.DType.F16)
    np.testing.assert_array_equal(y, np.full((2, 1), 1.5, np.float16), strict=True)
    np.testing.assert_array_equal(keel.run("softmax", X, log=np.True_), keel.run("softmax", X, log=1))


@pytest.mark.parametrize("outputs", [2, "sum", ["sum"], ("sum", "y")])
def test_an_optional_output_comes_on_request(outputs):
    y, total = keel.run("rms_norm", X, ONES, residual=X, outputs=outputs)
    np.testing.assert_array_equal(total, 2 * X)
    np.testing.assert_array_equal(y, keel.run("rms_norm", X, ONES, residual=X))


def test_rotated_keys_come_with_keys():
    q, quarter_turn = np.array([[[1, 2]]], np.float32), (np.zeros((1, 1), np.float32), np.ones((1, 1), np.float32))
    np.testing.assert_array_equal(keel.run("rope", q, *quarter_turn), [[[-2, 1]]])
    np.testing.assert_array_equal(keel.run("rope", q, *quarter_turn, k=2 * q)[1], [[[-4, 2]]])


@pytest.mark.parametrize("wrap", [lambda place: (None, place), lambda place: {"sum": place}])
def test_out_places_some_outputs_and_the_rest_are_allocated(wrap):
    place = np.zeros((3, 2), np.float32).T
    y, total = keel.run("rms_norm", X, ONES, residual=X, out=wrap(place))
    np.testing.assert_array_equal(place, 2 * X)
    assert np.shares_memory(np.asarray(total), place)
    assert y.shape == X.shape


def test_out_may_be_an_input():
    x = X.copy()
    keel.run("elementwise", x, op="mul", scalar=2, out=x)
    np.testing.assert_array_equal(x, 2 * X)


@pytest.mark.parametrize("keyword", ["k_cache", "out"])
def test_an_output_that_is_updated_in_place_goes_by_name_or_in_out(keyword):
    cache = np.zeros((1, 4, 1, 3), np.float32)
    keel.run("reshape_and_cache", X[:, None], slots=np.array([3, 1]), **{keyword: cache})
    np.testing.assert_array_equal(cache[0, :, 0], [[0] * 3, X[1], [0] * 3, X[0]])


@pytest.mark.parametrize(
    ("name", "inputs", "keywords", "status", "cause"),
    [
        ("sofmax", [X], {}, Status.NOT_FOUND, "sofmax"),
        ("softmax\0", [X], {}, Status.INVALID_ARGUMENT, "NUL"),
        ("softmax", [X], {"axes": 1}, Status.INVALID_ARGUMENT, "axes"),
        ("softmax", [X], {"axis": None}, Status.INVALID_ARGUMENT, "axis"),
        ("softmax", [X], {"axis": 2**70}, Status.LIMIT_EXCEEDED, "axis"),
        ("softmax", [X, X], {}, Status.INVALID_ARGUMENT, "at most 1 input"),
        ("softmax", [X], {"x": X}, Status.INVALID_ARGUMENT, "x is given twice"),
        ("softmax", [[1.0]], {}, Status.INVALID_ARGUMENT, "softmax: x: expected a DLPack array"),
        ("softmax", [X], {"outputs": 2}, Status.INVALID_ARGUMENT, "outputs"),
        ("softmax", [X], {"outputs": ["z"]}, Status.INVALID_ARGUMENT, "'z'"),
        ("softmax", [X], {"out": {"z": X}}, Status.INVALID_ARGUMENT, "'z'"),
        ("softmax", [X], {"out": WEIGHT}, Status.INVALID_ARGUMENT, "y"),
        ("softmax", [X], {"device": "abacus"}, Status.NOT_FOUND, "abacus"),
        ("softmax", [X], {"queue": "host"}, Status.INVALID_ARGUMENT, "queue"),
        ("softmax", [X], {"group": object()}, Status.INVALID_ARGUMENT, "group"),
        ("linear", [X], {}, Status.INVALID_ARGUMENT, "weight"),
        ("linear", [X, WEIGHT.T], {}, Status.INVALID_ARGUMENT, "weight"),
        ("linear", [X, WEIGHT], {"biass": ONES}, Status.INVALID_ARGUMENT, "biass"),
        ("gather", [X, np.array([2])], {}, Status.OUT_OF_RANGE, "index"),
        ("reshape_and_cache", [X[:, None]], {"slots": np.array([0, 1])}, Status.INVALID_ARGUMENT, "k_cache"),
    ],
)
def test_a_mistake_raises_an_error_that_names_it(name, inputs, keywords, status, cause):
    with pytest.raises(keel.Error, match=cause) as raised:
        keel.run(name, *inputs, **keywords)
    assert raised.value.status is status


def test_an_error_can_cross_processes():
    error = pickle.loads(pickle.dumps(keel.Error(7, "late")))
    assert (error.status, str(error)) == (Status.TIMEOUT, "late")


def test_an_op_is_prepared_once_with_its_constants():
    op = keel.Op("linear", weight=WEIGHT)
    for x in (X, X[:1], X[::-1]):
        np.testing.assert_array_equal(op(x), x @ WEIGHT.T)
    assert op.infer([("f16", (7, 3))]) == [("f16", (7, 4))]
    with pytest.raises(keel.Error, match="dtype"):
        op(X, dtype="f16")


def test_launch_writes_to_the_tensors_it_is_given():
    op, x, y = keel.Op("elementwise", op="neg"), keel.from_dlpack(X), keel.from_dlpack(np.zeros_like(X))
    op.reserve([x], [y])
    np.testing.assert_array_equal(y, 0)
    assert op.launch([x], [y]) is None
    np.testing.assert_array_equal(y, -X)


@pytest.mark.parametrize("fuse", [True, False])
def test_a_graph_runs_at_any_size_after_its_builder_has_gone(fuse):
    graph = keel.Graph()
    y = graph.node("linear", graph.input("x", "f32", "rows 3"), weight=graph.constant("w", WEIGHT - 6))
    y = graph.node("activation", y, kind="relu")
    assert y.type == ("f32", (-1, 4))
    graph.output("y", y.reshape("rows", 2, 2).permute(0, 2, 1)[:, ::-1])
    op = graph.compile(fuse=fuse)
    del graph, y
    for x in (X, X[:1]):
        expected = np.maximum(x @ (WEIGHT - 6).T, 0).reshape(-1, 2, 2).transpose(0, 2, 1)[:, ::-1]
        np.testing.assert_array_equal(op(x=x), expected)


def test_state_is_updated_in_place():
    graph = keel.Graph()
    total = graph.state("total", "f32", ["n"])
    total = graph.node("elementwise", total, graph.input("x", "f32", ["n"]), op="add", out=total)
    graph.output("negated", graph.node("elementwise", total, op="neg"))
    op, state = graph.compile(), np.zeros(3, np.float32)
    op(ONES, total=state)
    negated, _ = op(ONES, total=state)
    np.testing.assert_array_equal([negated, state], [[-2] * 3, [2] * 3])


def test_a_node_takes_only_values_of_its_own_graph():
    graph = keel.Graph()
    graph.input("x", "f32", "3")
    with pytest.raises(keel.Error, match="another graph"):
        graph.node("softmax", keel.Graph().input("x", "f32", "3"))
    with pytest.raises(keel.Error, match=r"Graph\.constant"):
        graph.node("softmax", X)


def test_launch_takes_any_sequence_of_tensors_and_nothing_else():
    op, x, y = keel.Op("concat"), keel.from_dlpack(np.ones(1, np.float32)), keel.empty(40)
    op.launch((x,) * 40, [y])
    assert (np.asarray(y) == 1).all()
    with pytest.raises(keel.Error, match=r"keel\.Tensor"):
        op.launch([np.ones(40, np.float32)], [y])
    with pytest.raises(TypeError, match="sequence"):
        op.launch(3, [y])
