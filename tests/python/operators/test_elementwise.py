"""elementwise, apart from casts."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from .floats import (
    BF16,
    BOOL,
    EPS,
    F16,
    F32,
    FLOATS,
    I32,
    I64,
    INTEGERS,
    NAMES,
    any_bits,
    assert_close,
    assert_same_bits,
    every_value,
    is_float,
    normal,
    rounded,
    wide,
)
from .strategies import broadcastable_to, examples, rngs, shapes

ORACLES = {
    "neg": np.negative,
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "not": np.logical_not,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "min": np.minimum,
    "max": np.maximum,
    "pow": np.power,
    "equal": np.equal,
    "less": np.less,
    "greater": np.greater,
    "and": np.logical_and,
    "or": np.logical_or,
}
UNARY = ["neg", "abs", "exp", "log", "sqrt", "rsqrt", "sin", "cos", "tanh", "not"]
BINARY = [op for op in ORACLES if op not in UNARY]
# The others are rounded correctly, as IEEE 754 has it.
APPROXIMATE = {"exp", "log", "rsqrt", "sin", "cos", "tanh", "pow"}
FLOATS_ONLY = {"exp", "log", "sqrt", "rsqrt", "sin", "cos", "tanh", "div"}
INTEGER_BINARY = [op for op in BINARY if op not in FLOATS_ONLY]


def check(y, op, *operands):
    dtype = operands[0].dtype
    exact = np.asarray(ORACLES[op](*(map(wide, operands) if is_float(dtype) else operands)))
    if exact.dtype == BOOL or not is_float(dtype):
        assert_same_bits(y, exact)
    elif op in APPROXIMATE:
        assert_close(y, exact, dtype, 4 * EPS * np.abs(exact))
    elif op in ("min", "max"):  # Either zero will do.
        assert_close(y, exact, dtype, 0)
    else:
        assert_same_bits(y, rounded(exact, dtype))


def edges(dtype):
    if not is_float(dtype):
        info = np.iinfo(dtype)
        return np.array([0, 1, 2, 3, -1, -2, 11, info.min, info.min + 1, info.max - 1, info.max]).astype(dtype)
    info = ml_dtypes.finfo(dtype)
    sizes = wide([0, info.smallest_subnormal, info.smallest_normal, 0.5, 1, 2, 3, 88, 89, 104, info.max, np.inf])
    return np.concatenate([sizes, -sizes, [np.nan]]).astype(dtype)


@pytest.mark.parametrize("dtype", [F16, BF16], ids=NAMES.get)
@pytest.mark.parametrize("op", UNARY)
def test_unary_on_every_16_bit_value(host, op, dtype):
    a = every_value(dtype)
    check(host.run("elementwise", a=a, op=op), op, a)


@pytest.mark.parametrize("op", UNARY)
def test_unary_over_the_range_of_f32(host, rng, op):
    near_one = 1 + normal(rng, 999, scale=1e-3)
    a = np.concatenate([edges(F32), any_bits(rng, 30_000, F32), normal(rng, 30_000, scale=20), near_one])
    check(host.run("elementwise", a=a, op=op), op, a)


@pytest.mark.parametrize("dtype", INTEGERS, ids=NAMES.get)
@pytest.mark.parametrize("op", [op for op in UNARY if op not in FLOATS_ONLY])
def test_unary_on_integers(host, rng, op, dtype):
    a = np.concatenate([edges(dtype), any_bits(rng, 300, dtype)])
    check(host.run("elementwise", a=a, op=op), op, a)


@pytest.mark.parametrize(
    ("op", "dtype"),
    [(op, dtype) for op in BINARY for dtype in FLOATS] + [(op, dtype) for op in INTEGER_BINARY for dtype in INTEGERS],
    ids=NAMES.get,
)
def test_binary_on_every_pair_of_edges_and_on_random_values(host, rng, op, dtype):
    a, b = (
        np.concatenate([edges(dtype), any_bits(rng, 30, dtype), normal(rng, 30, scale=5).astype(dtype)])
        for _ in range(2)
    )
    if op == "pow" and not is_float(dtype):
        b = b[b >= 0]  # NumPy has no answer for the others.
    check(host.run("elementwise", a=a[:, None], b=b, op=op), op, a[:, None], b)


@examples(120)
@given(st.data(), rngs, shapes(max_rank=4), st.sampled_from(FLOATS + INTEGERS))
def test_binary_broadcasts_both_ways(host, data, rng, shape, dtype):
    op = data.draw(st.sampled_from(BINARY if is_float(dtype) else INTEGER_BINARY))
    operand_shapes = st.just(shape) | broadcastable_to(shape)
    a, b = (np.asarray(abs(normal(rng, data.draw(operand_shapes), scale=4))).astype(dtype) for _ in range(2))
    check(host.run("elementwise", a=a, b=b, op=op), op, a, b)


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS, ids=NAMES.get)
def test_scalar_stands_in_for_b(host, dtype):
    a = edges(dtype)
    for op in BINARY if is_float(dtype) else INTEGER_BINARY:
        check(host.run("elementwise", a=a, op=op, scalar=3.0), op, a, np.array(3, dtype))


@pytest.mark.parametrize("dtype", [F16, BF16], ids=NAMES.get)
def test_scalar_is_not_rounded_to_16_bits(host, rng, dtype):
    a = normal(rng, 1000, dtype)
    exact = wide(a) * 0.1
    assert_close(host.run("elementwise", a=a, op="mul", scalar=0.1), exact, dtype, 2 * EPS * np.abs(exact))


def test_an_integer_to_a_negative_power_is_truncated(host):
    y = host.run("elementwise", a=np.array([-2, -1, 0, 1, 2], I32), b=np.array([[-1], [-2]], I32), op="pow")
    assert y.tolist() == [[0, -1, 0, 1, 0], [0, 1, 0, 1, 0]]


def test_large_integers_do_not_pass_through_floats(host):
    a = np.array([2**62 + 1, -(2**53) - 1], I64)
    assert host.run("elementwise", a=a, op="add", scalar=2.0**40).tolist() == [2**62 + 2**40 + 1, 2**40 - 2**53 - 1]
    assert host.run("elementwise", a=a, b=a - 1, op="greater").all()
    assert not host.run("elementwise", a=np.array([2**24 + 1], I32), op="equal", scalar=2.0**24).any()


@pytest.mark.parametrize("op", ["and", "or", "not", "equal"])
def test_any_byte_but_zero_is_true(host, op):
    codes = np.array([0, 1, 2, 128, 255], np.uint8)
    operands = {"a": codes[:, None]} if op == "not" else {"a": codes[:, None], "b": codes}
    y = host.run("elementwise", **{name: value.view(BOOL) for name, value in operands.items()}, op=op)
    assert_same_bits(y, ORACLES[op](*(value != 0 for value in operands.values())))


@examples(60)
@given(st.data(), rngs, shapes(), st.sampled_from((*FLOATS, *INTEGERS, BOOL)))
def test_where(host, data, rng, shape, dtype):
    a, b, c = (any_bits(rng, data.draw(st.just(shape) | broadcastable_to(shape)), t) for t in (BOOL, dtype, dtype))
    assert_same_bits(host.run("elementwise", a=a, b=b, c=c, op="where"), np.where(a, b, c))


@pytest.mark.parametrize(
    ("a_shape", "b_shape"), [((400_003,), (400_003,)), ((601, 577), (577,)), ((100_001, 1), (3,)), ((2,) * 16, (2, 1))]
)
def test_binary_over_many_tiles(host, rng, a_shape, b_shape):
    a, b = normal(rng, a_shape), normal(rng, b_shape)
    check(host.run_once("elementwise", a=a, b=b, op="sub"), "sub", a, b)


def test_an_input_may_have_zero_strides(host, rng):
    a, b = np.broadcast_to(normal(rng, (5, 1)), (5, 37)), np.broadcast_to(normal(rng, ()), (5, 37))
    check(host.run("elementwise", a=a, b=b, op="div"), "div", a, b)


def test_pow_over_the_range_of_its_results(host, rng):
    a = np.concatenate([np.abs(any_bits(rng, 20_000, F32)), 1 + normal(rng, 20_000, scale=0.3)])
    b = (rng.uniform(-105, 90, a.size) / np.log(np.abs(wide(a)))).astype(F32)
    a, b = np.concatenate([a, -a]), np.concatenate([b, np.rint(b)])
    check(host.run("elementwise", a=a, b=b, op="pow"), "pow", a, b)


@pytest.mark.parametrize("dtype", FLOATS, ids=NAMES.get)
def test_a_square_is_rounded_correctly(host, rng, dtype):
    a = np.concatenate([edges(dtype), any_bits(rng, 999, dtype)])
    assert_same_bits(host.run("elementwise", a=a, op="pow", scalar=2.0), rounded(wide(a) ** 2, dtype))


@pytest.mark.parametrize("dtype", INTEGERS[:3], ids=NAMES.get)
@pytest.mark.parametrize("scalar", [-(2**32), 2**32 + 3])
def test_a_scalar_beyond_the_type_keeps_its_value(host, dtype, scalar):
    a = edges(dtype)
    for op in "add", "min", "max", "equal", "less", "greater", "and":
        exact = ORACLES[op](a.astype(I64), scalar)
        y = host.run("elementwise", a=a, op=op, scalar=float(scalar))
        assert_same_bits(y, exact if exact.dtype == BOOL else exact.astype(dtype))
