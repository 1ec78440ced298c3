"""A language model on an accelerator: speed beside PyTorch, and beside what its memory allows."""

import argparse
import functools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import keel
import numpy as np
from keel import models

import checkpoints
from engines import LOGITS_TOLERANCE, Logits
from measure import MeasurementError, interleaved_medians, positive, progress
from report import Row
from shapes import SHAPES, Shape

if TYPE_CHECKING:
    import torch_llama

PROMPT_TOKENS = 512
PROMPTS_IN_A_TRIAL = 10
# The sequences, and the tokens that each starts with.
GENERATIONS = {"generate": (1, 16), "generate-2048": (1, 2048), "batch": (16, 256)}
CASES = ["prompt", *GENERATIONS]
DEFAULTS = {"cases": CASES[:-1], "shapes": ["llama"], "weights": ["bf16"]}
BANDWIDTH_TARGET = 0.7

Trial = Callable[[], float]
# A trial, which gives tokens a second, and the logits that show what it computes.
Contender = tuple[Trial, Logits]


def declare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "on a device", "The defaults are then --shapes llama and --weights bf16."
    ).add_argument
    add("--device", help="such as cuda:0. It has the cases prompt, generate, generate-2048 and, if named, batch")
    add("--compute", nargs="+", choices=models.COMPUTE_TYPES, default=["bf16"], help="(default: bf16)")
    add("--steps", type=positive, default=128, help="tokens that each sequence generates in a trial (default: 128)")
    add("--compile", action="store_true", help="add PyTorch under torch.compile, which takes a minute or so")


def measure(options: argparse.Namespace) -> Iterator[Row]:
    if unknown := set(options.cases) - set(CASES):
        raise MeasurementError(f"--cases: {min(unknown)} is only for the host")
    with keel.Device(options.device) as device:
        progress(f"Keel {keel.__version__} on {device.name}, {device.facts.get('model', 'of an unknown model')}")
        for name in options.shapes:
            yield from shape_rows(SHAPES[name], device, options)


