"""Building small models, and running them on both sides."""

import functools
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import keel
import keel.onnx
from under_test import DEVICE

EXPORTED = Path(__file__).with_name("exported")


def model_of(nodes, inputs, weights=None, outputs=("y",), opset=20, element=onnx.TensorProto.FLOAT):
    """`nodes` are (type, inputs, outputs[, attributes]) with names between spaces, and `inputs` are shapes by name."""
    graph = helper.make_graph(
        [helper.make_node(op, x.split(" "), y.split(), f"{y}_node", **dict(*more)) for op, x, y, *more in nodes],
        "test",
        [helper.make_tensor_value_info(name, element, shape) for name, shape in inputs.items()],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in (weights or {}).items()],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", opset)])
    model.opset_import.extend(helper.make_opsetid(domain, 1) for domain in {node.domain for node in graph.node} - {""})
    if element != onnx.TensorProto.FLOAT:
        for port in model.graph.output:
            port.type.tensor_type.elem_type = element
    return model


@functools.cache
def device():
    return keel.Device(DEVICE)


def run(graph, *inputs):
    results = graph.compile(device())(*inputs)
    return [np.asarray(result) for result in (results if isinstance(results, tuple) else [results])]


def runtime(model):
    """ONNX Runtime, with none of its own rewriting."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model if isinstance(model, Path) else model.SerializeToString(), options)


def random_inputs(session, rng, sizes=(), dtype=np.float32):
    """`sizes` are for variable axes, by their place."""
    shapes = {port.name: port.shape for port in session.get_inputs()}
    return {
        name: rng.normal(0, 2, [n if isinstance(n, int) else sizes[i > 0] for i, n in enumerate(shape)]).astype(dtype)
        for name, shape in shapes.items()
    }


def assert_like_runtime(model, *sizes, dtype=np.float32, graph=None):
    """With each pair of a batch and a length."""
    session, graph, rng = runtime(model), graph or keel.onnx.convert(model), np.random.default_rng(0)
    for pair in sizes or [(1, 9), (7, 33)]:
        feeds = random_inputs(session, rng, pair, dtype)
        for ours, theirs in zip(run(graph, *feeds.values()), session.run(None, feeds), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=2e-5, atol=2e-5, strict=True)
    return graph


def refusals(model):
    with pytest.raises(keel.Error) as caught:
        keel.onnx.convert(model)
    assert caught.value.status == keel.Status.UNSUPPORTED
    return [line.strip() for line in str(caught.value).splitlines()[1:]]


def operators(graph):
    return graph.facts["operators"]
