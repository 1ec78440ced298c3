import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from .codes import any_codes, quantized_weight
from .floats import F32, I32, assert_same_bits, normal
from .harness import out_of_range
from .products import check, run_plain_and_packed
from .strategies import examples, floats, index_dtypes, lengths, rngs

# Rows before the first expert, those of each expert, and those after the last.
bands = st.lists(st.sampled_from([0, 0, 1, 2, 5, 7, 15]), min_size=2, max_size=7)


def check_experts(y, dtype, x, weight, offsets, bias):
    assert not y[: offsets[0]].any()
    assert not y[offsets[-1] :].any()
    for expert, (first, end) in enumerate(itertools.pairwise(offsets)):
        check(y[first:end], dtype, x[first:end], weight[expert], None if bias is None else bias[expert])


@examples(40)
@given(rngs, bands, lengths, lengths, floats, floats, index_dtypes, st.booleans())
def test_float_weights(host, rng, counts, n, k, dtype, weight_dtype, index_dtype, has_bias):
    inputs = {
        "x": normal(rng, (sum(counts), k), dtype),
        "weight": normal(rng, (len(counts) - 2, n, k), weight_dtype),
        "offsets": np.cumsum(counts[:-1]).astype(index_dtype),
        "bias": normal(rng, (len(counts) - 2, n)) if has_bias else None,
    }
    check_experts(run_plain_and_packed(host, rng, "grouped_linear", **inputs), dtype, **inputs)


@pytest.mark.parametrize("bits", [8, 4])
@pytest.mark.parametrize("form", ["f32", "blocks", "i8"])
def test_a_quantized_expert_has_the_bits_of_linear(host, rng, bits, form):
    offsets = np.array([2, 3, 3, 120, 127], I32)
    weights, exact = quantized_weight(rng, (4, 75, 192), bits, 3, has_zero=True)
    rows = (
        {"x": any_codes(rng, (130, 192)), "x_scale": normal(rng, 130)}
        if form == "i8"
        else {"x": normal(rng, (130, 192))}
    )
    options = {"compute": "i8" if form == "blocks" else "", "dtype": "f32", "bits": weights.pop("bits")}
    y = run_plain_and_packed(host, rng, "grouped_linear", offsets=offsets, **rows, **weights, **options)
    if form == "f32":
        check_experts(y, F32, rows["x"], exact, offsets, None)
    for expert, (first, end) in enumerate(itertools.pairwise(offsets)):
        inputs = {port: x[first:end] for port, x in rows.items()} | {port: w[expert] for port, w in weights.items()}
        assert_same_bits(y[first:end], host.run_once("linear", **inputs, **options))


@pytest.mark.parametrize("offsets", [[-1, 2, 4], [0, 3, 2], [0, 2, 5], [0, 2**62, 4]])
def test_bad_offsets(host, rng, offsets):
    with out_of_range("offsets"):
        host.run_once("grouped_linear", x=normal(rng, (4, 8)), weight=normal(rng, (2, 3, 8)), offsets=np.array(offsets))