def shape_rows(shape: Shape, device: keel.Device, options: argparse.Namespace) -> Iterator[Row]:
    ours = {
        (weights, compute): models.load(
            checkpoints.hugging_face_folder(shape, weights),
            device=device,
            weights=weights,
            cache_dtype=options.cache,
            compute=compute,
        )
        for weights in options.weights
        for compute in options.compute
    }
    theirs = None if options.keel_only else open_peer(shape, device)
    bandwidth = memory_bandwidth(int(shape.weight_bytes("bf16")) // 8 * 4, device, theirs)
    for case in (case for case in CASES if case in options.cases):
        progress(f"{shape.name}: {case}")
        batch, context = GENERATIONS.get(case, (1, PROMPT_TOKENS))
        prompts = np.random.default_rng(0).integers(0, shape.vocabulary, (batch, context)).tolist()
        steps = None if case == "prompt" else options.steps
        peers = {} if theirs is None else dict(peer_contenders(theirs, prompts, steps, options.compile))
        trials = {name: trial for name, (trial, _) in peers.items()}
        names = {key: f"{shape.name} {key[0]}, {key[1]} arithmetic" for key in ours}
        for key, model in ours.items():
            trials[names[key]], logits = keel_contender(model, prompts, steps)
            check_agreement(names[key], logits, peers, LOGITS_TOLERANCE[key[0]])
        speeds = interleaved_medians(trials, options.rounds)
        peer_speeds = {name: speeds[name] for name in peers}

        for (weights, compute), name in names.items():
            if steps is None:
                yield Row.speed(f"{name}, prompt {context}", "tokens/s", speeds[name], peer_speeds, None)
                continue
            cache = shape.cache_bytes(context + steps // 2, ours[weights, compute].cache_dtype.itemsize)
            limit = batch * bandwidth / (shape.weight_bytes(weights) + batch * cache)
            title, share = f"{name}, generate at {context}" + f", {batch} sequences" * (batch > 1), speeds[name] / limit
            yield Row.speed(title, "tokens/s", speeds[name], peer_speeds, limit)
            if batch == 1:
                yield Row(f"{title}, of memory bandwidth", "%", 100 * share, {}, 100, share, BANDWIDTH_TARGET)


def open_peer(shape: Shape, device: keel.Device) -> "torch_llama.Weights":
    try:
        import torch_llama  # Not installed for --keel-only.
    except ModuleNotFoundError as error:
        raise MeasurementError(f"the peer needs {error.name}; --keel-only does without") from None
    torch = torch_llama.torch
    if device.name != "host" and not (device.name.startswith("cuda:") and torch.cuda.is_available()):
        raise MeasurementError(f"PyTorch {torch.__version__} cannot use {device.name}; --keel-only does without")
    progress(f"PyTorch {torch.__version__}")
    folder = checkpoints.hugging_face_folder(shape, "bf16")
    return torch_llama.Weights(folder, shape, "cpu" if device.name == "host" else device.name)


def per_second(
    count: int, work: Callable[[], object], repeats: int = 1, wait: Callable[[], object] = lambda: None
) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    wait()
    return count * repeats / (time.perf_counter() - start)


def memory_bandwidth(size: int, device: keel.Device, peer: "torch_llama.Weights | None") -> float:
    """The most bytes a second that any copy or sum reaches, counting those read and those written."""
    queue, (source, target) = keel.Queue(device), (keel.empty(size // 4, "f32", device) for _ in range(2))
    source.fill(1)
    passes = {"Keel's copy": (lambda: target.copy_from(source, queue), 2 * size, queue.synchronize)}
    if peer is not None:
        passes |= {name: (*work, peer.synchronize) for name, work in peer.memory_passes(size).items()}
    rates = {
        name: max(per_second(moved, work, 10, wait) for _ in range(4)) for name, (work, moved, wait) in passes.items()
    }
    progress("memory moves at " + ", ".join(f"{rate / 1e9:.0f} GB/s in {name}" for name, rate in rates.items()))
    return max(rates.values())


def check_agreement(name: str, logits: Logits, peers: Mapping[str, Contender], tolerance: float) -> None:
    for peer, (_, theirs) in peers.items():
        difference = np.linalg.norm(logits - theirs) / np.linalg.norm(theirs)
        message = f"the logits of {name} differ from those of {peer} by {difference:.2%} of their size"
        if not difference < tolerance:
            raise MeasurementError(message)
        progress(message)


def peer_contenders(
    weights: "torch_llama.Weights", prompts: list[list[int]], steps: int | None, also_compiled: bool
) -> Iterator[tuple[str, Contender]]:
    import torch_llama

    batch, context = len(prompts), len(prompts[0])
    for compiled in (False, True)[: 1 + also_compiled]:
        name = "PyTorch, CUDA graphs" + ", torch.compile" * compiled
        if steps is not None:
            generate, logits = torch_llama.Llama(weights, batch, context + steps, compiled).generation(prompts, steps)
            yield name, (functools.partial(per_second, batch * steps, generate), logits)
            continue
        for attention in torch_llama.ATTENTION:
            try:
                read, logits = torch_llama.Llama(weights, batch, context, compiled, attention).prompt(prompts[0])
            except RuntimeError as error:
                if attention == "flash":
                    raise
                progress(f"PyTorch cannot use {attention} attention here: {str(error).splitlines()[0]}")
                continue
            yield f"{name}, {attention}", (functools.partial(per_second, context, read, PROMPTS_IN_A_TRIAL), logits)


def keel_contender(model: models.Model, prompts: list[list[int]], steps: int | None) -> Contender:
    """It has run once, so its kernels are compiled."""
    if steps is None:
        trial, logits = keel_prompt(model, prompts[0])
    elif len(prompts) > 1:
        trial, logits = keel_batch(model, prompts, steps)
    else:
        trial, logits = keel_generation(model, prompts[0], steps)
    trial()
    return trial, logits


def keel_prompt(model: models.Model, prompt: Sequence[int]) -> Contender:
    sequence = model.sequence(len(prompt))
    logits = sequence.feed(prompt)

    def read() -> None:
        sequence.truncate(0)
        sequence.feed(prompt, out=logits)

    return functools.partial(per_second, len(prompt), read, PROMPTS_IN_A_TRIAL), np.array(logits)


def keel_generation(model: models.Model, prompt: Sequence[int], steps: int) -> Contender:
    """The clock starts at the first token, when nothing has been queued ahead. Recording CUDA graphs is timed too."""

    def trial() -> float:
        tokens = models.generate(model, prompt, steps + 1)
        next(tokens)
        return per_second(steps, lambda: list(tokens))

    sequence = model.sequence(len(prompt) + steps + 1)
    sequence.feed(prompt[:-1])
    return trial, np.array(sequence.feed(prompt[-1:]))


def keel_batch(model: models.Model, prompts: list[list[int]], steps: int) -> Contender:
    """As a server would: each step's tokens come to the host, and go back in the next feed."""
    context = len(prompts[0]) - 1
    cache = model.cache(len(prompts) * (context + steps + 16))
    last = {cache.sequence(): prompt[-1:] for prompt in prompts}
    cache.feed({sequence: prompt[:-1] for sequence, prompt in zip(last, prompts, strict=True)})
    logits, drawn = cache.feed(last), keel.empty(len(prompts), "i32", model.device)
    choose = keel.Op("topk_topp_sampling", device=model.device, input="logits", temperature=0.0)
    tokens = np.zeros((len(prompts), 1), np.int32)
    on_host = keel.from_dlpack(tokens[:, 0])

    def generate() -> None:
        batch = last
        for sequence in batch:
            sequence.truncate(context)
        for _ in range(steps):
            choose.launch([cache.feed(batch, out=logits)], [drawn])
            on_host.copy_from(drawn)
            batch = dict(zip(batch, tokens.tolist(), strict=True))

    return functools.partial(per_second, len(prompts) * steps, generate), np.array(logits)
