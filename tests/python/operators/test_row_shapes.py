"""Sizes and shapes at which the kernels for elements and rows change their method, on a GPU above all."""

import numpy as np
import pytest

from . import test_softmax as softmax
from .codes import dequantized, unpacked
from .floats import BF16, DTYPES, EPS, F16, F32, F64, I32, I64, NAMES, any_bits, assert_same_bits, normal, rounded, wide
from .harness import out_of_range
from .test_norms import CHECKS, both_norms
from .test_positions import check_rotated, check_tables, scaled_frequencies, tables
from .test_quantize import check_codes, check_dynamic
from .test_quantized_norms import check_dynamic as check_dynamic_norm
from .test_quantized_norms import normalised
from .test_reductions import check_cumsum, check_reduce

# On both sides of each change in how many lanes share a row, and of the longest row that a group of them holds.
HELD_LENGTHS = [length + more for length in (24, 48, 96, 192, 384, 768, 1536, 3072, 6144, 8192) for more in (0, 2)]
# More parts than one group can join.
VERY_LONG = 257 * 8192 + 5


@pytest.mark.parametrize("length", HELD_LENGTHS)
def test_every_way_to_hold_a_row(host, rng, length):
    x, weight = normal(rng, (3, length), BF16, 3), normal(rng, length)
    softmax.check(host.run("softmax", x=x), x)
    for name, check in CHECKS.items():
        check(host.run_once(name, x=x, constants={"weight": weight}), x, weight)
    check_dynamic(host, x, 4, 0, symmetric=False)


def test_softmax_of_very_long_rows(host, rng):
    x = normal(rng, (2, VERY_LONG), scale=3)
    x[0, -1], x[1, :-100] = 15, -np.inf
    softmax.check(host.run_once("softmax", x=x), x)


def test_layer_norm_of_very_long_rows(host, rng):
    x = 100 + normal(rng, (2, VERY_LONG), scale=0.1) + np.linspace(0, 1, VERY_LONG, dtype=F32)
    x[1, -8192:] += 50
    CHECKS["layer_norm"](host.run_once("layer_norm", x=x), x)


@both_norms
def test_a_dynamic_scale_finds_a_peak_in_the_last_part(host, rng, name):
    x, weight = normal(rng, (2, 3 * 8192 + 1)), np.ones(3 * 8192 + 1, F32)
    x[0, -1] = -40
    results = host.run(name, x=x, weight=weight, quant="dynamic", epsilon=0.01, outputs=["y", "scale"])
    check_dynamic_norm(*results, normalised(name, x, weight, 0))


def test_a_search_over_its_longest_block(host, rng):
    x = normal(rng, (2, 16384))
    q, scale = host.run("quantize", x=x, bits=4, method="search", outputs=["q", "scale_out"])
    check_codes(q, x, scale, None, 4, 0)
    plain = np.abs(wide(x)).max(-1, keepdims=True) / 7
    errors = [np.square(y - x).sum(-1) for y in (dequantized(unpacked(q, 4), scale), np.rint(x / plain) * plain)]
    assert (errors[0] < errors[1]).all()


@pytest.mark.parametrize(("dtype", "exclusive", "reverse"), [(F32, 1, 0), (I32, 0, 1)])
def test_cumsum_of_more_than_a_million(host, rng, dtype, exclusive, reverse):
    check_cumsum(host, rng, (2**20 + 1030,), dtype, 0, exclusive, reverse)


@pytest.mark.parametrize("op", ["argmax", "argmin"])
def test_a_line_of_one_infinity_has_its_extreme_first(host, op):
    for value in (np.inf, -np.inf):
        check_reduce(host, np.full((9, 1030), value, F32), op, [1])


@pytest.mark.parametrize("axes", [[1], [1, 3], [0, 2, 4]], ids=str)
def test_reduce_over_axes_that_do_not_merge(host, rng, axes):
    x = normal(rng, (3, 4, 5, 6, 9)).transpose(2, 0, 4, 1, 3)
    for op in ("mean", "argmin"):
        check_reduce(host, x, op, axes)


def test_broadcasting_over_axes_that_do_not_merge(host, rng):
    a, b = normal(rng, (2, 1, 3, 1, 4, 1, 9), F16), normal(rng, (5, 1, 2, 1, 3, 1), F16)
    assert_same_bits(host.run("elementwise", a=a, b=b, op="mul"), rounded(wide(a) * wide(b), F16))
    assert_same_bits(host.run("elementwise", a=a, b=b, op="less"), a < b)


@pytest.mark.parametrize("dtype", DTYPES.values(), ids=NAMES.get)
def test_fill_keeps_within_rows_at_every_alignment(host, dtype):
    memory = np.zeros((17, 49), dtype)
    expected = memory.copy()
    expected[:, 1:-3] = 5
    host.run_once("fill", x=memory[:, 1:-3], value=5.0, out=memory[:, 1:-3])
    assert_same_bits(memory, expected)


def test_f64_rounds_into_the_subnormals_of_f32(host, rng):
    a = np.concatenate(
        [np.arange(-40, 40) * 2.0**-151, np.ldexp(rng.uniform(-1, 1, 999), rng.integers(-170, -120, 999))]
    )
    assert_same_bits(host.run("elementwise", a=a, op="cast", dtype="f32"), a.astype(F32))


def test_i64_rounds_to_f64(host, rng):
    a = np.concatenate([2**53 + np.arange(8), [-(2**63), 2**63 - 1], any_bits(rng, 999, I64)])
    assert_same_bits(host.run("elementwise", a=a, op="cast", dtype="f64"), a.astype(F64))


def test_a_scalar_too_small_for_f32_is_true(host):
    assert host.run("elementwise", a=np.array([0, 2], F32), op="and", scalar=1e-60).tolist() == [False, True]


@pytest.mark.parametrize("tokens", [(), (2, 3, 4)], ids=str)
def test_rope_with_no_axis_of_tokens_or_several(host, rng, tokens):
    q, table, positions = normal(rng, (*tokens, 3, 53)), tables(rng, 9, 9), np.asarray(rng.integers(0, 9, tokens))
    check_rotated(host.run("rope", q=q, positions=positions, **table), q, positions=positions, **table)


def test_dynamic_ntk_of_many_sequences(host, rng):
    seq_lens = rng.integers(0, 3, 1500)
    sequences = [rng.integers(0, 300, length) for length in seq_lens]
    options = {"dim": 6, "base": 10000.0, "factor": 2.0, "max_position": 100}
    results = host.run("dynamic_ntk", positions=np.concatenate(sequences), seq_lens=seq_lens, **options)
    angles = np.concatenate([np.outer(p, scaled_frequencies(p.max(initial=0) + 1, **options)) for p in sequences])
    check_tables(results, angles, F32, 2 * EPS * (1 + 2 * angles))


@pytest.mark.parametrize("seq_lens", [[], [1] * 300, [-(2**40), 2**40 + 4], [2**62, 2**62, 2**62, 2**62, 4]])
def test_scaling_reads_nothing_by_lengths_that_do_not_add_up(host, seq_lens):
    with out_of_range("seq_lens"):
        host.run_once("dynamic_ntk", positions=np.arange(4), seq_lens=np.array(seq_lens, I64), dim=8, max_position=2)
