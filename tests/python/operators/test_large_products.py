"""Products that are large enough for cuBLASLt, and the layers of a prompt that pass bf16 between them."""

import numpy as np
import pytest

import keel
from under_test import DEVICE

from .codes import quantized_weight
from .floats import BF16, F16, F32, NAMES, assert_same_bits, normal, rounded, wide
from .harness import as_arrays
from .products import check, vendor_calls

pytestmark = pytest.mark.skipif(not DEVICE.startswith("cuda"), reason="only CUDA treats large products differently")

M, N, K = 136, 264, 480
BF16_STEP = 2.0**-8  # Rounding to bf16 changes a number by at most this fraction.


def names(value):
    return NAMES.get(value) if isinstance(value, np.dtype) else None


def through_library(host, name, **arguments):
    """Checks that the library did the work, and that no layout changes a bit."""
    y = host.run(name, **arguments)
    assert vendor_calls("cublasLtMatmul") > 0
    return y


def shifted(array):
    """Dense, and one element past an aligned address."""
    view = np.empty(array.size + 1, array.dtype)[1:].reshape(array.shape)
    view[...] = array
    return view


@pytest.mark.parametrize(
    ("x_dtype", "weight_dtype", "term_dtype", "y_dtype"),
    [
        (F32, F32, F32, F32),
        (BF16, BF16, BF16, BF16),
        (F16, F16, F16, F16),
        (BF16, BF16, F32, F32),
        (BF16, BF16, F32, BF16),
        (F32, BF16, F32, F32),
        (F16, BF16, BF16, F16),
        (F32, F16, F16, F32),
        (BF16, F32, None, BF16),
    ],
    ids=names,
)
@pytest.mark.parametrize(("m", "n", "k"), [(M, N, K), (131, 259, 499)])
def test_every_type_keeps_the_accuracy_of_f32(host, rng, m, n, k, x_dtype, weight_dtype, term_dtype, y_dtype):
    inputs = {"x": normal(rng, (m, k), x_dtype), "weight": normal(rng, (n, k), weight_dtype)}
    if term_dtype is not None:
        inputs |= {"bias": normal(rng, n, term_dtype), "residual": normal(rng, (m, n), term_dtype)}
    check(through_library(host, "linear", **inputs, dtype=NAMES[y_dtype]), y_dtype, **inputs)


@pytest.mark.parametrize("dtype", [F16, BF16], ids=names)
@pytest.mark.parametrize(("m", "n", "k"), [(M, N, K), (131, 259, 499), (32, 128, 8192)])
def test_a_bias_is_added_before_rounding(host, rng, m, n, k, dtype):
    inputs = {"x": normal(rng, (m, k), dtype), "weight": normal(rng, (n, k), dtype), "bias": normal(rng, n, dtype, 20)}
    check(through_library(host, "linear", **inputs), dtype, **inputs)


@pytest.mark.parametrize("dtype", [F32, BF16], ids=names)
def test_addresses_and_orientation_change_no_bit(host, rng, dtype):
    shapes = {"x": (M, K), "weight": (N, K), "bias": N, "residual": (M, N)}
    inputs = {port: normal(rng, shape, dtype) for port, shape in shapes.items()}
    y = host.run_once("linear", **inputs)
    out = shifted(np.zeros_like(y))
    host.run_once("linear", **{port: shifted(x) for port, x in inputs.items()}, out=[out])
    assert_same_bits(out, y, "at odd addresses")

    transposed = np.asfortranarray(inputs.pop("weight"))
    for weight in (transposed, shifted(transposed.T).T):
        assert_same_bits(host.run_once("linear", **inputs, constants={"weight": weight}), y, "transposed")
    host.run_once("linear", **inputs, weight=transposed, out=[inputs["residual"]])
    assert_same_bits(inputs["residual"], y, "in place")


@pytest.mark.parametrize(
    ("m", "n", "k", "x_dtype", "weight_dtype"),
    [(24, 200, 4200, F32, BF16), (20, 56, 17000, F32, F32), (18, 4400, 1984, F32, F16), (100000, 16, 16, F32, BF16)],
    ids=names,
)
def test_a_product_that_is_cut_into_calls(host, rng, m, n, k, x_dtype, weight_dtype):
    inputs = {
        "x": normal(rng, (m, k), x_dtype),
        "weight": normal(rng, (n, k), weight_dtype),
        "bias": normal(rng, n, BF16),
        "residual": normal(rng, (m, n)),
    }
    y = host.run_once("linear", **inputs)
    assert vendor_calls("cublasLtMatmul") > 1
    check(y, F32, **inputs)


def test_a_split_x_keeps_infinity_and_nan_as_they_are(host, rng):
    x, weight = normal(rng, (M, K)), normal(rng, (N, K), BF16)
    x[0, -1], x[2, 0], x[3] = np.inf, np.nan, 1
    weight[4, -1], weight[-1, 0] = np.nan, -np.inf
    check(through_library(host, "linear", x=x, weight=weight), F32, x, weight)


