"""Operators written in Python."""

import gc
import weakref

import ml_dtypes
import numpy as np
import pytest

import keel
from keel import Attribute, Port, Status

X = np.arange(12, dtype=np.float32).reshape(3, 4)
FLOATS = ("f32", "bf16")


def axpy(x, shift, y, *, scale, extra):
    """Scales and shifts."""
    y[...] = scale * x + (0 if shift is None else shift) + sum(extra)


def register_axpy(kernel=axpy):
    return keel.Registration(
        "test.axpy",
        kernel,
        inputs=[Port("x", "... n", FLOATS), Port("shift", "n", optional=True)],
        outputs=[Port("y", "... n", FLOATS, type_of="x")],
        attrs=[Attribute("scale", "real", minimum=0), Attribute("extra", "reals", (1, 2))],
    )


def test_a_function_is_an_operator_alone_in_queues_and_in_graphs():
    with register_axpy():
        assert keel.schema("test.axpy").doc == "Scales and shifts."
        np.testing.assert_array_equal(keel.run("test.axpy", X.T[::-1], scale=2), 2 * X.T[::-1] + 3)
        narrow = np.asarray(keel.run("test.axpy", X.astype(ml_dtypes.bfloat16), X[1], scale=1, extra=[]))
        np.testing.assert_array_equal(narrow.astype(np.float32), X + X[1])
        assert keel.run("test.axpy", X[:0], scale=1).shape == (0, 4)
        with pytest.raises(keel.Error, match="scale"):
            keel.run("test.axpy", X, scale=-1)
        graph = keel.Graph()
        graph.output("y", graph.node("test.axpy", graph.input("x", "f32", "rows 4"), scale=3))
    queue = keel.Queue()
    y = graph.compile()(X, queue=queue)
    queue.synchronize()
    np.testing.assert_array_equal(y, 3 * X + 3)


def test_closing_frees_the_name_and_then_the_function():
    for answer in (1, 2):

        def kernel(_x, _shift, y, answer=answer, **_):
            y[...] = answer

        with register_axpy(kernel):
            assert (np.asarray(keel.run("test.axpy", X, scale=1)) == answer).all()
    alive = weakref.ref(kernel)
    del kernel
    gc.collect()
    assert alive() is None
    with pytest.raises(keel.Error) as raised:
        keel.schema("test.axpy")
    assert raised.value.status == Status.NOT_FOUND


def test_a_shape_rule_gives_what_ports_cannot():
    def rule(x, *, times):
        if times == 0:
            raise keel.Error(Status.INVALID_ARGUMENT, "times: expected more")
        return [(x.dtype, [-1 if x.shape[0] < 0 else x.shape[0] * times])]

    def repeat(x, y, *, times):
        y[...] = np.tile(x, times)

    ports = {"inputs": [Port("x", "n")], "outputs": [Port("y")], "attrs": [Attribute("times", "int", 2)]}
    with keel.Registration("test.repeat", repeat, shape_rule=rule, **ports):
        np.testing.assert_array_equal(keel.run("test.repeat", X[0], times=3), np.tile(X[0], 3))
        graph = keel.Graph()
        assert graph.node("test.repeat", graph.input("x", "f32", "n")).type == ("f32", (-1,))
        with pytest.raises(keel.Error, match="expected more"):
            keel.run("test.repeat", X[0], times=0)


def raising(error):
    def kernel(*_, **__):
        raise error

    return kernel


@pytest.mark.parametrize(
    ("kernel", "status", "message"),
    [
        (raising(keel.Error(Status.OUT_OF_RANGE, "bad row")), Status.OUT_OF_RANGE, "bad row"),
        (raising(ZeroDivisionError("by zero")), Status.INTERNAL, "ZeroDivisionError: by zero"),
        (lambda x, *_, **__: x.fill(0), Status.INTERNAL, "read-only"),
        (lambda x, *_, **__: 2 * x, Status.INTERNAL, "writes its outputs"),
    ],
)
def test_a_kernels_failure_is_the_commands(kernel, status, message):
    with register_axpy(kernel), pytest.raises(keel.Error, match=message) as raised:
        keel.run("test.axpy", X, scale=1)
    assert raised.value.status == status
