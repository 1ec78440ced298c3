"""`python -m keel generate`."""

import argparse
import contextlib
import json
import logging
import os
import secrets
import sys
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import keel
from keel import _ranks, models
from keel._error import invalid
from keel._prompt import read_prompt
from keel.models._generation import check_prompt

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DEFAULT_PROMPT = "Why is the sky blue?"
DEFAULT_MAX_TOKENS = 256
MOST_RANKS = 256  # KEEL_MAX_MACHINE_RANKS

_log = logging.getLogger("keel")


def add_to(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    summary = "Answers or continues a prompt. The text goes to standard output, and all else to standard error."
    parser = add_parser("generate", help="run a language model on a prompt", description=summary)
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("prompt", metavar="PROMPT", nargs="?", default=DEFAULT_PROMPT, help='- reads standard input ("%(default)s")')
    add("--model", default=DEFAULT_MODEL, help="a Hugging Face name, a folder or a .keel file (%(default)s)")
    add("--device", default="auto", help="host, DRIVER:INDEX or auto (%(default)s)")
    add("--weights", default="stored", choices=models.WEIGHT_FORMATS, help="their type (%(default)s)")
    add("--compute", choices=models.COMPUTE_TYPES, help="bf16 is faster on a GPU, and less exact (a file's, or f32)")
    add(
        "--cache-dtype",
        choices=models.CACHE_TYPES,
        help="of keys and values (as --compute, but f16 for f32 with q8 or q4)",
    )
    add("--threads", type=_at_least(1), metavar="N", help="for each rank (KEEL_THREADS, or its share of the cores)")
    add("--ranks", type=_at_least(1), metavar="N", help="processes that share the model (those of a launcher, or 1)")
    add(_ranks.FOLLOW, nargs=2, help=argparse.SUPPRESS)
    add("--max-tokens", type=_at_least(0), metavar="N", help=f"new tokens (the checkpoint's, or {DEFAULT_MAX_TOKENS})")
    add("--temperature", type=float, default=0.0, metavar="T", help="0 takes the likeliest token (0)")
    add("--top-k", type=int, metavar="K", help="sample the K likeliest tokens (the checkpoint's, or 0 for all)")
    add("--top-p", type=float, metavar="P", help="sample the likeliest tokens that sum to P (the checkpoint's, or 1)")
    add("--repetition-penalty", type=float, metavar="R", help="above 1 discourages repeats (the checkpoint's, or 1)")
    add("--seed", type=int, metavar="N", help="makes sampling repeatable (random)")
    add("--raw", action="store_true", help="apply no chat template, and read special tokens in the prompt")
    add("--json", action="store_true", help="print one JSON object at the end instead of streaming")


def _at_least(minimum: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if int(text) < minimum:
            raise argparse.ArgumentTypeError(f"expected at least {minimum}, got {text}")
        return int(text)

    return count


@dataclass
class _Answer:
    tokens: list[int] = field(default_factory=list)
    text: str = ""
    prompt_seconds: float = 0.0
    """Until the first token."""
    generation_seconds: float = 0.0
    """For the others. On the host they leave out printing, which a slow reader can hold up."""


def run(arguments: argparse.Namespace) -> None:
    started = time.perf_counter()
    if sys.stdout is None:
        raise invalid("standard output is closed, so the answer has nowhere to go")
    device = _open(arguments.device, arguments.threads)
    if arguments.follow:
        name, rank = arguments.follow
        return _follow(arguments, _ranks.joined(device, name, int(rank), arguments.ranks))

    group = None if arguments.ranks == 1 else _ranks.launched(device)
    if group is not None and group.rank > 0:
        return _follow(arguments, group)
    with contextlib.ExitStack() as stack:
        if group is None and arguments.ranks not in (None, 1):
            group = stack.enter_context(_start_ranks(arguments, device))
        if group is not None:
            _ranks.take_own_cores(group)
            stack.enter_context(_ranks.leading(group))
            if arguments.ranks not in (None, group.size):
                raise invalid(f"--ranks: expected the {group.size} that the launcher started, got {arguments.ranks}")
        return _answer(arguments, device if group is None else group.device, group, started)


def _open(device: str, threads: int | None) -> keel.Device:
    if not threads:
        return keel.Device(device)
    return keel.Device("host" if device == "auto" else device, threads=threads)


def _start_ranks(arguments: argparse.Namespace, device: keel.Device) -> contextlib.AbstractContextManager[keel.Group]:
    ranks, threads = arguments.ranks, arguments.threads
    if ranks > MOST_RANKS:
        raise keel.Error(keel.Status.LIMIT_EXCEEDED, f"--ranks: expected at most {MOST_RANKS}, got {ranks}")
    if threads is None and device.name == "host" and os.environ.get("KEEL_THREADS", "").strip() in ("", "0"):
        threads = max(1, device.facts["threads"] // ranks)
        device.close()
        device = _open("host", threads)
    passed = {"model": arguments.model, "device": arguments.device, "weights": arguments.weights}
    passed |= {"compute": arguments.compute, "cache-dtype": arguments.cache_dtype, "ranks": ranks, "threads": threads}
    options = [f"--{name}={value}" for name, value in passed.items() if value is not None]
    return _ranks.started(device, ranks, ["generate", *options])


def _types(arguments: argparse.Namespace) -> dict[str, Any]:
    return {"weights": arguments.weights, "cache_dtype": arguments.cache_dtype, "compute": arguments.compute}


def _follow(arguments: argparse.Namespace, group: keel.Group) -> None:
    """Does this rank's share of what `_answer` does on rank 0."""
    _ranks.take_own_cores(group)
    with _ranks.following(group, was_started=arguments.follow is not None):
        prompt, max_tokens, stop_tokens = _ranks.announce(group)
        try:
            model = models.load(arguments.model, group=group, **_types(arguments))
        except keel.Error:
            group.barrier()  # This fails if rank 0 has met the same error, and then one report is enough.
            raise
        group.barrier()
        for _ in models.generate(model, prompt, max_tokens, stop_tokens=stop_tokens):
            pass


def _answer(arguments: argparse.Namespace, device: keel.Device, group: keel.Group | None, started: float) -> None:
    source = models.locate(arguments.model)
    context_length = models.check(source).context_length
    config = models.GenerationConfig(source)
    sampling = _choose_sampling(arguments, config)
    max_tokens = (config.max_tokens or DEFAULT_MAX_TOKENS) if arguments.max_tokens is None else arguments.max_tokens

    tokenizer = models.Tokenizer(source)
    text = read_prompt(
        arguments.prompt, lambda part: len(tokenizer.encode(part, read_special_tokens=arguments.raw)), context_length
    )
    if tokenizer.has_chat_template and not arguments.raw:
        prompt, stream = tokenizer.encode_chat([{"role": "user", "content": text}]), tokenizer.stream()
    else:
        prompt = tokenizer.encode(text, read_special_tokens=arguments.raw) or list(config.start_tokens)
        stream = tokenizer.stream(prompt)
    check_prompt(prompt, context_length)  # Before the weights are fetched.
    if group is not None:
        if isinstance(source, models.Source):
            source.weight_files()  # So that the other ranks find them in the cache.
        _ranks.announce(group, [prompt, max_tokens, config.stop_tokens])
    model = models.load(source, device=device, group=group, **_types(arguments))
    tokens = models.generate(model, prompt, max_tokens, sampling, config.stop_tokens)
    if group is not None:
        group.barrier()
    load_seconds = time.perf_counter() - started

    try:
        answer = _collect(tokens, stream, config.stop_tokens, (lambda _: None) if arguments.json else _show, device)
    finally:
        if not arguments.json:
            _show("\n")

    if answer.tokens and answer.tokens[-1] in config.stop_tokens:
        stop = "stop_token"
    else:
        stop = "max_tokens" if len(answer.tokens) == max_tokens else "context"
    prompt_speed = _per_second(len(prompt), answer.prompt_seconds)
    speed = _per_second(len(answer.tokens) - 1, answer.generation_seconds)
    if arguments.json:
        report = {
            "text": answer.text,
            "tokens": answer.tokens,
            "prompt_tokens": prompt,
            "stop": stop,
            "tokens_per_second": speed,
            "prompt_tokens_per_second": prompt_speed,
            "load_seconds": load_seconds,
            "model": arguments.model,
            "device": device.name,
            "ranks": 1 if group is None else group.size,
            "seed": sampling.seed if sampling.temperature > 0 else None,
        }
        _show(json.dumps(report) + "\n")
        return
    ending = {"stop_token": "", "max_tokens": " (--max-tokens)", "context": " (the context is full)"}[stop]
    _log.info(
        "\nprompt: %s; generation%s: %s",
        _describe_speed(len(prompt), prompt_speed),
        ending,
        _describe_speed(len(answer.tokens), speed),
    )


def _choose_sampling(arguments: argparse.Namespace, config: models.GenerationConfig) -> models.Sampling:
    sampling = config.sampling(
        arguments.temperature,
        top_k=arguments.top_k,
        top_p=arguments.top_p,
        repetition_penalty=arguments.repetition_penalty,
        seed=secrets.randbits(32) if arguments.seed is None else arguments.seed,
    )
    if sampling.temperature == 0 and config.temperature > 0:
        _log.info("Taking the likeliest tokens; the checkpoint suggests --temperature %g", config.temperature)
    elif sampling.temperature == 0 and (arguments.top_k, arguments.top_p, arguments.seed) != (None, None, None):
        _log.info("Taking the likeliest tokens; --top-k, --top-p and --seed need a --temperature above 0")
    return sampling


def _collect(
    tokens: Iterator[int],
    stream: models.TextStream,
    stop_tokens: Collection[int],
    show: Callable[[str], None],
    device: keel.Device,
) -> _Answer:
    answer = _Answer()
    asked = time.perf_counter()
    for token in tokens:
        came = time.perf_counter()
        if answer.tokens:
            answer.generation_seconds += came - asked
        else:
            answer.prompt_seconds = came - asked
        answer.tokens.append(token)
        piece = "" if token in stop_tokens else stream.add(token)
        answer.text += piece
        show(piece)
        asked = time.perf_counter() if device.host_memory else came  # Another device works on meanwhile.
    piece = stream.finish()
    answer.text += piece
    show(piece)
    return answer


def _show(text: str) -> None:
    sys.stdout.buffer.write(text.encode(sys.stdout.encoding, "replace"))
    sys.stdout.buffer.flush()


def _per_second(count: int, seconds: float) -> float | None:
    return count / seconds if seconds else None


def _describe_speed(count: int, speed: float | None) -> str:
    tokens = "1 token" if count == 1 else f"{count} tokens"
    return tokens if speed is None else f"{tokens}, {speed:.1f} tokens/s"
