"""Assignments to parts of a tensor, against ONNX Runtime. test_exported.py has them as PyTorch writes them."""

import numpy as np
import pytest

import keel
import keel.onnx

from .support import EXPORTED, assert_like_runtime, model_of, operators, refusals, run

BATCH = [("Shape", "x", "shape"), ("Gather", "shape zero", "batch"), ("Range", "zero batch one", "rows")]
NUMBERS = {"zero": 0, "one": 1}


@pytest.mark.parametrize("seed", range(40))
def test_random_indices_into_any_axes(seed):
    """Small axes often make a coordinate count along all of one by chance. Only sums may name a place twice."""
    rng = np.random.default_rng(seed)
    shape, reduction = rng.integers(1, 4, rng.integers(1, 4)), str(rng.choice(["none", "add"]))
    if seed % 2:
        sizes = shape[: rng.integers(1, len(shape) + 1)]
        places = rng.choice(sizes.prod(), rng.integers(1, sizes.prod() + 1), reduction == "add")
        index = np.stack(np.unravel_index(places, sizes), -1).reshape(*[[-1], [1, -1], [-1, 1]][seed % 3], len(sizes))
        node, updates = ("ScatterND", {}), [*index.shape[:-1], *shape[len(sizes) :]]
    else:
        sizes = shape[axis := int(rng.integers(-len(shape), len(shape)))]
        index = rng.integers(0, sizes, shape) if reduction == "add" else rng.random(shape).argsort(axis)
        index = index[tuple(slice(rng.integers(1, size + 2)) for size in shape)]
        node, updates = ("ScatterElements", {"axis": axis}), index.shape
    index = index - sizes * rng.integers(0, 2, index.shape) * (seed % 4 < 2)
    nodes = [(node[0], "x index v", "y", {"reduction": reduction, **node[1]}), ("Neg", "x", "after")]
    inputs = {"x": shape.tolist(), "v": list(map(int, updates))}
    assert_like_runtime(model_of(nodes, inputs, {"index": index}, ["y", "after"]), (1, 1))


@pytest.mark.parametrize("exporter", ["script", "dynamo"])
def test_the_indices_cost_nothing_in_a_run(exporter):
    graph = keel.onnx.convert(EXPORTED / f"pruned.{exporter}.onnx")
    assert operators(graph)["scatter"] == 8
    assert "cumsum" not in operators(graph)
    assert graph.facts["constant_bytes"] < 600  # The layer has 336.


def test_a_row_of_a_variable_batch_must_be_there():
    model = model_of([("ScatterND", "x index v", "y")], {"x": ["batch", 2], "v": [2, 2]}, {"index": [[2], [-1]]})
    graph = assert_like_runtime(model, (4, 0), (7, 0))
    with pytest.raises(keel.Error) as caught:
        run(graph, *np.ones((2, 2, 2), np.float32))
    assert caught.value.status == keel.Status.OUT_OF_RANGE


@pytest.mark.parametrize(
    ("nodes", "reason"),
    [
        ([("ScatterND", "x far v", "y")], "several axes"),
        ([("Transpose", "x", "t"), ("ScatterElements", "v far v", "y")], "differ in rank"),
        ([("ScatterND", "v five half", "y")], "the index 5 is outside an axis of 1"),
        ([("ScatterND", "x five v", "y")], "do not fit"),
        ([("ScatterND", "v five half", "y", {"reduction": "max"})], "reduction=max"),
        ([("Cast", "v", "i", {"to": 7}), ("ScatterElements", "v i v", "y")], "must be constant integers"),
        ([*BATCH, ("Cast", "rows", "y", {"to": 1})], "Range over a variable size"),
        (
            [*BATCH, ("Add", "rows one", "next"), ("Unsqueeze", "next last", "i"), ("ScatterND", "x i x", "y")],
            "other than by taking a whole axis",
        ),
    ],
)
def test_what_cannot_be_assigned_is_refused(nodes, reason):
    constants = {**NUMBERS, "far": [[0, 1]], "five": [[5]], "last": [-1], "half": np.float32([0.5])}
    assert reason in refusals(model_of(nodes, {"x": ["batch", 2], "v": [1]}, constants))[0]


def test_integers_that_are_spread_over_the_batch_still_serve_as_a_tensor():
    nodes = [("Shape", "x", "shape"), ("Expand", "pair shape", "wide"), ("Add", "wide pair", "y")]
    nodes += [("Gather", "x wide", "picked", {"axis": 1})]
    assert_like_runtime(model_of(nodes, {"x": ["batch", 2]}, {"pair": [1, -2]}, ["y", "picked"]))
