"""A language model's speed on the host, beside llama.cpp at its best and beside the machine's limits."""

import argparse
import contextlib
import dataclasses
import functools
import itertools
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import keel
import numpy as np
from keel import models

import checkpoints
from engines import LOGITS_TOLERANCE, Engine, KeelEngine
from measure import MeasurementError, interleaved_medians, progress, run_native
from report import Row
from shapes import Shape

if TYPE_CHECKING:
    import peer

# Formats of about the same bits per weight, which are held against one another.
WIDTHS = [list(checkpoints.DTYPES), *([weights] for weights in checkpoints.QUANTISED)]
TRIAL_SECONDS = 0.8  # A trial ends after the step that passes this.
QUIET_TARGET = 0.5


@dataclasses.dataclass(frozen=True)
class Case:
    """Up to so many `steps`, each of which gives so many `tokens` to each sequence."""

    title: str
    targets: tuple[float, float, float]
    """Over llama.cpp, for each of WIDTHS."""
    context: int = 16
    tokens: int = 1
    steps: int = 48
    sequences: int = 1
    crowded: bool = False
    """Another program keeps a core busy."""
    limit_target: float | None = None
    """For 16-bit weights, as a share of the limit."""

    @property
    def capacity(self) -> int:
        return self.context + self.steps * self.tokens


CASES = {
    "prompt": Case("prompt 512", (1.25, 1.8, 1.8), context=0, tokens=512, steps=1, limit_target=0.75),
    "generate": Case("generate at 16", (1.3, 1.5, 1.8), limit_target=0.85),
    "generate-2048": Case("generate at 2048", (1.6, 1.6, 1.6), context=2048),
    "batch": Case("generate at 16, 16 sequences", (1.5, 1.5, 1.5), sequences=16),
    "busy": Case("generate at 16, one core busy", (1, 1, 1), crowded=True),
}


class Machine:
    """Neighbours change what it can do from minute to minute, so its limits take their turn among the trials."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._rates: dict[str, list[float]] = {}

    def tokens_per_second(self, costs: Mapping[str, float]) -> float:
        """`costs` are a token's, by the name of the limit that each meets."""
        for name in costs:
            self._rates.setdefault(name, []).append(run_native("limits", self.threads, name)[name])
        return min(self._rates[name][-1] / cost for name, cost in costs.items())

    def __str__(self) -> str:
        units = {"flops": "GFLOP/s in f32", "integer_ops": "GOP/s in 8 bits", "bytes_per_second": "GB/s from memory"}
        return ", ".join(f"{statistics.median(rates) / 1e9:.1f} {units[name]}" for name, rates in self._rates.items())


def measure(shapes: Sequence[Shape], device: keel.Device, options: argparse.Namespace) -> Iterator[Row]:
    if cases := [case for name, case in CASES.items() if name in options.cases]:
        machine = Machine(device.facts["threads"])
        for shape, width in itertools.product(shapes, WIDTHS):
            if set(width) & set(options.weights):
                with contextlib.closing(Contest(shape, width, device, machine, options)) as contest:
                    for case in cases:
                        yield from contest.rows(case)
        progress(f"the medians of this machine's limits: {machine}")


