"""Language models: speed beside llama.cpp, resident memory, and the cost of submitting a command."""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterator

import keel
from keel import models
from keel.models._model import choose_types

import checkpoints
import device_suite
import model_speed
from measure import MeasurementError, progress, run_native
from report import Row
from shapes import SHAPES, Shape

CASES = [*model_speed.CASES, "memory", "submit"]
PROMPT_TOKENS = 512
SUBMIT_BUDGET_NS = 300
FORMATS = [weights for width in model_speed.WIDTHS for weights in width]
DEFAULTS = {"cases": CASES, "shapes": ["smol", "qwen"], "weights": FORMATS, "cache": "f16"}


def declare(parser: argparse.ArgumentParser) -> None:
    for name, choices in {"cases": CASES, "shapes": list(SHAPES), "weights": FORMATS}.items():
        parser.add_argument(f"--{name}", nargs="+", choices=choices, help=f"(default: {' '.join(DEFAULTS[name])})")
    parser.add_argument(
        "--cache", choices=models.CACHE_TYPES, help="of Keel's keys and values (default: f16, or as --compute)"
    )
    device_suite.declare(parser)
    parser.set_defaults(measure=measure)


def measure(device: keel.Device, options: argparse.Namespace) -> Iterator[Row]:
    for name, default in (DEFAULTS if options.device is None else device_suite.DEFAULTS).items():
        setattr(options, name, getattr(options, name) or default)
    return host_rows(device, options) if options.device is None else device_suite.measure(options)


def host_rows(device: keel.Device, options: argparse.Namespace) -> Iterator[Row]:
    threads = device.facts["threads"]
    shapes = [SHAPES[name] for name in options.shapes]
    progress(f"Keel {keel.__version__}, {device.facts['isa']}, {threads} threads")
    yield from model_speed.measure(shapes, device, options)
    if "memory" in options.cases:
        yield from (memory_row(shape, weights, threads) for shape in shapes for weights in options.weights)
    if "submit" in options.cases:
        for state, cost in run_native("submit", threads).items():
            yield Row.cost(f"submit to a {state} queue", "ns", cost, SUBMIT_BUDGET_NS)


# The child reports its own peak, since the one that wait4() gives starts from its parent's.
GENERATE_AND_REPORT = """
import atexit, pathlib, runpy, sys
atexit.register(lambda: print(pathlib.Path("/proc/self/status").read_text(), file=sys.stderr))
runpy.run_module("keel", run_name="__main__", alter_sys=True)
"""


def memory_row(shape: Shape, weights: str, threads: int) -> Row:
    """The peak of a whole `python -m keel generate` process with its defaults, interpreter and tokenizer included."""
    progress(f"{shape.name}: memory with {weights}")
    prompt = "z" * PROMPT_TOKENS  # The tokenizer merges no z.
    arguments = [f"--model={checkpoints.hugging_face_folder(shape, weights)}", f"--weights={weights}"]
    arguments += [f"--threads={threads}", "--raw", "--json"]
    command = [sys.executable, "-P", "-c", GENERATE_AND_REPORT, "generate", prompt, *arguments, "--max-tokens=32"]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    peak = re.search(r"VmHWM:\s*(\d+) kB", finished.stderr)
    if finished.returncode != 0 or peak is None:
        raise MeasurementError(f"python -m keel generate failed:\n{finished.stderr}")

    element_bytes = keel.DType(choose_types(weights, None, None)[0]).itemsize
    cache = shape.cache_bytes(PROMPT_TOKENS + len(json.loads(finished.stdout)["tokens"]), element_bytes)
    budget = 1.15 * (shape.weight_bytes(weights) + cache) + 100e6
    return Row.cost(f"{shape.name} {weights} peak resident memory", "MB", int(peak[1]) * 1024 / 1e6, budget / 1e6)
