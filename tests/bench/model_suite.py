"""Language models: speed beside llama.cpp, resident memory, and the cost of submitting a command."""

import argparse
import contextlib
import functools
import json
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

import keel
import numpy as np
from keel import models

import checkpoints
import device_suite
from engines import LOGITS_TOLERANCE, Engine, KeelEngine
from measure import MeasurementError, interleaved_medians, machine_limits, progress, run_native
from report import Row
from shapes import SHAPES, Shape

PROMPT_TOKENS = 512
GENERATED_TOKENS = 32
CONTEXTS = {"generate": 16, "generate-2048": 2048}
CAPACITY = 2304
SPEED_CASES = ["prompt", *CONTEXTS]
CASES = [*SPEED_CASES, "memory", "submit"]
SUBMIT_BUDGET_NS = 300
# Formats of about the same bits per weight, which are held against one another.
WIDTHS = [list(checkpoints.DTYPES), *([weights] for weights in checkpoints.QUANTISED)]
FORMATS = [weights for width in WIDTHS for weights in width]
DEFAULTS = {"cases": CASES, "shapes": ["smol", "qwen"], "weights": FORMATS, "cache": "f32"}


def declare(parser: argparse.ArgumentParser) -> None:
    for name, choices in {"cases": [*CASES, "batch"], "shapes": list(SHAPES), "weights": FORMATS}.items():
        parser.add_argument(f"--{name}", nargs="+", choices=choices, help=f"(default: {' '.join(DEFAULTS[name])})")
    parser.add_argument(
        "--cache", choices=models.CACHE_TYPES, help="of Keel's keys and values (default: f32, or as --compute)"
    )
    device_suite.declare(parser)
    parser.set_defaults(measure=measure)


def measure(device: keel.Device, options: argparse.Namespace) -> Iterator[Row]:
    for name, default in (DEFAULTS if options.device is None else device_suite.DEFAULTS).items():
        setattr(options, name, getattr(options, name) or default)
    if options.device is not None:
        return device_suite.measure(options)
    if "batch" in options.cases:
        raise MeasurementError("--cases: batch needs --device")
    return host_rows(device, options)


def host_rows(device: keel.Device, options: argparse.Namespace) -> Iterator[Row]:
    threads = device.facts["threads"]
    shapes = [SHAPES[name] for name in options.shapes]
    progress(f"Keel {keel.__version__}, {device.facts['isa']}, {threads} threads")
    if set(options.cases) & set(SPEED_CASES):
        peak = machine_limits(threads)
        progress(
            f"this machine peaks at {peak.flops / 1e9:.0f} GFLOP/s and reads {peak.bytes_per_second / 1e9:.1f} GB/s"
        )
        for shape in shapes:
            for width in WIDTHS:
                if set(width) & set(options.weights):
                    yield from speed_rows(shape, width, device, options)
    if "memory" in options.cases:
        yield from (memory_row(shape, weights, threads) for shape in shapes for weights in options.weights)
    if "submit" in options.cases:
        for state, cost in run_native("submit", threads).items():
            yield Row.cost(f"submit to a {state} queue", "ns", cost, SUBMIT_BUDGET_NS)


