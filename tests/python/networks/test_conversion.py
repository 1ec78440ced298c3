"""What a conversion refuses, what it puts together, and what it makes of names and sizes."""

import math
import re

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper

import keel
import keel.onnx

from .support import EXPORTED, assert_like_runtime, model_of, operators, refusals, run

ROWS = {"x": ["batch", 4]}
F32 = np.float32
MATRIX = np.arange(16, dtype=F32).reshape(4, 4) / 16


def test_all_that_is_unsupported_is_listed_at_once():
    nodes = [
        ("Tan", "x", "a"),
        ("Relu", "a", "b"),
        ("Tan", "b", "c"),
        ("ArgMax", "c", "position", {"select_last_index": 1}),
        ("Floor", "weight", "constant"),
        ("Atan", "x", "unused"),
        ("Fancy", "c constant", "d", {"domain": "org.example"}),
        ("Round", "d", "y"),
    ]
    assert refusals(model_of(nodes, ROWS, {"weight": MATRIX}, ["y", "position"])) == [
        "Tan 'a_node', 'c_node': this type of node is not supported",
        "ArgMax 'position_node': select_last_index=1 is not supported",
        "org.example.Fancy 'd_node': this type of node is not supported",
        "Round 'y_node': this type of node is not supported",
    ]


def test_random_numbers_are_never_made_a_constant():
    nodes = [("RandomNormalLike", "weight", "noise"), ("Add", "x noise", "y")]
    assert refusals(model_of(nodes, ROWS, {"weight": MATRIX[0]})) == [
        "RandomNormalLike 'noise_node': this type of node is not supported"
    ]


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_a_float64_scale_that_f32_cannot_hold_is_refused(scale):
    model = model_of([("Div", "x s", "y")], ROWS, {"s": np.full(4, scale)}, element=onnx.TensorProto.DOUBLE)
    assert "outside the range of f32" in refusals(model)[0]


def test_a_float64_bound_that_f32_cannot_hold_is_no_bound():
    bounds = {"low": -1.0, "high": np.finfo(float).max}
    assert_like_runtime(
        model_of([("Clip", "x low high", "y")], ROWS, bounds, element=onnx.TensorProto.DOUBLE), dtype=float
    )


def test_an_old_opset_is_named():
    with pytest.raises(keel.Error, match="opset 6"):
        keel.onnx.convert(model_of([("Relu", "x", "y")], ROWS, opset=6))


def test_nodes_out_of_order_are_named():
    with pytest.raises(keel.Error, match="'a' is used before anything gives it"):
        keel.onnx.convert(model_of([("Relu", "a", "y"), ("Relu", "x", "a")], ROWS))


@pytest.mark.parametrize(("half", "is_gelu"), [(0.5, True), (0.501, False)])
def test_only_a_true_gelu_becomes_one_and_its_parts_stay_readable(half, is_gelu):
    nodes = [
        ("Div", "x root", "a"),
        ("Erf", "a", "b"),
        ("Add", "one b", "c"),
        ("Mul", "x c", "d"),
        ("Mul", "d half", "y"),
    ]
    constants = {"root": F32(math.sqrt(2)), "one": F32(1), "half": F32(half)}
    graph = assert_like_runtime(model_of(nodes, ROWS, constants, ["y", "c"]))
    assert ("activation" in operators(graph)) == is_gelu


def test_erf_keeps_its_digits_everywhere():
    x = np.concatenate([np.linspace(-6, 6, 2001), np.geomspace(1e-30, 1, 300), [np.inf, np.nan]]).astype(F32)
    (y,) = run(keel.onnx.convert(model_of([("Erf", "x", "y")], {"x": ["n"]})), x)
    np.testing.assert_allclose(y, [math.erf(value) for value in x], rtol=5e-7)


def test_a_product_that_is_read_twice_keeps_its_bias_apart_and_a_tied_weight_is_stored_once():
    nodes = [("MatMul", "x w", "a"), ("Add", "a b", "c"), ("MatMul", "c w", "d"), ("Add", "b d", "y")]
    graph = assert_like_runtime(model_of(nodes, ROWS, {"w": MATRIX, "b": MATRIX[1]}, ["y", "a"]))
    assert operators(graph) == {"elementwise": 1, "linear": 2}
    assert graph.facts["constant_bytes"] == MATRIX.nbytes + MATRIX[1].nbytes


