"""Files that PyTorch's two exporters wrote, from the networks in export.py, against ONNX Runtime."""

import numpy as np
import onnx
import pytest

import keel
import keel.onnx

from .support import EXPORTED, assert_like_runtime, operators, run, runtime

exporters = pytest.mark.parametrize("exporter", ["script", "dynamo"])


@pytest.mark.parametrize("path", sorted(EXPORTED.glob("*.onnx")), ids=lambda path: path.stem)
def test_the_saved_graph_gives_what_onnx_runtime_does(path, tmp_path):
    keel.onnx.export(path, tmp_path / "model.keel")
    graph = keel.Graph.load(tmp_path / "model.keel")
    assert_like_runtime(path, dtype=np.float64 if "float64" in path.name else np.float32, graph=graph)
    session = runtime(path)
    assert [port.name for port in graph.schema.inputs] == [port.name for port in session.get_inputs()]
    assert [port.name for port in graph.schema.outputs] == [port.name for port in session.get_outputs()]
    assert all(port.shape.startswith("1 " if "fixed" in path.name else "batch") for port in graph.schema.outputs)


@exporters
def test_a_layer_is_one_product_and_one_activation(exporter):
    assert operators(keel.onnx.convert(EXPORTED / f"dense.{exporter}.onnx")) == {"activation": 2, "linear": 3}
    columns = operators(keel.onnx.convert(EXPORTED / f"columns.{exporter}.onnx"))
    assert (columns["activation"], columns["linear"]) == (1, 2)  # Its GELU was five nodes.


@exporters
@pytest.mark.parametrize("name", ["emulator", "heads", "views", "u_net", "pruned", "assignments"])
def test_a_sample_gets_the_same_bits_in_any_batch_and_a_batch_may_be_empty(name, exporter):
    graph, rng = keel.onnx.convert(EXPORTED / f"{name}.{exporter}.onnx"), np.random.default_rng(0)
    inputs = [
        rng.standard_normal(graph.port_type(port.name, batch=50).shape, np.float32) for port in graph.schema.inputs
    ]
    whole = run(graph, *inputs)
    for some in (slice(7, 8), slice(0, 0)):
        for part, expected in zip(run(graph, *(x[some] for x in inputs)), whole, strict=True):
            np.testing.assert_array_equal(part, expected[some], strict=True)


@exporters
def test_a_fixed_batch_is_reported_and_can_be_lifted(exporter, caplog):
    path, x = EXPORTED / f"fixed_batch.{exporter}.onnx", np.linspace(-2, 2, 30, dtype=np.float32).reshape(5, 6)
    with pytest.raises(keel.Error, match=r"'x'.*1 6.*5, 6"):
        run(keel.onnx.convert(path), x)
    assert "fixed batch" in caplog.text
    expected = np.concatenate([runtime(path).run(None, {"x": row[None]})[0] for row in x])
    np.testing.assert_allclose(run(keel.onnx.convert(path, variable_batch=True), x)[0], expected, atol=1e-6)


@exporters
def test_a_batch_that_is_built_into_a_reshape_cannot_be_lifted(exporter):
    with pytest.raises(keel.Error, match=r"Reshape .* makes \[batch, 2, 3\] into \[1, 6\]"):
        keel.onnx.convert(EXPORTED / f"fixed_view.{exporter}.onnx", variable_batch=True)


def test_float64_is_reported(caplog):
    keel.onnx.convert(EXPORTED / "float64.dynamo.onnx")
    assert "computes in f32" in caplog.text


def test_a_loaded_model_converts_and_stays_as_it_was():
    model = onnx.load(EXPORTED / "emulator.script.onnx")
    before = model.SerializeToString()
    assert_like_runtime(model)
    assert model.SerializeToString() == before
