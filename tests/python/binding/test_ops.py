"""keel.ops, and the recipes that make repeated calls cheap."""

import gc
import inspect
import typing
import weakref

import numpy as np
import pytest

import keel
from keel import Status, ops

X = np.random.default_rng(0).standard_normal((3, 8), np.float32)
BUILT_IN = [schema for schema in keel.schemas() if "." not in schema.name]


def needs_group(name):
    try:
        keel.Op(name, **({"counts": [1]} if name == "reduce_scatter_v" else {}))
    except keel.Error as error:
        return "'group'" in error.message
    return False


def test_each_operator_has_a_typed_and_documented_function():
    assert ops.__all__ == [schema.name for schema in BUILT_IN]
    for schema in BUILT_IN:
        function = getattr(ops, schema.name)
        parameters = inspect.signature(function).parameters
        assert list(parameters)[: len(schema.inputs)] == [port.name for port in schema.inputs]
        assert set(typing.get_type_hints(function)) == {*parameters, "return"}
        assert function.__doc__.startswith(schema.doc.partition("\n")[0])
        for attribute in schema.attrs:
            expected = inspect.Parameter.empty if attribute.required else attribute.default
            assert parameters[attribute.name].default == expected
        if schema.name != "relay_attention":
            assert ("group" in parameters) == needs_group(schema.name), schema.name


def test_functions_take_arguments_as_run_does():
    y, total = ops.rms_norm(X, np.full(8, 2, np.float32), residual=X, epsilon=0.0, outputs=["sum"])
    np.testing.assert_array_equal(total, X + X)
    np.testing.assert_allclose(y, 2 * X / np.sqrt((X * X).mean(-1, keepdims=True)), rtol=1e-6)
    left, right = ops.split(X, axis=1, sizes=[3, 5])
    np.testing.assert_array_equal(ops.concat([right, left], axis=1), np.roll(X, 5, 1))
    table = np.zeros((4, 8), np.float32)
    ops.scatter(np.array([3, 1, 0]), X, x=table)
    np.testing.assert_array_equal(table[[3, 1, 0]], X)
    queue = keel.Queue()
    values, _ = ops.top_k(X, k=1, largest=False, queue=queue)
    queue.synchronize()
    np.testing.assert_array_equal(values, X.min(1, keepdims=True))
    with keel.Group.world() as alone:
        np.testing.assert_array_equal(ops.all_reduce(X, group=alone), X)


def test_on_a_graphs_values_functions_add_nodes():
    graph = keel.Graph()
    x, total = graph.input("x", "f32", "n 8"), graph.state("total", "f32", "n 16")
    doubled = ops.concat([x, ops.activation(x, kind="relu")], axis=1)
    graph.output("y", ops.reduce(ops.elementwise(total, doubled, op="add", out=total), op="max", axes=[1]))
    y, _ = graph.compile()(X, total=np.ones((3, 16), np.float32))
    np.testing.assert_array_equal(y, X.max(1) + 1)
    with pytest.raises(keel.Error, match="a node takes no device"):
        ops.softmax(x, device="host")
    with pytest.raises(keel.Error, match=r"Graph\.constant"):
        ops.linear(x, X)


def preparations(name):
    return keel.statistics()["operators"][name]["prepare"]["count"]


def test_a_repeated_call_is_prepared_once_and_reads_the_arrays_of_each():
    with keel.Device() as device:
        keel.run("cumsum", X, device=device)
        before = preparations("cumsum")
        for x in (X + 1, keel.from_dlpack(X * 2), np.asfortranarray(X), X[::-1, ::-1], np.broadcast_to(X[0], X.shape)):
            y = keel.run("cumsum", x, device=device)
            np.testing.assert_allclose(y, np.cumsum(x, -1), atol=1e-5)
            assert (y.dtype, y.shape, y.strides, y.read_only, y.device) == ("f32", (3, 8), (8, 1), False, device)
        assert preparations("cumsum") == before


def test_calls_that_differ_in_anything_but_elements_do_not_share_a_recipe():
    for _ in range(2):
        for x in (X, X.T, X[:1], X.astype(np.float16)):
            for axis in (0, 1):
                np.testing.assert_array_equal(ops.reduce(x, op="max", axes=[axis]), x.max(axis))
                np.testing.assert_array_equal(ops.reduce(x, op="min", axes=np.array([axis])), x.min(axis))
        for zero in (0.0, -0.0):
            assert np.signbit(ops.fill(value=zero, shape=[1])) == np.signbit(zero)
        np.testing.assert_array_equal(keel.run("elementwise", X, X, op="sub"), 0 * X)
        np.testing.assert_array_equal(keel.run("elementwise", X, 2 * X, op="sub"), -X)
        np.testing.assert_array_equal(keel.run("elementwise", b=X, a=2 * X, op="sub"), X)


def test_a_repeated_call_is_still_checked():
    out, index = np.zeros_like(X), np.array([0])
    ops.softmax(X, out=out)
    ops.gather(X, index)
    out.flags.writeable = False
    with pytest.raises(keel.Error, match="read-only"):
        ops.softmax(X, out=out)
    with pytest.raises(keel.Error, match="overlaps"):
        ops.softmax(X, out=X[::-1])
    with pytest.raises(keel.Error) as raised:
        ops.gather(X, index + 3)
    assert raised.value.status == Status.OUT_OF_RANGE
    with pytest.raises(keel.Error, match="DLPack"):
        ops.softmax(X.astype(">f4"))


def test_recipes_keep_nothing_alive_but_a_result_keeps_its_place():
    device, x, out, weight = keel.Device(), X.copy(), np.zeros((6, 8), np.float32)[::2], X[0].copy()
    op = keel.Op("rms_norm", weight=weight, device=device)
    y = op(x, out=out)
    ops.softmax(x, device=device)
    assert y.strides == (16, 1)
    alive = [weakref.ref(one) for one in (x, op, weight, out, device)]
    del device, x, out, weight, op
    gc.collect()
    assert [one() is not None for one in alive[:2] + alive[3:]] == [False, False, True, True]
    del y
    assert [one() for one in alive] == [None] * 5


def test_ever_new_shapes_take_bounded_memory():
    with keel.Device() as device:
        for value in range(1100):
            assert ops.fill(value=value, shape=[], device=device).tolist() == value
        assert len(device._recipes) <= 1024