def test_float16_weights_stay_narrow():
    model = model_of([("MatMul", "x w", "y")], ROWS, {"w": MATRIX.astype(np.float16)}, element=onnx.TensorProto.FLOAT16)
    graph, x = keel.onnx.convert(model), np.float16([[1, 2, -3, 4]])
    assert graph.facts["constant_bytes"] == 32
    np.testing.assert_array_equal(run(graph, x)[0], (x @ MATRIX).astype(np.float16), strict=True)


def test_any_names_serve():
    inputs = {"input.1": ["batch size", None, "2*s0"], "onnx::Add_1": ["batch size", -1, "2*s0"]}
    model = model_of([("Add", "input.1 onnx::Add_1", "7")], inputs, outputs=["7", "7", "input.1"])
    schema = (graph := keel.onnx.convert(model)).schema
    assert [port.shape for port in schema.inputs] == ["batch_size size _2_s0", "batch_size size_1 _2_s0"]
    assert [port.name for port in schema.outputs] == ["7", "7_1", "input.1_1"]
    x, y = np.ones((2, 1, 4), F32), np.ones((2, 3, 4), F32)
    for result, expected in zip(run(graph, x, y), (x + y, x + y, x), strict=True):
        np.testing.assert_array_equal(result, expected, strict=True)


def test_a_renamed_output_leaves_the_others_their_names():
    model = model_of([("Neg", "x", "y"), ("Exp", "x", "y_1")], ROWS, outputs=["y", "y", "y_1"])
    assert [port.name for port in keel.onnx.convert(model).schema.outputs] == ["y", "y_2", "y_1"]


@pytest.mark.parametrize("name", ["x", "w", "a"])
def test_a_name_with_two_meanings_is_refused(name):
    nodes = [("Neg", "w", "a"), ("Neg", "x", name), ("Exp", name, "y")]
    with pytest.raises(keel.Error, match=f"'{name}' is given more than once"):
        keel.onnx.convert(model_of(nodes, ROWS, {"w": MATRIX}))


def test_each_branch_has_its_own_names():
    def branches(source):
        nodes = [("Neg", source, "a"), ("Exp", "a", "b"), ("Add", "b x", "result")]
        return dict.fromkeys(("then_branch", "else_branch"), model_of(nodes, {}, outputs=["result"]).graph)

    nodes = [("If", "c", "y", branches("w")), ("If", "c", "z", branches("x"))]
    assert_like_runtime(model_of(nodes, ROWS, {"c": True, "w": MATRIX[1]}, ["y", "z"]))


@pytest.mark.parametrize("opset", [11, 13, 20])
@pytest.mark.parametrize(
    "layer",
    [("Softmax", "w", "a"), ("LogSoftmax", "w", "a"), ("BatchNormalization", "w v v v v", "a", {"momentum": 0.9})],
    ids=lambda layer: layer[0],
)
def test_a_layer_on_constants_means_what_its_opset_says(layer, opset):
    weights = {"w": MATRIX.reshape(2, 2, 4), "v": F32([1, 2])}
    assert_like_runtime(model_of([layer, ("Add", "x a", "y")], {"x": ["batch", 2, 2, 4]}, weights, opset=opset))


def test_a_log_sum_exp_takes_infinities_and_large_numbers():
    x = F32([[-np.inf] * 2, [np.inf, 1], [np.nan, 1], [-np.inf, 2], [1e3, 1e3], [-1e3, -1e3]])
    model = model_of([("ReduceLogSumExp", "x axes", "y", {"keepdims": 0})], {"x": ["batch", 2]}, {"axes": [1]})
    expected = [-np.inf, np.inf, np.nan, 2, 1e3 + math.log(2), -1e3 + math.log(2)]
    np.testing.assert_allclose(run(keel.onnx.convert(model), x)[0], expected, rtol=1e-6)