def speed_rows(shape: Shape, width: list[str], device: keel.Device, options: argparse.Namespace) -> Iterator[Row]:
    """Each of Keel's rows is held against the fastest of the peer's settings and weight types of that width."""
    tokens = np.random.default_rng(0).integers(0, shape.vocabulary, CAPACITY).tolist()

    def load(weights: str, stored: bool = False) -> KeelEngine:
        folder, chosen = checkpoints.hugging_face_folder(shape, weights), "stored" if stored else weights
        return KeelEngine(models.load(folder, device=device, weights=chosen, cache_dtype=options.cache), CAPACITY)

    ours = {weights: load(weights) for weights in width if weights in options.weights}
    with contextlib.ExitStack() as stack:
        peers: dict[str, Engine] = {}
        for weights in width:
            own = {f"Keel {weights}": ours[weights]} if weights in ours else {}
            theirs = {} if options.keel_only else open_peers(shape, weights, device.facts["threads"], stack)
            check_agreement(own | theirs, load(weights, stored=True), tokens, LOGITS_TOLERANCE[weights])
            peers |= theirs

        for case in (case for case in SPEED_CASES if case in options.cases):
            progress(f"{shape.name} {', '.join(ours)}: {case}")
            if case == "prompt":
                title = f"prompt {PROMPT_TOKENS}"
                kind = "integer_ops" if width[0] in checkpoints.QUANTISED else "flops"
                cost = {kind: shape.prompt_flops(PROMPT_TOKENS) / PROMPT_TOKENS}
                prepare = functools.partial(prompt_trial, tokens=tokens)
            else:
                context = CONTEXTS[case]
                cache = shape.cache_bytes(context + GENERATED_TOKENS // 2, keel.DType(options.cache).itemsize)
                title, cost = f"generate at {context}", {"bytes_read": shape.weight_bytes(width[0]) + cache}
                prepare = functools.partial(generation_trial, tokens=tokens, context=context)

            trials = {name: prepare(engine) for name, engine in {**ours, **peers}.items()}
            # Neighbours change what the machine can do from minute to minute, so the limit takes its turn too.
            trials["limit"] = functools.partial(limit_trial, device.facts["threads"], **cost)
            speeds = interleaved_medians(trials, options.rounds)
            peer_speeds = {name: speeds[name] for name in peers}
            for weights in ours:
                yield Row.speed(
                    f"{shape.name} {weights} {title}", "tokens/s", speeds[weights], peer_speeds, speeds["limit"]
                )


def open_peers(shape: Shape, weights: str, threads: int, stack: contextlib.ExitStack) -> dict[str, Engine]:
    import peer  # Not installed for --keel-only.

    peer.start()
    return {
        f"llama.cpp {checkpoints.gguf_type(weights)} flash={'on' if flash else 'off'}": stack.enter_context(
            contextlib.closing(peer.LlamaEngine(checkpoints.gguf_file(shape, weights), CAPACITY, threads, flash))
        )
        for flash in (False, True)
    }


def check_agreement(engines: Mapping[str, Engine], reference: Engine, tokens: Sequence[int], tolerance: float) -> None:
    """Makes sure that all compute the same model, and warms them up."""
    for engine in (reference, *engines.values()):
        engine.feed(tokens[:40])
        engine.feed(tokens[40:41])
    for name, engine in engines.items():
        difference = np.linalg.norm(engine.logits() - reference.logits()) / np.linalg.norm(reference.logits())
        message = f"the logits of {name} differ from the stored weights' by {difference:.2%} of their size"
        if not difference < tolerance:
            raise MeasurementError(message)
        progress(message)


def limit_trial(threads: int, flops: float = 0, integer_ops: float = 0, bytes_read: float = 0) -> float:
    """The tokens per second that the machine allows, given what one token costs."""
    limits = machine_limits(threads)
    return 1 / max(flops / limits.flops, integer_ops / limits.integer_ops, bytes_read / limits.bytes_per_second)


def prompt_trial(engine: Engine, tokens: Sequence[int]) -> Callable[[], float]:
    return functools.partial(tokens_per_second, engine, 0, [tokens[:PROMPT_TOKENS]])


def generation_trial(engine: Engine, tokens: Sequence[int], context: int) -> Callable[[], float]:
    """Neither side samples: both are fed the same tokens, one at a time."""
    engine.truncate(0)
    engine.feed(tokens[:context])
    steps = [[token] for token in tokens[context : context + GENERATED_TOKENS]]
    return functools.partial(tokens_per_second, engine, context, steps)


def tokens_per_second(engine: Engine, context: int, steps: Sequence[Sequence[int]]) -> float:
    engine.truncate(context)
    start = time.perf_counter()
    for step in steps:
        engine.feed(step)
    return sum(map(len, steps)) / (time.perf_counter() - start)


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

    cache = shape.cache_bytes(PROMPT_TOKENS + len(json.loads(finished.stdout)["tokens"]), keel.DType.F32.itemsize)
    budget = 1.15 * (shape.weight_bytes(weights) + cache) + 100e6
    return Row.cost(f"{shape.name} {weights} peak resident memory", "MB", int(peak[1]) * 1024 / 1e6, budget / 1e6)
