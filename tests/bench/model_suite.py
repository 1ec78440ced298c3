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
from pathlib import Path
from typing import Protocol

import keel
import numpy as np
import numpy.typing as npt
from keel import models

import checkpoints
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
# llama.cpp rounds activations to the weights' type, which moves bf16 logits by a hundredth or two of their size.
LOGITS_TOLERANCE = 0.05


class Engine(Protocol):
    """One sequence of one model."""

    def feed(self, tokens: Sequence[int]) -> None:
        """Appends the tokens, and computes the logits of the last."""

    def logits(self) -> npt.NDArray[np.float32]: ...

    def truncate(self, length: int) -> None: ...


class KeelEngine:
    def __init__(self, folder: Path, device: keel.Device, cache_dtype: str) -> None:
        model = models.load(folder, device=device, cache_dtype=cache_dtype)
        self._sequence = model.sequence(capacity=CAPACITY)
        self._logits = keel.empty((1, model.vocab_size), "f32", device)

    def feed(self, tokens: Sequence[int]) -> None:
        self._sequence.feed(tokens, out=self._logits)

    def logits(self) -> npt.NDArray[np.float32]:
        return np.array(self._logits)[0]

    def truncate(self, length: int) -> None:
        self._sequence.truncate(length)


def declare(parser: argparse.ArgumentParser) -> None:
    for name, choices in {"--cases": CASES, "--shapes": list(SHAPES), "--weights": list(checkpoints.DTYPES)}.items():
        parser.add_argument(name, nargs="+", choices=choices, default=choices, help="(default: all)")
    parser.add_argument(
        "--cache", choices=["f32", "f16", "bf16"], default="f32", help="of Keel's keys and values (default: f32)"
    )
    parser.set_defaults(measure=measure)


def measure(device: keel.Device, options: argparse.Namespace) -> Iterator[Row]:
    threads = device.facts["threads"]
    shapes = [SHAPES[name] for name in options.shapes]
    progress(f"Keel {keel.__version__}, {device.facts['isa']}, {threads} threads")
    if set(options.cases) & set(SPEED_CASES):
        peak = machine_limits(threads)
        progress(
            f"this machine peaks at {peak.flops / 1e9:.0f} GFLOP/s and reads {peak.bytes_per_second / 1e9:.1f} GB/s"
        )
        for shape in shapes:
            yield from speed_rows(shape, device, options)
    if "memory" in options.cases:
        yield from (memory_row(shape, dtype, threads) for shape in shapes for dtype in options.weights)
    if "submit" in options.cases:
        for state, cost in run_native("submit", threads).items():
            yield Row.cost(f"submit to a {state} queue", "ns", cost, SUBMIT_BUDGET_NS)


def speed_rows(shape: Shape, device: keel.Device, options: argparse.Namespace) -> Iterator[Row]:
    """Each of Keel's rows is held against the fastest of all the peer's settings, whichever weight type that has."""
    tokens = np.random.default_rng(0).integers(0, shape.vocabulary, CAPACITY).tolist()
    ours = {
        dtype: KeelEngine(checkpoints.hugging_face_folder(shape, dtype), device, options.cache)
        for dtype in options.weights
    }
    with contextlib.ExitStack() as stack:
        peers = {} if options.keel_only else open_peers(shape, device.facts["threads"], stack)
        check_agreement(ours, peers, tokens)

        for case in (case for case in SPEED_CASES if case in options.cases):
            progress(f"{shape.name}: {case}")
            if case == "prompt":
                title = f"prompt {PROMPT_TOKENS}"
                cost = {"flops": shape.prompt_flops(PROMPT_TOKENS) / PROMPT_TOKENS}
                prepare = functools.partial(prompt_trial, tokens=tokens)
            else:
                context = CONTEXTS[case]
                cache = shape.cache_bytes(context + GENERATED_TOKENS // 2, keel.DType(options.cache).itemsize)
                title, cost = f"generate at {context}", {"bytes_read": shape.weight_bytes() + cache}
                prepare = functools.partial(generation_trial, tokens=tokens, context=context)

            trials = {name: prepare(engine) for name, engine in {**ours, **peers}.items()}
            # Neighbours change what the machine can do from minute to minute, so the limit takes its turn too.
            trials["limit"] = functools.partial(limit_trial, device.facts["threads"], **cost)
            speeds = interleaved_medians(trials, options.rounds)
            peer_speeds = {name: speeds[name] for name in peers}
            for dtype in ours:
                yield Row.speed(
                    f"{shape.name} {dtype} {title}", "tokens/s", speeds[dtype], peer_speeds, speeds["limit"]
                )


def open_peers(shape: Shape, threads: int, stack: contextlib.ExitStack) -> dict[str, Engine]:
    import peer  # Not installed for --keel-only.

    progress(peer.start())
    return {
        f"llama.cpp {dtype} flash={'on' if flash else 'off'}": stack.enter_context(
            contextlib.closing(peer.LlamaEngine(checkpoints.gguf_file(shape, dtype), CAPACITY, threads, flash))
        )
        for dtype in checkpoints.DTYPES
        for flash in (False, True)
    }


def check_agreement(ours: Mapping[str, Engine], peers: Mapping[str, Engine], tokens: Sequence[int]) -> None:
    """Makes sure that all compute the same model, and warms them up."""
    for engine in (*ours.values(), *peers.values()):
        engine.feed(tokens[:40])
        engine.feed(tokens[40:41])
    for dtype, engine in ours.items():
        if not np.isfinite(logits := engine.logits()).all():
            raise MeasurementError(f"Keel's {dtype} logits are not finite")
        for name in (name for name in peers if dtype in name.split()):
            difference = np.linalg.norm(peers[name].logits() - logits) / np.linalg.norm(logits)
            message = f"the logits of {name} differ from Keel's by {difference:.2%} of their size"
            if not difference < LOGITS_TOLERANCE:
                raise MeasurementError(message)
            progress(message)


def limit_trial(threads: int, flops: float = 0, bytes_read: float = 0) -> float:
    """The tokens per second that the machine allows, given what one token costs."""
    limits = machine_limits(threads)
    return 1 / max(flops / limits.flops, bytes_read / limits.bytes_per_second)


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


def memory_row(shape: Shape, dtype: str, threads: int) -> Row:
    """The peak of a whole `python -m keel generate` process with its defaults, interpreter and tokenizer included."""
    progress(f"{shape.name}: memory with {dtype}")
    prompt = "z" * PROMPT_TOKENS  # The tokenizer merges no z.
    arguments = [f"--model={checkpoints.hugging_face_folder(shape, dtype)}", f"--threads={threads}", "--raw", "--json"]
    command = [sys.executable, "-P", "-c", GENERATE_AND_REPORT, "generate", prompt, *arguments, "--max-tokens=32"]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    peak = re.search(r"VmHWM:\s*(\d+) kB", finished.stderr)
    if finished.returncode != 0 or peak is None:
        raise MeasurementError(f"python -m keel generate failed:\n{finished.stderr}")

    cache = shape.cache_bytes(PROMPT_TOKENS + len(json.loads(finished.stdout)["tokens"]), keel.DType.F32.itemsize)
    budget = 1.15 * (shape.weight_bytes() + cache) + 100e6
    return Row.cost(f"{shape.name} {dtype} peak resident memory", "MB", int(peak[1]) * 1024 / 1e6, budget / 1e6)