@pytest.mark.parametrize("width", [1, 4])
def test_a_branch_on_a_known_size_is_taken(width):
    """As TorchScript exports squeeze() when it has lost track of a shape."""

    def branch(*node):
        return helper.make_graph([helper.make_node(*node)], "branch", [], [onnx.ValueInfoProto(name=node[2][0])])

    branches = {"then_branch": branch("Squeeze", ["x", "one"], ["a"]), "else_branch": branch("Neg", ["x"], ["b"])}
    nodes = [("Shape", "x", "s"), ("Gather", "s one", "n"), ("Equal", "n one", "c"), ("If", "c", "y", branches)]
    x = MATRIX[:, :width]
    (y,) = run(keel.onnx.convert(model_of(nodes, {"x": ["batch", width]}, {"one": [1]})), x)
    np.testing.assert_array_equal(y, x[:, 0] if width == 1 else -x, strict=True)


@pytest.mark.parametrize(
    ("start", "end", "step"),
    [("cut", "far", 1), ("zero", "cut", 1), ("cut", "before", -1), ("far", "cut", -2), ("back", "before", -1)],
)
def test_a_bound_that_a_short_axis_would_move_is_right_or_refused_by_the_run(start, end, step, tmp_path):
    nodes = [("Shape", "x", "n", {"start": 1}), ("Add", "n back", "cut"), ("Slice", f"x {start} {end} axis step", "y")]
    bounds = {"zero": [0], "back": [-5], "far": [99], "before": [-99], "axis": [1], "step": [step]}
    model = model_of(nodes, {"x": ["batch", "n"]}, bounds)
    keel.onnx.export(model, tmp_path / "model.keel")
    graph = assert_like_runtime(model, (2, 5), (2, 6), (3, 11), graph=keel.Graph.load(tmp_path / "model.keel"))
    for shape in ((2, 4), (2, 1), (0, 3)):
        with pytest.raises(keel.Error, match="y_node needs 5 or more along axis 1"):
            run(graph, np.ones(shape, F32))


def test_local_functions_are_inlined():
    model = model_of([("Block", "x", "y", {"domain": "layers"})], ROWS)
    body = [helper.make_node("Tanh", ["a"], ["b"])]
    model.functions.append(helper.make_function("layers", "Block", ["a"], ["b"], body, model.opset_import[:1]))
    assert_like_runtime(model)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.permutations(["batch", "length", "two", "three"]), st.lists(st.booleans(), min_size=3, max_size=3), st.data())
def test_a_reshape_to_products_of_sizes_is_right_or_refused(factors, merges, data):
    nodes = [("Shape", "x", "batch", {"end": 1}), ("Shape", "x", "length", {"start": 1, "end": 2})]
    groups = [[factors[0]]]
    for factor, merged in zip(factors[1:], merges, strict=True):
        groups[-1:] = [[*groups[-1], factor]] if merged else [groups[-1], [factor]]
    sizes = []
    for size, *others in groups:
        for other in others:
            nodes.append(("Mul", f"{size} {other}", size := size + other))
        sizes.append(size)
    if data.draw(st.booleans()):
        sizes[data.draw(st.integers(0, len(sizes) - 1))] = "rest"
    nodes += [("Concat", " ".join(sizes), "shape", {"axis": 0}), ("Reshape", "x shape", "y")]
    model = model_of(nodes, {"x": ["batch", "length", 6]}, {"two": [2], "three": [3], "rest": [-1]})
    if sum(len(group) > 1 and bool({"batch", "length"} & set(group)) for group in groups) > 1:
        assert "more than one size that is computed" in refusals(model)[0]
    else:
        assert_like_runtime(model)


def test_the_manual_lists_the_types_of_node():
    page = (EXPORTED.parents[3] / "docs/onnx.md").read_text(encoding="utf-8")
    table = page.split("## Nodes")[1].split("\n\n")[1]
    listed = [name for row in table.splitlines()[2:] for name in re.findall(r"\w+", row.split("|")[2])]
    assert sorted(listed) == list(keel.onnx.NODE_TYPES)
