"""What a small call costs: from C against its budget, and from Python beside PyTorch."""

import argparse
import timeit
from collections.abc import Iterator
from typing import Any, NamedTuple

import keel
import numpy as np

from measure import MeasurementError, interleaved_medians, run_native
from report import Row

C_BUDGET_NS = 1000
CALLS = 2000


class Case(NamedTuple):
    """Keel's inputs and attributes, and PyTorch's call. `x` and `y` are [4, 64], `w` is [64] and `m` is [16, 64]."""

    op: str
    inputs: str
    attrs: str
    torch: str


CASES = {
    "add": Case("elementwise", "x, y", "op='add'", "torch.add(x, y)"),
    "gelu": Case("activation", "x", "kind='gelu'", "F.gelu(x)"),
    "softmax": Case("softmax", "x", "", "torch.softmax(x, -1)"),
    "linear": Case("linear", "x, m", "", "F.linear(x, m)"),
    "rms_norm": Case("rms_norm", "x, w", "epsilon=1e-6", "torch.rms_norm(x, (64,), w, 1e-6)"),
}


def declare(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(measure=measure)


def measure(device: keel.Device, options: argparse.Namespace) -> Iterator[Row]:
    threads = device.facts["threads"]
    for case, cost in run_native("call", threads).items():
        yield Row.cost(f"keel_op_call, {case}", "ns", cost, C_BUDGET_NS)

    random = np.random.default_rng(0)
    shapes = {"x": (4, 64), "y": (4, 64), "w": (64,), "m": (16, 64)}
    arrays = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    kinds: dict[str, dict[str, Any]] = {
        "Keel": {name: keel.from_dlpack(array).copy(device) for name, array in arrays.items()},
        "NumPy": arrays,
    }
    if not options.keel_only:
        import torch

        torch.set_num_threads(threads)
        kinds["PyTorch"] = {name: torch.from_numpy(array) for name, array in arrays.items()}
        kinds["PyTorch"] |= {"torch": torch, "F": torch.nn.functional}

    for name, case in CASES.items():
        shared = {"keel": keel, "op": eval(f"keel.Op('{case.op}', device=device, {case.attrs})")}
        typed = f"keel.ops.{case.op}({case.inputs}, {case.attrs})"
        calls = {f"keel.ops on {kind} arrays": (typed, values | shared) for kind, values in kinds.items()}
        calls["keel.run"] = f"keel.run('{case.op}', {case.inputs}, {case.attrs})", kinds["Keel"] | shared
        calls["keel.Op"] = f"op({case.inputs})", kinds["Keel"] | shared
        if not options.keel_only:
            calls["PyTorch"] = case.torch, kinds["PyTorch"]
        results = [np.asarray(eval(statement, values)) for statement, values in calls.values()]
        if not np.allclose(results, results[-1], atol=1e-5):
            raise MeasurementError(f"{name}: the results differ")
        trials = {way: trial(*call) for way, call in calls.items()}
        times = interleaved_medians(trials, options.rounds)
        peers = {} if options.keel_only else {"PyTorch": times.pop("PyTorch")}
        yield from (Row.time(f"{name}, {way}", time, peers, None, 1.0) for way, time in times.items())


def trial(statement: str, values: dict[str, Any]) -> Any:
    timer = timeit.Timer(statement, globals=values)
    return lambda: 1e6 * timer.timeit(CALLS) / CALLS