@pytest.mark.parametrize("weight_dtype", [BF16, F32], ids=names)
def test_compute_rounds_both_factors_to_bf16(host, rng, weight_dtype):
    x, weight, residual = normal(rng, (2, M // 2, K)), normal(rng, (N, K), weight_dtype), normal(rng, (2, M // 2, N))
    y = through_library(host, "linear", x=x, weight=weight, residual=residual, compute="bf16")
    check(y, F32, rounded(x, BF16), rounded(weight, BF16), residual=residual)


@pytest.mark.parametrize("compute", ["", "i8"])
@pytest.mark.parametrize(("bits", "groups", "has_zero"), [(8, 15, False), (4, 15, True), (4, 48, True)])
def test_quantized_weights(host, rng, bits, groups, has_zero, compute):
    weights, exact = quantized_weight(rng, (N, K), bits, groups, has_zero)
    x = normal(rng, (M, K))
    y = through_library(host, "linear", x=x, compute=compute, **weights)
    check(y, F32, *((rounded(x, BF16), rounded(exact, BF16)) if compute else (x, exact)))


def test_quantized_weights_that_are_cut_along_their_rows(host, rng):
    weights, exact = quantized_weight(rng, (56, 17024), 4, 133, has_zero=True)
    x = normal(rng, (20, 17024))
    y = host.run_once("linear", x=x, **weights)
    assert vendor_calls("cublasLtMatmul") > 1
    check(y, F32, x, exact)


@pytest.mark.parametrize(
    ("a_batch", "b_batch", "a_dtype", "b_dtype"),
    [((6,), (), F32, F32), ((2, 3), (2, 3), BF16, BF16), ((), (6,), F16, F16), ((2, 1), (3,), F32, BF16)],
    ids=names,
)
def test_matmul(host, rng, a_batch, b_batch, a_dtype, b_dtype):
    a, b = normal(rng, (*a_batch, 130, 152), a_dtype), normal(rng, (*b_batch, 152, 144), b_dtype)
    check(through_library(host, "matmul", a=a, b=b), a_dtype, a, b.swapaxes(-1, -2))


def run_layers(host, program, x, constants):
    """Gives the results, which a recording of the graph must repeat."""
    graph = keel.Graph()
    values = {name: graph.constant(name, array) for name, array in constants.items()}

    def linear(x, weight, **more):
        return graph.node("linear", x=x, weight=weight, compute="bf16", **more)

    for number, y in enumerate(program(graph.node, linear, graph.input("x", "f32", x.shape), **values)):
        graph.output(f"y{number}", y)
    op, x = graph.compile(host.serial), keel.from_dlpack(x).copy(host.serial)
    assert op.facts["steps"] == 1
    keel.reset_statistics()
    outputs = op(x)
    assert vendor_calls("cublasLtMatmul") > 0
    first = as_arrays(outputs)
    for _ in range(3):
        for again, y in zip(as_arrays(op(x, out=outputs)), first, strict=True):
            assert_same_bits(again, y, "a later run")
    return first


def normed(x, gain):
    return wide(x) / np.sqrt(np.mean(wide(x) ** 2, -1, keepdims=True) + 1e-6) * wide(gain)


def spread(error, weight):
    """What independent errors of at most these sizes may add up to in a product: 6 standard deviations or more."""
    return 6 * np.sqrt(error**2 / 3 @ wide(weight).T ** 2)


@pytest.mark.parametrize("order", ["kv", "vk"])
def test_a_norm_and_the_layers_that_share_it(host, rng, order):
    x, gain = normal(rng, (M, K)), normal(rng, K, BF16)
    weights = {name: normal(rng, (n, K), BF16) for name, n in {"q": 2 * N, **dict.fromkeys(order, N)}.items()}

    def program(node, linear, x, gain, q, k, v):
        y = node("rms_norm", x, gain)
        return [linear(y, q), linear(y, k), linear(y, v)]

    exact = normed(x, gain)
    for y, name in zip(run_layers(host, program, x, {"gain": gain, **weights}), "qkv", strict=True):
        check(y, F32, exact, weights[name], slack=spread(BF16_STEP * exact, weights[name]))


@pytest.mark.parametrize("order", ["gate first", "up first", "no up"])
def test_a_whole_feed_forward_block(host, rng, order):
    x, gain = normal(rng, (M, K)), normal(rng, K, BF16)
    shapes = {"gate": (N, K), "up": (N, K), "down": (K, N)}
    weights = {name: normal(rng, shape, BF16, shape[1] ** -0.5) for name, shape in shapes.items()}

    def program(node, linear, x, gain, down, **pair):
        y = node("rms_norm", x, gain)
        wanted = {"gate first": ["gate", "up"], "up first": ["up", "gate"], "no up": ["gate"]}[order]
        results = {name: linear(y, pair[name]) for name in wanted}
        return [linear(node("activation", x=results["gate"], up=results.get("up"), kind="silu"), down, residual=x)]

    (y,) = run_layers(host, program, x, {"gain": gain, **weights})
    gate, up = (normed(x, gain) @ wide(weights[name]).T for name in ("gate", "up"))
    update = (gate / (1 + np.exp(-gate)) * (1 if order == "no up" else up)) @ wide(weights["down"]).T
    # Four roundings to bf16 lie on the way, and each has a mean error of under half a step.
    errors = np.linalg.norm(y - x - update, axis=1) / np.linalg.norm(update, axis=1)
    assert errors.max() < 2 * BF16_STEP


def test_a_graphs_own_values_may_take_any_number_of_bytes(host, rng):
    """The library's workspace comes after them, and must be aligned further than they are."""
    x, weight = normal(rng, (65, 528)), normal(rng, (512, 528))
    graph = keel.Graph()
    positive = graph.node("activation", graph.input("x", "f32", [65, 528]), kind="relu")
    graph.output("y", graph.node("linear", positive, graph.constant("weight", weight)))
    y = graph.compile(host.parallel)(keel.from_dlpack(x).copy(host.parallel))
    check(np.asarray(y), F32, np.maximum(wide(x), 0), weight)
