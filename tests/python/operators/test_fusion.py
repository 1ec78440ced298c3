"""A graph gives the bits of its nodes run one by one, fused or not. The other files check those against oracles."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import keel
from under_test import DEVICE

from .codes import any_codes, quantized_weight
from .floats import BF16, F16, F32, FLOATS, NAMES, assert_same_bits, normal
from .harness import as_arrays, out_of_range
from .layouts import Scattered
from .products import vendor_calls
from .strategies import examples, floats, lengths, rngs

KINDS = ["relu", "sigmoid", "tanh", "log", "silu", "gelu", "gelu_tanh", "quick_gelu", "leaky_relu", "elu", "softplus"]
tokens = st.sampled_from([1, 2, 5, 6, 7, 0, 19])


def check(host, program, inputs, constants):
    """`program(node, **values)` gives a list of results. Returns the fused operator."""
    expected = program(host.run_once, **inputs, **constants)

    graph = keel.Graph()
    values = {name: graph.input(name, NAMES[x.dtype], ["tokens", *x.shape[1:]]) for name, x in inputs.items()}
    values |= {name: graph.constant(name, array) for name, array in constants.items()}
    for number, value in enumerate(program(graph.node, **values)):
        graph.output(f"y{number}", value)

    rng = np.random.default_rng(0)
    scattered = {name: Scattered(x, rng).array for name, x in inputs.items()}
    for device, fuse, given_inputs in [
        (host.serial, False, inputs),
        (host.serial, True, inputs),
        (host.parallel, True, scattered),
    ]:
        op = graph.compile(device, fuse=fuse)
        for number, (result, wanted) in enumerate(zip(as_arrays(op(**given_inputs)), expected, strict=True)):
            assert_same_bits(result, wanted, f"output {number} with {fuse=}")
    return op


@examples(30)
@given(st.data(), rngs, tokens, lengths, floats, st.integers(2, 4))
def test_linears_that_share_x(host, data, rng, rows, k, dtype, count):
    constants = {}
    for i in range(count):
        n = data.draw(lengths)
        constants[f"w{i}"] = normal(rng, (n, k), data.draw(floats))
        if data.draw(st.booleans()):
            constants[f"b{i}"] = normal(rng, n, data.draw(floats))
    y_dtypes = [data.draw(st.sampled_from(["", "", "f32", "bf16"])) for _ in range(count)]

    def program(node, x, **w):
        return [node("linear", x=x, weight=w[f"w{i}"], bias=w.get(f"b{i}"), dtype=y_dtypes[i]) for i in range(count)]

    check(host, program, {"x": normal(rng, (rows, k), dtype)}, constants)


@examples(40)
@given(rngs, tokens, lengths, lengths, floats, floats, st.sampled_from(KINDS), st.booleans())
def test_linear_then_activation(host, rng, rows, n, k, dtype, weight_dtype, kind, with_residual):
    def program(node, x, w, b, r=None):
        y = node("linear", x=x, weight=w, bias=b, residual=r)
        return [node("activation", x=y, kind=kind, beta=0.7 if kind == "silu" else 1.0)]

    inputs = {"x": normal(rng, (rows, k), dtype)} | ({"r": normal(rng, (rows, n), dtype)} if with_residual else {})
    check(host, program, inputs, {"w": normal(rng, (n, k), weight_dtype, 0.3), "b": normal(rng, n)})


@examples(40)
@given(rngs, tokens, lengths, lengths, floats, floats, floats, st.sampled_from(KINDS), st.booleans())
def test_gate_and_up_in_either_order(host, rng, rows, n, k, dtype, first_dtype, second_dtype, kind, up_first):
    def program(node, x, first, second, b):
        pair = [node("linear", x=x, weight=first, bias=b), node("linear", x=x, weight=second)]
        gate, up = reversed(pair) if up_first else pair
        return [node("activation", x=gate, up=up, kind=kind)]

    constants = {"first": normal(rng, (n, k), first_dtype), "second": normal(rng, (n, k), second_dtype)}
    check(host, program, {"x": normal(rng, (rows, k), dtype)}, constants | {"b": normal(rng, n)})


@examples(40)
@given(rngs, tokens, st.sampled_from([32, 96, 128, 416]), st.sampled_from([0, 5, 256, 300]), floats, st.booleans())
def test_layers_of_whole_panels_finish_in_place(host, rng, rows, n, k, bias_dtype, has_bias):
    def program(node, x, w, b=None):
        kinds = ("relu", "tanh")
        return [node("activation", x=node("linear", x=x, weight=w, bias=b), kind=kind) for kind in kinds]

    x = normal(rng, (rows, k))
    x[:1, :1] = np.nan
    bias = {"b": normal(rng, n, bias_dtype)} if has_bias else {}
    check(host, program, {"x": x}, {"w": normal(rng, (n, k))} | bias)


def linear(node, x, weight, **more):
    return node("linear", x=x, weight=weight, **more)


def shared_x(node, x, a, b):
    return [linear(node, x, a), linear(node, x, b)]


def activated(node, x, a, b):
    return [node("activation", x=linear(node, x, a), kind="gelu_tanh")]


def gated(node, x, a, b):
    return [node("activation", x=linear(node, x, a), up=linear(node, x, b), kind="silu")]


def square_problem(rng, rows, size, dtype):
    return {"x": normal(rng, (rows, size))}, {name: normal(rng, (size, size), dtype, size**-0.5) for name in "ab"}


@pytest.mark.own_kernels("fusion")
@pytest.mark.parametrize("dtype", FLOATS, ids=NAMES.get)
@pytest.mark.parametrize(("rows", "size"), [(1, 1101), (140, 277)])
@pytest.mark.parametrize("program", [shared_x, activated, gated])
def test_each_pattern_is_one_step_over_many_tiles(host, rng, program, rows, size, dtype):
    facts = check(host, program, *square_problem(rng, rows, size, dtype)).facts
    # The GPU drivers' common kernels have no way to share x.
    assert facts["steps"] == (2 if program is shared_x and DEVICE != "host" else 1)


@pytest.mark.skipif(not DEVICE.startswith(("opencl", "cuda")), reason="it counts the launches of a GPU driver")
@pytest.mark.parametrize(("program", "launches"), [(activated, 1), (gated, 2)])
def test_a_fused_activation_launches_no_kernel_of_its_own(host, rng, program, launches):
    inputs, constants = square_problem(rng, 5, 72, F32)
    op = check(host, program, inputs, constants)
    x = keel.from_dlpack(inputs["x"]).copy(host.serial)
    keel.reset_statistics()
    op(x)
    assert vendor_calls("clEnqueueNDRangeKernel", "cuLaunchKernelEx") == launches


def gate_is_also_an_output(node, x, a, b):
    gate, up = shared_x(node, x, a, b)
    return [node("activation", x=gate, up=up, kind="silu"), gate]


def up_is_used_again(node, x, a, b):
    gate, up = shared_x(node, x, a, b)
    return [node("elementwise", a=node("activation", x=gate, up=up, kind="silu"), b=up, op="add")]


def second_linear_adds_the_first(node, x, a, b):
    return [linear(node, x, b, residual=linear(node, x, a))]


def one_value_is_gate_and_up(node, x, a, b):
    y = linear(node, x, a)
    return [node("activation", x=y, up=y, kind="silu")]


def up_is_no_linear(node, x, a, b):
    return [node("activation", x=linear(node, x, a), up=x, kind="gelu")]


def activation_splits_its_input(node, x, a, b):
    return [node("activation", x=linear(node, x, a), kind="silu", gated=1)]


def activation_reads_a_view(node, x, a, b):
    return [node("activation", x=linear(node, x, a)[:, ::-1], kind="relu")]


def linears_read_different_views_of_x(node, x, a, b):
    return [linear(node, x, a), linear(node, x[:, ::-1], b)]


def one_weight_serves_twice(node, x, a, b):
    return [node("activation", x=linear(node, x, a), up=linear(node, x, a), kind="silu"), linear(node, x[::-1], a)]


def a_weight_is_also_read_plainly(node, x, a, b):
    return [linear(node, x, a), node("elementwise", a=a, op="neg"), linear(node, x, b[3:]), linear(node, x, b)]


def a_weight_is_computed(node, x, a, b):
    return [linear(node, x, a), linear(node, x, linear(node, a, b))]


@pytest.mark.parametrize(
    "program",
    [
        gate_is_also_an_output,
        up_is_used_again,
        second_linear_adds_the_first,
        one_value_is_gate_and_up,
        up_is_no_linear,
        activation_splits_its_input,
        activation_reads_a_view,
        linears_read_different_views_of_x,
        one_weight_serves_twice,
        a_weight_is_also_read_plainly,
        a_weight_is_computed,
    ],
)
def test_what_only_looks_like_a_pattern(host, rng, program):
    check(host, program, *square_problem(rng, 7, 38, BF16))


def tied(node, ids, table):
    rows = node("gather", x=table, index=ids)
    return [rows, linear(node, node("elementwise", a=rows, op="cast", dtype="f32"), table)]


@examples(30)
@given(rngs, tokens, lengths, lengths, floats)
def test_gather_reads_a_tied_weight(host, rng, rows, vocabulary, width, dtype):
    inputs = {"ids": rng.integers(-vocabulary, vocabulary, rows)}
    op = check(host, tied, inputs, {"table": Scattered(normal(rng, (vocabulary, width), dtype), rng).array})
    assert op.facts["constant_bytes"] == 0 or DEVICE != "host"


def test_gather_reads_the_columns_of_a_tied_weight(host, rng):
    def program(node, ids, x, table):
        return [node("gather", x=table, index=ids, axis=1), linear(node, x, table)]

    inputs = {"ids": rng.integers(0, 21, 5), "x": normal(rng, (5, 21))}
    check(host, program, inputs, {"table": normal(rng, (37, 21), F16)})


@pytest.mark.parametrize("bad", [37, -38])
def test_the_padding_of_a_packed_weight_is_out_of_range(host, rng, bad):
    op = check(host, tied, {"ids": np.array([36])}, {"table": normal(rng, (37, 21), F32)})
    with out_of_range("index"):
        op(np.array([bad]))


@pytest.mark.parametrize("rows", [1, 11])
def test_quantized_layers_of_every_form_that_share_x(host, rng, rows):
    forms = [(8, 2, "i8"), (4, 2, "i8"), (8, 1, "i8"), (8, 8, "i8"), (4, 2, "")]
    constants = {"plain": normal(rng, (50, 64))}
    for i, (bits, groups, _) in enumerate(forms):
        weights, _ = quantized_weight(rng, (50, 64), bits, groups)
        constants |= {f"w{i}": weights["weight"], f"s{i}": weights["weight_scale"]}

    def program(node, x, plain, **w):
        def layer(i):
            return node(
                "linear", x=x, weight=w[f"w{i}"], weight_scale=w[f"s{i}"], bits=forms[i][0], compute=forms[i][2]
            )

        gated = node("activation", x=layer(0), up=layer(1), kind="silu")
        return [gated, layer(2), node("linear", x=x, weight=plain), layer(3), layer(4)]

    check(host, program, {"x": normal(rng, (rows, 64))}, constants)


def test_layers_that_share_i8_x_keep_their_own_scales(host, rng):
    inputs = {"x": any_codes(rng, (5, 40)), "first": normal(rng, 5), "second": normal(rng, 5)}

    def program(node, x, first, second, **w):
        return [node("linear", x=x, x_scale=scale, dtype="f32", **w) for scale in (first, second)]

    check(host, program, inputs, {"weight": any_codes(rng, (9, 40)), "weight_scale": normal(rng, (9, 1))})


@pytest.mark.parametrize("bits", [8, 4])
def test_a_tied_quantized_embedding(host, rng, bits):
    weights, _ = quantized_weight(rng, (75, 2112), bits, 66, has_zero=True)
    del weights["bits"]

    def program(node, ids, **w):
        q, scale, zero = (node("gather", x=table, index=ids) for table in w.values())
        x = node("dequantize", q=q, scale=scale, zero=zero, bits=bits, block=32)
        return [x, node("linear", x=x, bits=bits, compute="i8", **w)]

    check(host, program, {"ids": rng.integers(-75, 75, 9)}, weights)


def test_a_constant_that_is_packed_both_ways(host, rng):
    def program(node, x, ids, square, stack):
        both = [node("linear", x=x, weight=square), node("matmul", a=x, b=square), node("matmul", a=x, b=stack)]
        return [*both, node("gather", x=square, index=ids), node("gather", x=stack, index=ids)]

    inputs = {"x": normal(rng, (3, 20)), "ids": np.array([1, 0, 1])}
    check(host, program, inputs, {"square": normal(rng, (20, 20)), "stack": normal(rng, (2, 20, 7))})
