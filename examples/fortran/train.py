"""Trains a network to imitate a radiation scheme, and saves it as ONNX: python train.py radiation.onnx"""

import sys

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[np.float64]

LEVELS = 16
HIDDEN = 64
MEAN_KELVIN, SPREAD_KELVIN = 250.0, 30.0
STEFAN_BOLTZMANN = 5.670374e-8
EMISSIVITY = 0.12
# The heat capacity of one level: 1004 J/(kg K) times 625 kg/m2, over the seconds of a day.
WATTS_PER_KELVIN_A_DAY = 7.26


def heating(temperature: Array) -> Array:
    """Long-wave heating in K a day, for [columns, levels] in K. The air is grey, and the ground is as level 0."""
    emitted = STEFAN_BOLTZMANN * temperature**4
    absorbed = np.zeros_like(temperature)
    for flux, levels in ((emitted[:, 0], range(LEVELS)), (np.zeros(len(emitted)), reversed(range(LEVELS)))):
        for level in levels:
            gain = EMISSIVITY * (flux - emitted[:, level])
            absorbed[:, level] += gain
            flux = flux - gain
    return absorbed / WATTS_PER_KELVIN_A_DAY


def profiles(random: np.random.Generator, count: int) -> Array:
    """Air that cools with height, with some noise."""
    ground, fall = random.uniform(240, 315, (count, 1)), random.uniform(40, 100, (count, 1))
    return ground - fall * np.linspace(0, 1, LEVELS) + random.normal(0, 4, (count, LEVELS))


def train(steps: int = 1500) -> dict[str, Array]:
    """Adam on the squared error of one hidden layer."""
    random = np.random.default_rng(0)
    weights = {
        "w1": random.normal(0, 0.1, (HIDDEN, LEVELS)),
        "b1": random.normal(0, 0.3, HIDDEN),
        "w2": random.normal(0, 0.1, (LEVELS, HIDDEN)),
        "b2": np.zeros(LEVELS),
    }
    moments = {name: np.zeros((2, *value.shape)) for name, value in weights.items()}
    for step in range(1, steps + 1):
        temperature = profiles(random, 128)
        x = (temperature - MEAN_KELVIN) / SPREAD_KELVIN
        hidden = np.tanh(x @ weights["w1"].T + weights["b1"])
        error = hidden @ weights["w2"].T + weights["b2"] - heating(temperature)
        back = error @ weights["w2"] * (1 - hidden**2)
        gradients = {"w1": back.T @ x, "b1": back.sum(0), "w2": error.T @ hidden, "b2": error.sum(0)}
        for name, gradient in gradients.items():
            mean, square = moments[name]
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            rate = 0.02 * (1 - step / steps) * np.sqrt(1 - 0.999**step) / (1 - 0.9**step)
            weights[name] -= rate * mean / (np.sqrt(square) + 1e-8)
    return weights


def as_onnx(weights: dict[str, Array]) -> onnx.ModelProto:
    """The nodes that PyTorch exports for such a network. The scaling is part of it, so its user passes kelvins."""
    constants = weights | {"mean": np.array(MEAN_KELVIN), "spread": np.array(SPREAD_KELVIN)}
    nodes = [
        helper.make_node("Sub", ["temperature", "mean"], ["centred"]),
        helper.make_node("Div", ["centred", "spread"], ["x"]),
        helper.make_node("Gemm", ["x", "w1", "b1"], ["summed"], transB=1),
        helper.make_node("Tanh", ["summed"], ["hidden"]),
        helper.make_node("Gemm", ["hidden", "w2", "b2"], ["heating"], transB=1),
    ]
    inputs, outputs = (
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["columns", LEVELS])]
        for name in ("temperature", "heating")
    )
    initializers = [numpy_helper.from_array(value.astype(np.float32), name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "radiation", inputs, outputs, initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    onnx.save(as_onnx(train()), sys.argv[1])
