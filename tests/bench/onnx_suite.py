"""Networks converted from ONNX, beside ONNX Runtime on the same model, with results written into the same arrays."""

import argparse
import itertools
from collections.abc import Callable, Iterator

import keel
import numpy as np

from measure import MeasurementError, interleaved_medians, positive, progress
from ops.timing import Trial, keep_freed_memory
from report import Row

# The type of each layer, the activation between them, the widths, and the rest of a sample's shape.
NETWORKS = {
    "dense-relu": ("Gemm", "Relu", [256] * 7, []),
    "dense-gelu": ("Gemm", "Gelu", [256] * 7, []),
    "dense-tanh": ("Gemm", "Tanh", [256] * 7, []),
    "small": ("Gemm", "Tanh", [16, 32, 32, 4], []),
    "convolution": ("Conv", "Relu", [8, 64, 64, 64, 4], [60]),
}


def declare(parser: argparse.ArgumentParser) -> None:
    parser.description = __doc__ + " Without --threads, it runs with one thread and then with Keel's default."
    parser.add_argument("--cases", nargs="+", choices=NETWORKS, default=list(NETWORKS))
    parser.add_argument("--batches", nargs="+", type=positive, default=[1, 64, 4096])
    parser.set_defaults(measure=measure)


def network(layer: str, activation: str, widths: list[int], rest: list[int]):
    """With the nodes that PyTorch exports for it."""
    from onnx import TensorProto, helper, numpy_helper

    rng, nodes, weights, value = np.random.default_rng(0), [], [], "x"
    attributes, kernel = ({"transB": 1}, []) if layer == "Gemm" else ({"pads": [1, 1]}, [3])
    for i, (depth, outputs) in enumerate(itertools.pairwise(widths)):
        weight = rng.normal(0, (2 / depth / max(kernel, default=1)) ** 0.5, (outputs, depth, *kernel))
        for name, array in ((f"w{i}", weight), (f"b{i}", rng.normal(0, 0.1, outputs))):
            weights.append(numpy_helper.from_array(array.astype(np.float32), name))
        nodes.append(helper.make_node(layer, [value, f"w{i}", f"b{i}"], [f"z{i}"], **attributes))
        nodes.append(helper.make_node(activation, [f"z{i}"], [value := f"a{i}"]))
    nodes[-2].output[0] = "y"
    ports = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", width, *rest])]
        for name, width in (("x", widths[0]), ("y", widths[-1]))
    ]
    graph = helper.make_graph(nodes[:-1], "network", *ports, weights)
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 20)])


def peer_calls(model, threads: int) -> Callable[[np.ndarray, np.ndarray], dict[str, Callable[[], object]]]:
    """Either of its ways to run can be the faster."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])

    def calls(x: np.ndarray, y: np.ndarray) -> dict[str, Callable[[], object]]:
        binding, feeds = session.io_binding(), {"x": x}
        binding.bind_cpu_input("x", x)
        binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
        return {
            "ONNX Runtime, bound": lambda: session.run_with_iobinding(binding),
            "ONNX Runtime": lambda: session.run(None, feeds),
        }

    return calls


def measure(device: keel.Device, options: argparse.Namespace) -> Iterator[Row]:
    from keel.onnx import convert

    keep_freed_memory()
    for threads, name in itertools.product(sorted({options.threads or 1, device.facts["threads"]}), options.cases):
        progress(f"{name}, threads: {threads}")
        _, _, widths, rest = NETWORKS[name]
        model = network(*NETWORKS[name])
        peer = (lambda _x, _y: {}) if options.keel_only else peer_calls(model, threads)
        with keel.Device("host", threads=threads) as own:
            op = convert(model).compile(own)
            for batch in options.batches:
                x = np.random.default_rng(batch).standard_normal((batch, widths[0], *rest), np.float32)
                y = np.empty((batch, widths[-1], *rest), np.float32)
                times = compare(op, peer(x, y), x, y, options.rounds)
                yield Row.time(f"{name}, batch {batch}, threads {threads}", times.pop("keel"), times, None, 1.0)


def compare(op: keel.Op, peers, x: np.ndarray, y: np.ndarray, rounds: int) -> dict[str, float]:
    inputs, outputs = [keel.from_dlpack(x)], [keel.from_dlpack(y)]
    calls = {"keel": lambda: op.launch(inputs, outputs), **peers}
    calls["keel"]()
    if peers and not np.allclose(y, peers["ONNX Runtime"]()[0], rtol=1e-4, atol=1e-4):
        raise MeasurementError("Keel and ONNX Runtime give different results")
    return interleaved_medians({engine: Trial([call]) for engine, call in calls.items()}, rounds)
