"""Convolutions, pooling and padding with any settings, against ONNX Runtime."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import keel
import keel.onnx

from .support import assert_like_runtime, model_of, operators, run

seeded = settings(max_examples=40, derandomize=True, deadline=None, database=None)
small, margins = st.integers(1, 3), st.lists(st.integers(0, 3), min_size=2, max_size=2)
lengths = st.sampled_from([60, 61, "length"])
SIZES = [(1, 58), (3, 71)]


def weights(shape, outputs):
    rng = np.random.default_rng(1)
    return {"w": rng.standard_normal(shape, np.float32) / 4, "b": rng.standard_normal(outputs, np.float32)}


@seeded
@given(st.booleans(), small, small, small, st.sampled_from([1, 2, 3, 19]), small, small, margins, lengths)
def test_convolutions(transposed, groups, depth, width, kernel, stride, dilation, pads, length):
    attributes = {"group": groups, "strides": [stride], "dilations": [dilation], "pads": pads}
    if transposed:
        op, shape, attributes["output_padding"] = "ConvTranspose", (groups * depth, width, kernel), [stride - 1]
    else:
        op, shape = "Conv", (groups * width, depth, kernel)
    nodes = [(op, "x w b", "y", attributes)]
    assert_like_runtime(
        model_of(nodes, {"x": ["batch", groups * depth, length]}, weights(shape, groups * width)), *SIZES
    )


@seeded
@given(st.sampled_from([None, 0, 1]), st.integers(4, 6), small, margins, lengths, st.booleans())
def test_pooling(counts_padding, kernel, stride, pads, length, ceil):
    attributes = {"kernel_shape": [kernel], "strides": [stride], "pads": pads, "ceil_mode": ceil and length != "length"}
    if counts_padding is not None:
        attributes["count_include_pad"] = counts_padding
    nodes = [("MaxPool" if counts_padding is None else "AveragePool", "x", "y", attributes)]
    assert_like_runtime(model_of(nodes, {"x": ["batch", 2, length]}), *SIZES)


@seeded
@given(st.sampled_from(["constant", "edge", "reflect", "wrap"]), st.integers(-2, 4), st.integers(-2, 4), lengths)
def test_padding(mode, before, after, length):
    constants = {"pads": [0, 0, before, 0, 0, after], "value": np.float32(1.5)}
    nodes = [("Pad", "x pads value", "y", {"mode": mode})]
    graph = keel.onnx.convert(model_of(nodes, {"x": ["batch", 2, length]}, constants))
    x = np.random.default_rng(0).standard_normal((3, 2, 9 if length == "length" else length), np.float32)
    kept = x[..., max(-before, 0) : min(after, 0) or None]
    options = {"constant_values": 1.5} if mode == "constant" else {}
    expected = np.pad(kept, [(0, 0), (0, 0), (max(before, 0), max(after, 0))], mode, **options)
    np.testing.assert_array_equal(run(graph, x)[0], expected, strict=True)


def test_a_variable_length_that_is_too_short_to_reflect_fails_the_run():
    nodes = [("Pad", "x pads", "y", {"mode": "reflect"})]
    graph = keel.onnx.convert(model_of(nodes, {"x": ["length"]}, {"pads": [3, 0]}))
    with pytest.raises(keel.Error, match="index"):
        run(graph, np.zeros(3, np.float32))


def test_a_deep_stack_keeps_its_channels_last_and_its_length():
    nodes = []
    for i in range(40):
        nodes.append(("Conv", f"h{i} w b", f"z{i}", {"pads": [1, 1]}))
        nodes.append(("Tanh", f"z{i}", f"a{i}"))
        nodes.append(("Add", f"a{i} h{i}", f"h{i + 1}"))
    constants = {name: array / 8 for name, array in weights((2, 2, 3), 2).items()}
    graph = assert_like_runtime(model_of(nodes, {"h0": ["batch", 2, "length"]}, constants, ["h40"]))
    assert graph.schema.outputs[0].shape == "batch 2 length"
    assert operators(graph)["elementwise"] == 40 + 1  # The sums, and the one transpose.
