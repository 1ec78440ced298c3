"""An output may be an input where its schema says so, and then the bits are the same. Other overlap is refused."""

import numpy as np
import pytest

import keel

from .calls import valid_call
from .floats import BF16, F32, NAMES, assert_same_bits, normal
from .harness import refused
from .layouts import Scattered

ALLOWED = {
    (schema.name, port.name, source)
    for schema in keel.schemas()
    for port in schema.outputs
    for source in port.may_alias
}


def test_the_schemas_allow_what_models_rely_on():
    assert {
        ("layer_norm", "y", "x"),
        ("layer_norm", "sum", "residual"),
        ("rms_norm", "y", "x"),
        ("rms_norm", "sum", "residual"),
        ("rope", "q_out", "q"),
        ("rope", "k_out", "k"),
    } <= ALLOWED


def check_in_place(host, rng, name, arguments, aliases):
    ports = [port.name for port in keel.schema(name).outputs if not port.optional or port.name in aliases]
    expected = dict(zip(ports, host.run_all(name, **arguments, outputs=ports), strict=True))
    for place in (np.copy, lambda array: Scattered(array, rng).array):
        shared = {source: place(arguments[source]) for source in aliases.values()}
        host.run_once(name, **arguments | shared, out={port: shared[source] for port, source in aliases.items()})
        for port, source in aliases.items():
            assert_same_bits(shared[source], expected[port], f"{port} in place of {source}")


@pytest.mark.parametrize(("rows", "dtype"), [(5, F32), (2001, BF16)], ids=NAMES.get)
@pytest.mark.parametrize(("name", "port", "source"), sorted(ALLOWED))
def test_every_alias_that_a_schema_allows(host, rng, name, port, source, rows, dtype):
    arguments = valid_call(name, rows, dtype)
    if (name, source) == ("elementwise", "c"):
        arguments |= {"a": arguments["a"] > 0, "c": arguments["a"], "op": "where"}
    check_in_place(host, rng, name, arguments, {port: source})


@pytest.mark.parametrize(
    ("name", "aliases", "options"),
    [
        ("layer_norm", {"y": "x", "sum": "residual"}, {}),
        ("rms_norm", {"y": "x", "sum": "residual"}, {}),
        ("layer_norm", {"y": "residual", "sum": "x"}, {}),
        ("rms_norm", {"y": "residual", "sum": "x"}, {}),
        ("rope", {"q_out": "q", "k_out": "k"}, {}),
        ("rope", {"q_out": "q", "k_out": "k"}, {"mode": "interleaved"}),
        ("rope", {"q_out": "q", "k_out": "k"}, {"sections": 2}),
    ],
)
def test_both_outputs_in_place(host, rng, name, aliases, options):
    check_in_place(host, rng, name, valid_call(name) | options, aliases)


@pytest.mark.parametrize("rows", [1, 50])
def test_a_long_sum_onto_its_residual(host, rng, rows):
    arguments = {"x": normal(rng, (rows, 9001)), "weight": normal(rng, (37, 9001)), "residual": normal(rng, (rows, 37))}
    check_in_place(host, rng, "linear", arguments, {"y": "residual"})


@pytest.mark.parametrize(
    ("name", "shape", "options"),
    [
        ("softmax", (2, 70_001), {}),
        ("softmax", (2, 70_001), {"log": 1}),
        ("softmax", (300, 77), {"axis": 0}),
        ("layer_norm", (2, 70_001), {}),
    ],
)
def test_rows_that_take_several_passes(host, rng, name, shape, options):
    for dtype in (F32, BF16):
        check_in_place(host, rng, name, {"x": normal(rng, shape, dtype), **options}, {"y": "x"})


def test_rope_in_place_on_interleaved_parts_of_one_projection(host, rng):
    arguments = valid_call("rope")
    q_out, k_out = host.run("rope", **arguments)
    v = normal(rng, arguments["k"].shape)
    qkv = np.concatenate([arguments["q"], arguments["k"], v], axis=1)
    q, k = qkv[:, :4], qkv[:, 4:6]

    host.run_once("rope", **arguments | {"q": q, "k": k}, out=[q, k])

    assert_same_bits(qkv, np.concatenate([q_out, k_out, v], axis=1))


@pytest.mark.parametrize(
    ("name", "source", "view"),
    [
        ("linear", "x", lambda x: x),
        ("linear", "weight", lambda weight: weight[:6]),
        ("gather", "x", lambda x: x[:4]),
        ("rms_norm", "x", lambda x: x[::-1]),
        ("softmax", "x", lambda x: x[:, ::-1]),
    ],
)
def test_other_overlap_is_refused_and_changes_nothing(host, name, source, view):
    arguments = valid_call(name)
    before = arguments[source].copy()
    with refused(source):
        host.run_once(name, **arguments, out=view(arguments[source]))
    assert_same_bits(arguments[source], before)


def test_an_output_shifted_by_one_element_is_refused(host):
    memory = np.zeros(9, F32)
    with refused("a"):
        host.run_once("elementwise", a=memory[:-1], op="neg", out=memory[1:])


def test_an_output_may_not_be_an_input_that_is_broadcast(host):
    y = np.zeros((4, 8), F32)
    with refused("b"):
        host.run_once("elementwise", a=np.ones((4, 8), F32), b=y[0], op="add", out=y)


def test_two_outputs_may_not_overlap(host):
    y = np.zeros((6, 70), F32)
    with refused("sum"):
        host.run_once("rms_norm", **valid_call("rms_norm"), out=[y, y])


def test_an_output_may_not_overlap_itself(host):
    y = np.lib.stride_tricks.as_strided(np.zeros(70, F32), (6, 70), (0, 4))
    with refused("y"):
        host.run_once("softmax", **valid_call("softmax"), out=y)


def test_overlap_is_found_among_many_outputs():
    x, memory = np.arange(40, dtype=F32), np.zeros((2, 20), F32)
    columns = list(memory.T)  # Their spans all meet, and their elements do not.
    keel.run("split", x, parts=20, out=columns)
    assert_same_bits(memory.T, x.reshape(20, 2))
    for index, intruder, message in [(19, columns[2], r"y\[19\].*y\[2\]"), (7, x[38:], r"y\[7\].*'x'")]:
        with pytest.raises(keel.Error, match=message):
            keel.run("split", x, parts=20, out=[*columns[:index], intruder, *columns[index + 1 :]])
