"""The cases of the package `onnx`, for every type of node that Keel claims. Each is right or refused, never wrong."""

import collections
import importlib
import pkgutil
import re
import warnings

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case import node as node_cases

import keel
import keel.onnx

from .support import run, runtime

# What may be refused, and how many cases that is.
REFUSALS = {
    "Keel has no type for|no tensor of a known rank": 150,
    "expected (f32 or f16 or bf16( for div|, got bool)|i.. like 'a')": 8,
    "(select_last_index|antialias|keep_aspect_ratio_policy|mode|output_shape|batch_dims)=.* is not supported": 43,
    "reduction=(mul|min|max|mean) is not supported": 12,
    "training mode|further output": 11,
    "an empty axis|expected elements along the axes": 4,
    "takes a diagonal": 1,
}
RIGHT = 614
# Its input is -1 + 2⁻⁵³, which is -1 in f32. The manual says that float64 models are computed so.
NEEDS_FLOAT64 = "test_log1p_near_negative_one_float64"
# It counts the places where a window hangs past the padding, which ONNX Runtime does not.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


@pytest.fixture(scope="module")
def cases():
    """By node type. Importing a module makes its cases."""
    wanted = {op.lower(): op for op in keel.onnx.NODE_TYPES}
    found = collections.defaultdict(list)
    for module in pkgutil.iter_modules(node_cases.__path__):
        if op := wanted.get(module.name.replace("_", "")):
            first = len(node_cases._NodeTestCases)
            with warnings.catch_warnings(action="ignore"):
                importlib.import_module(f"{node_cases.__name__}.{module.name}")
            found[op] = [case for case in node_cases._NodeTestCases[first:] if "_expanded" not in case.name]
    return found


def with_constants(case, first=1):
    """The cases make every weight and shape an input, where an exporter makes them constants."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    for port, value in zip(model.graph.input[first:], case.data_sets[0][0][first:], strict=True):
        model.graph.initializer.append(numpy_helper.from_array(as_array(value), port.name))
    return model


def refusal(case, model):
    """None if the results are right."""
    for entry in model.opset_import:
        entry.version = max(entry.version, 7)  # A case has the oldest opset that its node has not changed since.
    try:
        graph = keel.onnx.convert(model)
    except keel.Error as error:
        assert error.status == keel.Status.UNSUPPORTED, f"{case.name}: {error}"  # noqa: PT017
        return str(error).splitlines()[1].split("': ", 1)[1]
    inputs, expected = case.data_sets[0]
    if case.name == DISPUTED:
        expected = runtime(model).run(None, {"x": inputs[0]})
    results = run(graph, *map(as_array, inputs[: len(graph.schema.inputs)]))
    for result, wanted in zip(results, map(as_array, expected), strict=True):
        assert (result.dtype, result.shape) == (wanted.dtype, wanted.shape), case.name
        if wanted.dtype.kind in "biu":
            np.testing.assert_array_equal(result, wanted, err_msg=case.name)
        else:
            rtol = max(case.rtol, 2**-7 if wanted.dtype.name == "bfloat16" else 0)
            np.testing.assert_allclose(result.astype(float), wanted.astype(float), rtol, case.atol, err_msg=case.name)
    return None


def test_every_case_is_right_or_refused_for_a_known_reason(cases):
    right, refused = collections.Counter(), collections.Counter()
    for op in keel.onnx.NODE_TYPES:
        for case in (case for case in cases[op] if case.name != NEEDS_FLOAT64):
            reason = refusal(case, case.model)
            if len(case.model.graph.input) > 1:
                reason = refusal(case, with_constants(case))
            elif reason and op == "ConstantOfShape":
                reason = refusal(case, with_constants(case, first=0))
            if reason is None:
                right[op] += 1
            else:
                refused[next((known for known in REFUSALS if re.search(known, reason)), f"{case.name}: {reason}")] += 1
    assert (dict(refused), right.total()) == (REFUSALS, RIGHT)
    assert sorted(right) == list(keel.onnx.NODE_TYPES)