class Contest:
    """Keel's models of one shape and width, each against the fastest of the peer's settings and types of that width."""

    def __init__(
        self, shape: Shape, width: list[str], device: keel.Device, machine: Machine, options: argparse.Namespace
    ) -> None:
        def load(weights: str, stored: bool = False) -> models.Model:
            folder, chosen = checkpoints.hugging_face_folder(shape, weights), "stored" if stored else weights
            return models.load(folder, device=device, weights=chosen, cache_dtype=options.cache)

        self._shape, self._width, self._machine, self._options = shape, width, machine, options
        self._ours = {weights: load(weights) for weights in width if weights in options.weights}
        self._theirs = {} if options.keel_only else load_peers(shape, width)
        unquantised = {weights: model for weights, model in self._ours.items() if weights in checkpoints.DTYPES}
        self._references = {weights: unquantised.get(weights) or load(weights, stored=True) for weights in self._theirs}

    def close(self) -> None:
        for model in self._theirs.values():
            model.close()

    def rows(self, case: Case) -> Iterator[Row]:
        progress(f"{self._shape.name} {', '.join(self._ours)}: {case.title}")
        dims = case.steps, case.sequences, case.tokens
        steps = np.random.default_rng(0).integers(0, self._shape.vocabulary, dims).tolist()
        with contextlib.ExitStack() as stack:
            ours = {weights: KeelEngine(model, case.capacity, case.sequences) for weights, model in self._ours.items()}
            peers: dict[str, Engine] = {}
            for weights in self._theirs:
                opened = self._open_peers(weights, case, stack)
                own = {f"Keel {weights}": ours[weights]} if weights in ours else {}
                reference = KeelEngine(self._references[weights], case.capacity, case.sequences)
                check_agreement(own | opened, reference, case.sequences, LOGITS_TOLERANCE[weights])
                peers |= opened
            trials = {name: trial(engine, case, steps) for name, engine in {**ours, **peers}.items()}
            if case.crowded:
                quiet = {f"{weights} quiet": trials[weights] for weights in ours}
                trials = {name: functools.partial(beside_a_busy_program, one) for name, one in trials.items()} | quiet
            else:
                trials["limit"] = functools.partial(self._machine.tokens_per_second, self._costs(case))
            speeds = interleaved_medians(trials, self._options.rounds, rivals=peers)

        target, peer_speeds = case.targets[WIDTHS.index(self._width)], {name: speeds[name] for name in peers}
        for weights in ours:
            title, speed = f"{self._shape.name} {weights} {case.title}", speeds[weights]
            limit = speeds[f"{weights} quiet" if case.crowded else "limit"]
            yield Row.speed(title, "tokens/s", speed, peer_speeds, limit, target)
            if case.crowded:
                yield Row.share(f"{title}, share of quiet speed", "tokens/s", speed, limit, QUIET_TARGET)
            elif case.limit_target and weights in checkpoints.DTYPES:
                yield Row.share(f"{title}, share of the limit", "tokens/s", speed, limit, case.limit_target)

    def _open_peers(self, weights: str, case: Case, stack: contextlib.ExitStack) -> dict[str, Engine]:
        import peer

        threads = self._machine.threads
        choices: dict[str, Sequence[Any]] = {"flash": [False, True]}
        if case.tokens > 1:
            choices["ubatch"] = [512, 128]
        if case.sequences > 1:
            choices["unified"] = [False, True]
        if case.crowded and threads > 1:
            choices["threads"] = [threads, threads - 1]
        engines: dict[str, Engine] = {}
        for values in itertools.product(*choices.values()):
            chosen = dict(zip(choices, values, strict=True))
            settings = dataclasses.replace(peer.Settings(threads), **chosen)
            name = " ".join(["llama.cpp", checkpoints.gguf_type(weights), *(f"{k}={v}" for k, v in chosen.items())])
            engine = peer.LlamaEngine(self._theirs[weights], settings, case.capacity, case.sequences)
            engines[name] = stack.enter_context(contextlib.closing(engine))
        return engines

    def _costs(self, case: Case) -> dict[str, float]:
        shape, weights = self._shape, self._width[0]
        arithmetic = "integer_ops" if weights in checkpoints.QUANTISED else "flops"
        if case.tokens > 1:
            return {arithmetic: shape.prompt_flops(case.tokens) / case.tokens}
        cache = shape.cache_bytes(case.context, keel.DType(self._options.cache).itemsize)
        costs = {"bytes_per_second": shape.weight_bytes(weights) / case.sequences + cache}
        return costs | {arithmetic: shape.prompt_flops(1)} if case.sequences > 1 else costs


def load_peers(shape: Shape, width: Sequence[str]) -> "dict[str, peer.LlamaModel]":
    import peer  # Not installed for --keel-only.

    peer.start()
    return {weights: peer.LlamaModel(checkpoints.gguf_file(shape, weights)) for weights in width}


def check_agreement(engines: Mapping[str, Engine], reference: Engine, sequences: int, tolerance: float) -> None:
    """Makes sure that all compute the same model, for every sequence."""
    tokens = np.random.default_rng(1).integers(0, 10_000, (sequences, 1 + max(8 // sequences, 1)))
    for engine in (reference, *engines.values()):
        engine.feed(*tokens[:, :-1].tolist())
        engine.feed(*tokens[:, -1:].tolist())
    expected = reference.logits()
    for name, engine in engines.items():
        difference = np.max(np.linalg.norm(engine.logits() - expected, axis=1) / np.linalg.norm(expected, axis=1))
        if not difference < tolerance:
            raise MeasurementError(f"the logits of {name} differ from the stored weights' by {difference:.2%}")


def trial(engine: Engine, case: Case, steps: Sequence[Sequence[Sequence[int]]]) -> Callable[[], float]:
    """Gives tokens a second. Neither side samples: both are fed the same tokens."""

    def run() -> float:
        engine.truncate(case.context)
        done, start = 0, time.perf_counter()
        while done < len(steps) and time.perf_counter() - start < TRIAL_SECONDS:
            engine.feed(*steps[done])
            done += 1
        return done * case.sequences * case.tokens / (time.perf_counter() - start)

    if case.context:
        engine.fill(case.context)
        engine.feed(*steps[0])
    return run


def beside_a_busy_program(run: Callable[[], float]) -> float:
    # It may run on any core, and ends by itself if this process dies.
    with subprocess.Popen(["sh", "-c", "echo; while kill -0 $PPID; do :; done"], stdout=subprocess.PIPE) as spinner:
        try:
            assert spinner.stdout is not None
            spinner.stdout.readline()
            return run()
        finally:
            spinner.kill()
